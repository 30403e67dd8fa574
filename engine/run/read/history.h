/* The contents of a folder's logs, whether Stoker or another tool wrote them: curves, histograms,
 * texts and settings. */
#ifndef STOKER_RUN_READ_HISTORY_H
#define STOKER_RUN_READ_HISTORY_H

#include "engine/run/marks.h"
#include "engine/run/read/event_reader.h"
#include "engine/run/read/hyperparameters.h"
#include "engine/run/read/snapshot.h"
#include "engine/run/read/text_logs.h"

typedef struct Point {
    int64_t step;
    double time, value;
} Point;

/* Points in the order in which they were written. Other tools' steps may repeat or go back. */
typedef struct Line {
    Point *points;
    size_t count, capacity;
} Line;

typedef struct Series {
    const char *tag; /* printable */
    Line line;
    Line abandoned;  /* superseded stretches, each ended by a NaN */
    size_t revision; /* changes when points are taken away */
    bool wide;       /* stored with more than single precision */
    Snapshot *snapshots;
    size_t snapshot_count, snapshot_capacity;
    enum { PLUGIN_UNKNOWN, PLUGIN_SCALARS, PLUGIN_HISTOGRAMS, PLUGIN_TEXT, PLUGIN_OTHER } plugin;
} Series;

typedef struct Note {
    int64_t step;
    double time;
    const char *tag;
    const char *text; /* as stored: it may have control codes and several lines */
    json_t *marks;    /* see engine/run/marks.h; may be NULL */
    bool abandoned;
} Note;

static inline bool note_has(const Note *note, const char *mark)
{
    return json_object_get(note->marks, mark) != NULL;
}

/* The id of a warning or a finding, or "". */
static inline const char *note_id(const Note *note)
{
    return json_text_at(note->marks, MARK_ID);
}

/* Start from {.reader.folder = ...}. A poll may move the series and the notes. */
typedef struct History {
    EventReader reader;
    TextLogs texts_read;
    Hyperparameters hyperparameters;
    /* Other tools do not record a restart. If this is set, a step that goes back supersedes later
     * ones. */
    bool sets_overlaps_aside;
    char overlap[160]; /* says where that last happened, or is "" */
    Dictionary tags;
    Series *series; /* one per tag, in order of appearance */
    size_t capacity;
    Note *notes;
    size_t note_count, note_capacity;
    size_t records;    /* read so far */
    int64_t last_step; /* the highest step that has not been superseded */
    double first_time, last_time;
    size_t recent; /* the series last added to; tags recur in the same order */
    Arena texts, scratch;
} History;

/* Reads some megabytes of new records. Returns whether more may be waiting. */
bool history_poll(History *history);
void history_free(History *history);

/* These two are for text_logs.c. The first forgets the curves and their read errors, and the second
 * adds a point that has no time. */
void history_clear(History *history);
void history_add(History *history, const char *tag, int64_t step, double value);

/* NULL when absent. */
const Series *history_find(const History *history, const char *tag);
/* The text under a tag at a step, unless it has been superseded; otherwise NULL. */
const Note *history_note_at(const History *history, const char *tag, int64_t step);

/* The index of the last point at or before `step`, or 0 if there is none. The line's steps must
 * ascend. */
size_t line_index_at(const Line *line, int64_t step);

#endif
