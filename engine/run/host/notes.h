/* The texts that a run has logged at its present step, so that TensorBoard can be shown them all.
 */
#ifndef STOKER_RUN_HOST_NOTES_H
#define STOKER_RUN_HOST_NOTES_H

#include "engine/base/memory.h"
#include "engine/base/text.h"

enum { NOTE_TAGS = 8 };

/* Start from {0}. */
typedef struct Notes {
    struct {
        Label tag;
        int64_t step;
        Buffer text;
    } latest[NOTE_TAGS];
} Notes;

/* Adds a record of the text. With `records` NULL, the text has been logged already. */
void notes_add(Notes *notes, Buffer *records, int64_t step, const char *tag, const char *text);
void notes_free(Notes *notes);

#endif
