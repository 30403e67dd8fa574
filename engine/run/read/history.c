#include "engine/run/read/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/run/event.pb-c.h"
#include "engine/run/events.h"
#include "engine/run/migration.h"

enum { LONGEST_TAG = 256, LONGEST_NOTE = 1 << 16 };
#define TRAINER_ARGUMENTS "args/text_summary" /* Transformers logs its arguments here, as JSON */
#define FARTHEST_STEP ((int64_t)1 << 53)

/* Finds or adds the series of a tag, which need not end in a NUL. Returns NULL when memory is
 * out. */
static Series *series_for(History *history, const char *tag, size_t length)
{
    size_t known = history->tags.count, next = history->recent + 1;
    for (size_t i = 0; i < 2; i++, next = 0) {
        const char *word = history->series && next < known ? history->series[next].tag : NULL;
        if (word && strlen(word) == length && memcmp(word, tag, length) == 0)
            return &history->series[history->recent = next];
    }
    char raw[LONGEST_TAG], printable[LONGEST_TAG];
    text_format(raw, sizeof raw, "%.*s", (int)MIN(length, LONGEST_TAG), tag);
    text_printable(printable, sizeof printable, raw);
    if (!RESERVE(history->series, history->capacity, known + 1))
        return NULL;
    size_t index = dictionary_add(&history->tags, printable);
    if (index == known)
        history->series[index] = (Series){.tag = history->tags.words[index]};
    return index == DICTIONARY_ABSENT ? NULL : &history->series[history->recent = index];
}

static void line_add(Line *line, Point point)
{
    if (line->count < line->capacity || RESERVE(line->points, line->capacity, line->count + 1))
        line->points[line->count++] = point;
}

/* Ends a superseded stretch. */
static void close_abandoned(Series *series)
{
    if (!series->abandoned.count)
        return;
    Point end = series->abandoned.points[series->abandoned.count - 1];
    line_add(&series->abandoned, (Point){end.step, end.time, NAN});
    series->revision++;
}

static void add_point(History *history, Series *series, Point point)
{
    Line *line = &series->line;
    if (history->sets_overlaps_aside && line->count &&
        point.step < line->points[line->count - 1].step) {
        text_format(history->overlap, sizeof history->overlap,
                    "%s goes back from step %" PRId64 " to %" PRId64,
                    text_excerpt(series->tag).text, line->points[line->count - 1].step, point.step);
        size_t kept = line->count;
        while (kept && line->points[kept - 1].step >= point.step)
            kept--;
        for (size_t i = MAX(kept, 1) - 1; i < line->count; i++)
            line_add(&series->abandoned, line->points[i]);
        close_abandoned(series);
        line->count = kept;
    }
    line_add(line, point);
}

static void add_snapshot(Series *series, Snapshot snapshot)
{
    if (RESERVE(series->snapshots, series->snapshot_capacity, series->snapshot_count + 1))
        series->snapshots[series->snapshot_count++] = snapshot;
}

static void add_histogram(Series *series, int64_t step, const Tb__Histogram *stored)
{
    Binning binning = {0};
    double left = stored->min;
    for (size_t i = 0; i < MIN(stored->n_bucket, stored->n_bucket_limit); i++) {
        double right = MIN(stored->bucket_limit[i], stored->max);
        binning_add(&binning, MIN(left, right), right, stored->bucket[i]);
        left = MAX(left, right);
    }
    if (stored->has_sum_squares)
        binning.sum_squares = stored->sum_squares;
    add_snapshot(series, binning_finish(&binning, step));
}

