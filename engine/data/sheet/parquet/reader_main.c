/* parquet-reader PLACE NAME: writes the table in a Parquet file or folder as messages.h says. NAME
 * is what the user calls it. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/path.h"
#include "engine/data/sheet/parquet/duckdb.h"
#include "engine/data/sheet/parquet/limits.h"
#include "engine/data/sheet/parquet/messages.h"
#include "engine/data/sheet/parquet/parts.h"
#include "engine/data/sheet/parquet/selection.h"

enum { OUTPUT_BYTES = 1 << 16 };

typedef struct Reader {
    FILE *output;
    Dictionary names; /* `names` and `classes` are the first part's */
    json_t *classes;
    Limits limits;
    Buffer cells;
} Reader;

/* Where one of the table's columns is in a part: in the file, or else in its folders' names. */
typedef struct Origin {
    size_t column, partition;
} Origin;

/* Start from {0}. */
typedef struct Part {
    Selection selection;
    Dictionary partitions; /* the columns that its folders name */
    const char **values;   /* [partitions.count] */
    Arena arena;
    Origin *origins; /* [the table's width] */
} Part;

static void send(Reader *reader, MessageKind kind, size_t cells, const char *bytes, size_t length)
{
    fwrite(&(MessageHead){kind, (uint32_t)cells, length}, sizeof(MessageHead), 1, reader->output);
    fwrite(bytes, 1, length, reader->output);
}

/* Undoes %2F and its like, in place. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *at = text; *at; at++) {
        bool escaped =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *to++ = (char)(escaped ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += escaped ? 2 : 0;
    }
    *to = '\0';
    return text;
}

/* Reads the partitions from a part's path within its table, such as
 * "year=2024/city=New%20York/part-0.parquet". */
static bool read_partitions(Part *part, const char *within, Error *error)
{
    char *rest = arena_string(&part->arena, within);
    part->values = arena_alloc(&part->arena, strlen(within) + 1, sizeof *part->values);
    if (!rest || !part->values)
        return error_memory(error);
    for (char *value; (value = strsep(&rest, "/")) && rest;) {
        size_t number = dictionary_add(&part->partitions, unescape(strsep(&value, "=")));
        if (number == DICTIONARY_ABSENT)
            return error_memory(error);
        bool is_null = !value || text_equal(value, "__HIVE_DEFAULT_PARTITION__");
        part->values[number] = is_null ? "" : unescape(value);
    }
    return true;
}

/* The first part names the table's columns, and a later part may have no others. The exception is
 * pandas' index, which pandas leaves out of a part where it is 0, 1, 2, ... */
static bool add_names(Reader *reader, const Dictionary *names, bool is_first, Error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->words[i];
        if (is_first && dictionary_add(&reader->names, name) == DICTIONARY_ABSENT)
            return error_memory(error);
        if (dictionary_find(&reader->names, name) == DICTIONARY_ABSENT &&
            !text_equal(name, UNNAMED_INDEX))
            return error_input(error, "it has a column \"%s\", which the first part lacks",
                               text_excerpt(name).text);
    }
    return true;
}

/* Checks that a later part's numbers stand for the same classes as the first part's. */
static bool match_classes(const Reader *reader, const Selection *selection, Error *error)
{
    const char *name;
    json_t *names;
    json_object_foreach (selection->classes, name, names)
        if (json_object_get(reader->classes, name) &&
            !json_equal(names, json_object_get(reader->classes, name)))
            return error_input(error, "column \"%s\" has other classes than in the first part",
                               text_excerpt(name).text);
    return true;
}

static bool send_facts(Reader *reader, const Selection *selection, Error *error)
{
    reader->classes = json_incref(selection->classes);
    json_t *facts = json_pack("{sf sO}", "rows", selection->rows, "classes", selection->classes);
    char *text = json_dumps(facts, JSON_COMPACT);
    json_decref(facts);
    if (!text)
        return error_memory(error);
    send(reader, MESSAGE_FACTS, 0, text, strlen(text));
    free(text);
    return true;
}

static bool match_columns(Reader *reader, Part *part, Error *error)
{
    bool is_first = !reader->names.count;
    if (!add_names(reader, &part->selection.names, is_first, error) ||
        !add_names(reader, &part->partitions, is_first, error) ||
        !(part->origins = memory_array(reader->names.count, sizeof(Origin), error)))
        return false;
    buffer_truncate(&reader->cells, 0);
    for (size_t i = 0; i < reader->names.count; i++) {
        const char *name = reader->names.words[i], *shown = name;
        Origin *origin = &part->origins[i];
        *origin = (Origin){dictionary_find(&part->selection.names, name),
                           dictionary_find(&part->partitions, name)};
        if (text_equal(name, UNNAMED_INDEX))
            shown = "";
        else if (origin->column == DICTIONARY_ABSENT && origin->partition == DICTIONARY_ABSENT)
            return error_input(error, "it has no column \"%s\", which the first part has",
                               text_excerpt(name).text);
        buffer_append(&reader->cells, shown, strlen(shown) + 1);
    }
    if (reader->cells.failed)
        return error_memory(error);
    if (!is_first)
        return match_classes(reader, &part->selection, error);
    if (!send_facts(reader, &part->selection, error))
        return false;
    send(reader, MESSAGE_NAMES, reader->names.count, reader->cells.data, reader->cells.length);
    return true;
}

