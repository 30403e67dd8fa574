#include "engine/data/table/sheet_source.h"

#include <math.h>
#include <stdlib.h>

#include "engine/data/sheet/schema.h"
#include "engine/data/sheet/sheet_stream.h"
#include "engine/data/sheet/totals.h"
#include "engine/data/table/target.h"
#include "engine/data/table/validation_rows.h"
#include "engine/recipe/settings.h"

enum { MOST_STRAYS_NAMED = 5 };

bool sheet_source_trains_on_workbook(const Source *source)
{
    const char *path = source->recipe->data.train;
    return path_has_extension(path, ".xlsx") || path_has_extension(path, ".xlsm");
}

/* Whether a workbook's 50% is read as the 0.5 that it holds, which applies if the file's schema is
 * not followed. A table that was trained on another format never saw such cells, so it reads them
 * as they are displayed. */
static bool keeps_fractions(const Source *source)
{
    const DataSettings *data = &source->recipe->data;
    return !data_follows(data, "schema") &&
           (source->kind != &table_source || sheet_source_trains_on_workbook(source));
}

SheetOptions sheet_source_options(const Source *source)
{
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = {
        .decoding = source_decoding(source),
        .tab = data->sheet,
        .target = *data->target ? data->target : NULL,
        .follows = {data_follows(data, "headers"), data_follows(data, "merged"),
                    data_follows(data, "totals"), data_follows(data, "strays")},
        .keeps_spaces = !data->trim && setting_applies(setting_find("data.trim"), source->recipe),
        /* The target of a language model or a translator is text too. */
        .trims_target = !source->kind->prompt && !source->kind->reference,
        .percents_as_fractions = keeps_fractions(source),
    };
    for (const char *separator = ",;\t|"; *separator; separator++)
        if (text_equal(data->separator, sheet_separator_name(*separator)))
            options.separator = *separator;
    if (!text_equal(data->decimal, "auto"))
        options.decimal = text_equal(data->decimal, "comma") ? ',' : '.';
    if (!text_equal(data->header, "auto"))
        options.header = text_equal(data->header, "true") ? HEADER_PRESENT : HEADER_ABSENT;
    return options;
}

void sheet_source_report_odd_lines(Source *source, const char *path, const void *lines,
                                   size_t bytes)
{
    static const char *const reasons[] = {[ODD_EMPTY] = "empty cells",
                                          [ODD_COMMENT] = "a comment",
                                          [ODD_HEADER] = "the header again",
                                          [ODD_TOTALS] = "totals of the rows above"};
    bool warned = false;
    size_t strays = 0;
    for (size_t at = 0; at + sizeof(OddLine) <= bytes; at += sizeof(OddLine)) {
        OddLine odd;
        memcpy(&odd, (const char *)lines + at, sizeof odd);
        if (odd.kind < COUNT_OF(reasons)) {
            source_drop(source, path, odd.line, reasons[odd.kind]);
        } else if (odd.kind == ODD_STRAY) {
            if (strays++ < MOST_STRAYS_NAMED)
                source_warn(source, "stray-cell",
                            "%s:%zu: a cell far from the table is passed over",
                            path_name(path).text, (size_t)odd.line);
        } else if (!warned) {
            warned = true;
            source_warn(
                source, "stray-quote",
                "%s:%zu: a quoted cell runs over the lines below; if they are rows, a stray "
                "quote has swallowed them",
                path_name(path).text, (size_t)odd.line);
        }
    }
}

static void tell_of_sheet(Source *source, const Sheet *sheet)
{
    source_warn_of_decoding(source, sheet->path, &sheet->decoding);
    if (sheet->has_other_tabs)
        source_warn(source, "other-tabs", OTHER_TABS, path_name(sheet->path).text,
                    sheet->origin.text);
    sheet_source_report_odd_lines(source, sheet->path, sheet->records.odd_lines.data,
                                  sheet->records.odd_lines.length);
}

bool sheet_source_load(Source *source, Sheet *sheet, const char *path, const SheetOptions *options,
                       Split *split, Error *error)
{
    source_reading(source, path);
    if (!sheet_read(sheet, path, options, error))
        return false;
    bool has_totals = options->follows.totals;
    if (options->is_unlabelled ? !sheet_keep_empty_rows(sheet, error) ||
                                     (has_totals && !totals_clear_words(sheet, error))
                               : has_totals && !totals_leave_out(sheet, error))
        return false;
    split_sign(split, sheet->crc, sheet->length);
    source_note(source, "%s: %zu row%s of %zu column%s; %s", path_name(path).text, sheet->rows,
                text_plural(sheet->rows), sheet->width, text_plural(sheet->width),
                sheet_dialect(sheet).text);
    tell_of_sheet(source, sheet);
    return (split != &source->train || schema_learn(source, sheet, error)) &&
           schema_apply(source, sheet, error);
}

