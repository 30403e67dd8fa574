/* The source for tables. */
#include "engine/data/table/table.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/random.h"
#include "engine/data/columns/column_errors.h"
#include "engine/data/columns/statistics.h"
#include "engine/data/table/sheet_source.h"
#include "engine/data/table/target.h"

enum { BLOCK_ROWS = 1024 };

/* `places` has the sheet's index for each of the table's columns, or is NULL if they are in
 * order. */
static ColumnCells cells_of(const Source *source, const Sheet *sheet, const size_t *places,
                            size_t column)
{
    return table_cells(source, sheet, column, places ? places[column] : column);
}

/* Rows whose target is NaN are left out; without `targets`, all stay. */
static bool encode(const Source *source, const Sheet *sheet, const size_t *places,
                   const double *targets, Split *split, Error *error)
{
    const Table *table = source->state;
    size_t *kept = memory_array(sheet->rows, sizeof *kept, error);
    if (!kept || !split_init(split, sheet->rows, table->codes * sizeof(float), error)) {
        free(kept);
        return false;
    }
    memory_prefer_huge_pages(split->records, sheet->rows * split->record_bytes);
    split->rows = 0;
    for (size_t row = 0; row < sheet->rows; row++) {
        kept[split->rows] = row;
        if (!targets || !isnan(targets[row]))
            sheet_source_add_row(source, sheet, targets, row, split);
    }
#pragma omp parallel for if (split->rows > BLOCK_ROWS)
    for (size_t first = 0; first < split->rows; first += BLOCK_ROWS) {
        float *codes = (float *)split->records;
        for (size_t i = 0; i < table->count; i++) {
            const Column *column = &table->columns[i];
            if (column->role != USE_INPUT)
                continue;
            const ParsedColumn *parsed = &table->parsed[places ? places[i] : i];
            for (size_t row = first; row < MIN(first + BLOCK_ROWS, split->rows); row++)
                column_encode(column, parsed_value(parsed, kept[row]), codes + row * table->codes);
            codes += column_codes(column);
        }
    }
    free(kept);
    return true;
}

static void forget_sheet(Table *table, const Sheet *sheet)
{
    parsed_free(table->parsed, sheet->width);
    table->parsed = NULL;
}

static bool encode_training(Source *source, const Sheet *sheet, const double *targets,
                            const bool *training, Error *error)
{
    return table_fit(source, sheet, training, error) &&
           (table_shape(source, error) || error_within(error, "%s", sheet->path)) &&
           encode(source, sheet, NULL, targets, &source->train, error);
}

static bool is_input(const Source *source, size_t column)
{
    return ((const Table *)source->state)->columns[column].role == USE_INPUT;
}

static json_t *columns_to_json(const Table *table, bool whole)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(columns, column_to_json(&table->columns[i], whole));
    return columns;
}

/* Unless both files have a header, columns are matched by position. The target's may be absent. */
static bool match_columns(const Source *source, const Sheet *sheet, bool labelled, size_t *places,
                          Error *error)
{
    const Table *table = source->state;
    bool by_name = table->has_header && sheet->has_header,
         lacks_target = sheet->width + 1 == table->count;
    if (!by_name && sheet->width != table->count && (labelled || !lacks_target))
        return error_input(error,
                           "%s has %zu column%s and %s to match them by; the training file has "
                           "%zu, with the target",
                           sheet->path, sheet->width, text_plural(sheet->width),
                           sheet->has_header ? "the training file has no names" : "no header",
                           table->count);
    ColumnErrors errors = {0};
    for (size_t i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        if (column->role == USE_LEFT_OUT || (column->role == USE_TARGET && !labelled))
            continue;
        places[i] =
            by_name ? sheet_find(sheet, column->name) : i - (lacks_target && i > table->target);
        if (places[i] != SHEET_ABSENT)
            continue;
        error_set(error, ERROR_INPUT, "%s has no column \"%s\", which %s", sheet->path,
                  text_excerpt(column->name).text,
                  column->role == USE_TARGET ? "is the target" : "the model was trained with");
        column_errors_add(&errors, sheet->path, column->name, error);
    }
    return column_errors_conclude(&errors, error);
}