/* Reads number `index` of a tensor. Returns how many numbers the tensor has. */
static size_t tensor_number(const Tb__Tensor *t, size_t index, double *number)
{
#define FROM(code, Type, list)                                                     \
    if (t->dtype == (code)) {                                                      \
        size_t count = t->n_##list ? t->n_##list : t->content.len / sizeof(Type);  \
        const uint8_t *bytes = t->n_##list ? (uint8_t *)t->list : t->content.data; \
        Type item = 0;                                                             \
        if (index < count)                                                         \
            memcpy(&item, bytes + index * sizeof item, sizeof item);               \
        *number = (double)item;                                                    \
        return count;                                                              \
    }
    FROM(DTYPE_FLOAT, float, float_val)
    FROM(DTYPE_DOUBLE, double, double_val)
    FROM(DTYPE_INT32, int32_t, int_val)
    FROM(DTYPE_INT64, int64_t, int64_val)
#undef FROM
    return 0;
}

/* Takes ownership of the note's marks. */
static void keep_note(History *history, Note note)
{
    if (RESERVE(history->notes, history->note_capacity, history->note_count + 1))
        history->notes[history->note_count++] = note;
    else
        json_decref(note.marks);
}

/* An event with no marks was written by Stoker 0.1.0, so the migration supplies them. */
static void keep_old_note(History *history, Note note)
{
    note.marks = migration_marks(note.tag, note.text);
    json_t *finding = migration_finding(history->reader.folder.text, note_id(&note));
    keep_note(history, note);
    if (finding)
        keep_note(history, (Note){note.step, note.time, TAG_FINDING,
                                  json_text_at(finding, "summary"), finding, false});
}

static void add_note(History *history, const Series *series, Point at, const Tb__Value *value)
{
    ProtobufCBinaryData bytes = value->tensor->string_val[0];
    size_t repeated = MIN(value->repeated_bytes, bytes.len);
    size_t length = MIN(bytes.len - repeated, LONGEST_NOTE);
    char *text = arena_alloc(&history->texts, length + 1, 1);
    if (!text)
        return;
    if (length)
        memcpy(text, bytes.data + repeated, length);
    Note note = {.step = at.step, .time = at.time, .tag = series->tag, .text = text};
    if (value->marks) {
        note.marks = json_loadb(value->marks, strnlen(value->marks, LONGEST_NOTE), 0, NULL);
        keep_note(history, note);
    } else {
        keep_old_note(history, note);
    }
    if (text_equal(series->tag, TRAINER_ARGUMENTS)) {
        json_t *arguments = json_parse_python(text, length, &(Error){0});
        hyperparameters_add_json(&history->hyperparameters, "", arguments);
        json_decref(arguments);
    }
}

static void add_tensor(History *history, Series *series, Point at, const Tb__Value *value)
{
    const Tb__Tensor *tensor = value->tensor;
    size_t count = tensor_number(tensor, 0, &at.value);
    if (series->plugin == PLUGIN_TEXT && tensor->n_string_val) {
        add_note(history, series, at, value);
    } else if (series->plugin == PLUGIN_HISTOGRAMS) {
        Binning binning = {0};
        for (size_t row = 0; row < count / 3; row++) {
            double cells[3] = {0}; /* left, right, count */
            for (size_t i = 0; i < 3; i++)
                tensor_number(tensor, 3 * row + i, &cells[i]);
            binning_add(&binning, cells[0], cells[1], cells[2]);
        }
        add_snapshot(series, binning_finish(&binning, at.step));
    } else if (series->plugin <= PLUGIN_SCALARS && count == 1) {
        series->wide |= tensor->dtype != DTYPE_FLOAT;
        add_point(history, series, at);
    }
}

