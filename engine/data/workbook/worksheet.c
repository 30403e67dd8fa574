#include "engine/data/workbook/worksheet.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/number.h"

enum { MOST_ROWS = 1 << 20, MOST_COLUMNS = 1 << 14, LETTERS = 26 };

/* A cell that is not empty. Rows and columns count from 1. */
typedef struct Value {
    uint32_t row, column;
    size_t text; /* its offset among the strings */
} Value;

typedef struct Reader {
    const Package *package;
    Strings *strings;
    const Styles *styles;
    Value *values; /* row by row */
    size_t count, capacity;
    size_t first_column, last_column;
    bool in_data; /* the anchors of buttons, which come later, have rows too */

    /* The cell in hand. */
    size_t row, column, style;
    char type[12];
    size_t shared; /* its string's number plus one, or 0 */
    bool in_cell, has_formula, has_value;
} Reader;

/* As in "AB12". */
static Label cell_name(const Reader *reader)
{
    Label name = text_label("%zu", reader->row);
    for (size_t rest = reader->column; rest; rest = (rest - 1) / LETTERS)
        name = text_label("%c%s", (char)('A' + (rest - 1) % LETTERS), name.text);
    return name;
}

static bool damaged(const Reader *reader, Error *error)
{
    return error_input(error, "%s is damaged at cell %s", reader->package->path,
                       cell_name(reader).text);
}

/* A row or a cell that does not give its place follows the one before it. */
static bool start_row(Reader *reader, const char *place, Error *error)
{
    size_t row = *place ? strtoul(place, NULL, 10) : reader->row + 1;
    if (row <= reader->row || row > MOST_ROWS)
        return damaged(reader, error);
    reader->row = row;
    reader->column = 0;
    return true;
}

static bool start_cell(Reader *reader, const char **attributes, Error *error)
{
    const char *place = xml_attribute(attributes, "r");
    size_t column = *place ? 0 : reader->column + 1;
    for (; *place >= 'A' && *place <= 'Z' && column <= MOST_COLUMNS; place++)
        column = column * LETTERS + (size_t)(*place - 'A' + 1);
    if (!reader->row || column <= reader->column || column > MOST_COLUMNS)
        return damaged(reader, error);
    reader->column = column;
    reader->style = strtoul(xml_attribute(attributes, "s"), NULL, 10);
    *stpncpy(reader->type, xml_attribute(attributes, "t"), sizeof reader->type - 1) = '\0';
    reader->shared = 0;
    reader->has_formula = reader->has_value = false;
    return reader->in_cell = true;
}

static bool start(void *context, const char *name, const char **attributes, Error *error)
{
    Reader *reader = context;
    reader->in_data |= text_equal(name, "sheetData");
    if (reader->in_cell)
        strings_start_tag(reader->strings, name);
    else if (text_equal(name, "c"))
        return start_cell(reader, attributes, error);
    else if (text_equal(name, "row") && reader->in_data)
        return start_row(reader, xml_attribute(attributes, "r"), error);
    return true;
}

/* Of a formula, it is the result that was last worked out. */
static bool take_value(Reader *reader, const char *text, Error *error)
{
    int64_t shared;
    double number;
    reader->has_value = *text || text_equal(reader->type, "str");
    if (!*text)
        return true;
    if (text_equal(reader->type, "s")) {
        if (!number_parse_integer(text, &shared) || (uint64_t)shared >= reader->strings->count)
            return damaged(reader, error);
        reader->shared = (size_t)shared + 1;
    } else if (text_equal(reader->type, "b")) {
        strings_add(reader->strings, text_among(text, "0|false") ? "False" : "True");
    } else if ((!*reader->type || text_equal(reader->type, "n")) && number_parse(text, &number)) {
        strings_add(reader->strings, styles_spell(reader->styles, reader->style, number).text);
    } else {
        strings_add(reader->strings, text); /* a formula's text, an error, or an ISO date */
    }
    return true;
}

static bool end_cell(Reader *reader, Error *error)
{
    Strings *strings = reader->strings;
    reader->in_cell = false;
    if (reader->has_formula && !reader->has_value)
        return error_input(error,
                           "%s: the formula in cell %s has never been worked out; open the "
                           "workbook in a spreadsheet program, and save it",
                           reader->package->path, cell_name(reader).text);
    size_t text = reader->shared ? strings->starts[reader->shared - 1] : strings_finish(strings);
    if (strings->text.failed || !RESERVE(reader->values, reader->capacity, reader->count + 1))
        return error_memory(error);
    if (!strings->text.data[text])
        return true;
    reader->values[reader->count++] =
        (Value){(uint32_t)reader->row, (uint32_t)reader->column, text};
    reader->first_column = MIN(reader->first_column, reader->column);
    reader->last_column = MAX(reader->last_column, reader->column);
    return true;
}

static bool end(void *context, const char *name, const char *text, Error *error)
{
    Reader *reader = context;
    reader->in_data &= !text_equal(name, "sheetData");
    if (!reader->in_cell)
        return true;
    if (text_equal(name, "c"))
        return end_cell(reader, error);
    if (text_equal(name, "v"))
        return take_value(reader, text, error);
    reader->has_formula |= text_equal(name, "f");
    reader->has_value |= text_equal(name, "is");
    strings_end_tag(reader->strings, name, text);
    return true;
}

static bool make_records(const Reader *reader, Sheet *sheet, Error *error)
{
    Buffer cells = {0};
    size_t width = reader->last_column + 1 - reader->first_column;
    const Value *value = reader->values, *end = value + reader->count;
    bool ok = true;
    for (size_t row = value->row; ok && value < end; row++) {
        buffer_truncate(&cells, 0);
        for (size_t column = reader->first_column; column <= reader->last_column; column++) {
            bool filled = value < end && value->row == row && value->column == column;
            const char *text = filled ? reader->strings->text.data + value++->text : "";
            buffer_append(&cells, text, strlen(text) + 1);
        }
        sheet->crc = crc32c(sheet->crc, cells.data, cells.length);
        sheet->length += cells.length;
        ok = (!cells.failed && records_add(&sheet->records, cells.data, width, row)) ||
             error_memory(error);
        if (ok && records_bytes(&sheet->records) > reader->package->room)
            ok = error_input(error,
                             "%s:%zu: rows of %zu columns are by here too much for the free memory",
                             sheet->path, row, width);
    }
    buffer_free(&cells);
    return ok;
}

bool worksheet_read(Sheet *sheet, Package *package, const char *member, Strings *strings,
                    const Styles *styles, Error *error)
{
    Reader reader = {package, strings, styles, .first_column = MOST_COLUMNS};
    bool ok = xml_walk(package, member, (XmlVisitor){start, end, &reader}, error) &&
              (!reader.count || make_records(&reader, sheet, error));
    free(reader.values);
    return ok;
}
