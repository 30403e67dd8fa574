#include "engine/data/table/validation_rows.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/columns/statistics.h"
#include "engine/data/table/table.h"

/* Holds out whole groups. data.split_by names the column, or is "*" for all inputs. */
static bool choose_groups(const Source *source, const Sheet *sheet, InputTest is_input,
                          const double *targets, HeldRows *held, Error *error)
{
    const Recipe *recipe = source->recipe;
    size_t named = SHEET_ABSENT, usable = 0;
    if (!text_equal(recipe->data.split_by, "*") &&
        !sheet_need(sheet, recipe->data.split_by, &named, error))
        return recipe_blame(recipe, "data.split_by", error);
    uint64_t *groups = memory_array(sheet->rows, sizeof *groups, error);
    for (size_t row = 0; groups && row < sheet->rows; usable += !isnan(targets[row++])) {
        groups[usable] = random_key((uint64_t)recipe->seed, RANDOM_HOLD_OUT, 1);
        for (size_t i = 0; i < sheet->width; i++) {
            const char *cell = sheet_cell(sheet, row, i);
            if (named == SHEET_ABSENT ? is_input(source, i) : i == named)
                groups[usable] = random_bits(groups[usable], crc32c(0, cell, strlen(cell)));
        }
    }
    held->manner = " (whole groups)";
    bool ok = groups && (hold_out_choose_groups(source, groups, usable, held, error) ||
                         recipe_blame(recipe, "data.split_by", error));
    free(groups);
    return ok;
}

/* A sort key: the newest time first, and missing times last. */
static uint64_t lateness_rank(double time)
{
    uint64_t bits;
    memcpy(&bits, &(double){time + 0.0}, sizeof bits);
    return isnan(time) ? UINT64_MAX : time < 0 ? bits : ~bits ^ (uint64_t)1 << 63;
}

static bool read_times(const Source *source, const Sheet *sheet, ParsedColumn *parsed,
                       size_t *place, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    if (!sheet_need(sheet, data->split_time, place, error))
        return false;
    Column column = {.name = sheet->names.words[*place]};
    parsed[*place].wanted = true;
    if (!parsed_scan(parsed, sheet, data, error))
        return false;
    ColumnCells cells = column_cells(&column, sheet, parsed, *place, data);
    column.is_date = column_holds_dates(&cells);
    if (!column.is_date && statistics_of_cells(&cells).numbers == 0)
        return error_input(error, "column \"%s\" holds neither dates nor numbers",
                           text_excerpt(column.name).text);
    return column_read_values(&column, &cells, error);
}

/* Holds out the latest rows by data.split_time. Rows with the same time stay together. */
static bool choose_latest(Source *source, const Sheet *sheet, const double *targets, HeldRows *held,
                          Error *error)
{
    ParsedColumn *parsed = memory_array(sheet->width, sizeof *parsed, error);
    uint64_t *ranks = parsed ? memory_array(sheet->rows, sizeof *ranks, error) : NULL;
    size_t place, usable = 0, timeless = 0;
    bool ok = ranks && read_times(source, sheet, parsed, &place, error);
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        if (isnan(targets[row]))
            continue;
        ranks[usable] = lateness_rank(parsed_value(&parsed[place], row));
        timeless += ranks[usable++] == UINT64_MAX;
    }
    held->manner = " (the latest)";
    bool chosen = ok && hold_out_choose_groups(source, ranks, usable, held, error);
    if (ok && !chosen && error->kind == ERROR_INPUT)
        error_set(error, ERROR_INPUT, "all rows have the same time");
    if (chosen && timeless)
        source_warn(source, "rows-without-time",
                    "data.split_time: training on the %zu row%s with no time", timeless,
                    text_plural(timeless));
    free(ranks);
    parsed_free(parsed, sheet->width);
    return chosen || recipe_blame(source->recipe, "data.split_time", error);
}

/* The input cells of the rows that have a target. */
typedef struct InputCells {
    const Sheet *sheet;
    const Table *table; /* NULL for texts */
    size_t *rows, *columns;
    size_t row_count, column_count;
} InputCells;

/* A table's numbers are compared by value, so that 2.50 equals 2.5. */
static uint64_t cell_identity(const InputCells *inputs, size_t row, size_t column)
{
    if (!inputs->table) {
        const char *text = sheet_cell(inputs->sheet, row, column);
        return random_bits(strlen(text), crc32c(0, text, strlen(text)));
    }
    const ParsedColumn *parsed = &inputs->table->parsed[column];
    if (inputs->table->columns[column].type == COLUMN_CATEGORY)
        return parsed_bits(parsed, row);
    double value = parsed_value(parsed, row) + 0.0;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits;
}

static uint64_t hash_inputs(const void *context, size_t row, bool mixed)
{
    const InputCells *inputs = context;
    uint64_t hash = 0;
    for (size_t i = 0; i < inputs->column_count; i++) {
        size_t from = mixed ? random_bits(row, i) % inputs->row_count : row;
        hash = random_bits(hash, cell_identity(inputs, inputs->rows[from], inputs->columns[i]));
    }
    return hash;
}

/* Holds out rows by the method that data.hold_out names. */
static bool choose_rows(Source *source, const Sheet *sheet, InputTest is_input,
                        const double *targets, HeldRows *held, Error *error)
{
    InputCells inputs = {sheet, .table = source->kind == &table_source ? source->state : NULL};
    float *kept_targets = memory_array(sheet->rows, sizeof *kept_targets, error);
    bool ok = kept_targets && (inputs.rows = memory_array(sheet->rows, sizeof(size_t), error)) &&
              (inputs.columns = memory_array(sheet->width, sizeof(size_t), error));
    for (size_t column = 0; ok && column < sheet->width; column++)
        if (is_input(source, column))
            inputs.columns[inputs.column_count++] = column;
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        if (isnan(targets[row]))
            continue;
        kept_targets[inputs.row_count] = (float)targets[row];
        inputs.rows[inputs.row_count++] = row;
    }
    const RowSet rows = {inputs.row_count, kept_targets, inputs.column_count ? hash_inputs : NULL,
                         &inputs, .has_columns = inputs.table != NULL};
    ok = ok && hold_out_choose(source, &rows, held, error);
    free(inputs.columns);
    free(inputs.rows);
    free(kept_targets);
    return ok;
}

bool validation_rows_choose(Source *source, const Sheet *sheet, InputTest is_input,
                            const double *targets, bool *training, HeldRows *held, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    bool ok = *data->split_time ? choose_latest(source, sheet, targets, held, error)
              : *data->split_by ? choose_groups(source, sheet, is_input, targets, held, error)
                                : choose_rows(source, sheet, is_input, targets, held, error);
    for (size_t row = 0, i = 0; ok && row < sheet->rows; i += !isnan(targets[row++]))
        training[row] = !isnan(targets[row]) && !held->valid[i] && !(held->fold && held->fold[i]);
    return ok;
}
