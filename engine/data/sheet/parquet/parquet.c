#include "engine/data/sheet/parquet/parquet.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/json.h"
#include "engine/base/module.h"
#include "engine/base/number.h"
#include "engine/base/process.h"
#include "engine/data/sheet/decimal_mark.h"
#include "engine/data/sheet/parquet/messages.h"

#define READER "parquet-reader"

/* The conda environment that ./quickstart makes. */
static Path duckdb_folder(void)
{
    return path_join(path_absolute(path_folder(module_find(READER).text).text).text, "duckdb");
}

/* Starts parquet-reader. It takes DuckDB, and the C++ library that DuckDB needs, from
 * duckdb_folder(). Without that folder, the reader runs inside Python, where pip's DuckDB loads. */
static int start_reader(Parquet *parquet, const TableFile *file, int output)
{
    if (!path_exists(duckdb_folder().text)) {
        Path python = module_python(), script = module_find("parquet_reader.py");
        const char *words[] = {python.text,      "-Wignore",        script.text,
                               file->place.text, file->stream.path, NULL};
        if (process_start(&parquet->reader, python.text, words, environ, output) == 0)
            return 0;
    }
    Path program = module_find(READER);
    const char *others = getenv("LD_LIBRARY_PATH");
    Buffer variable = {0};
    buffer_printf(&variable, "LD_LIBRARY_PATH=%s/lib%s%s", duckdb_folder().text,
                  others && *others ? ":" : "", others ? others : "");
    buffer_append(&variable, "", 1);
    char **environment = process_environment(&variable);
    const char *words[] = {program.text, file->place.text, file->stream.path, NULL};
    int failure = environment
                      ? process_start(&parquet->reader, program.text, words, environment, output)
                      : ENOMEM;
    free((void *)environment);
    buffer_free(&variable);
    return failure;
}

/* Reads the next message, which must be of the kind `due`, the end, or a failure. */
static bool receive(Parquet *parquet, MessageKind due, MessageHead *head, const char *path,
                    Error *error)
{
    Buffer *cells = &parquet->cells;
    buffer_truncate(cells, 0);
    bool whole =
        fread(head, sizeof *head, 1, parquet->messages) == 1 &&
        (head->kind == due || (head->kind >= MESSAGE_END && head->kind <= MESSAGE_NO_LIBRARY));
    if (whole && !buffer_extend(cells, head->bytes))
        return error_memory(error);
    if (!whole || fread(cells->data, 1, head->bytes, parquet->messages) != head->bytes)
        return error_failed(error,
                            "cannot read %s: " READER " ended early; the file may be damaged, or "
                            "memory short",
                            path);
    if (head->kind == MESSAGE_NO_LIBRARY)
        return error_input(error,
                           "%s is Parquet, which needs DuckDB (%s); install it with: %s -m pip "
                           "install 'duckdb>=1.4'",
                           path, cells->data, path_quoted(module_python().text).text);
    parquet->ended = head->kind == MESSAGE_END;
    return head->kind != MESSAGE_FAILURE || error_input(error, "%s", cells->data);
}

static bool add_record(const Parquet *parquet, Sheet *sheet, Error *error)
{
    const Buffer *cells = &parquet->cells;
    sheet->crc = crc32c(sheet->crc, cells->data, cells->length);
    sheet->length += cells->length;
    return records_add(&sheet->records, cells->data, sheet->width, parquet->rows) ||
           error_memory(error);
}

static bool read_facts(Parquet *parquet, Sheet *sheet, Error *error)
{
    MessageHead head;
    json_t *facts = receive(parquet, MESSAGE_FACTS, &head, sheet->path, error)
                        ? json_parse(parquet->cells.data, parquet->cells.length, 0, error)
                        : NULL;
    if (!facts)
        return false;
    parquet->promised_rows = json_number_at(facts, "rows");
    sheet->class_names = json_incref(json_object_get(facts, "classes"));
    json_decref(facts);
    return true;
}

/* Even if all its cells are empty, a row takes a record, and an offset and a NUL for each cell. */
static bool check_room(const Parquet *parquet, const Sheet *sheet, size_t room, Error *error)
{
    size_t row_bytes = sizeof(Record) + sheet->width * (sizeof(size_t) + 1),
           most = room / row_bytes;
    return !parquet->is_whole || parquet->promised_rows <= (double)most ||
           error_input(error,
                       "%s has %.0f rows, and must be read whole; the limit is %zu of its rows, "
                       "which take %s of memory",
                       sheet->path, parquet->promised_rows, most, number_bytes((double)room).text);
}

static bool read_names(Parquet *parquet, Sheet *sheet, Error *error)
{
    MessageHead head;
    Records *records = &sheet->records;
    if (!receive(parquet, MESSAGE_NAMES, &head, sheet->path, error))
        return false;
    if ((sheet->width = head.cells) > SHEET_MOST_COLUMNS)
        return error_input(error, "%s has %zu columns; the limit is %d", sheet->path, sheet->width,
                           SHEET_MOST_COLUMNS);
    sheet->has_header = true;
    bool ok = add_record(parquet, sheet, error) &&
              sheet_name_columns(sheet, records->count ? records->items : NULL, error);
    records_free(records);
    return ok;
}

static bool open_table(Parquet *parquet, const TableFile *file, Sheet *sheet, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_failed(error, "cannot read %s: %s", sheet->path, strerror(errno));
    int failure = start_reader(parquet, file, ends[1]);
    close(ends[1]);
    if (!(parquet->messages = fdopen(ends[0], "r"))) {
        close(ends[0]);
        return error_memory(error);
    }
    if (failure)
        return error_failed(error, "cannot start %s to read %s: %s", module_find(READER).text,
                            sheet->path, strerror(failure));
    sheet->origin = text_label("Parquet");
    if (file->parts)
        text_append(sheet->origin.text, sizeof(Label), " in %zu part%s", file->parts,
                    text_plural(file->parts));
    if (file->others)
        text_append(sheet->origin.text, sizeof(Label), ", %zu other file%s not read", file->others,
                    text_plural(file->others));
    return read_facts(parquet, sheet, error) && read_names(parquet, sheet, error);
}

bool parquet_read(Parquet *parquet, Sheet *sheet, size_t bytes, Error *error)
{
    MessageHead head;
    while (!parquet->ended && (!sheet->records.count || records_bytes(&sheet->records) < bytes)) {
        parquet->rows++;
        if (!receive(parquet, MESSAGE_ROW, &head, sheet->path, error) ||
            (!parquet->ended && !add_record(parquet, sheet, error)))
            return false;
    }
    sheet->rows = sheet->records.count;
    return true;
}

bool parquet_start(Parquet *parquet, const TableFile *file, Sheet *sheet,
                   const SheetOptions *options, size_t bytes, Error *error)
{
    *sheet = (Sheet){file->stream.path, .format = SHEET_PARQUET, .decoding.encoding = "UTF-8"};
    sheet->records.keeps_spaces = options->keeps_spaces;
    return open_table(parquet, file, sheet, error) && check_room(parquet, sheet, bytes, error) &&
           parquet_read(parquet, sheet, bytes, error) &&
           (sheet->rows || error_input(error, "%s has no rows with values", sheet->path)) &&
           decimal_mark_choose(sheet, options, error);
}

void parquet_close(Parquet *parquet)
{
    if (parquet->reader > 0) {
        kill(parquet->reader, SIGKILL);
        waitpid(parquet->reader, NULL, 0);
    }
    if (parquet->messages)
        fclose(parquet->messages);
    buffer_free(&parquet->cells);
    *parquet = (Parquet){0};
}
