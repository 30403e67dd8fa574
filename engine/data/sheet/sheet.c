#include "engine/data/sheet/sheet.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/json.h"
#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/data/sheet/decimal_mark.h"
#include "engine/data/sheet/header.h"
#include "engine/data/sheet/json_rows.h"
#include "engine/data/sheet/stray_quotes.h"
#include "engine/data/values/cell.h"

static bool is_json(const Sheet *sheet)
{
    return sheet->format == SHEET_JSON_LINES || sheet->format == SHEET_JSON_ARRAY;
}

/* The usual record's width, less the columns at the end that are empty throughout. */
static size_t table_width(const Records *records)
{
    double share;
    size_t usual = records_usual_count(records, &share), width = 1;
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i].count == usual)
            width = MAX(width, records->items[i].used);
    return width;
}

bool sheet_name_columns(Sheet *sheet, const Record *header, Error *error)
{
    Buffer name = {0};
    for (size_t column = 0; column < sheet->width && sheet->names.count == column; column++) {
        const char *cell = header ? records_cell(&sheet->records, header, column) : "";
        if (column == 0 && *cell == '#' && cell[1] == ' ')
            cell += 2; /* as NumPy writes a header */
        if (column == 0)
            sheet->first_unnamed = header && (!*cell || text_equal(cell, "Unnamed: 0"));
        buffer_truncate(&name, 0);
        buffer_add(&name, *cell ? cell : text_label("%zu", column + 1).text);
        size_t stem = name.length;
        /* After a few tries the column's own number is used, so that many repeats stay fast. */
        for (size_t repeat = 2; !name.failed && dictionary_add(&sheet->names, name.data) < column;
             repeat++) {
            buffer_truncate(&name, stem);
            buffer_printf(&name, ".%zu", repeat < 10 ? repeat : repeat + column);
        }
    }
    buffer_free(&name);
    return sheet->names.count == sheet->width || error_memory(error);
}

static bool ragged(const Sheet *sheet, const Record *record, Error *error)
{
    return error_input(
        error, "%s:%zu: this line has %zu cell%s, but the table has %zu; %s", sheet->path,
        record->line, record->count, text_plural(record->count), sheet->width,
        record->line == sheet->decoding.return_line
            ? "a carriage return within the line ends it early; delete that character"
            : "fix or delete it");
}