bool sheet_source_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    const SheetReader *reader = source->kind->sheets;
    SheetOptions options = sheet_source_options(source);
    options.is_unlabelled = !labelled;
    Arena arena = {0};
    Sheet sheet = {0};
    bool ok = reader->expect(source, labelled, &options, &arena, error) &&
              sheet_source_load(source, &sheet, path, &options, split, error) &&
              reader->take(source, &sheet, labelled, split, error);
    if (ok && reader->conclude)
        reader->conclude(source, path, sheet.rows);
    sheet_free(&sheet);
    arena_free(&arena);
    return ok;
}

size_t *sheet_source_find_kept(const Sheet *sheet, const Pieces *pieces, Error *error)
{
    size_t *places = memory_array(pieces->kept.count, sizeof *places, error);
    for (size_t i = 0; places && i < pieces->kept.count; i++) {
        if (!sheet_need(sheet, pieces->kept.items[i], &places[i], error)) {
            error_add_context(error, "--keep");
            free(places);
            return NULL;
        }
    }
    return places;
}

static bool copy_kept(const Sheet *sheet, const Pieces *pieces, Buffer *cells, Error *error)
{
    size_t *places = sheet_source_find_kept(sheet, pieces, error);
    for (size_t row = 0; places && row < sheet->rows; row++) {
        for (size_t i = 0; i < pieces->kept.count; i++) {
            const char *cell = sheet_cell(sheet, row, places[i]);
            buffer_append(cells, cell, strlen(cell) + 1);
        }
    }
    bool ok = places && (!cells->failed || error_memory(error));
    free(places);
    return ok;
}

static bool hand_over(Source *source, Sheet *sheet, const SheetOptions *options,
                      const Pieces *pieces, Error *error)
{
    Buffer cells = {0};
    Split split = {0};
    bool ok = copy_kept(sheet, pieces, &cells, error) &&
              (!options->follows.totals || totals_clear_words(sheet, error)) &&
              schema_apply(source, sheet, error) &&
              source->kind->sheets->take(source, sheet, false, &split, error) &&
              pieces->take(pieces->context, &split, cells.data, error);
    split_free(&split);
    buffer_free(&cells);
    return ok;
}

bool sheet_source_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error)
{
    const SheetReader *reader = source->kind->sheets;
    SheetOptions options = sheet_source_options(source);
    options.is_unlabelled = true;
    Arena arena = {0};
    SheetStream *stream = NULL;
    bool ok = reader->expect(source, false, &options, &arena, error) &&
              (stream = sheet_stream_open(path, &options, error));
    size_t rows = 0;
    for (bool more = true; ok && more;) {
        Sheet sheet = {0};
        if ((ok = sheet_stream_next(stream, &sheet, error) && sheet_keep_empty_rows(&sheet, error)))
            tell_of_sheet(source, &sheet);
        more = sheet.rows > 0;
        rows += sheet.rows;
        ok = ok && (!more || hand_over(source, &sheet, &options, pieces, error));
        sheet_free(&sheet);
    }
    if (ok && reader->conclude)
        reader->conclude(source, path, rows);
    sheet_stream_close(stream);
    arena_free(&arena);
    return ok;
}

json_t *sheet_source_report(const Sheet *sheet, json_t *columns)
{
    return json_pack("{sI ss sb ss ss so}", "rows", (json_int_t)sheet->rows, "separator",
                     sheet_separator_name(sheet->records.separator), "header", sheet->has_header,
                     "decimal", sheet->decimal == ',' ? "comma" : "point", "encoding",
                     sheet->decoding.encoding, "columns", columns);
}

void sheet_source_add_row(const Source *source, const Sheet *sheet, const double *targets,
                          size_t row, Split *split)
{
    const Target *target = &source->task.targets[0];
    if (targets)
        split->targets[split->rows] = (float)((targets[row] - target->mean) / target->deviation);
    split->lines[split->rows++] = sheet_line(sheet, row);
}

bool sheet_source_read_training(Source *source, const ColumnCells *target, InputTest is_input,
                                TrainingEncoder encode, Error *error)
{
    const Sheet *sheet = target->sheet;
    const DataSettings *data = &source->recipe->data;
    bool *training = memory_array(sheet->rows, sizeof *training, error);
    double *targets = training ? target_read(source, target, error) : NULL;
    HeldRows held = {0};
    bool ok =
        targets && validation_rows_choose(source, sheet, is_input, targets, training, &held, error);
    if (ok)
        target_fit(source, targets, training, sheet->rows);
    ok = ok && encode(source, sheet, targets, training, error) &&
         (*data->valid || hold_out_move(source, &held, error));
    hold_out_free(&held);
    free(targets);
    free(training);
    return ok;
}
