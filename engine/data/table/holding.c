#include "engine/data/table/holding.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/table/census.h"
#include "engine/data/table/column.h"

/* By data.split_by: a column, or "*" for all inputs. */
static bool *choose_groups(const Source *source, const Sheet *sheet, InputTest is_input,
                           const double *targets, Error *error)
{
    const Recipe *recipe = source->recipe;
    size_t named = SHEET_ABSENT, usable = 0;
    if (!text_equal(recipe->data.split_by, "*") &&
        !sheet_need(sheet, recipe->data.split_by, &named, error)) {
        recipe_blame(recipe, "data.split_by", error);
        return NULL;
    }
    uint64_t *groups = memory_array(sheet->rows, sizeof *groups, error);
    for (size_t row = 0; groups && row < sheet->rows; usable += !isnan(targets[row++])) {
        groups[usable] = random_key((uint64_t)recipe->seed, RANDOM_HOLD_OUT, 1);
        for (size_t i = 0; i < sheet->width; i++) {
            const char *cell = sheet_cell(sheet, row, i);
            if (named == SHEET_ABSENT ? is_input(source, i) : i == named)
                groups[usable] = random_bits(groups[usable], crc32c(0, cell, strlen(cell)));
        }
    }
    bool *held = groups ? split_choose_groups(groups, usable, source_holding(source), error) : NULL;
    if (groups && !held)
        recipe_blame(recipe, "data.split_by", error);
    free(groups);
    return held;
}

/* A number that is the lower the later the time is, and the highest for none. */
static uint64_t lateness_rank(double time)
{
    uint64_t bits;
    memcpy(&bits, &(double){time + 0.0}, sizeof bits);
    return isnan(time) ? UINT64_MAX : time < 0 ? bits : ~bits ^ (uint64_t)1 << 63;
}

static bool read_times(const Source *source, const Sheet *sheet, Parsed *parsed, size_t *place,
                       Error *error)
{
    const DataSettings *data = &source->recipe->data;
    if (!sheet_need(sheet, data->split_time, place, error))
        return false;
    Column column = {.name = sheet->names.words[*place]};
    parsed[*place].wanted = true;
    if (!parsed_scan(parsed, sheet, data, error))
        return false;
    Cells cells = column_cells(&column, sheet, parsed, *place, data);
    column.is_date = column_holds_dates(&cells);
    if (!column.is_date && census_take(&cells).numbers == 0)
        return error_input(error, "column \"%s\" holds neither dates nor numbers",
                           text_excerpt(column.name).text);
    return column_read_values(&column, &cells, error);
}

/* By data.split_time. Rows of one time stay together. */
static bool *choose_latest(Source *source, const Sheet *sheet, const double *targets, Error *error)
{
    Parsed *parsed = memory_array(sheet->width, sizeof *parsed, error);
    uint64_t *ranks = parsed ? memory_array(sheet->rows, sizeof *ranks, error) : NULL;
    size_t place, usable = 0, timeless = 0;
    bool ok = ranks && read_times(source, sheet, parsed, &place, error);
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        if (isnan(targets[row]))
            continue;
        ranks[usable] = lateness_rank(parsed_value(&parsed[place], row));
        timeless += ranks[usable++] == UINT64_MAX;
    }
    bool *held = ok ? split_choose_groups(ranks, usable, source_holding(source), error) : NULL;
    if (ok && !held && error->kind == ERROR_INPUT)
        error_set(error, ERROR_INPUT, "all rows have the same time");
    if (!held)
        recipe_blame(source->recipe, "data.split_time", error);
    if (held && timeless)
        source_warn(source, "data.split_time: training on the %zu row%s with no time", timeless,
                    text_plural(timeless));
    free(ranks);
    parsed_free(parsed, sheet->width);
    return held;
}

bool *holding_choose(Source *source, const Sheet *sheet, InputTest is_input, const double *targets,
                     bool *training, Error *error)
{
    size_t rows = sheet->rows;
    const DataSettings *data = &source->recipe->data;
    float *classes = memory_array(rows, sizeof *classes, error);
    if (!classes)
        return NULL;
    size_t usable = 0;
    for (size_t row = 0; row < rows; row++)
        if (!isnan(targets[row]))
            classes[usable++] = task_classes(&source->task) ? (float)targets[row] : 0;
    bool *held = *data->split_time ? choose_latest(source, sheet, targets, error)
                 : *data->split_by
                     ? choose_groups(source, sheet, is_input, targets, error)
                     : split_choose_held_out(classes, usable, task_classes(&source->task),
                                             source_holding(source), error);
    for (size_t row = 0, i = 0; held && row < rows; row++)
        training[row] = !isnan(targets[row]) && !held[i++];
    free(classes);
    return held;
}