static bool send_row(Reader *reader, const Part *part, const Query *query, size_t row, Error *error)
{
    Buffer *cells = &reader->cells;
    buffer_truncate(cells, 0);
    for (size_t i = 0; i < reader->names.count; i++) {
        Origin origin = part->origins[i];
        const char *cell =
            origin.partition == DICTIONARY_ABSENT ? "" : part->values[origin.partition];
        size_t length = strlen(cell);
        if (origin.column != DICTIONARY_ABSENT)
            cell = query_cell(query, origin.column, &length);
        if (strnlen(cell, length) < length)
            return error_input(error, "in row %zu, column \"%s\" holds a NUL, so it is not text",
                               row, text_excerpt(reader->names.words[i]).text);
        if (!limits_count_cells(&reader->limits, 1, length, error))
            return false;
        char *copy = buffer_extend(cells, length + 1);
        if (!copy)
            return error_memory(error);
        *(char *)mempcpy(copy, cell, length) = '\0';
    }
    send(reader, MESSAGE_ROW, reader->names.count, cells->data, cells->length);
    return true;
}

static bool send_rows(Reader *reader, const Part *part, Error *error)
{
    Query query;
    bool ok = query_open(&query, part->selection.sql.data, error);
    for (size_t row = 1; ok && query_next(&query, error); row++)
        ok = send_row(reader, part, &query, row, error);
    query_close(&query);
    return error->kind == ERROR_NONE;
}

/* DuckDB knows the file only by its descriptor, which would mean nothing to a user. */
static void hide_descriptor(Error *error, int descriptor)
{
    Label name = text_label("/proc/self/fd/%d", descriptor);
    const Error given = *error;
    const char *at = strstr(given.message, name.text);
    if (at)
        error_set(error, given.kind, "%.*s...%s", (int)(at - given.message), given.message,
                  at + strlen(name.text));
}

static bool send_part(Reader *reader, const char *path, const char *within, const char *name,
                      Error *error)
{
    Part part = {0};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK);
    limits_start_part(&reader->limits, descriptor);
    bool ok = (descriptor >= 0 || error_input(error, "%s", strerror(errno))) &&
              selection_make(&part.selection, descriptor, error) &&
              limits_count_rows(&reader->limits, part.selection.rows, error) &&
              read_partitions(&part, within, error) && match_columns(reader, &part, error) &&
              send_rows(reader, &part, error);
    if (descriptor >= 0)
        close(descriptor);
    selection_free(&part.selection);
    dictionary_free(&part.partitions);
    arena_free(&part.arena);
    free(part.origins);
    if (ok)
        return true;
    hide_descriptor(error, descriptor);
    limits_explain(&reader->limits, error);
    return error_within(error, "cannot read %s as Parquet", name);
}

static bool send_table(Reader *reader, const char *place, const char *name, Error *error)
{
    if (!path_is_folder(place))
        return send_part(reader, place, "", name, error);
    Parts parts = {0};
    bool ok = parts_find(&parts, place, error);
    for (size_t i = 0; ok && i < parts.paths.count; i++) {
        const char *path = parts.paths.words[i];
        ok = send_part(reader, path, path_within(path, place), path, error);
    }
    dictionary_free(&parts.paths);
    return ok;
}

/* parquet_reader.py calls this too, with the path of pip's DuckDB as `library`. */
__attribute__((visibility("default"))) int parquet_reader_run(const char *library,
                                                              const char *place, const char *name);

int parquet_reader_run(const char *library, const char *place, const char *name)
{
    /* Nothing that a library prints may come among the messages. */
    Reader reader = {.output = fdopen(dup(STDOUT_FILENO), "w")};
    if (!reader.output || !freopen("/dev/null", "w", stdout) ||
        dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return ERROR_INPUT;
    static char waiting[OUTPUT_BYTES];
    setvbuf(reader.output, waiting, _IOFBF, sizeof waiting);
    Error error = {0};
    MessageKind last = !duckdb_start(library, &error)              ? MESSAGE_NO_LIBRARY
                       : !send_table(&reader, place, name, &error) ? MESSAGE_FAILURE
                                                                   : MESSAGE_END;
    send(&reader, last, 0, error.message, strlen(error.message));
    dictionary_free(&reader.names);
    buffer_free(&reader.cells);
    json_decref(reader.classes);
    /* Stoker kills this process once it has read the last message, so no exit handler may begin. */
    _exit(fclose(reader.output) != 0);
}

int main(int count, char **words)
{
    return count == 3 ? parquet_reader_run("libduckdb.so", words[1], words[2]) : ERROR_INPUT;
}
