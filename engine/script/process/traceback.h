/* Finding the exception that ended a Python program, among the last lines that it printed. */
#ifndef STOKER_SCRIPT_PROCESS_TRACEBACK_H
#define STOKER_SCRIPT_PROCESS_TRACEBACK_H

#include "engine/base/text.h"

enum { NOT_OF_A_RANK = -1, MOST_CAPTURES = 3 };

/* A line of output, without the "[rank1]: " that PyTorch puts before a rank's traceback. */
typedef struct OutputLine {
    const char *text;
    int rank;
} OutputLine;

typedef struct Exception {
    char text[280];  /* "KeyError: 'image'", or "" if there is none */
    char cause[120]; /* the first exception of its chain, or "" */
    Label place;     /* the innermost line of the user's own code: "train.py, line 12", or "" */
    int rank;
    size_t first, end; /* its traceback's first line, and the line after its message */
} Exception;

/* Finds the last exception that ended the program. Those that were only reported, as in destructors
 * and threads, do not count. Among several ranks, it takes the first exception that is not just
 * about losing another rank. */
Exception traceback_find(const OutputLine *lines, size_t count);

/* Whether the text matches a POSIX extended pattern, whatever the case. `captures`, unless it is
 * NULL, gets the text of the pattern's first MOST_CAPTURES groups. */
typedef struct Capture {
    char text[400];
} Capture;
bool output_matches(const char *text, const char *pattern, Capture *captures);

#endif