/* Reads an input column of a later file, and warns of cells that count as missing. */
static bool read_input(Source *source, Column *column, ColumnCells cells, Error *error)
{
    bool is_number = column->type == COLUMN_NUMBER && !column->is_date;
    if (is_number &&
        column_takes_fractions(column, &cells, sheet_source_trains_on_workbook(source)))
        cells.notation.percent = PERCENT_FRACTION;
    if (!column_read_values(column, &cells, error))
        return false;
    if (is_number && ((const Table *)source->state)->parsed[cells.column].texts.count) {
        CellStatistics statistics = statistics_of_cells(&cells);
        statistics_warn_of_cells(&statistics, &cells, source);
    }
    if (source->restored)
        column_count_unseen(column, &cells);
    return true;
}

static bool read_inputs(Source *source, const Sheet *sheet, const size_t *places, Error *error)
{
    Table *table = source->state;
    if (!(table->parsed = memory_array(sheet->width, sizeof *table->parsed, error)))
        return false;
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].role == USE_INPUT)
            table->parsed[places[i]] =
                (ParsedColumn){true, .as_texts = table->columns[i].type == COLUMN_CATEGORY};
    if (!parsed_scan(table->parsed, sheet, &source->recipe->data, error))
        return false;
    ColumnErrors errors = {0};
    for (size_t i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        if (column->role == USE_INPUT &&
            !read_input(source, column, cells_of(source, sheet, places, i), error) &&
            !column_errors_add(&errors, sheet->path, column->name, error))
            return false;
    }
    return column_errors_conclude(&errors, error);
}

static bool table_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                         Error *error)
{
    (void)labelled;
    const Table *table = source->state;
    const char **names = arena_alloc(arena, table->count, sizeof *names);
    options->likely_decimal = table->decimal;
    options->expected = names;
    for (size_t i = 0; names && table->has_header && i < table->count; i++)
        if (table->columns[i].role == USE_INPUT)
            names[options->expected_count++] = table->columns[i].name;
    return names || error_memory(error);
}

static bool table_take(Source *source, const Sheet *sheet, bool labelled, Split *split,
                       Error *error)
{
    Table *table = source->state;
    size_t *places = memory_array(table->count, sizeof *places, error);
    double *targets = NULL;
    bool ok = places && match_columns(source, sheet, labelled, places, error) &&
              read_inputs(source, sheet, places, error);
    if (ok && table->has_header && !sheet->has_header)
        source_warn(source, "no-header",
                    "%s has no header: taking its columns in the training file's order",
                    sheet->path);
    if (ok && labelled) {
        ColumnCells target = cells_of(source, sheet, places, table->target);
        if (!target.notation.percent && sheet_source_trains_on_workbook(source) &&
            sheet_is_formatted_as_percent(sheet, target.column))
            target.notation.percent = PERCENT_FRACTION;
        ok = (targets = target_read(source, &target, error));
    }
    ok = ok && encode(source, sheet, places, targets, split, error);
    forget_sheet(table, sheet);
    free(targets);
    free(places);
    return ok;
}

static void table_conclude(Source *source, const char *path, size_t rows)
{
    Table *table = source->state;
    for (size_t i = 0; i < table->count; i++)
        column_warn_of_unseen(&table->columns[i], path, rows, source);
}

static char stored_decimal(const json_t *saved)
{
    return text_equal(json_text_at(saved, "decimal"), "comma") ? ',' : '.';
}

