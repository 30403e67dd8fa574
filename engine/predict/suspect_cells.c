/* Finding a training row's cells again in the user's file. */
#include "engine/data/table/sheet_source.h"
#include "engine/predict/suspects.h"

/* A duplicate name gets a number, as a sheet's duplicate columns do. */
static void add_cell(json_t *row, const char *name, const char *cell)
{
    Path key;
    text_printable(key.text, sizeof key.text, name);
    size_t length = strlen(key.text);
    for (int number = 2; json_object_get(row, key.text); number++)
        text_format(key.text + length, sizeof key.text - length, ".%d", number);
    json_object_set_new(row, key.text, json_from_text(cell));
}

static size_t row_at_line(const Sheet *sheet, size_t line)
{
    size_t low = 0;
    for (size_t high = sheet->rows; low < high;) {
        size_t middle = (low + high) / 2;
        if (sheet_line(sheet, middle) < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sheet->rows && sheet_line(sheet, low) == line ? low : SHEET_ABSENT;
}

static void add_from_file(json_t *rows, const uint64_t *examples, const Source *source,
                          Buffer *notes)
{
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = sheet_source_options(source);
    options.expected = data->text.count ? data->text.items : &data->target;
    options.expected_count = data->text.count ? data->text.count : *data->target != '\0';
    Sheet sheet;
    Error error;
    bool ok = sheet_read(&sheet, data->train, &options, &error);
    if (!ok)
        buffer_printf(notes, "the rows' own cells are left out: %s\n", error.message);
    for (size_t i = 0; ok && i < json_array_size(rows); i++) {
        size_t row = row_at_line(&sheet, source->train.lines[examples[i]]);
        for (size_t column = 0; column < sheet.width; column++)
            add_cell(json_array_get(rows, i), sheet.names.words[column],
                     row == SHEET_ABSENT ? "" : sheet_cell(&sheet, row, column));
    }
    sheet_free(&sheet);
}

void suspects_add_cells(json_t *rows, const uint64_t *examples, const Source *source, Buffer *notes)
{
    const SourceKind *kind = source->kind;
    if (kind->reports_lines)
        add_from_file(rows, examples, source, notes);
    for (size_t i = 0; kind->prompt && !kind->reports_lines && i < json_array_size(rows); i++)
        add_cell(json_array_get(rows, i), "text", kind->show(source, &source->train, examples[i]));
    for (size_t i = 0; kind->reference && i < json_array_size(rows); i++) {
        add_cell(json_array_get(rows, i), "source",
                 kind->show(source, &source->train, examples[i]));
        add_cell(json_array_get(rows, i), "target",
                 kind->reference(source, &source->train, examples[i]));
    }
}
