#include "engine/data/sheet/json_rows.h"

#include <stdlib.h>

#include "engine/base/json.h"
#include "engine/base/number.h"

/* Without this limit, objects that each bring new keys would need quadratic memory. */
enum { MOST_CELLS_PER_BYTE = 16 };

typedef struct Reader {
    Sheet *sheet;
    const char *at, *end;
    size_t line;
    size_t most_cells;
    bool goes_on;
    const SheetOptions *options;
} Reader;

static const char *past_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

SheetFormat json_rows_detect(const char *text)
{
    text = past_space(text);
    /* JSON under a comment or a Markdown fence is refused for that line, not read as CSV. */
    while (*text == '#' || text_starts_with(text, "//") || text_starts_with(text, "```"))
        text = past_space(text + strcspn(text, "\n"));
    bool array = *text == '[';
    text = past_space(text + array);
    if (*text != '{')
        return SHEET_DELIMITED;
    /* A single quote, as Python prints, is better refused as JSON than read as CSV. */
    char next = *past_space(text + 1);
    if (next != '"' && next != '\'' && next != '}')
        return SHEET_DELIMITED;
    return array ? SHEET_JSON_ARRAY : SHEET_JSON_LINES;
}

/* Steps to `to` and past any space there. */
static void advance(Reader *reader, const char *to)
{
    for (to = past_space(to); reader->at < to; reader->at++)
        reader->line += *reader->at == '\n';
}

/* Writes a value as JSON. It tries 15 digits first, which give back any number that was written
 * with at most that many. */
static char *compact(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_t *again = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    if (!json_equal(value, again)) {
        free(text);
        text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    }
    json_decref(again);
    return text;
}

static size_t keep_text(Records *records, const char *text)
{
    return records_keep(records, text, strlen(text));
}

static size_t keep_value(Records *records, const json_t *value)
{
    if (json_is_string(value) || json_is_null(value))
        return keep_text(records, json_to_text(value));
    if (json_is_real(value))
        return keep_text(records, number_exact(json_real_value(value)).text);
    if (json_is_integer(value))
        return keep_text(records, text_label("%lld", (long long)json_integer_value(value)).text);
    char *text = compact(value);
    records->text.failed |= !text;
    size_t offset = keep_text(records, text ? text : "");
    free(text);
    return offset;
}

/* Sets a cell. Any columns that the record skips get offset 0, which holds an empty cell. */
static bool set_cell(Records *records, Record *record, size_t column, const json_t *value)
{
    if (column == DICTIONARY_ABSENT ||
        !RESERVE(records->cells, records->cell_capacity, record->first + column + 1))
        return false;
    for (; record->count <= column; record->count++)
        records->cells[records->cell_count++] = 0;
    records->cells[record->first + column] = keep_value(records, value);
    if (records->text.failed)
        return false;
    if (*records_cell(records, record, column))
        record->used = MAX(record->used, column + 1);
    return true;
}

static bool expects_members(const SheetOptions *options, const char *key)
{
    size_t length = strlen(key);
    bool members = false;
    for (size_t i = 0; i < options->expected_count; i++) {
        const char *name = options->expected[i];
        if (text_equal(name, key))
            return false;
        members |= strncmp(name, key, length) == 0 && name[length] == '.';
    }
    return members;
}

/* Sets a cell for each member of an object. `name` holds the object's own name. */
static bool set_members(Sheet *sheet, Record *record, Buffer *name, json_t *object)
{
    size_t length = name->length;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        buffer_truncate(name, length);
        buffer_printf(name, ".%s", key);
        if (name->failed ||
            !(json_is_object(value) ? set_members(sheet, record, name, value)
                                    : set_cell(&sheet->records, record,
                                               dictionary_add(&sheet->names, name->data), value)))
            return false;
    }
    return true;
}

static bool set_value(const Reader *reader, Record *record, const char *key, json_t *value)
{
    Sheet *sheet = reader->sheet;
    bool may_nest =
        json_is_object(value) ||
        (json_is_null(value) && dictionary_find(&sheet->names, key) == DICTIONARY_ABSENT);
    if (!may_nest || !expects_members(reader->options, key))
        return set_cell(&sheet->records, record, dictionary_add(&sheet->names, key), value);
    Buffer name = {0};
    buffer_add(&name, key);
    bool ok = set_members(sheet, record, &name, value);
    buffer_free(&name);
    return ok;
}

