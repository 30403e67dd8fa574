#include "engine/data/sheet/schema.h"

#include <stdlib.h>
#include <strings.h>

#include "engine/base/number.h"
#include "engine/data/sheet/lists.h"
#include "engine/data/values/cell.h"
#include "engine/data/values/date.h"
#include "engine/data/values/duration.h"

enum { UNLABELLED = -1, SAMPLED_CELLS = 200 };

static bool follows_schema(const Source *source)
{
    return text_among(source_name(source), "table|text") &&
           data_follows(&source->recipe->data, "schema");
}

/* Looks up one fact about a column in the training file's schema. Returns NULL if there is none. */
static const json_t *learnt(const Source *source, const Sheet *sheet, size_t column,
                            const char *key)
{
    const char *name;
    json_t *facts = json_object_get(source->schema, sheet->names.words[column]);
    if (facts)
        return json_object_get(facts, key);
    json_object_foreach (source->schema, name, facts)
        if (sheet_find(sheet, name) == column)
            return json_object_get(facts, key);
    return NULL;
}

/* Records one fact about a column, and takes ownership of the value. */
static bool learn(Source *source, const char *name, const char *key, json_t *value, Error *error)
{
    if (!source->schema)
        source->schema = json_object();
    if (!json_object_get(source->schema, name))
        json_object_set_new(source->schema, name, json_object());
    return json_object_set_new(json_object_get(source->schema, name), key, value) == 0 ||
           error_memory(error);
}

/* The word's bit in Sheet.kept_words, or 0 if it never means "missing" or is empty. */
static unsigned word_bit(const char *cell)
{
    for (unsigned i = 0; *cell && cell_missing_words[i]; i++)
        if (strcasecmp(cell, cell_missing_words[i]) == 0)
            return 1U << i;
    return 0;
}

bool schema_keeps_word(const Sheet *sheet, size_t column, const char *cell)
{
    return sheet->kept_words && (sheet->kept_words[column] & word_bit(cell));
}

static unsigned word_bits(const json_t *words)
{
    unsigned bits = 0;
    for (size_t i = 0; i < json_array_size(words); i++)
        bits |= word_bit(json_to_text(json_array_get(words, i)));
    return bits;
}

/* Whether most of the column's values are numbers, dates or durations. */
static bool holds_measures(const Sheet *sheet, size_t column)
{
    size_t present = 0, measures = 0;
    for (size_t i = 0; i < sheet->rows && present < SAMPLED_CELLS; i++) {
        /* The sampled rows lie a prime apart, since the file may be sorted by this column. */
        const char *cell = sheet_cell(sheet, i * 1000003 % sheet->rows, column);
        double value;
        if (cell_is_missing_number(cell))
            continue;
        present++;
        measures += quantity_parse(cell, sheet_decimal(sheet, column), &(Quantity){0}) ||
                    date_parse(cell, true, &value) || date_parse(cell, false, &value) ||
                    duration_parse(cell, 1, &value);
    }
    return 2 * measures > present;
}

static bool learn_words(Source *source, const Sheet *sheet, size_t column, Error *error)
{
    if (holds_measures(sheet, column))
        return true;
    unsigned seen = 0;
    json_t *words = NULL;
    for (size_t row = 0; row < sheet->rows; row++) {
        const char *cell = sheet_cell(sheet, row, column);
        if (!cell_is_missing(cell) || !(word_bit(cell) & ~seen))
            continue;
        seen |= word_bit(cell);
        words = words ? words : json_array();
        json_array_append_new(words, json_from_text(cell));
    }
    return !seen || learn(source, sheet->names.words[column], "words", words, error);
}

/* Whether the cell is the number of one of `count` classes, or UNLABELLED. */
static bool class_number(const char *cell, size_t count, int64_t *number)
{
    return number_parse_integer(cell_category(cell, '.', &(Label){""}), number) &&
           *number >= UNLABELLED && *number < (int64_t)count;
}

/* The names that this file declares for the column's classes, or NULL. Labels must differ in more
 * than case, so a name that is empty or repeats an earlier one gets its number too. */
