#include "engine/data/sheet/workbook/worksheet.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/data/sheet/workbook/grid.h"

enum { LETTERS = 26 };

typedef struct Reader {
    const Package *package;
    Strings *strings;
    const Styles *styles;
    Grid grid;
    bool in_data; /* within sheetData; the anchors of buttons, which come later, have rows too */

    /* The current cell. */
    size_t row, column, style;
    char type[12];
    size_t shared; /* its string's number plus one, or 0 */
    bool in_cell, has_formula, has_value, is_percent;
} Reader;

/* The current cell's name, such as "AB12". */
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
    if (row <= reader->row || row > GRID_MOST_ROWS)
        return damaged(reader, error);
    reader->row = row;
    reader->column = 0;
    return true;
}

/* The column of a place such as "AB12". Steps *place past its letters. */
static size_t take_column(const char **place)
{
    size_t column = 0;
    for (; **place >= 'A' && **place <= 'Z' && column <= GRID_MOST_COLUMNS; ++*place)
        column = column * LETTERS + (size_t)(**place - 'A' + 1);
    return column;
}

/* Records a merged range, such as "A2:B31". Only its first column gets the value, because a range
 * that spans columns is far more often a title or a note than one value for several columns. */
static bool note_merge(Grid *grid, const char *range, Error *error)
{
    const char *last = strchr(range, ':');
    if (!last++)
        return true;
    size_t column = take_column(&range), row = strtoul(range, NULL, 10);
    take_column(&last);
    size_t last_row = MIN(strtoul(last, NULL, 10), (size_t)GRID_MOST_ROWS);
    if (last_row <= row)
        return true;
    if (!RESERVE(grid->merges, grid->merge_capacity, grid->merge_count + 1))
        return error_memory(error);
    grid->merges[grid->merge_count++] =
        (GridMerge){(uint32_t)row, (uint32_t)column, (uint32_t)last_row};
    return true;
}

static bool start_cell(Reader *reader, const char **attributes, Error *error)
{
    const char *place = xml_attribute(attributes, "r");
    size_t column = *place ? take_column(&place) : reader->column + 1;
    if (!reader->row || column <= reader->column || column > GRID_MOST_COLUMNS)
        return damaged(reader, error);
    reader->column = column;
    reader->style = strtoul(xml_attribute(attributes, "s"), NULL, 10);
    *stpncpy(reader->type, xml_attribute(attributes, "t"), sizeof reader->type - 1) = '\0';
    reader->shared = 0;
    reader->has_formula = reader->has_value = reader->is_percent = false;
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
    else if (text_equal(name, "mergeCell"))
        return note_merge(&reader->grid, xml_attribute(attributes, "ref"), error);
    return true;
}

/* Takes a cell's value. For a formula, that is the result that was last computed. */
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
        reader->is_percent = styles_is_percent(reader->styles, reader->style);
    } else {
        strings_add(reader->strings, text); /* a formula's text, an error, or an ISO date */
    }
    return true;
}

static bool end_cell(Reader *reader, Error *error)
{
    Strings *strings = reader->strings;
    Grid *grid = &reader->grid;
    reader->in_cell = false;
    if (reader->has_formula && !reader->has_value)
        return error_input(error,
                           "%s: the formula in cell %s has never been calculated; open the "
                           "workbook in a spreadsheet program, and save it",
                           reader->package->path, cell_name(reader).text);
    size_t text = reader->shared ? strings->starts[reader->shared - 1] : strings_finish(strings);
    if (strings->text.failed || !RESERVE(grid->values, grid->capacity, grid->count + 1))
        return error_memory(error);
    if (!strings->text.data[text])
        return true;
    bool is_percent = reader->is_percent && number_parse(strings->text.data + text, &(double){0});
    grid->values[grid->count++] =
        (GridValue){(uint32_t)reader->row, (uint16_t)reader->column, is_percent, text};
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

bool worksheet_read(Sheet *sheet, Package *package, const char *member, Strings *strings,
                    const Styles *styles, const SheetOptions *options, Error *error)
{
    Reader reader = {package, strings, .styles = styles};
    sheet->records.keeps_spaces = options->keeps_spaces;
    bool ok = xml_walk(package, member, (XmlVisitor){start, end, &reader}, error) &&
              (!reader.grid.count || grid_make_records(&reader.grid, strings->text.data, options,
                                                       package->room, sheet, error));
    grid_free(&reader.grid);
    return ok;
}
