/* Learns each column's words and statistics from a click log's training rows, and stores them. */
#include <math.h>
#include <stdlib.h>

#include "engine/data/fields/fields.h"

static const char *const field_kind_names[] = {"category", "bucket", "hash", "number", "label"};

static bool has_ids(const Field *field)
{
    return !field->left_out && field->kind < SLOT_NUMBER;
}

static bool is_feature(const Field *field)
{
    return !field->left_out && field->kind == SLOT_NUMBER;
}

static bool set_shape(Source *source, Error *error)
{
    Fields *fields = source->state;
    BatchShape *shape = &source->shape;
    *shape = (BatchShape){.targets = 1};
    if (!(source->field_starts = memory_array(fields->names.count + 1, sizeof(size_t), error)))
        return false;
    for (Field *field = fields->items; field < fields->items + fields->names.count; field++) {
        if ((is_feature(field) || has_ids(field)) &&
            !source_add_input(source, field->name, has_ids(field), 1, error))
            return false;
        if (!has_ids(field))
            continue;
        field->first_id = shape->ids;
        source->field_starts[shape->fields] = shape->ids += field->words.count + 1;
    }
    source->task.predicts_probability = true;
    if (shape->ids > INT32_MAX)
        return error_input(error, "more than %d ids in all; raise data.min_count, or use data.hash",
                           INT32_MAX);
    return shape->fields > 0 ||
           error_input(error, "no column has a value that occurs data.min_count times, so there is "
                              "no field to learn from");
}

/* Counts each word's occurrences, and takes the mean and the sum of squares of each number. */
static void scan(const Source *source, const Reading *reading, uint32_t *counts)
{
    Fields *fields = source->state;
    const RowPlace *places = (const RowPlace *)source->train.records;
    for (size_t row = 0; row < source->train.rows; row++) {
        const uint32_t *cells = log_row(&reading->log, places[row].row);
        for (size_t slot = 0; slot < reading->log.slots; slot++) {
            Field *field = &fields->items[reading->columns[slot]];
            double value = log_number(cells[slot]), gap = value - field->mean;
            if (field->kind != SLOT_NUMBER) {
                counts[cells[slot]]++;
            } else if (isnan(value)) {
                field->missing++;
            } else {
                field->mean += gap / (double)(row + 1 - field->missing);
                field->deviation += gap * (value - field->mean);
            }
        }
    }
}

static void leave_out_the_useless(Source *source)
{
    Fields *fields = source->state;
    for (Field *field = fields->items; field < fields->items + fields->names.count; field++) {
        if (is_feature(field))
            field->deviation =
                field->deviation > 0
                    ? sqrt(field->deviation / (double)(source->train.rows - field->missing))
                    : 1;
        bool all_distinct = source->train.rows >= 100 && field->words.count == source->train.rows;
        if (!has_ids(field) || (field->words.count && !all_distinct))
            continue;
        field->left_out =
            all_distinct ? "every row has its own value" : "no value occurs data.min_count times";
        source_note(source, "leaving out \"%s\" (%s)", text_excerpt(field->name).text,
                    field->left_out);
    }
}

bool vocabulary_learn(Source *source, const Reading *reading, Error *error)
{
    Fields *fields = source->state;
    uint32_t *counts = memory_array(reading->log.about.words, sizeof *counts, error);
    bool ok = counts;
    if (ok)
        scan(source, reading, counts);
    for (LogWord word = {0}; ok && log_next_word(&reading->log, &word);) {
        Field *field = &fields->items[reading->columns[word.slot]];
        if (!*word.text)
            field->missing = counts[word.number];
        else if (has_ids(field) && counts[word.number] >= source->recipe->data.min_count)
            ok = dictionary_add(&field->words, word.text) != DICTIONARY_ABSENT ||
                 error_memory(error);
    }
    free(counts);
    if (ok)
        leave_out_the_useless(source);
    if (!ok || !set_shape(source, error))
        return false;
    source_note(source, "inputs: %zu field%s with %zu ids, and %zu number%s", source->shape.fields,
                text_plural(source->shape.fields), source->shape.ids, source->shape.features,
                text_plural(source->shape.features));
    return true;
}

