/* The source for click logs: every column is a field of ids, unless it is kept as a number. */
#include "engine/data/fields/fields.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/data/near_leak.h"
#include "engine/data/sheet/decimal_mark.h"
#include "engine/data/table/sheet_source.h"

enum { PIECE_CELLS = 1 << 21 };

static bool plan_columns(Source *source, const Lines *lines, Error *error)
{
    Fields *fields = source->state;
    const Sheet *sample = &lines->sample;
    const DataSettings *data = &source->recipe->data;
    fields->has_header = sample->has_header;
    if (!(fields->items = memory_array(sample->width, sizeof(Field), error)))
        return false;
    for (size_t i = 0; i < sample->width; i++) {
        if (dictionary_add(&fields->names, sample->names.words[i]) != i)
            return error_memory(error);
        fields->items[i].name = fields->names.words[i];
    }
    if (lines->libsvm ? lines->lacks_label : !*data->target)
        return error_input(error, "%s: %s", sample->path,
                           lines->libsvm ? "its lines have no label"
                                         : "name the column to predict with --target COLUMN");
    if (!lines->libsvm && !sheet_need(sample, data->target, &fields->target, error))
        return false;
    fields->items[fields->target].kind = SLOT_LABEL;
    const struct {
        const char *setting;
        const TextList *names;
        SlotKind kind;
    } lists[] = {{"data.bucket", &data->bucket, SLOT_BUCKET},
                 {"data.hash", &data->hash, SLOT_HASH},
                 {"data.numeric", &data->numeric, SLOT_NUMBER},
                 {"data.ignore", &data->ignore, SLOT_WORD}};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        for (size_t i = 0, at; i < lists[l].names->count; i++) {
            bool ignored = lists[l].kind == SLOT_WORD;
            if (!sheet_need(sample, lists[l].names->items[i], &at, error))
                return recipe_blame(source->recipe, lists[l].setting, error);
            Field *field = &fields->items[at];
            if (at == fields->target ||
                (!ignored && field->kind != SLOT_WORD && field->kind != lists[l].kind)) {
                error_set(error, ERROR_INPUT, "\"%s\" is the target, or is in another list",
                          text_excerpt(field->name).text);
                return recipe_blame(source->recipe, lists[l].setting, error);
            }
            if (lists[l].kind == SLOT_NUMBER && !source->earlier &&
                !decimal_mark_check(sample, at, error))
                return false;
            field->kind = lists[l].kind;
            field->is_ignored = ignored;
            field->left_out = ignored ? "listed in data.ignore" : NULL;
        }
    }
    return true;
}

/* Chooses the columns to read, with the label first. They go by name if both this file and the
 * training file have a header, and otherwise by position. */
static bool plan_slots(const Fields *fields, const Lines *lines, bool labelled, Slot *slots,
                       Reading *reading, Error *error)
{
    const Sheet *sample = &lines->sample;
    size_t all = fields->names.count, count = 0;
    bool by_name = fields->has_header && sample->has_header;
    bool lacks_target = lines->libsvm ? lines->lacks_label : sample->width + 1 == all;
    if (!by_name && (sample->width + lacks_target != all || (labelled && lacks_target)))
        return error_input(error, "%s has %zu column%s; the training file has %zu, with the target",
                           sample->path, sample->width, text_plural(sample->width), all);
    for (size_t turn = !labelled; turn <= all; turn++) {
        size_t i = turn ? turn - 1 : fields->target;
        const Field *field = &fields->items[i];
        if (turn && (field->left_out || i == fields->target))
            continue;
        size_t column =
            by_name ? sheet_find(sample, field->name) : i - (lacks_target && i > fields->target);
        if (column == SHEET_ABSENT)
            return error_input(error, "%s has no column \"%s\", which %s", sample->path,
                               text_excerpt(field->name).text,
                               turn ? "the model was trained with" : "is the target");
        slots[count] = (Slot){(uint32_t)column, field->kind};
        reading->columns[count++] = i;
    }
    reading->log.slots = count;
    return count <= LOG_MOST_SLOTS ||
           error_input(error, "%s has %zu columns to read; the limit is %d", sample->path, count,
                       LOG_MOST_SLOTS);
}

