/* Warnings that are gathered first and shown later. Each has an id, such as "rows-cut", by which
 * code recognises it. Only people read its text. */
#ifndef STOKER_BASE_WARNINGS_H
#define STOKER_BASE_WARNINGS_H

#include "engine/base/memory.h"

/* Start from {0}. Each buffer has one line for each warning. */
typedef struct Warnings {
    Buffer lines, ids;
} Warnings;

/* `text` is one printable line, without a line end. */
void warnings_add(Warnings *warnings, const char *id, const char *text);
Warnings warnings_copy(const Warnings *warnings);
void warnings_free(Warnings *warnings);

#endif
