/* The notes that a user has added to a run. Each is one line of a file: its time, and its text. */
#ifndef STOKER_RUN_LIST_USER_NOTES_H
#define STOKER_RUN_LIST_USER_NOTES_H

#include "engine/base/json.h"

bool user_notes_add(const char *run, const char *text, Error *error);
/* Returns an array of {"time", "text"}, the oldest first. */
json_t *user_notes_read(const char *run);
/* Copies the newest note's text to `out`. If there is none, `out` stays as it is. */
void user_notes_copy_latest(const char *run, char *out, size_t size);

#endif
