/* The texts that a run has logged at its present step. TensorBoard shows only the last text of a
 * tag and step, so each new record repeats the earlier ones. */
#ifndef STOKER_RUN_HOST_NOTES_H
#define STOKER_RUN_HOST_NOTES_H

#include "engine/base/json.h"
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

/* Appends a record of the text to `records`. If `records` is NULL, the text has been logged already
 * and is only remembered. */
void notes_add(Notes *notes, Buffer *records, int64_t step, const char *tag, const char *text,
               const json_t *marks);
void notes_free(Notes *notes);

#endif