static Reading *read_log(Source *source, Lines *lines, bool labelled, Error *error)
{
    Fields *fields = source->state;
    if (fields->reading_count == MOST_READINGS) {
        error_set(error, ERROR_FAILED, "too many click logs are open");
        return NULL;
    }
    Reading *reading = &fields->readings[fields->reading_count++];
    const Sheet *sample = &lines->sample;
    size_t all = fields->names.count;
    bool whole = lines->allowed == SIZE_MAX;
    Slot *slots = memory_array(all, sizeof *slots, error);
    source_reading(source, sample->path);
    bool ok = slots && (reading->columns = memory_array(all, sizeof(size_t), error)) &&
              (reading->inputs = memory_array(all, sizeof(uint32_t), error)) &&
              plan_slots(fields, lines, labelled, slots, reading, error) &&
              log_open(&reading->log, lines, slots, reading->log.slots, source,
                       whole && !source->restored, error) &&
              (reading->ids = memory_array(reading->log.about.words, sizeof(int32_t), error));
    free(slots);
    if (!ok)
        return NULL;
    const Log *log = &reading->log;
    if (whole)
        source_note(source, "%s: %zu rows of %zu columns; %s%s", path_name(sample->path).text,
                    (size_t)log->about.rows, sample->width,
                    lines->libsvm ? "libsvm" : sheet_dialect(sample).text,
                    log->reused ? "; from the cache" : "");
    source_warn_of_decoding(
        source, sample->path,
        &(TextDecoding){.return_line = log->about.return_line,
                        .returns_are_spaces = sample->decoding.returns_are_spaces});
    if (sample->has_other_tabs)
        source_warn(source, "other-tabs", OTHER_TABS, path_name(sample->path).text,
                    sample->origin.text);
    sheet_source_report_odd_lines(source, sample->path, log_odd_lines(log), log->about.odd_bytes);
    return reading;
}

static bool list_rows(Source *source, Reading *reading, const char *path, bool labelled,
                      Split *split, Error *error)
{
    const Fields *fields = source->state;
    const Log *log = &reading->log;
    split_sign(split, log->about.text_crc, log->about.text_length);
    if ((labelled && !vocabulary_read_labels(source, reading, path, error)) ||
        !split_init(split, log->about.rows, sizeof(RowPlace), error))
        return false;
    split->rows = 0;
    for (uint32_t row = 0; row < log->about.rows; row++) {
        const uint32_t *cells = log_row(log, row);
        int32_t class = labelled ? reading->ids[cells[0]] : 0;
        if (class < 0) {
            source_drop(source, path, cells[-1], "no target");
            continue;
        }
        ((RowPlace *)split->records)[split->rows] =
            (RowPlace){(uint32_t)(reading - fields->readings), row};
        split->targets[split->rows] = (float)class;
        split->lines[split->rows++] = cells[-1];
    }
    return split->rows || error_input(error, "%s has no rows with a target", path);
}

bool fields_open_lines(const Source *source, Lines *lines, const char *path, Error *error)
{
    const Fields *fields = source->state;
    SheetOptions options = sheet_source_options(source);
    options.expected = fields->names.words;
    options.expected_count = fields->has_header ? fields->names.count : 0;
    if (!fields->has_header && options.header == HEADER_DETECT)
        options.header = HEADER_ABSENT;
    return lines_open(lines, path, &options, source->recipe->data.format, error);
}

static bool fields_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    Lines lines;
    Reading *reading = NULL;
    bool ok = fields_open_lines(source, &lines, path, error) &&
              (reading = read_log(source, &lines, labelled, error)) &&
              list_rows(source, reading, path, labelled, split, error);
    if (ok)
        vocabulary_apply(source, reading);
    lines_close(&lines);
    return ok;
}

static void reading_free(Reading *reading)
{
    file_unmap(&reading->log.mapping);
    free(reading->columns);
    free(reading->ids);
    free(reading->inputs);
    *reading = (Reading){0};
}

bool fields_read_piece(Source *source, Lines *lines, Split *split, Error *error)
{
    Fields *fields = source->state;
    bool is_first = lines->allowed == SIZE_MAX;
    if (!is_first)
        reading_free(&fields->readings[--fields->reading_count]);
    *split = (Split){0};
    lines->allowed = MAX(PIECE_CELLS / lines->sample.width, 1);
    Reading *reading = read_log(source, lines, false, error);
    buffer_truncate(&lines->odd_lines, 0);
    if (!reading || (!is_first && !reading->log.about.rows))
        return reading;
    vocabulary_apply(source, reading);
    return list_rows(source, reading, lines->sample.path, false, split, error);
}

/* One input of an example: a field's id, or a number's bits. */
static uint32_t input_of(const Source *source, const Split *split, uint64_t example, size_t input)
{
    RowPlace place = ((const RowPlace *)split->records)[example];
    const Reading *reading = &((const Fields *)source->state)->readings[place.reading];
    uint32_t cell = log_row(&reading->log, place.row)[reading->inputs[input]];
    return input < source->shape.fields ? (uint32_t)reading->ids[cell] : cell;
}

