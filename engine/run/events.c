#include "engine/run/events.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/run/event.pb-c.h"

#define FILE_START "events.out.tfevents."

void events_add(Buffer *records, int64_t step, Tb__Event *event)
{
    event->wall_time = event->has_wall_time ? event->wall_time : machine_time();
    event->has_wall_time = event->has_step = true;
    event->step = step;
    uint64_t length = tb__event__get_packed_size(event);
    uint8_t *record = (uint8_t *)buffer_extend(records, RECORD_HEAD + length + RECORD_TAIL);
    if (!record)
        return;
    tb__event__pack(event, record + RECORD_HEAD);
    uint32_t of_length = crc32c_masked(&length, sizeof length);
    uint32_t of_message = crc32c_masked(record + RECORD_HEAD, length);
    memcpy(record, &length, sizeof length);
    memcpy(record + sizeof length, &of_length, sizeof of_length);
    memcpy(record + RECORD_HEAD + length, &of_message, sizeof of_message);
}

static void add_summary(Buffer *records, int64_t step, Tb__Value **values, size_t count)
{
    Tb__Summary summary = TB__SUMMARY__INIT;
    summary.value = values;
    summary.n_value = count;
    Tb__Event event = TB__EVENT__INIT;
    event.summary = &summary;
    events_add(records, step, &event);
}

void events_version(Buffer *records)
{
    Tb__Event event = TB__EVENT__INIT;
    event.file_version = "brain.Event:2";
    events_add(records, 0, &event);
}

void events_start(Buffer *records, int64_t next_step)
{
    Tb__SessionLog log = TB__SESSION_LOG__INIT;
    log.has_status = true;
    log.status = SESSION_START;
    Tb__Event event = TB__EVENT__INIT;
    event.session_log = &log;
    events_add(records, next_step, &event);
}

void events_scalars(Buffer *records, int64_t step, const Scalar *scalars, size_t count)
{
    Tb__Value values[MOST_SCALARS], *pointers[MOST_SCALARS];
    for (size_t i = 0; i < count; i++) {
        Tb__Value *value = pointers[i % MOST_SCALARS] = &values[i % MOST_SCALARS];
        *value = (Tb__Value)TB__VALUE__INIT;
        value->tag = (char *)scalars[i].tag;
        value->has_simple_value = true;
        value->simple_value = (float)scalars[i].value;
        if (i + 1 == count || (i + 1) % MOST_SCALARS == 0)
            add_summary(records, step, pointers, i % MOST_SCALARS + 1);
    }
}

void events_histogram(Buffer *records, int64_t step, const char *tag, const Histogram *histogram)
{
    double limits[HISTOGRAM_BUCKETS], counts[HISTOGRAM_BUCKETS];
    Tb__Histogram stored = TB__HISTOGRAM__INIT;
    size_t kept = 0;
    /* Only the last of a stretch of empty buckets is kept, since it gives the next bucket's left
     * edge. */
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (!histogram->counts[i] && (i + 1 == HISTOGRAM_BUCKETS || !histogram->counts[i + 1]))
            continue;
        limits[kept] = histogram_right_edge(i);
        counts[kept] = (double)histogram->counts[i];
        stored.num += counts[kept++];
    }
    stored.has_min = stored.has_max = stored.has_num = stored.has_sum = stored.has_sum_squares =
        true;
    stored.min = histogram->min;
    stored.max = histogram->max;
    stored.sum = histogram->sum;
    stored.sum_squares = histogram->sum_squares;
    stored.bucket_limit = limits;
    stored.bucket = counts;
    stored.n_bucket_limit = stored.n_bucket = kept;
    Tb__Value value = TB__VALUE__INIT;
    value.tag = (char *)tag;
    value.histo = &stored;
    add_summary(records, step, &(Tb__Value *){&value}, 1);
}

void events_text_after(Buffer *records, int64_t step, const char *tag, const char *text,
                       size_t repeated_bytes, const json_t *marks)
{
    Tb__Plugin plugin = TB__PLUGIN__INIT;
    plugin.plugin_name = "text";
    Tb__Metadata metadata = TB__METADATA__INIT;
    metadata.plugin_data = &plugin;
    Tb__Tensor tensor = TB__TENSOR__INIT;
    tensor.has_dtype = true;
    tensor.dtype = DTYPE_STRING;
    tensor.string_val = &(ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    tensor.n_string_val = 1;
    Tb__Value value = TB__VALUE__INIT;
    value.tag = (char *)tag;
    value.tensor = &tensor;
    value.metadata = &metadata;
    value.has_repeated_bytes = repeated_bytes > 0;
    value.repeated_bytes = (uint32_t)repeated_bytes;
    value.marks = marks ? json_dumps(marks, JSON_COMPACT) : NULL;
    add_summary(records, step, &(Tb__Value *){&value}, 1);
    free(value.marks);
}

void events_text(Buffer *records, int64_t step, const char *tag, const char *text)
{
    events_text_after(records, step, tag, text, 0, NULL);
}

bool events_is_file_name(const char *name)
{
    return strstr(name, "tfevents") && !text_ends_with(name, ".profile-empty");
}

bool events_open_file(File *file, const char *run, Error *error)
{
    Listing listing = folder_list(run);
    unsigned long long last = 0;
    for (size_t i = 0; i < listing.count; i++)
        if (text_starts_with(listing_name(&listing, i), FILE_START))
            last = MAX(last, strtoull(listing_name(&listing, i) + strlen(FILE_START), NULL, 10));
    listing_free(&listing);
    return file_open(
        file, path_join(run, text_label(FILE_START "%010llu.stoker", last + 1).text).text, error);
}
