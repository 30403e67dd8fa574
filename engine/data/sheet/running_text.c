#include "engine/data/sheet/running_text.h"

#include "engine/data/sheet/table_file.h"
#include "engine/data/table/sheet_source.h"

static void join_rows(const Sheet *sheet, size_t column, Buffer *text)
{
    bool has_lines = false;
    for (size_t row = 0; row < sheet->rows && !has_lines; row++)
        has_lines = strchr(sheet_cell(sheet, row, column), '\n');
    for (size_t row = 0; row < sheet->rows; row++) {
        /* A sheet leaves out empty rows, but here they are blank lines. */
        if (row && (has_lines || sheet_line(sheet, row) > sheet_line(sheet, row - 1) + 1))
            buffer_add(text, "\n");
        buffer_add(text, sheet_cell(sheet, row, column));
        buffer_add(text, "\n");
    }
}

static bool read_column(Source *source, TableFile *file, Buffer *text, Error *error)
{
    const char *name = "text";
    SheetOptions options = sheet_source_options(source);
    options.expected = &name;
    options.expected_count = 1;
    options.or_lines = true;
    Sheet sheet;
    size_t column = 0;
    bool ok = table_file_read(file, &sheet, &options, error) &&
              (sheet.width == 1 || sheet_need(&sheet, name, &column, error));
    if (ok) {
        source_note(source, "%s: the text of column \"%s\"; %s", path_name(sheet.path).text,
                    text_excerpt(sheet.names.words[column]).text, sheet_dialect(&sheet).text);
        join_rows(&sheet, column, text);
    }
    sheet_free(&sheet);
    return ok && (!text->failed || error_memory(error));
}

static bool read_file(Source *source, FileStream *file, Buffer *text, Error *error)
{
    TextDecoding decoding = source_decoding(source);
    if (!text_file_decode_from(file, TEXT_FILE_LIMIT, &decoding, text, error))
        return false;
    source_warn_of_decoding(source, file->path, &decoding);
    return true;
}

bool running_text_read(Source *source, const char *path, Buffer *text, Error *error)
{
    TableFile file;
    source_reading(source, path);
    bool ok = table_file_open(&file, path, error) &&
              (file.format == SHEET_DELIMITED ? read_file(source, &file.stream, text, error)
                                              : read_column(source, &file, text, error));
    table_file_close(&file);
    return ok;
}
