/* A click log, encoded once into a cache file and then mapped.
 *
 * A row is 32-bit cells: its line, then a float or a word's number for each slot. The words follow
 * the rows, each as a 16-bit slot and its text with a NUL; then the OddLines, and the trailer. A
 * word is a cell's value in its one spelling, and "" if it is missing. Nothing here depends on
 * which rows train, so one cache serves every seed and every data.min_count. */
#ifndef STOKER_DATA_FIELDS_LOG_H
#define STOKER_DATA_FIELDS_LOG_H

#include "engine/data/fields/lines.h"
#include "engine/data/source.h"

enum { LOG_MOST_SLOTS = 4096 };

typedef enum SlotKind { SLOT_WORD, SLOT_BUCKET, SLOT_HASH, SLOT_NUMBER, SLOT_LABEL } SlotKind;

/* A column of the file, and how to read it. */
typedef struct Slot {
    uint32_t column, kind;
} Slot;

typedef struct LogTrailer {
    uint64_t stamp; /* identifies the file, and how it was read */
    uint64_t rows, words, word_bytes, odd_bytes;
    uint64_t return_line; /* as in TextDecoding */
    uint64_t text_length;
    uint32_t text_crc, crc; /* `crc` covers all of the cache that comes before it */
} LogTrailer;

/* Start from {0}. */
typedef struct Log {
    Mapping mapping;
    LogTrailer about;
    size_t slots;
    bool reused;
} Log;

/* Maps the log's cache, and first writes it if it is missing or stale. The cache file is not kept
 * without `keep`, nor for a pipe or a run's copy of a pipe. Unmap the log even on failure. */
bool log_open(Log *log, Lines *lines, const Slot *slots, size_t count, const Source *source,
              bool keep, Error *error);

/* Tells the user how to move the cache, after a failure to write it. Returns false. */
bool log_blame_cache(Error *error);

/* encoder.c: writes the cache's whole contents. */
bool log_encode(File *file, Lines *lines, const Slot *slots, size_t count, const Source *source,
                uint64_t stamp, Error *error);

/* A row's cells. Its line number is at index -1. */
static inline const uint32_t *log_row(const Log *log, size_t row)
{
    return (const uint32_t *)log->mapping.bytes + row * (log->slots + 1) + 1;
}

static inline const void *log_odd_lines(const Log *log)
{
    return log->mapping.bytes + log->mapping.size - sizeof log->about - log->about.odd_bytes;
}

static inline float log_number(uint32_t cell)
{
    float value;
    memcpy(&value, &cell, sizeof value);
    return value;
}

typedef struct LogWord {
    size_t number, slot;
    const char *text; /* NULL before the first */
} LogWord;

/* Steps to the next word, if there is one. Start from {0}. */
bool log_next_word(const Log *log, LogWord *word);

#endif