static json_t *declared_classes(const Sheet *sheet, size_t column)
{
    const json_t *given = json_object_get(sheet->class_names, sheet->names.words[column]);
    json_t *names = json_array_size(given) ? json_array() : NULL;
    Dictionary folded = {0};
    for (size_t i = 0; i < json_array_size(given); i++) {
        Path name = path_format("%s", json_to_text(json_array_get(given, i)));
        text_plain_spaces(name.text);
        name = path_format("%s", cell_category(text_trim(name.text), '.', &(Label){""}));
        while (!*name.text || dictionary_add(&folded, cell_folded(name.text, &(Label){""})) < i)
            name = path_format("%.1000s%s(%zu)", name.text, *name.text ? " " : "", i);
        json_array_append_new(names, json_from_text(name.text));
    }
    dictionary_free(&folded);
    return names;
}

static bool has_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (text_equal(json_to_text(json_array_get(names, i)), name))
            return true;
    return false;
}

/* Whether the recipe speaks of the column's classes as numbers. */
static bool wants_numbers(const DataSettings *data, const Sheet *sheet, size_t column,
                          const json_t *names)
{
    int64_t number;
    for (size_t i = 0; i < data->numeric.count; i++)
        if (sheet_find(sheet, data->numeric.items[i]) == column)
            return true;
    if (sheet_find(sheet, data->target) != column)
        return false;
    for (size_t i = 0; i < data->relabel.count; i += 2)
        if (number_parse_integer(data->relabel.items[i], &number) &&
            !has_name(names, data->relabel.items[i]))
            return true;
    return text_equal(data->task, "regression");
}

/* Whether every cell is a class's number. A program may change a column and keep its metadata, so
 * the metadata alone is not trusted. */
static bool holds_class_numbers(const Sheet *sheet, size_t column, size_t count)
{
    int64_t number;
    for (size_t row = 0; row < sheet->rows; row++)
        if (*sheet_cell(sheet, row, column) &&
            !class_number(sheet_cell(sheet, row, column), count, &number))
            return false;
    return true;
}

static bool learn_column(Source *source, const Sheet *sheet, size_t column, Error *error)
{
    const char *name = sheet->names.words[column];
    json_t *names = declared_classes(sheet, column);
    if (names && holds_class_numbers(sheet, column, json_array_size(names)) &&
        !wants_numbers(&source->recipe->data, sheet, column, names))
        return learn(source, name, "classes", names, error);
    json_decref(names);
    size_t length = 0;
    if (text_equal(source_name(source), "table") &&
        !lists_measure(source, sheet, column, &length, error))
        return false;
    if (length)
        return learn(source, name, "length", json_integer((json_int_t)length), error);
    return sheet->format != SHEET_PARQUET || learn_words(source, sheet, column, error);
}

bool schema_learn(Source *source, const Sheet *sheet, Error *error)
{
    json_decref(source->schema);
    source->schema = json_incref(json_object_get(source->borrowed, "schema"));
    if (source->borrowed || !follows_schema(source))
        return true;
    for (size_t column = 0; column < sheet->width; column++)
        if (!learn_column(source, sheet, column, error))
            return false;
    return true;
}

/* Whether no class is named with another class's number. With classes called "1" to "5", a 1 in a
 * file that declares no classes must be read as the name. */
static bool numbers_are_unambiguous(const json_t *names)
{
    int64_t number;
    for (size_t i = 0; i < json_array_size(names); i++)
        if (number_parse_integer(json_to_text(json_array_get(names, i)), &number) &&
            number != (int64_t)i)
            return false;
    return true;
}

/* Whether the column is the target of a model that learnt these classes from their names. */
static bool are_labels(const Source *source, const Sheet *sheet, size_t column, const json_t *names)
{
    const Dictionary *labels = &source->task.labels;
    size_t known = 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        known +=
            dictionary_find(labels, json_to_text(json_array_get(names, i))) != DICTIONARY_ABSENT;
    return 2 * known > labels->count && sheet_find(sheet, source->task.targets[0].name) == column;
}