bool sheet_repeats_name(const Sheet *sheet, size_t column, const char *cell, size_t length)
{
    const char *name = records_cell(&sheet->records, &sheet->header, column);
    size_t mark = length >= 3 && memcmp(cell, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return sheet->header.count && strlen(name) == length - mark &&
           memcmp(name, cell + mark, length - mark) == 0;
}

static bool repeats_header(const Sheet *sheet, const Record *record)
{
    for (size_t column = 0; column < sheet->width; column++) {
        const char *cell = records_cell(&sheet->records, record, column);
        if (!sheet_repeats_name(sheet, column, cell, strlen(cell)))
            return false;
    }
    return true;
}

/* Moves the data's records to the front. */
static bool gather_rows(Sheet *sheet, size_t first, Error *error)
{
    Records *records = &sheet->records;
    for (size_t i = first; i < records->count; i++) {
        const Record *record = &records->items[i];
        if (repeats_header(sheet, record))
            odd_lines_add(&records->odd_lines, record->line, ODD_HEADER);
        else if (record_fits(record, sheet->width))
            records->items[sheet->rows++] = *record;
        else if (record_is_comment(records, record))
            odd_lines_add(&records->odd_lines, record->line, ODD_COMMENT);
        else
            return ragged(sheet, record, error);
    }
    return true;
}

bool sheet_find_table(Sheet *sheet, const SheetOptions *options, Error *error)
{
    Records *records = &sheet->records;
    const char *path = sheet->path;
    if (!records->count)
        return error_input(error, "%s is empty", path);

    sheet->width = table_width(records);
    if (sheet->width > SHEET_MOST_COLUMNS)
        return error_input(error, "%s has %zu columns; the limit is %d", path, sheet->width,
                           SHEET_MOST_COLUMNS);
    size_t first = header_find(records, sheet->width, options, &sheet->has_header);
    size_t end = first + sheet->has_header;
    Record names = records->items[first];
    sheet->title_lines = first;
    sheet->header_rows = sheet->has_header;
    if (sheet->has_header) {
        if (!record_fits(&names, sheet->width))
            return ragged(sheet, &names, error);
        if (sheet->width > 1 && header_has_words(records, &names))
            sheet->header = names;
        if (options->follows.headers && !header_rows_join(sheet, options, &names, &end, error))
            return false;
    }
    sheet->top_line = end ? records->items[end - 1].line : 0;
    if (!sheet_name_columns(sheet, sheet->has_header ? &names : NULL, error) ||
        !gather_rows(sheet, end, error))
        return false;
    if (!sheet->rows)
        return error_input(error, "%s has a header but no rows", path);
    return true;
}

static bool find_table(Sheet *sheet, const SheetOptions *options, Error *error)
{
    return sheet_find_table(sheet, options, error) && decimal_mark_choose(sheet, options, error);
}

static bool parse_piece(Sheet *sheet, const Buffer *text, TextPiece *piece, char separator,
                        const SheetOptions *options, Error *error)
{
    const Records *records = &sheet->records;
    return records_parse_piece(&sheet->records, text, piece, separator, sheet->path, error) &&
           (!options->follows.strays || !records->swallowing_line ||
            swallowed_refuse(sheet->path, records->swallowing_line, error));
}

static bool read_json(Sheet *sheet, const Buffer *text, TextPiece *piece,
                      const SheetOptions *options, Error *error)
{
    if (!json_rows_parse(sheet, text, piece, options, error))
        return false;
    sheet->rows = sheet->records.count;
    sheet->width = sheet->names.count;
    sheet->has_header = true;
    sheet->decimal = '.';
    return true;
}

static bool is_plainly_table(const Sheet *sheet, const SheetOptions *options, bool sound)
{
    if (sheet->width < 2)
        return false;
    bool named = options->expected_count && sheet->names.count == sheet->width &&
                 sheet_find(sheet, options->expected[0]) != SHEET_ABSENT;
    return named ||
           (sound && !sheet->title_lines &&
            (sheet->records.separator == '\t' || !strstr(path_name(sheet->path).text, ".txt")));
}

bool sheet_parse(Sheet *sheet, const Buffer *text, TextPiece *piece, SheetOptions options,
                 Error *error)
{
    sheet->crc = crc32c(0, text->data, text->length);
    sheet->length = text->length;
    sheet->records.keeps_spaces = options.keeps_spaces;
    sheet->format = json_rows_detect(text->data);
    if (sheet->format != SHEET_DELIMITED)
        return read_json(sheet, text, piece, &options, error) &&
               (sheet->rows > 0 || error_input(error, "%s has no values", sheet->path));
    if (!text_check_lines(text, sheet->path, error))
        return false;
    if (!options.one_column) {
        const TextPiece start = *piece;
        bool ok = parse_piece(sheet, text, piece, options.separator, &options, error) &&
                  find_table(sheet, &options, error);
        if (!options.or_lines || is_plainly_table(sheet, &options, ok))
            return ok;
        sheet_free(sheet);
        sheet->rows = 0;
        options.one_column = true;
        *piece = start;
    }
    sheet->format = SHEET_WHOLE_LINES;
    return records_parse_lines(&sheet->records, text, piece, options.separator, sheet->path,
                               error) &&
           find_table(sheet, &options, error);
}

/* Copies the header's cells, and puts them after the cells of the sheet's records. */
static bool copy_header(Sheet *sheet, const Sheet *from, Error *error)
{
    Records *records = &sheet->records;
    sheet->header = from->header;
    sheet->header.first = records->cell_count;
    if (!RESERVE(records->cells, records->cell_capacity, records->cell_count + from->header.count))
        return error_memory(error);
    for (size_t i = 0; i < from->header.count; i++) {
        const char *cell = records_cell(&from->records, &from->header, i);
        records->cells[records->cell_count++] = records_keep(records, cell, strlen(cell));
    }
    return !records->text.failed || error_memory(error);
}

bool sheet_copy_layout(Sheet *sheet, const Sheet *from, Error *error)
{
    *sheet = *from;
    sheet->records =
        (Records){.separator = from->records.separator, .keeps_spaces = from->records.keeps_spaces};
    sheet->percents = (Buffer){0};
    buffer_append(&sheet->percents, from->percents.data, from->percents.length);
    sheet->names = (Dictionary){0};
    sheet->kept_words = NULL;
    json_incref(sheet->class_names);
    sheet->rows = 0;
    sheet->leanings = NULL;
    sheet->has_doubtful_marks = false;
    for (size_t i = 0; i < from->names.count; i++)
        if (dictionary_add(&sheet->names, from->names.words[i]) != i)
            return error_memory(error);
    if (from->leanings) {
        if (!(sheet->leanings = memory_array(from->width, sizeof(int), error)))
            return false;
        memcpy(sheet->leanings, from->leanings, from->width * sizeof(int));
    }
    return copy_header(sheet, from, error);
}

bool sheet_parse_more(Sheet *sheet, const Sheet *layout, const Buffer *text, TextPiece *piece,
                      const SheetOptions *options, Error *error)
{
    Records *records = &sheet->records;
    if (!sheet_copy_layout(sheet, layout, error))
        return false;
    if (is_json(sheet))
        return read_json(sheet, text, piece, options, error);
    return (sheet->format == SHEET_DELIMITED
                ? parse_piece(sheet, text, piece, records->separator, options, error)
                : records_parse_lines(records, text, piece, options->separator, sheet->path,
                                      error)) &&
           copy_header(sheet, layout, error) && gather_rows(sheet, 0, error);
}

size_t sheet_room(void)
{
    return (size_t)MIN(machine_available_bytes() / 2, 4.0 * TEXT_FILE_LIMIT);
}

void sheet_free(Sheet *sheet)
{
    json_decref(sheet->class_names);
    free(sheet->kept_words);
    sheet->class_names = NULL;
    sheet->kept_words = NULL;
    records_free(&sheet->records);
    dictionary_free(&sheet->names);
    buffer_free(&sheet->percents);
    free(sheet->leanings);
    sheet->leanings = NULL;
    sheet->has_doubtful_marks = false;
    sheet->header = (Record){0};
}

size_t sheet_find(const Sheet *sheet, const char *name)
{
    size_t column = dictionary_find(&sheet->names, name);
    for (size_t i = 0; column == DICTIONARY_ABSENT && i < sheet->width; i++)
        if (cell_names_match(sheet->names.words[i], name))
            column = i;
    return column;
}

/* Like sheet_find, but it also takes a column's number, from 1. */
static size_t find_named_or_numbered(const Sheet *sheet, const char *name)
{
    int64_t number;
    size_t column = sheet_find(sheet, name);
    if (column == SHEET_ABSENT && number_parse_integer(name, &number) && number >= 1 &&
        (size_t)number <= sheet->width)
        return (size_t)number - 1;
    return column;
}

void sheet_restore_spaces(Sheet *sheet, const SheetOptions *options)
{
    bool trims = options->trims_target && options->target && !options->is_unlabelled;
    size_t target = trims ? find_named_or_numbered(sheet, options->target) : SHEET_ABSENT;
    if (!sheet->records.written.length || (trims && target == SHEET_ABSENT))
        return; /* in a file with no header, any column may turn out to be the target */
    for (size_t row = 0; row < sheet->rows; row++)
        for (size_t column = 0; column < sheet->width; column++)
            if (column != target)
                records_restore_spaces(&sheet->records, &sheet->records.items[row], column);
}

bool sheet_is_formatted_as_percent(const Sheet *sheet, size_t column)
{
    return column < sheet->percents.length && sheet->percents.data[column];
}

bool sheet_need(const Sheet *sheet, const char *name, size_t *column, Error *error)
{
    *column = find_named_or_numbered(sheet, name);
    if (*column != SHEET_ABSENT)
        return true;

    char advice[600] = "its columns are";
    Nearest nearest = {.wanted = name};
    for (size_t i = 0; i < sheet->width; i++) {
        nearest_offer(&nearest, sheet->names.words[i]);
        if (i < 12)
            text_append(advice, sizeof advice, "%s %s", i ? "," : "",
                        text_excerpt(sheet->names.words[i]).text);
    }
    text_append(advice, sizeof advice, "%s", sheet->width > 12 ? ", ..." : "");
    if (!sheet->has_header)
        text_format(advice, sizeof advice,
                    "no header was found (see data.header), so its columns are 1 to %zu",
                    sheet->width);
    else if (nearest.found)
        text_format(advice, sizeof advice, "did you mean \"%s\"?", nearest.found);
    if (sheet->has_other_tabs)
        text_append(advice, sizeof advice, " (in %s; data.sheet names another)",
                    sheet->origin.text);
    return error_input(error, "%s has no column \"%s\"; %s", sheet->path, text_excerpt(name).text,
                       advice);
}

const char *sheet_separator_name(char separator)
{
    return separator == '\t'  ? "tab"
           : separator == ';' ? "semicolon"
           : separator == '|' ? "bar"
           : separator        ? "comma"
                              : "none";
}

Label sheet_dialect(const Sheet *sheet)
{
    static const char *const formats[] = {
        [SHEET_WHOLE_LINES] = "one cell a line",
        [SHEET_JSON_LINES] = "JSON Lines",
        [SHEET_JSON_ARRAY] = "a JSON array",
    };
    Label label = sheet->format == SHEET_DELIMITED
                      ? text_label("%s-separated", sheet_separator_name(sheet->records.separator))
                  : *sheet->origin.text ? sheet->origin
                                        : text_label("%s", formats[sheet->format]);
    if (!is_json(sheet) && sheet->format != SHEET_PARQUET)
        text_append(label.text, sizeof label, ", %s header", sheet->has_header ? "with a" : "no");
    if (sheet->header_rows > 1)
        text_append(label.text, sizeof label, " of %zu rows", sheet->header_rows);
    if (sheet->title_lines)
        text_append(label.text, sizeof label, ", %zu title line%s", sheet->title_lines,
                    text_plural(sheet->title_lines));
    if (sheet->decimal == ',')
        text_append(label.text, sizeof label, ", decimal commas");
    if (!text_equal(sheet->decoding.encoding, "UTF-8"))
        text_append(label.text, sizeof label, ", %s", sheet->decoding.encoding);
    return label;
}