static void warn_of_leaks(Source *source, const Reading *reading)
{
    const Fields *fields = source->state;
    LeakSearch search = {.source = source};
    float codes[NEAR_LEAK_ROWS], targets[NEAR_LEAK_ROWS];
    size_t count = MIN(source->train.rows, NEAR_LEAK_ROWS);
    for (size_t input = 0; input < source->shape.fields + source->shape.features; input++) {
        const Field *field = &fields->items[reading->columns[reading->inputs[input]]];
        bool is_id = input < source->shape.fields;
        for (size_t i = 0; i < count; i++) {
            size_t row = i * source->train.rows / count;
            uint32_t value = input_of(source, &source->train, row, input);
            codes[i] = is_id ? (float)(value - field->first_id) : (float)log_number(value);
            targets[i] = source->train.targets[row];
        }
        near_leak_offer(&search, field->name, (ColumnSample){codes, targets, 1, count}, is_id);
    }
    near_leak_conclude(&search);
}

static bool fields_open(Source *source, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = sheet_source_options(source);
    options.expected = &data->target;
    options.expected_count = *data->target ? 1 : 0;
    Lines lines;
    Reading *reading = NULL;
    bool ok = lines_open(&lines, data->train, &options, data->format, error) &&
              plan_columns(source, &lines, error) &&
              (reading = read_log(source, &lines, true, error)) &&
              vocabulary_find_labels(source, reading, data->train, error) &&
              list_rows(source, reading, data->train, true, &source->train, error) &&
              (*data->valid || source_hold_out_at_random(source, error)) &&
              vocabulary_learn(source, reading, error);
    if (ok) {
        vocabulary_apply(source, reading);
        warn_of_leaks(source, reading);
        lines.sample.rows = reading->log.about.rows;
        source->report =
            sheet_source_report(&lines.sample, vocabulary_to_json(source->state, false));
        if ((double)reading->log.mapping.size > machine_available_bytes() &&
            !source->recipe->train.shuffle_rows)
            source_warn(source, "log-exceeds-memory",
                        "the encoded log, %s, is larger than memory; --set train.shuffle_rows=1e6 "
                        "reads it much faster",
                        number_bytes((double)reading->log.mapping.size).text);
    }
    lines_close(&lines);
    return ok && source_read_others(source, error);
}

static json_t *fields_save(const Source *source)
{
    const Fields *fields = source->state;
    return json_pack("{sb so}", "header", fields->has_header, "columns",
                     vocabulary_to_json(fields, true));
}

static bool fields_restore(Source *source, const json_t *saved, Error *error)
{
    ((Fields *)source->state)->has_header = json_is_true(json_object_get(saved, "header"));
    return vocabulary_restore(source, json_object_get(saved, "columns"), error);
}

static void fields_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                        size_t row)
{
    const Fields *fields = source->state;
    RowPlace place = ((const RowPlace *)split->records)[example];
    const Reading *reading = &fields->readings[place.reading];
    const uint32_t *cells = log_row(&reading->log, place.row), *slot = reading->inputs;
    for (size_t i = 0; i < batch->shape.fields; i++)
        batch->ids[row * batch->shape.fields + i] = reading->ids[cells[*slot++]];
    for (size_t i = 0; i < batch->shape.features; i++, slot++) {
        const Field *field = &fields->items[reading->columns[*slot]];
        double value = log_number(cells[*slot]);
        batch->features[row * batch->shape.features + i] =
            isnan(value) ? 0 : (float)((value - field->mean) / field->deviation);
    }
    batch->targets[row] = split->targets[example];
}

static void fields_close(Source *source)
{
    Fields *fields = source->state;
    for (size_t i = 0; i < fields->names.count; i++)
        dictionary_free(&fields->items[i].words);
    for (size_t i = 0; i < fields->reading_count; i++)
        reading_free(&fields->readings[i]);
    free(fields->items);
    dictionary_free(&fields->names);
}

const SourceKind fields_source = {
    .kind = {.names = "fields",
             .settings =
                 "train|valid|test|valid_share|target|sheet|conventions|separator|header|decimal|"
                 "relabel|missing|fold_use|"
                 "folds|fold|encoding|ignore|numeric|format|bucket|hash|hash_size|min_count",
             .required = "train"},
    .reports_lines = true,
    .takes_other_data = true,
    .state_bytes = sizeof(Fields),
    .open = fields_open,
    .save = fields_save,
    .restore = fields_restore,
    .read = fields_read,
    .read_pieces = fields_read_pieces,
    .fill = fields_fill,
    .to_onnx = fields_to_onnx,
    .close = fields_close,
};
