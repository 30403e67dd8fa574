/* A script's output.log as a terminal would have shown it. Carriage returns, erasing and cursor
 * moves are carried out, colours are kept, and every other control code is dropped. */
#ifndef STOKER_RUN_READ_TRANSCRIPT_H
#define STOKER_RUN_READ_TRANSCRIPT_H

#include "engine/base/file.h"

enum { TRANSCRIPT_LINES = 20000, TRANSCRIPT_COLUMNS = 2000 };

/* The terminal's colours in their usual order, from 1. */
typedef enum Colour {
    COLOUR_NONE,
    COLOUR_BLACK,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_BLUE,
    COLOUR_MAGENTA,
    COLOUR_CYAN,
    COLOUR_WHITE
} Colour;

typedef struct Letter {
    uint32_t character : 24, colour : 7, bold : 1;
} Letter;

typedef struct TranscriptLine {
    Letter *letters;
    size_t count, capacity;
} TranscriptLine;

/* Start from {0}. Only the latest lines are kept. */
typedef struct Transcript {
    TranscriptLine *lines; /* a ring of TRANSCRIPT_LINES */
    size_t first, count;
    size_t dropped;     /* lines that came before the first */
    size_t row, column; /* of the cursor */
    Letter pen;
    uint64_t file, offset; /* the inode, and how far it has been read */
    size_t revision;       /* changes with what is shown */
} Transcript;

/* Reads what has been added to the file. After a flood of output, it skips to near the end. */
void transcript_follow(Transcript *transcript, const char *path);
/* Adds text. Returns how many bytes it consumed, which excludes an incomplete character or control
 * sequence at the end. */
size_t transcript_add(Transcript *transcript, const char *text, size_t length);
void transcript_free(Transcript *transcript);

/* The number of lines, not counting empty ones at the end. */
size_t transcript_length(const Transcript *transcript);
const TranscriptLine *transcript_line(const Transcript *transcript, size_t index);
/* Appends `count` letters of a line as UTF-8. */
void transcript_text(const Letter *letters, size_t count, Buffer *text);

/* Copies a line without its control sequences. */
void transcript_strip(char *out, size_t size, const char *line);

#endif