static void add_value(History *history, Point at, const Tb__Value *value)
{
    Series *series = value->tag ? series_for(history, value->tag, strlen(value->tag)) : NULL;
    if (!series)
        return;
    /* Metadata may come with a tag's first value only. */
    const Tb__Plugin *plugin = value->metadata ? value->metadata->plugin_data : NULL;
    if (plugin && plugin->plugin_name)
        series->plugin = text_equal(plugin->plugin_name, "scalars")      ? PLUGIN_SCALARS
                         : text_equal(plugin->plugin_name, "histograms") ? PLUGIN_HISTOGRAMS
                         : text_equal(plugin->plugin_name, "text")       ? PLUGIN_TEXT
                                                                         : PLUGIN_OTHER;
    if (plugin && plugin->plugin_name && text_equal(plugin->plugin_name, "hparams"))
        hyperparameters_add_summary(&history->hyperparameters, plugin->content.data,
                                    plugin->content.len);
    at.value = value->simple_value;
    if (value->has_simple_value)
        add_point(history, series, at);
    else if (value->histo)
        add_histogram(series, at.step, value->histo);
    else if (value->tensor)
        add_tensor(history, series, at, value);
}

static void supersede_series(Series *series, int64_t step)
{
    Line *line = &series->line;
    size_t kept = 0;
    for (size_t i = 0; i < line->count; i++) {
        if (line->points[i].step < step) {
            line->points[kept++] = line->points[i];
            continue;
        }
        if (i == kept && kept > 0)
            line_add(&series->abandoned, line->points[kept - 1]); /* where it branched off */
        line_add(&series->abandoned, line->points[i]);
    }
    if (kept < line->count)
        close_abandoned(series);
    line->count = kept;
    kept = 0;
    for (size_t i = 0; i < series->snapshot_count; i++)
        if (series->snapshots[i].step < step && kept++ != i)
            series->snapshots[kept - 1] = series->snapshots[i];
    series->snapshot_count = kept;
}

static void supersede(History *history, int64_t step)
{
    /* A change of rate at the checkpoint's own step is also undone, if it came after the
     * checkpoint. */
    for (size_t i = history->note_count; i-- > 0 && history->notes[i].step >= step - 1;) {
        Note *note = &history->notes[i];
        if (note->step < step && text_equal(note->tag, TAG_CHECKPOINT))
            break;
        note->abandoned |= text_equal(note->tag, TAG_RATE);
    }
    if (step > history->last_step)
        return;
    for (size_t i = 0; i < history->tags.count; i++)
        supersede_series(&history->series[i], step);
    for (size_t i = 0; i < history->note_count; i++)
        history->notes[i].abandoned |= history->notes[i].step >= step;
    history->last_step = step - 1;
}

/* Advances the history to a summary's step and time, and returns them as a point. */
static Point reach(History *history, int64_t step, double time)
{
    Point at = {CLAMP(step, -FARTHEST_STEP, FARTHEST_STEP),
                fabs(time) < 1e12 ? time : history->last_time, 0};
    history->last_step = MAX(history->last_step, at.step);
    history->last_time = at.time;
    if (history->first_time == 0)
        history->first_time = at.time;
    return at;
}