static bool put_names(Sheet *sheet, size_t column, const json_t *names, Error *error)
{
    Records *records = &sheet->records;
    size_t count = json_array_size(names);
    size_t *offsets = memory_array(count + 1, sizeof *offsets, error); /* UNLABELLED is first */
    if (!offsets)
        return false;
    for (size_t i = 0; i <= count; i++) {
        const char *name = i ? json_to_text(json_array_get(names, i - 1)) : "";
        offsets[i] = records->text.length;
        buffer_append(&records->text, name, strlen(name) + 1);
    }
    for (size_t row = 0; !records->text.failed && row < sheet->rows; row++) {
        int64_t number;
        if (class_number(sheet_cell(sheet, row, column), count, &number))
            records->cells[records->items[row].first + column] = offsets[number - UNLABELLED];
    }
    free(offsets);
    return !records->text.failed || error_memory(error);
}

/* Replaces class numbers with names. A file's own names come before the training file's, as it may
 * number its classes in another order. */
static bool name_classes(const Source *source, Sheet *sheet, size_t column, Error *error)
{
    const json_t *trained = learnt(source, sheet, column, "classes"), *names = NULL;
    json_t *own = declared_classes(sheet, column);
    if (own && (trained || are_labels(source, sheet, column, own)))
        names = own;
    else if (trained && numbers_are_unambiguous(trained))
        names = trained;
    bool ok = !names || put_names(sheet, column, names, error);
    json_decref(own);
    return ok;
}

static bool mark_kept_words(const Source *source, Sheet *sheet, Error *error)
{
    if (!(sheet->kept_words = memory_array(sheet->width, sizeof *sheet->kept_words, error)))
        return false;
    const char *name;
    json_t *facts;
    json_object_foreach (source->schema, name, facts) {
        unsigned bits = word_bits(json_object_get(facts, "words")) |
                        word_bits(json_object_get(facts, "classes"));
        if (bits && sheet_find(sheet, name) != SHEET_ABSENT)
            sheet->kept_words[sheet_find(sheet, name)] = bits;
    }
    return true;
}

bool schema_apply(const Source *source, Sheet *sheet, Error *error)
{
    if (!follows_schema(source) || !(source->schema || json_object_size(sheet->class_names)))
        return true;
    size_t *lengths = memory_array(sheet->width, sizeof *lengths, error);
    bool ok = lengths != NULL;
    for (size_t column = 0; ok && column < sheet->width; column++) {
        json_int_t length = json_integer_value(learnt(source, sheet, column, "length"));
        lengths[column] = (size_t)CLAMP(length, 0, SHEET_MOST_COLUMNS);
        ok = name_classes(source, sheet, column, error);
    }
    ok = ok && lists_spread(sheet, lengths, &source->recipe->data, error) &&
         mark_kept_words(source, sheet, error);
    free(lengths);
    return ok;
}

bool schema_has_classes(const Source *source, const ColumnCells *cells)
{
    return learnt(source, cells->sheet, cells->column, "classes");
}

/* Applies data.relabel and data.missing to a class. Returns NULL if its rows are left out. */
static const char *relabelled(const ColumnCells *cells, const char *name)
{
    const TextList *relabel = &cells->settings->relabel;
    for (size_t i = 0; i < relabel->count; i += 2)
        if (text_equal(relabel->items[i], name))
            return *relabel->items[i + 1] ? relabel->items[i + 1] : NULL;
    return cells_present(cells, name);
}

bool schema_list_classes(const Source *source, const ColumnCells *cells, Dictionary *labels,
                         Error *error)
{
    const json_t *names = learnt(source, cells->sheet, cells->column, "classes");
    Dictionary folded = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(names); i++) {
        const char *label = relabelled(cells, json_to_text(json_array_get(names, i)));
        size_t number = label ? dictionary_add(&folded, cell_folded(label, &(Label){""})) : 0;
        if (label && number == labels->count)
            number = dictionary_add(labels, label);
        ok = number != DICTIONARY_ABSENT || error_memory(error);
    }
    dictionary_free(&folded);
    return ok;
}
