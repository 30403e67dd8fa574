/* The rows that were left out while reading a file, and why. */
#ifndef STOKER_DATA_DROPPED_H
#define STOKER_DATA_DROPPED_H

#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/base/warnings.h"

/* The rows that one file has lost for one reason. */
typedef struct Drops {
    Label file;
    const char *reason; /* a string constant */
    size_t count;
    Buffer lines; /* size_t: the line numbers of the first million */
} Drops;

/* Start from {0}. */
typedef struct Dropped {
    Drops *items;
    size_t count, capacity;
} Dropped;

void dropped_add(Dropped *dropped, const char *path, size_t line, const char *reason);
/* Adds a warning for each file and reason. */
void dropped_describe(const Dropped *dropped, Warnings *warnings);
json_t *dropped_to_json(const Dropped *dropped);
void dropped_free(Dropped *dropped);

#endif
