#include "engine/run/host/restart.h"

#include <math.h>
#include <stdlib.h>

#include "engine/run/event.pb-c.h"
#include "engine/run/events.h"
#include "engine/run/read/event_reader.h"

/* What TensorBoard holds for one tag. Each buffer holds a whole event. */
typedef struct Shown {
    Buffer surviving;  /* the tag's last event from before the restart's step, if any */
    Buffer superseded; /* the first event that was written after that, if any */
} Shown;

typedef struct Scan {
    int64_t next_step;
    Dictionary tags;
    Shown *shown;
    size_t capacity;
    /* A change of rate at the last surviving step. It survives only if that step's checkpoint was
     * saved after it. */
    Buffer late_rate;
} Scan;

static void remember(Buffer *event, const void *message, size_t length)
{
    buffer_truncate(event, 0);
    buffer_append(event, message, length);
}

static void take_point(Scan *scan, const char *tag, bool survives, const void *message,
                       size_t length)
{
    size_t known = scan->tags.count;
    if (!RESERVE(scan->shown, scan->capacity, known + 1))
        return;
    scan->shown[known] = (Shown){0};
    size_t index = dictionary_add(&scan->tags, tag);
    if (index == DICTIONARY_ABSENT)
        return;
    Shown *shown = &scan->shown[index];
    if (survives) {
        remember(&shown->surviving, message, length);
        buffer_truncate(&shown->superseded, 0);
    } else if (!shown->superseded.length) {
        remember(&shown->superseded, message, length);
    }
}

static void take_event(void *context, const uint8_t *message, size_t length)
{
    Scan *scan = context;
    Tb__Event *event = tb__event__unpack(NULL, length, message);
    for (size_t i = 0; event && event->summary && i < event->summary->n_value; i++) {
        const char *tag = event->summary->value[i]->tag ? event->summary->value[i]->tag : "";
        bool is_last_step = event->step == scan->next_step - 1 && !event->restated;
        bool is_late_rate = is_last_step && text_equal(tag, TAG_RATE);
        take_point(scan, tag, event->step < scan->next_step && !is_late_rate, message, length);
        if (is_late_rate)
            remember(&scan->late_rate, message, length);
        if (is_last_step && text_equal(tag, TAG_CHECKPOINT) && scan->late_rate.length)
            take_point(scan, TAG_RATE, true, scan->late_rate.data, scan->late_rate.length);
    }
    tb__event__free_unpacked(event, NULL);
}

/* Writes a copy of the event that has only this one value. */
static void write_again(Buffer *records, const Tb__Event *event, const Tb__Value *value,
                        bool emptied)
{
    Tb__Value copy = *value, *values[] = {&copy};
    Tb__Histogram no_histogram = TB__HISTOGRAM__INIT;
    Tb__Tensor no_text = TB__TENSOR__INIT;
    no_text.has_dtype = true;
    no_text.dtype = DTYPE_STRING;
    no_text.string_val = &(ProtobufCBinaryData){strlen("(undone)"), (uint8_t *)"(undone)"};
    no_text.n_string_val = 1;
    if (emptied) {
        copy.simple_value = NAN;
        copy.histo = value->histo ? &no_histogram : NULL;
        copy.tensor = value->tensor ? &no_text : NULL;
    }
    Tb__Summary summary = TB__SUMMARY__INIT;
    summary.value = values;
    summary.n_value = 1;
    Tb__Event again = *event;
    again.summary = &summary;
    again.has_restated = again.restated = true;
    events_add(records, event->step, &again);
}

static void restate(const char *tag, const Shown *shown, Buffer *records, Notes *notes)
{
    bool survives = shown->surviving.length;
    const Buffer *stored = survives ? &shown->surviving : &shown->superseded;
    Tb__Event *event = tb__event__unpack(NULL, stored->length, (const uint8_t *)stored->data);
    for (size_t i = 0; event && event->summary && i < event->summary->n_value; i++) {
        const Tb__Value *value = event->summary->value[i];
        if (!value->tag || !text_equal(value->tag, tag))
            continue;
        if (shown->superseded.length)
            write_again(records, event, value, !survives);
        if (survives && text_starts_with(tag, TAG_EVENT) && value->tensor &&
            value->tensor->n_string_val) {
            Buffer text = {0};
            buffer_append(&text, value->tensor->string_val->data, value->tensor->string_val->len);
            notes_add(notes, NULL, event->step, tag, text.data ? text.data : "", NULL);
            buffer_free(&text);
        }
    }
    tb__event__free_unpacked(event, NULL);
}

void restart_restate(const char *run, int64_t next_step, Buffer *records, Notes *notes)
{
    EventReader reader = {.folder = path_format("%s", run)};
    Scan scan = {.next_step = next_step};
    while (event_reader_read(&reader, take_event, &scan))
        continue;
    notes_free(notes);
    for (size_t i = 0; i < scan.tags.count; i++) {
        restate(scan.tags.words[i], &scan.shown[i], records, notes);
        buffer_free(&scan.shown[i].surviving);
        buffer_free(&scan.shown[i].superseded);
    }
    free(scan.shown);
    buffer_free(&scan.late_rate);
    dictionary_free(&scan.tags);
    event_reader_free(&reader);
}
