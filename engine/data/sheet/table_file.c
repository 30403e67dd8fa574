#include "engine/data/sheet/table_file.h"

#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/data/sheet/decimal_mark.h"
#include "engine/data/sheet/parquet/parquet.h"
#include "engine/data/sheet/parquet/parts.h"
#include "engine/data/sheet/workbook/workbook.h"

enum { PEEKED_BYTES = 4096 };

static bool open_folder(TableFile *file, const char *path, Error *error)
{
    Parts parts = {0};
    bool ok = parts_find(&parts, path, error);
    file->format = SHEET_PARQUET;
    file->stream.size = parts.size;
    file->stream.stamp = parts.stamp;
    file->parts = parts.paths.count;
    file->others = parts.others;
    dictionary_free(&parts.paths);
    return ok;
}

/* A CSV file's first column name may also start with PAR1, but then no control code follows it. */
static SheetFormat format_of(const Buffer *start)
{
    if (text_starts_with(start->data, "PK\x03\x04"))
        return SHEET_WORKBOOK;
    if (!text_starts_with(start->data, PARQUET_MARK) || start->length == strlen(PARQUET_MARK))
        return SHEET_DELIMITED;
    unsigned char next = (unsigned char)start->data[strlen(PARQUET_MARK)];
    return next < ' ' && (next < '\t' || next > '\r') ? SHEET_PARQUET : SHEET_DELIMITED;
}

static bool make_copy(TableFile *file, Error *error)
{
    Path path = path_of_cache(text_label("passing-%d.table", machine_thread_id()).text);
    bool ok = folder_make(path_folder(path.text).text, error) && file_remove(path.text, error) &&
              file_open(&file->copy, path.text, error) && file_remove(path.text, error) &&
              file_stream_copy(&file->stream, &file->copy, error);
    if (!ok && error->kind == ERROR_FAILED)
        text_append(error->message, sizeof error->message, "; STOKER_CACHE names another folder");
    file->place = path_format("/proc/%d/fd/%d", (int)getpid(), file->copy.descriptor);
    return ok;
}

bool table_file_open(TableFile *file, const char *path, Error *error)
{
    *file = (TableFile){.stream.path = path, .place = path_format("%s", path)};
    if (path_is_folder(path))
        return open_folder(file, path, error);
    if (!file_stream_open(&file->stream, path, error) ||
        !file_stream_peek(&file->stream, PEEKED_BYTES, error))
        return false;
    file->format = format_of(&file->stream.ahead);
    return file->format == SHEET_DELIMITED ||
           !(file_stream_is_passing(path) || file_stream_is_packed(&file->stream)) ||
           make_copy(file, error);
}

static bool read_text(TableFile *file, Sheet *sheet, const SheetOptions *options, Error *error)
{
    Buffer text = {0};
    sheet->decoding = options->decoding;
    bool ok =
        text_file_decode_from(&file->stream, TEXT_FILE_LIMIT, &sheet->decoding, &text, error) &&
        sheet_parse(sheet, &text, TEXT_WHOLE, *options, error);
    buffer_free(&text);
    return ok;
}

static bool read_parquet(TableFile *file, Sheet *sheet, const SheetOptions *options, Error *error)
{
    Parquet parquet = {.is_whole = true};
    size_t room = sheet_room();
    bool ok =
        parquet_start(&parquet, file, sheet, options, room, error) &&
        (parquet.ended ||
         error_input(
             error,
             "%s unpacks to more than %s, too much for the free memory, and must be read whole",
             sheet->path, number_bytes((double)room).text));
    parquet_close(&parquet);
    return ok;
}

/* Empty rows above the table are its margin, not rows that have been left out. */
static void forget_margin(Sheet *sheet)
{
    Buffer *lines = &sheet->records.odd_lines;
    OddLine *odd = (OddLine *)lines->data;
    size_t kept = 0, first = sheet->header.count ? sheet->header.line : sheet_line(sheet, 0);
    for (size_t i = 0; i < lines->length / sizeof *odd; i++)
        if (odd[i].line > first || odd[i].kind == ODD_STRAY)
            odd[kept++] = odd[i];
    buffer_truncate(lines, kept * sizeof *odd);
}

static bool read_workbook(TableFile *file, Sheet *sheet, SheetOptions options, Error *error)
{
    if (!workbook_read(sheet, file, &options, error))
        return false;
    options.one_column =
        (options.one_column || options.or_lines) && sheet->records.items->count == 1;
    if (!sheet_find_table(sheet, &options, error))
        return false;
    forget_margin(sheet);
    return decimal_mark_choose(sheet, &options, error);
}

bool table_file_read(TableFile *file, Sheet *sheet, const SheetOptions *options, Error *error)
{
    *sheet = (Sheet){file->stream.path, .format = file->format, .decoding.encoding = "UTF-8"};
    bool ok = file->format == SHEET_PARQUET    ? read_parquet(file, sheet, options, error)
              : file->format == SHEET_WORKBOOK ? read_workbook(file, sheet, *options, error)
                                               : read_text(file, sheet, options, error);
    if (ok)
        sheet_restore_spaces(sheet, options);
    return ok;
}

bool sheet_read(Sheet *sheet, const char *path, const SheetOptions *options, Error *error)
{
    if (options->opened)
        return table_file_read(options->opened, sheet, options, error);
    TableFile file;
    *sheet = (Sheet){.path = path};
    bool ok = table_file_open(&file, path, error) && table_file_read(&file, sheet, options, error);
    table_file_close(&file);
    return ok;
}

void table_file_close(TableFile *file)
{
    file_stream_close(&file->stream);
    file_close(&file->copy);
}
