#include "engine/data/table/reading.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/table/target.h"

SheetOptions reading_options(const Source *source)
{
    const DataSettings *settings = &source->recipe->data;
    SheetOptions options = {.decoding = source_decoding(source), .old_rules = source->old_rules};
    for (const char *separator = ",;\t|"; *separator; separator++)
        if (text_equal(settings->separator, sheet_separator_name(*separator)))
            options.separator = *separator;
    if (!text_equal(settings->decimal, "auto"))
        options.decimal = text_equal(settings->decimal, "comma") ? ',' : '.';
    if (!text_equal(settings->header, "auto"))
        options.header = text_equal(settings->header, "true") ? HEADER_PRESENT : HEADER_ABSENT;
    return options;
}

void reading_report_odd_lines(Source *source, const char *path, const void *lines, size_t bytes)
{
    static const char *const reasons[] = {[ODD_EMPTY] = "empty cells",
                                          [ODD_COMMENT] = "a comment",
                                          [ODD_HEADER] = "the header again"};
    bool warned = false;
    for (size_t at = 0; at + sizeof(OddLine) <= bytes; at += sizeof(OddLine)) {
        OddLine odd;
        memcpy(&odd, (const char *)lines + at, sizeof odd);
        if (odd.kind < COUNT_OF(reasons)) {
            source_drop(source, path, odd.line, reasons[odd.kind]);
        } else if (!warned) {
            warned = true;
            source_warn(
                source,
                "%s:%zu: a quoted cell runs over the lines below; if they are rows, a stray "
                "quote has swallowed them",
                path_name(path).text, (size_t)odd.line);
        }
    }
}

bool reading_sheet(Source *source, Sheet *sheet, const char *path, const SheetOptions *options,
                   Split *split, Error *error)
{
    source_reading(source, path);
    if (!sheet_read(sheet, path, options, error))
        return false;
    split_sign(split, sheet->crc, sheet->length);
    source_note(source, "%s: %zu row%s of %zu column%s; %s", path_name(path).text, sheet->rows,
                text_plural(sheet->rows), sheet->width, text_plural(sheet->width),
                sheet_dialect(sheet).text);
    source_warn_of_decoding(source, path, &sheet->decoding);
    reading_report_odd_lines(source, path, sheet->records.odd_lines.data,
                             sheet->records.odd_lines.length);
    return true;
}

json_t *reading_report(const Sheet *sheet, json_t *columns)
{
    return json_pack("{sI ss sb ss ss so}", "rows", (json_int_t)sheet->rows, "separator",
                     sheet_separator_name(sheet->records.separator), "header", sheet->has_header,
                     "decimal", sheet->decimal == ',' ? "comma" : "point", "encoding",
                     sheet->decoding.encoding, "columns", columns);
}

void reading_keep(const Source *source, const Sheet *sheet, const double *targets, size_t row,
                  Split *split)
{
    const Target *target = &source->task.targets[0];
    if (targets)
        split->targets[split->rows] = (float)((targets[row] - target->mean) / target->deviation);
    split->lines[split->rows++] = sheet_line(sheet, row);
}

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
    bool *held =
        groups ? split_choose_groups(groups, usable, recipe->data.valid_share, error) : NULL;
    if (groups && !held)
        recipe_blame(recipe, "data.split_by", error);
    free(groups);
    return held;
}

/* Fills `training` for the sheet's rows, and returns which of the usable ones are held out. */
static bool *choose_rows(const Source *source, const Sheet *sheet, InputTest is_input,
                         const double *targets, bool *training, Error *error)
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
    bool *held = *data->split_by
                     ? choose_groups(source, sheet, is_input, targets, error)
                     : split_choose_held_out(classes, usable, task_classes(&source->task),
                                             *data->valid ? 0 : data->valid_share,
                                             (uint64_t)source->recipe->seed, error);
    for (size_t row = 0, i = 0; held && row < rows; row++)
        training[row] = !isnan(targets[row]) && !held[i++];
    free(classes);
    return held;
}

bool reading_training(Source *source, const Cells *target, InputTest is_input,
                      TrainingEncoder encode, Error *error)
{
    const Sheet *sheet = target->sheet;
    const DataSettings *data = &source->recipe->data;
    bool *training = memory_array(sheet->rows, sizeof *training, error);
    double *targets = training ? target_read(source, target, error) : NULL;
    bool *held = targets ? choose_rows(source, sheet, is_input, targets, training, error) : NULL;
    if (held)
        target_fit(source, targets, training, sheet->rows);
    bool ok = held && encode(source, sheet, targets, training, error) &&
              (*data->valid || source_hold_out(source, held,
                                               *data->split_by               ? " (whole groups)"
                                               : task_classes(&source->task) ? " (stratified)"
                                                                             : "",
                                               error));
    free(held);
    free(targets);
    free(training);
    return ok;
}
