/* Learning a table's columns from its training file. */
#include <math.h>

#include "engine/data/columns/column_errors.h"
#include "engine/data/columns/statistics.h"
#include "engine/data/table/table.h"
#include "engine/data/table/target.h"

enum {
    COLUMNS_NAMED = 50,
    ROWS_FOR_A_BIN = 400,
    FEWEST_BINS = 8,
    MOST_BINS_IN_ALL = 2048,
    ROWS_WORTH_THREADS = 1 << 14
};

static bool need_column(const Source *source, const Sheet *sheet, const char *setting,
                        const char *name, size_t *column, Error *error)
{
    return sheet_need(sheet, name, column, error) ||
           (!text_equal(setting, "data.target") && recipe_blame(source->recipe, setting, error));
}

static bool apply_settings(Source *source, const Sheet *sheet, Error *error)
{
    Table *table = source->state;
    const DataSettings *data = &source->recipe->data;
    const struct {
        const char *setting;
        const TextList *names;
        Column effect;
    } lists[] = {
        {"data.numeric",
         &data->numeric,
         {.forced = true, .type = COLUMN_NUMBER, .reason = "listed in data.numeric"}},
        {"data.categorical",
         &data->categorical,
         {.forced = true, .type = COLUMN_CATEGORY, .reason = "listed in data.categorical"}},
        {"data.ignore",
         &data->ignore,
         {.type = COLUMN_CATEGORY, .role = USE_LEFT_OUT, .reason = "listed in data.ignore"}},
    };
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        for (size_t i = 0, at; i < lists[l].names->count; i++) {
            if (!need_column(source, sheet, lists[l].setting, lists[l].names->items[i], &at, error))
                return false;
            table->columns[at] = lists[l].effect;
            table->columns[at].setting = lists[l].setting;
        }
    }
    table->target = SHEET_ABSENT;
    if (!*data->target)
        return true;
    if (!need_column(source, sheet, "data.target", data->target, &table->target, error))
        return false;
    table->columns[table->target] =
        (Column){.role = USE_TARGET,
                 .reason = "named as the target",
                 .setting = "data.task",
                 .forced = table->columns[table->target].forced &&
                           table->columns[table->target].type == COLUMN_NUMBER};
    return true;
}

/* If a table's only usable column counts 1, 2, 3, then that column is meant as an input. */
static void keep_lone_counter(Table *table)
{
    Column *counter = NULL;
    for (Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role == USE_INPUT)
            return;
        if (column->counts_rows)
            counter = column;
    }
    if (counter) {
        counter->role = USE_INPUT;
        counter->reason = "it numbers the rows, but is the only input";
    }
}

static void name_inputs(Source *source, const char *type)
{
    const Table *table = source->state;
    char names[800] = "";
    size_t count = 0, missing = 0;
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role != USE_INPUT || !text_equal(column_type_name(column), type))
            continue;
        missing += column->missing;
        if (count++ <= COLUMNS_NAMED)
            text_append(names, sizeof names, "%s%s", *names ? ", " : "",
                        count > COLUMNS_NAMED ? "..." : text_excerpt(column->name).text);
    }
    if (count)
        source_note(source, "%zu %s input%s%s: %s", count, type, text_plural(count),
                    missing ? text_label(", %zu cell%s missing", missing, text_plural(missing)).text
                            : "",
                    names);
}

static void report_columns(Source *source)
{
    const Table *table = source->state;
    size_t left_out = 0;
    for (const Column *column = table->columns; column < table->columns + table->count; column++)
        if (column->role == USE_LEFT_OUT && left_out++ < COLUMNS_NAMED)
            source_note(source, "leaving out \"%s\" (%s)", text_excerpt(column->name).text,
                        column->reason);
    if (left_out > COLUMNS_NAMED)
        source_note(source, "leaving out %zu more columns; `stoker inspect` lists them",
                    left_out - COLUMNS_NAMED);
    name_inputs(source, "number");
    name_inputs(source, "date");
    name_inputs(source, "category");
}

/* Uses the decisions that the run has stored, instead of the settings and inference. */
static bool take_stored_columns(Table *table, const Sheet *sheet, const json_t *stored,
                                Error *error)
{
    for (size_t i = 0; i < table->count; i++) {
        const json_t *json = json_array_get(stored, i);
        Column *column = &table->columns[i];
        column_describe_from_json(column, json);
        column->missing = (size_t)json_integer_value(json_object_get(json, "missing"));
        if (!(column->reason = arena_string(&table->names, json_text_at(json, "reason"))))
            return error_memory(error);
        /* A release that did not store `percent` took a workbook's 50% as the 0.5 that it holds. */
        if (!column->notation.percent && sheet_is_formatted_as_percent(sheet, i))
            column->notation.percent = PERCENT_FRACTION;
        table->target = column->role == USE_TARGET ? i : table->target;
    }
    return true;
}