/* Takes a field's key and the varint after it, which is its value or its length. */
static bool take_field(const uint8_t **at, const uint8_t *end, uint8_t key, uint64_t *number)
{
    if (*at == end || *(*at)++ != key)
        return false;
    *number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *number |= (uint64_t)(**at & 0x7F) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

/* A fast path for records that have only a time, a step, and short tags with a float each, which is
 * nearly all of a long run. It opens a run twice as fast as protobuf-c. Returns false, and changes
 * nothing, for any other record. */
static bool add_plain_scalars(History *history, const uint8_t *message, size_t length)
{
    enum {
        TIME_KEY = 0x09,
        STEP_KEY = 0x10,
        SUMMARY_KEY = 0x2A,
        FIRST_KEY = 0x0A,
        FLOAT_KEY = 0x15
    };
    enum { TAG_AT = 4, AROUND_TAG = 9 }; /* key, length, key, length, TAG, key, float */
    if (length <= sizeof(double) || message[0] != TIME_KEY)
        return false;
    const uint8_t *values = message + 1 + sizeof(double), *end = message + length;
    uint64_t step, bytes;
    if (!take_field(&values, end, STEP_KEY, &step) ||
        !take_field(&values, end, SUMMARY_KEY, &bytes) || bytes != (uint64_t)(end - values))
        return false;
    for (const uint8_t *v = values; v < end; v += AROUND_TAG + v[3])
        if (end - v < AROUND_TAG || end - v < AROUND_TAG + v[3] || v[0] != FIRST_KEY ||
            v[1] >= 0x80 || v[1] != AROUND_TAG - 2 + v[3] || v[2] != FIRST_KEY ||
            v[TAG_AT + v[3]] != FLOAT_KEY)
            return false;

    double time;
    memcpy(&time, message + 1, sizeof time);
    Point at = reach(history, (int64_t)step, time);
    for (const uint8_t *v = values; v < end; v += AROUND_TAG + v[3]) {
        float value;
        memcpy(&value, v + TAG_AT + v[3] + 1, sizeof value);
        Series *series = series_for(history, (const char *)v + TAG_AT, v[3]);
        if (series)
            add_point(history, series, (Point){at.step, at.time, value});
    }
    return true;
}

static void *scratch_allocate(void *arena, size_t size)
{
    return arena_alloc(arena, 1, size);
}

static void scratch_release(void *arena, void *memory)
{
    (void)arena, (void)memory;
}

static void add_record(void *context, const uint8_t *message, size_t length)
{
    History *history = context;
    history->records++;
    if (add_plain_scalars(history, message, length))
        return;
    arena_reset(&history->scratch);
    ProtobufCAllocator allocator = {scratch_allocate, scratch_release, &history->scratch};
    const Tb__Event *event = tb__event__unpack(&allocator, length, message);
    if (event && event->session_log && event->session_log->status == SESSION_START)
        supersede(history, MAX(event->step, -FARTHEST_STEP));
    if (!event || !event->summary || event->restated)
        return;
    Point at = reach(history, event->step, event->wall_time);
    for (size_t i = 0; i < event->summary->n_value; i++)
        add_value(history, at, event->summary->value[i]);
}

bool history_poll(History *history)
{
    if (!history->texts_read.writer && event_reader_read(&history->reader, add_record, history))
        return true;
    text_logs_poll(history);
    return false;
}

void history_clear(History *history)
{
    for (Series *series = history->series; series && series < history->series + history->tags.count;
         series++) {
        series->line.count = series->abandoned.count = 0;
        series->revision++;
    }
    history->last_step = 0;
    history->reader.troubles = 0;
    history->overlap[0] = '\0';
}

void history_add(History *history, const char *tag, int64_t step, double value)
{
    Series *series = series_for(history, tag, strlen(tag));
    if (!series)
        return;
    series->wide = true;
    Point at = reach(history, step, 0);
    add_point(history, series, (Point){at.step, 0, value});
}

void history_free(History *history)
{
    for (size_t i = 0; i < history->tags.count; i++) {
        free(history->series[i].line.points);
        free(history->series[i].abandoned.points);
        free(history->series[i].snapshots);
    }
    free(history->series);
    for (size_t i = 0; i < history->note_count; i++)
        json_decref(history->notes[i].marks);
    free(history->notes);
    hyperparameters_free(&history->hyperparameters);
    dictionary_free(&history->tags);
    arena_free(&history->texts);
    arena_free(&history->scratch);
    event_reader_free(&history->reader);
    *history = (History){0};
}

const Series *history_find(const History *history, const char *tag)
{
    size_t index = dictionary_find(&history->tags, tag);
    return index == DICTIONARY_ABSENT ? NULL : &history->series[index];
}

const Note *history_note_at(const History *history, const char *tag, int64_t step)
{
    for (size_t i = history->note_count; i-- > 0;)
        if (history->notes[i].step == step && !history->notes[i].abandoned &&
            text_equal(history->notes[i].tag, tag))
            return &history->notes[i];
    return NULL;
}

size_t line_index_at(const Line *line, int64_t step)
{
    size_t low = 0, high = line->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(line->points[middle].step <= step ? &low : &high) = middle;
    }
    return low;
}
