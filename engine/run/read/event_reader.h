/* Reading the records of a folder's event files in order, while the files grow. An incomplete last
 * record is read once its rest arrives. A damaged record is skipped and counted. */
#ifndef STOKER_RUN_READ_EVENT_READER_H
#define STOKER_RUN_READ_EVENT_READER_H

#include "engine/base/dictionary.h"
#include "engine/base/path.h"

typedef void (*RecordVisitor)(void *context, const uint8_t *message, size_t length);

typedef struct EventFile {
    uint64_t offset;
    bool seeking; /* within a damaged stretch, which has been counted */
} EventFile;

/* Start from {.folder = ...}. */
typedef struct EventReader {
    Path folder;
    const char *only; /* the name of the one file to read, or NULL */
    Dictionary names;
    EventFile *files; /* one per name */
    size_t capacity;
    size_t troubles;
    char trouble[512]; /* the latest */
} EventReader;

/* Visits some megabytes of new records. Returns whether more may be waiting. */
bool event_reader_read(EventReader *reader, RecordVisitor visit, void *context);
void event_reader_free(EventReader *reader);

/* Counts something that could not be read, and keeps `text` as the latest trouble. */
void event_reader_note_trouble(EventReader *reader, const char *text);

/* Copies a run's records up to `last_step` into a new event file of the run `to`. */
bool event_reader_copy(const char *from, const char *to, int64_t last_step, Error *error);

#endif