static bool infer_target(Source *source, Column *column, ColumnCells *cells, bool is_stored,
                         Error *error)
{
    if (!target_infer_task(source, cells, true, error))
        return false;
    column->type = task_classes(&source->task) ? COLUMN_CATEGORY : COLUMN_NUMBER;
    if (is_stored || column->type == COLUMN_CATEGORY)
        return true;
    TEXT_COPY(cells->unit.name, source->task.targets[0].unit);
    CellStatistics statistics = statistics_of_cells(cells);
    column->notation = statistics_find_notation(&statistics, cells, true, source);
    return true;
}

static bool infer_column(Source *source, const Sheet *sheet, size_t index, bool is_stored,
                         Error *error)
{
    Table *table = source->state;
    Column *column = &table->columns[index];
    ColumnCells cells = table_cells(source, sheet, index, index);
    if (!(column->name = arena_string(&table->names, sheet->names.words[index])))
        return error_memory(error);
    if (column->role == USE_TARGET)
        return infer_target(source, column, &cells, is_stored, error);
    if (column->role == USE_LEFT_OUT || (is_stored && column->type == COLUMN_CATEGORY))
        return true;
    return is_stored ? column_read_values(column, &cells, error)
                     : column_infer_type(column, &cells, source, error);
}

bool table_infer_types(Source *source, const Sheet *sheet, Error *error)
{
    Table *table = source->state;
    if (!(table->columns = memory_array(sheet->width, sizeof *table->columns, error)))
        return false;
    table->count = sheet->width;
    table->has_header = sheet->has_header;
    table->decimal = sheet->decimal;
    const json_t *stored = json_object_get(source_stored(source, source_name(source)), "columns");
    bool is_stored = json_array_size(stored) == table->count;
    if (!apply_settings(source, sheet, error) ||
        (is_stored && !take_stored_columns(table, sheet, stored, error)) ||
        !(table->parsed = memory_array(sheet->width, sizeof *table->parsed, error)))
        return false;
    for (size_t i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        table->parsed[i] = (ParsedColumn){column->role != USE_LEFT_OUT,
                                          .as_texts = column->role == USE_INPUT &&
                                                      column->type == COLUMN_CATEGORY};
    }
    if (!parsed_scan(table->parsed, sheet, &source->recipe->data, error))
        return false;
    ColumnErrors errors = {0};
    for (size_t i = 0; i < table->count; i++)
        if (!infer_column(source, sheet, i, is_stored, error) &&
            !column_errors_add(&errors, sheet->path, sheet->names.words[i], error))
            return false;
    if (!column_errors_conclude(&errors, error))
        return false;
    keep_lone_counter(table);
    report_columns(source);
    return true;
}

/* A bin needs rows to learn from, and a wide table would have too many inputs. */
static size_t bins_of_a_column(const Source *source, const Sheet *sheet, const bool *training)
{
    const Table *table = source->state;
    size_t rows = 0, numbers = 0;
    for (size_t row = 0; row < sheet->rows; row++)
        rows += training[row];
    for (size_t i = 0; i < table->count; i++)
        numbers += table->columns[i].role == USE_INPUT && table->columns[i].type == COLUMN_NUMBER;
    size_t affordable =
        MIN(MAX(rows / ROWS_FOR_A_BIN, FEWEST_BINS), MOST_BINS_IN_ALL / MAX(numbers, 1));
    return MIN(MAX(affordable, 2), (size_t)source->recipe->data.bins);
}

bool table_fit(Source *source, const Sheet *sheet, const bool *training, Error *error)
{
    Table *table = source->state;
    size_t bins = bins_of_a_column(source, sheet, training);
    bool ok = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : ok) if (sheet->rows >= ROWS_WORTH_THREADS)
    for (size_t i = 0; i < table->count; i++) {
        ColumnCells cells = table_cells(source, sheet, i, i);
        ok = ok && (table->columns[i].role != USE_INPUT ||
                    column_fit(&table->columns[i], &cells, training, bins, &(Error){0}));
    }
    for (size_t i = 0; ok && i < table->count; i++)
        source_warn_of_similar_values(source, table->columns[i].name,
                                      &table->columns[i].categories);
    return ok || error_memory(error);
}

static bool explain_no_inputs(const Table *table, Error *error)
{
    for (const Column *column = table->columns; column < table->columns + table->count; column++)
        if (column->is_prose)
            return error_input(
                error,
                "no column is left to learn from, but \"%s\" holds text; to learn from "
                "that, add --text %s --pretrained google-bert/bert-base-uncased",
                text_excerpt(column->name).text, path_quoted(column->name).text);
    return error_input(error,
                       "no column is left to learn from: the others are empty, constant or ids; "
                       "name those to keep in data.numeric or data.categorical");
}

bool table_shape(Source *source, Error *error)
{
    Table *table = source->state;
    BatchShape *shape = &source->shape;
    *shape = (BatchShape){.targets = 1};
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role != USE_INPUT)
            continue;
        table->codes += column_codes(column);
        if (!source_add_input(source, column->name, column->embedded,
                              column->embedded ? 1 : column_features(column), error))
            return false;
        shape->ids += column->embedded ? column->categories.count + 1 : 0;
    }
    if (shape->ids > INT32_MAX)
        return error_input(error, "more than %d categories in all; leave some columns out",
                           INT32_MAX);
    return shape->features + shape->fields > 0 || explain_no_inputs(table, error);
}
