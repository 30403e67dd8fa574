/* What a folder's logs hold, ours or another tool's: curves, histograms, texts and settings. */
#ifndef STOKER_RUN_READ_HISTORY_H
#define STOKER_RUN_READ_HISTORY_H

#include "engine/run/read/event_reader.h"
#include "engine/run/read/hyperparameters.h"
#include "engine/run/read/snapshot.h"
#include "engine/run/read/text_logs.h"

typedef struct Point {
    int64_t step;
    double time, value;
} Point;

/* In the order written. Other tools' steps may repeat or go back. */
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
    const char *text; /* as stored: not printable, and maybe of several lines */
    bool abandoned;
} Note;

/* Start from {.reader.folder = ...}. A poll may move the series and the notes. */
typedef struct History {
    EventReader reader;
    TextLogs texts_read;
    Hyperparameters hyperparameters;
    /* Other tools do not mark a restart. With this, a step that goes back supersedes later ones. */
    bool sets_overlaps_aside;
    char overlap[160]; /* says where that last happened, or is "" */
    Dictionary tags;
    Series *series; /* one per tag, in order of appearance */
    size_t capacity;
    Note *notes;
    size_t note_count, note_capacity;
    size_t records;    /* read so far */
    int64_t last_step; /* the highest that survives */
    double first_time, last_time;
    size_t recent; /* the series last added to: tags come round in the same order */
    Arena texts, scratch;
} History;

/* Takes in some megabytes of new records. Returns whether more may be waiting. */
bool history_poll(History *history);
void history_free(History *history);

/* For text_logs.c: forgetting the curves and their troubles, and adding a point with no time. */
void history_clear(History *history);
void history_add(History *history, const char *tag, int64_t step, double value);

/* NULL when absent. */
const Series *history_find(const History *history, const char *tag);
/* The surviving text under a tag at a step, or NULL. */
const Note *history_note_at(const History *history, const char *tag, int64_t step);

/* The index of the last point at or before `step` on a line whose steps rise, or of the first. */
size_t line_index_at(const Line *line, int64_t step);

#endif
