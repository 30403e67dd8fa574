/* Reading the stacks that Python's faulthandler writes. */
#ifndef STOKER_SCRIPT_WATCH_FRAMES_H
#define STOKER_SCRIPT_WATCH_FRAMES_H

#include "engine/base/memory.h"
#include "engine/base/path.h"
#include "engine/base/text.h"

enum { MOST_FRAMES = 100 }; /* faulthandler writes no more of a thread */

typedef struct Frame {
    char file[1024];
    int64_t line;
    Label function;
    enum { FRAME_OF_USER, FRAME_OF_LIBRARY, FRAME_OF_AGENT } owner;
} Frame;

/* The innermost frame comes first. A forked worker's stack ends where it was forked. */
typedef struct Thread {
    Frame frames[MOST_FRAMES];
    size_t count;
    const Frame *users; /* the innermost of the user's own, or NULL */
} Thread;

/* Reads the next thread, and steps `text` past it. The main thread is the last. */
bool frames_read_thread(Thread *thread, const char **text);
/* The source of the frame's line, or "". */
Path frames_source(const Frame *frame);
/* Whether that line matches the pattern, or the first line of one of the nearest blocks around it.
 */
bool frames_is_within(const Frame *frame, const char *pattern, int most_levels);

#endif