void vocabulary_apply(const Source *source, Reading *reading)
{
    const Fields *fields = source->state;
    for (LogWord word = {0}; log_next_word(&reading->log, &word);) {
        const Field *field = &fields->items[reading->columns[word.slot]];
        if (!has_ids(field))
            continue;
        size_t number = dictionary_find(&field->words, word.text);
        reading->ids[word.number] =
            (int32_t)(field->first_id + (number == DICTIONARY_ABSENT ? 0 : number + 1));
    }
    uint32_t *of_fields = reading->inputs, *of_numbers = of_fields + source->shape.fields;
    for (uint32_t slot = 0; slot < reading->log.slots; slot++) {
        const Field *field = &fields->items[reading->columns[slot]];
        if (has_ids(field))
            *of_fields++ = slot;
        else if (is_feature(field))
            *of_numbers++ = slot;
    }
}

/* Stores the words as one string, a word on each line, since millions of JSON values would take
 * gigabytes. */
static json_t *words_as_lines(const Dictionary *words)
{
    Buffer text = {0};
    for (size_t i = 0; i < words->count; i++) {
        buffer_add(&text, words->words[i]);
        buffer_add(&text, "\n");
    }
    json_t *json = text.failed ? NULL : json_string(text.data ? text.data : "");
    buffer_free(&text);
    return json;
}

static json_t *explain(const Field *field)
{
    static const char *const settings[] = {"data.numeric", "data.bucket", "data.hash",
                                           "data.numeric", "data.target"};
    if (field->left_out)
        return json_pack("{ss}", "setting", field->is_ignored ? "data.ignore" : "data.min_count");
    return json_pack("{ss ss}", "reason",
                     field->kind == SLOT_WORD ? "a click log's column is ids unless it is listed"
                     : field->kind == SLOT_LABEL
                         ? "named as the target"
                         : text_label("listed in %s", settings[field->kind]).text,
                     "setting", settings[field->kind]);
}

json_t *vocabulary_to_json(const Fields *fields, bool whole)
{
    json_t *columns = json_array();
    for (const Field *field = fields->items; field < fields->items + fields->names.count; field++) {
        json_t *column = json_pack("{so ss ss sI}", "name", json_from_text(field->name), "type",
                                   field_kind_names[field->kind], "role",
                                   field->left_out             ? "left out"
                                   : field->kind == SLOT_LABEL ? "target"
                                                               : "input",
                                   "missing", (json_int_t)field->missing);
        json_object_update_new(
            column, field->left_out ? json_pack("{ss}", "reason", field->left_out)
                    : is_feature(field)
                        ? json_pack("{sf sf}", "mean", field->mean, "deviation", field->deviation)
                    : !has_ids(field) ? json_object()
                    : whole           ? json_pack("{so}", "words", words_as_lines(&field->words))
                            : json_pack("{sI sb}", "categories", (json_int_t)field->words.count,
                                        "embedded", true));
        if (!whole)
            json_object_update_new(column, explain(field));
        json_array_append_new(columns, column);
    }
    return columns;
}

static bool restore_field(Field *field, const json_t *json)
{
    while (field->kind < SLOT_LABEL &&
           !text_equal(field_kind_names[field->kind], json_text_at(json, "type")))
        field->kind++;
    field->left_out =
        text_equal(json_text_at(json, "role"), "left out") ? "left out in training" : NULL;
    field->mean = json_number_at(json, "mean");
    field->deviation = json_number_at(json, "deviation");
    char *copy = strdup(json_text_at(json, "words"));
    bool ok = copy && (!is_feature(field) || (isfinite(field->mean) && field->deviation > 0));
    for (char *rest = copy, *word; ok && (word = strsep(&rest, "\n")) && rest;) {
        size_t number = field->words.count;
        ok = dictionary_add(&field->words, word) == number;
    }
    free(copy);
    return ok;
}

bool vocabulary_restore(Source *source, const json_t *columns, Error *error)
{
    Fields *fields = source->state;
    size_t targets = 0;
    if (!(fields->items = memory_array(json_array_size(columns), sizeof(Field), error)))
        return false;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (dictionary_add(&fields->names, json_text_at(column, "name")) != i ||
            !restore_field(&fields->items[i], column))
            return error_input(error, "column %zu is damaged", i + 1);
        fields->items[i].name = fields->names.words[i];
        targets += fields->items[i].kind == SLOT_LABEL;
        fields->target = fields->items[i].kind == SLOT_LABEL ? i : fields->target;
    }
    return ((targets == 1 && task_classes(&source->task) == 2) ||
            error_input(error, "the target column is damaged")) &&
           set_shape(source, error);
}
