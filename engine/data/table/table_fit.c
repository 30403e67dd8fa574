/* Learning a table's columns from its training file. */
#include <math.h>

#include "engine/data/table/table.h"
#include "engine/data/table/target.h"

enum { COLUMNS_NAMED = 50 };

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
        {"data.numeric", &data->numeric, {.forced = true, .type = COLUMN_NUMBER}},
        {"data.categorical", &data->categorical, {.forced = true, .type = COLUMN_CATEGORY}},
        {"data.ignore",
         &data->ignore,
         {.type = COLUMN_CATEGORY, .role = USE_LEFT_OUT, .reason = "listed in data.ignore"}},
    };
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        for (size_t i = 0, at; i < lists[l].names->count; i++) {
            if (!need_column(source, sheet, lists[l].setting, lists[l].names->items[i], &at, error))
                return false;
            table->columns[at] = lists[l].effect;
        }
    }
    table->target = SHEET_ABSENT;
    if (!*data->target)
        return true;
    if (!need_column(source, sheet, "data.target", data->target, &table->target, error))
        return false;
    table->columns[table->target] =
        (Column){.role = USE_TARGET,
                 .forced = table->columns[table->target].forced &&
                           table->columns[table->target].type == COLUMN_NUMBER};
    return true;
}

/* A table whose only usable column counts 1, 2, 3 means it as an input. */
static void keep_lone_counter(Table *table)
{
    Column *counter = NULL;
    for (Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role == USE_INPUT)
            return;
        if (column->reason && strstr(column->reason, "numbers the rows"))
            counter = column;
    }
    if (counter) {
        counter->role = USE_INPUT;
        counter->reason = NULL;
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

bool table_survey(Source *source, const Sheet *sheet, Error *error)
{
    Table *table = source->state;
    if (!(table->columns = memory_array(sheet->width, sizeof *table->columns, error)))
        return false;
    table->count = sheet->width;
    table->has_header = sheet->has_header;
    table->decimal = sheet->decimal;
    if (!apply_settings(source, sheet, error))
        return false;
    for (size_t i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        Cells cells = column_cells(column, sheet, i, &source->recipe->data);
        if (!(column->name = arena_string(&table->names, sheet->names.words[i])))
            return error_memory(error);
        if (column->role == USE_INPUT && !column_survey(column, &cells, source, error))
            return false;
        if (column->role == USE_TARGET) {
            if (!target_survey(source, &cells, true, error))
                return false;
            column->type = task_classes(&source->task) ? COLUMN_CATEGORY : COLUMN_NUMBER;
        }
    }
    keep_lone_counter(table);
    report_columns(source);
    return true;
}

bool table_fit(Source *source, const Sheet *sheet, const bool *training, Error *error)
{
    Table *table = source->state;
    for (size_t i = 0; i < table->count; i++) {
        Cells cells = column_cells(&table->columns[i], sheet, i, &source->recipe->data);
        if (table->columns[i].role == USE_INPUT &&
            !column_fit(&table->columns[i], &cells, training, error))
            return false;
        source_warn_of_twins(source, table->columns[i].name, &table->columns[i].categories);
    }
    return true;
}

bool table_shape(Source *source, Error *error)
{
    Table *table = source->state;
    BatchShape *shape = &source->shape;
    *shape = (BatchShape){.targets = 1};
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role != USE_INPUT)
            continue;
        table->inputs++;
        shape->features += column_features(column);
        shape->fields += column->embedded;
        shape->ids += column->embedded ? column->categories.count + 1 : 0;
    }
    if (shape->ids > INT32_MAX)
        return error_input(error, "more than %d categories in all; leave some columns out",
                           INT32_MAX);
    return shape->features + shape->fields > 0 ||
           error_input(error,
                       "no column is left to learn from: the others are empty, constant or ids; "
                       "name those to keep in data.numeric or data.categorical");
}