static bool table_open(Source *source, Error *error)
{
    Table *table = source->state;
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = sheet_source_options(source);
    options.expected = &data->target;
    if (json_object_get(source->earlier, source_name(source)))
        options.likely_decimal =
            stored_decimal(json_object_get(source->earlier, source_name(source)));
    options.expected_count = *data->target ? 1 : 0;
    Sheet sheet;
    bool *training = NULL;
    bool ok = sheet_source_load(source, &sheet, data->train, &options, &source->train, error);
    ok = ok && table_infer_types(source, &sheet, error);
    bool inspected = table->target == SHEET_ABSENT;
    if (ok && inspected)
        ok = (training = memory_array(sheet.rows, sizeof *training, error)) &&
             table_fit(source, &sheet, memset(training, true, sheet.rows), error);
    if (ok && !inspected) {
        ColumnCells target = cells_of(source, &sheet, NULL, table->target);
        ok = sheet_source_read_training(source, &target, is_input, encode_training, error);
    }
    if (ok && !inspected)
        table_warn_of_leaks(source);
    if (ok)
        source->report = sheet_source_report(&sheet, columns_to_json(table, false));
    free(training);
    forget_sheet(table, &sheet);
    sheet_free(&sheet);
    return ok && (inspected || source_read_others(source, error));
}

static json_t *table_save(const Source *source)
{
    const Table *table = source->state;
    return json_pack("{sb ss so}", "header", table->has_header, "decimal",
                     table->decimal == ',' ? "comma" : "point", "columns",
                     columns_to_json(table, true));
}

static bool table_restore(Source *source, const json_t *saved, Error *error)
{
    Table *table = source->state;
    const json_t *columns = json_object_get(saved, "columns");
    if (!(table->columns = memory_array(json_array_size(columns), sizeof *table->columns, error)))
        return false;
    table->count = json_array_size(columns);
    table->has_header = json_is_true(json_object_get(saved, "header"));
    table->decimal = stored_decimal(saved);
    table->target = SHEET_ABSENT;
    for (size_t i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        if (!column_from_json(column, json_array_get(columns, i)) ||
            !(column->name = arena_string(&table->names, column->name)))
            return error_input(error, "column %zu is damaged", i + 1);
        if (column->role == USE_TARGET)
            table->target = i;
    }
    if (table->target == SHEET_ABSENT || source->task.target_count != 1)
        return error_input(error, "the target column is damaged");
    return table_shape(source, error);
}

static void table_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                       size_t row)
{
    const Table *table = source->state;
    const float *code = (const float *)split->records + example * table->codes;
    float *features = batch->features + row * batch->shape.features;
    int32_t *id = batch->ids + row * batch->shape.fields, unknown_id = 0;
    const Input *input = source->inputs;
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role != USE_INPUT)
            continue;
        if (column->embedded) {
            *id++ = unknown_id + 1 + (int32_t)*code++;
            unknown_id += (int32_t)column->categories.count + 1;
        } else {
            column_expand(column, code, features);
            code += column->is_date ? column_codes(column) : 1;
            features += input->count;
        }
        input++;
    }
    batch->targets[row] = split->targets[example];
}

static uint64_t table_hash(const Source *source, const Split *split, uint64_t example, bool mixed)
{
    const Table *table = source->state;
    uint64_t hash = 0;
    for (size_t i = 0; i < table->codes; i++) {
        uint64_t row = mixed ? random_bits(example, i) % split->rows : example;
        uint32_t bits;
        memcpy(&bits, (const float *)split->records + row * table->codes + i, sizeof bits);
        hash += random_bits(bits, i);
    }
    return hash;
}

static void table_close(Source *source)
{
    Table *table = source->state;
    for (size_t i = 0; i < table->count; i++)
        column_free(&table->columns[i]);
    free(table->columns);
    arena_free(&table->names);
}

const SourceKind table_source = {
    .kind = {.names = "table",
             .settings = "train|valid|test|valid_share|hold_out|target|task|sheet|conventions|"
                         "separator|header|decimal|dates|"
                         "split_by|split_time|folds|fold|fold_use|infer|bins|encoding|relabel|"
                         "missing|ignore|numeric|categorical",
             .required = "train|target"},
    .reports_lines = true,
    .takes_other_data = true,
    .opens_without_target = true,
    .state_bytes = sizeof(Table),
    .open = table_open,
    .save = table_save,
    .restore = table_restore,
    .read = sheet_source_read,
    .read_pieces = sheet_source_read_pieces,
    .sheets = &(const SheetReader){table_expect, table_take, table_conclude},
    .fill = table_fill,
    .hash = table_hash,
    .to_onnx = table_to_onnx,
    .close = table_close,
};