static bool add_row(const Reader *reader, json_t *object, Error *error)
{
    Sheet *sheet = reader->sheet;
    Records *records = &sheet->records;
    Record record = {.first = records->cell_count, .line = reader->line};
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (!set_value(reader, &record, key, value))
            return error_memory(error);
    if (sheet->names.count > SHEET_MOST_COLUMNS || records->cell_count > reader->most_cells)
        return error_input(error,
                           "%s:%zu: the rows so far have %zu different keys, too many for a table",
                           sheet->path, reader->line, sheet->names.count);
    if (!RESERVE(records->items, records->capacity, records->count + 1))
        return error_memory(error);
    if (record.used)
        records->items[records->count++] = record;
    else
        odd_lines_add(&records->odd_lines, reader->line, ODD_EMPTY);
    return true;
}

/* Reads the object that comes next, within `length` bytes, and steps past it. */
static bool read_row(Reader *reader, size_t length, size_t flags, Error *error)
{
    json_error_t problem;
    length = MIN(length, INT_MAX);
    if (!json_check_size(reader->at, length, error))
        return error_within(error, "%s:%zu", reader->sheet->path, reader->line);
    json_t *object = json_loadb(reader->at, length, flags | JSON_DECODE_ANY, &problem);
    if (!object && json_error_code(&problem) == json_error_numeric_overflow)
        object = json_loadb(reader->at, length, flags | JSON_DECODE_INT_AS_REAL, &problem);
    bool ok = false;
    if (!object)
        error_set(error, ERROR_INPUT, "%s:%zu: this line is not valid JSON: %s",
                  reader->sheet->path, reader->line + (size_t)MAX(problem.line - 1, 0),
                  json_reason(&problem));
    else if (!json_is_object(object))
        error_set(error, ERROR_INPUT, "%s:%zu: a row must be a JSON object, as in {\"name\": 1}",
                  reader->sheet->path, reader->line);
    else if ((ok = add_row(reader, object, error)))
        advance(reader, reader->at + problem.position);
    json_decref(object);
    return ok;
}

static bool read_lines(Reader *reader, Error *error)
{
    while (*reader->at)
        if (!read_row(reader, strcspn(reader->at, "\n"), 0, error))
            return false;
    return true;
}

/* Parses one object at a time, so that each row has its line number, and the whole array is never
 * in memory as JSON. */
static bool read_array(Reader *reader, Error *error)
{
    if (*reader->at != (reader->sheet->names.count ? ',' : '['))
        return error_input(error, "%s:%zu: this line is not valid JSON; delete it",
                           reader->sheet->path, reader->line);
    do {
        advance(reader, reader->at + 1);
        if (!read_row(reader, (size_t)(reader->end - reader->at), JSON_DISABLE_EOF_CHECK, error))
            return false;
    } while (*reader->at == ',');
    if (!*reader->at && reader->goes_on)
        return true;
    if (*reader->at != ']')
        return error_input(error, "%s:%zu: a comma or the array's closing bracket is missing",
                           reader->sheet->path, reader->line);
    advance(reader, reader->at + 1);
    return !*reader->at || error_input(error, "%s:%zu: there is more after the array's end",
                                       reader->sheet->path, reader->line);
}

bool json_rows_parse(Sheet *sheet, const Buffer *text, TextPiece *piece,
                     const SheetOptions *options, Error *error)
{
    Buffer quoted = {0};
    piece->taken = text->length;
    if (strstr(text->data, "NaN") || strstr(text->data, "Infinity")) {
        json_quote_python_words(text->data, text->length, &quoted);
        text = &quoted;
    }
    bool ok = !quoted.failed || error_memory(error);
    if (ok) {
        Reader reader = {sheet,
                         text->data,
                         text->data + text->length,
                         piece->line,
                         MOST_CELLS_PER_BYTE * text->length + sheet->names.count,
                         piece->goes_on,
                         options};
        keep_text(&sheet->records, "");
        advance(&reader, reader.at);
        ok = (sheet->format == SHEET_JSON_ARRAY ? read_array : read_lines)(&reader, error);
        piece->line = reader.line;
    }
    buffer_free(&quoted);
    return ok;
}

size_t json_rows_last_comma(const char *text)
{
    size_t last = 0;
    bool quoted = false;
    long depth = *text == ',';
    for (const char *at = text; *(at += strcspn(at, quoted ? "\"\\" : "\"[]{},")); at++) {
        if (*at == '\\')
            at += at[1] != '\0';
        else if (*at == '"')
            quoted = !quoted;
        else if (*at != ',')
            depth += *at == '[' || *at == '{' ? 1 : -1;
        else if (depth == 1)
            last = (size_t)(at - text);
    }
    return last;
}
