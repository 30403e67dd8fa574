#include "engine/data/fields/lines.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/data/sheet/json_rows.h"
#include "engine/data/sheet/stray_quotes.h"

enum { SAMPLE_LINES = 300 };

/* Whether a line has the form `label id:value id:value`, with or without the label. */
static bool looks_like_libsvm(const char *line)
{
    size_t pairs = 0;
    for (size_t words = 0; *(line += strspn(line, " \t")) && !strchr("\n#", *line); words++) {
        size_t length = strcspn(line, " \t\n");
        bool pair = memchr(line, ':', length);
        if (strspn(line, "0123456789:.+-eE") < length || (words && !pair))
            return false;
        pairs += pair;
        line += length;
    }
    return pairs > 0;
}

/* Splits a line of libsvm, and steps past it. Returns the number of cells, and keeps at most `room`
 * of them. */
static size_t split_libsvm(char **at, Cell *cells, size_t room)
{
    size_t count = 0;
    for (char *c = *at;; count++) {
        while (*c == ' ' || *c == '\t')
            c++;
        if (*c == '\n' || *c == '#') {
            *at = (char *)rawmemchr(c, '\n') + 1;
            return count;
        }
        char *start = c;
        while (*c != ' ' && *c != '\t' && *c != '\n')
            c++;
        if (count < room)
            cells[count] = (Cell){start, .length = (size_t)(c - start)};
    }
}

static bool sample_libsvm(Lines *lines, char *line, Error *error)
{
    Sheet *sample = &lines->sample;
    Cell first = {.text = line};
    sample->width = split_libsvm(&line, &first, 1);
    sample->decimal = '.';
    lines->lacks_label = memchr(first.text, ':', first.length);
    for (size_t i = 0; i < MIN(sample->width, SHEET_MOST_COLUMNS); i++)
        if (dictionary_add(&sample->names, text_label("%zu", i + 1).text) != i)
            return error_memory(error);
    return sample->width <= SHEET_MOST_COLUMNS ||
           error_input(error, "%s has over %d columns", sample->path, SHEET_MOST_COLUMNS);
}

/* Reads the first lines as a sheet, to find the dialect and the header. The sample ends where no
 * quote is open, if there is such a place. */
static bool sample_table(Lines *lines, const SheetOptions *options, Error *error)
{
    const Buffer *block = &lines->stream.block;
    size_t length = 0, quotes = 0, count = 0;
    for (; length < block->length &&
           (count < SAMPLE_LINES || quotes % 2 || block->data[length - 1] != '\n');
         length++) {
        quotes += block->data[length] == '"';
        count += block->data[length] == '\n';
    }
    Buffer text = {0};
    buffer_append(&text, block->data, length);
    bool ok = (!text.failed || error_memory(error)) &&
              sheet_parse(&lines->sample, &text, TEXT_WHOLE, *options, error);
    buffer_free(&text);
    if (ok && lines->sample.format != SHEET_DELIMITED)
        return error_input(error, "%s is JSON, and a click log in JSON must be UTF-8",
                           lines->sample.path);
    for (; ok && lines->next_line < sheet_line(&lines->sample, 0); lines->next_line++)
        lines->at += strcspn(block->data + lines->at, "\n") + 1;
    return ok;
}

static bool is_lines(const TableFile *file)
{
    const char *start = file->stream.ahead.data;
    return file->format == SHEET_DELIMITED &&
           json_rows_detect(start + (text_starts_with(start, "\xEF\xBB\xBF") ? 3 : 0)) ==
               SHEET_DELIMITED;
}

bool lines_make_room(Lines *lines, Error *error)
{
    return RESERVE(lines->row.cells, lines->row.capacity, lines->sample.width) ||
           error_memory(error);
}

bool lines_open(Lines *lines, const char *path, const SheetOptions *options, const char *format,
                Error *error)
{
    *lines = (Lines){.sample.path = path,
                     .next_line = 1,
                     .allowed = SIZE_MAX,
                     .refuses_strays = options->follows.strays};
    TableFile file;
    if (!table_file_open(&file, path, error)) {
        table_file_close(&file);
        return false;
    }
    if (!is_lines(&file))
        return sheet_lines_open(lines, &file, options, error);
    lines->stream = (TextStream){file.stream, .decoding = options->decoding};
    if (!text_stream_start(&lines->stream, error))
        return false;
    lines->sample.decoding = lines->stream.decoding;
    char *first = lines->stream.block.data;
    while (*(first += strspn(first, " \t\n")) == '#')
        first += strcspn(first, "\n");
    if (!*first)
        return error_input(error, "%s is empty", path);
    lines->libsvm =
        text_equal(format, "auto") ? looks_like_libsvm(first) : text_equal(format, "libsvm");
    if (lines->libsvm && !memchr(first, ':', strcspn(first, "\n")))
        return error_input(
            error, "%s is not libsvm, whose lines are `label id:value ...`; see data.format", path);
    return (lines->libsvm ? sample_libsvm(lines, first, error)
                          : sample_table(lines, options, error)) &&
           lines_make_room(lines, error);
}

static void flatten_line_breaks(Lines *lines, size_t width)
{
    const SplitRow *row = &lines->row;
    for (size_t i = 0; i < row->count; i++) {
        Cell cell = row->cells[i];
        lines->has_swallowed |=
            row->count == width &&
            swallowed_has_shape(cell.text, cell.length, i, width, lines->sample.records.separator);
        for (char *c = cell.text; c < cell.text + cell.length; c++)
            *c = (char)(*c == '\n' ? ' ' : *c);
    }
    odd_lines_add(&lines->odd_lines, lines->line, ODD_SWALLOWING);
    lines->next_line += row->line_breaks;
}

/* Counts the cells of a row that has just been split. Empty cells beyond the width do not count,
 * and an empty row has none. */
static size_t count_cells(Lines *lines, size_t width)
{
    const SplitRow *row = &lines->row;
    size_t used = row->count;
    while (used && !row->cells[used - 1].length && !row->cells[used - 1].is_quoted)
        used--;
    if (!used && row->count == width && lines->keeps_empty_rows)
        return width;
    if (!used && row->count > 1)
        odd_lines_add(&lines->odd_lines, lines->line, ODD_EMPTY);
    return !used ? 0 : row->count < width ? row->count : MAX(used, width);
}

/* Splits the row at the block's `at`, steps past it, and gives its number of cells. */
static SplitResult split_next(Lines *lines, size_t *count)
{
    const Buffer *block = &lines->stream.block;
    size_t width = lines->sample.width;
    char *start = block->data + lines->at, *end = start;
    if (lines->at == block->length)
        return SPLIT_UNCLOSED;
    if (lines->libsvm) {
        *count = split_libsvm(&end, lines->row.cells, width);
        lines->at += (size_t)(end - start);
        return SPLIT_DONE;
    }
    size_t length = (size_t)((char *)rawmemchr(start, '\n') + 1 - start);
    SplitResult result =
        splitter_split(&lines->row, start, length, lines->sample.records.separator, true);
    if (result != SPLIT_DONE)
        return result;
    if (lines->row.line_breaks)
        flatten_line_breaks(lines, width);
    *count = count_cells(lines, width);
    lines->at += lines->row.length;
    return SPLIT_DONE;
}

static bool next_block(Lines *lines, Error *error)
{
    size_t kept = lines->stream.block.length - lines->at;
    if (kept && (lines->stream.file.ended || kept > TEXT_LONGEST_LINE))
        return error_input(error, "%s:%zu: a quoted cell is never closed", lines->sample.path,
                           lines->next_line);
    lines->at = 0;
    return text_stream_next(&lines->stream, kept, error) && lines->stream.block.length > 0;
}

static bool repeats_header(const Lines *lines)
{
    for (size_t i = 0; i < lines->sample.width; i++)
        if (!sheet_repeats_name(&lines->sample, i, lines->row.cells[i].text,
                                lines->row.cells[i].length))
            return false;
    return true;
}

static bool next_row(Lines *lines, Error *error)
{
    const Buffer *block = &lines->stream.block;
    size_t width = lines->sample.width;
    error->kind = ERROR_NONE;
    if (!lines->allowed)
        return false;
    lines->allowed--;
    if (lines->sheets)
        return sheet_lines_next(lines, error);
    for (;;) {
        bool is_indented = block->data[lines->at] == ' ';
        size_t count = 0;
        lines->line = lines->next_line;
        SplitResult result = split_next(lines, &count);
        if (result == SPLIT_NO_MEMORY)
            return error_memory(error);
        if (result == SPLIT_UNCLOSED) {
            if (!next_block(lines, error))
                return false;
            continue;
        }
        if (lines->has_swallowed && lines->refuses_strays)
            return swallowed_refuse(lines->sample.path, lines->line, error);
        lines->next_line++;
        if (count == width && !repeats_header(lines))
            return true;
        if (count == width || (count && !is_indented && *lines->row.cells->text == '#'))
            odd_lines_add(&lines->odd_lines, lines->line,
                          count == width ? ODD_HEADER : ODD_COMMENT);
        else if (count)
            return error_input(error,
                               "%s:%zu: this line has %zu cell%s, but the others have %zu; %s",
                               lines->sample.path, lines->line, count, text_plural(count), width,
                               lines->libsvm ? "each position is a field, so none may be left out"
                                             : "fix or delete it");
    }
}

bool lines_next(Lines *lines, Error *error)
{
    if (!next_row(lines, error))
        return false;
    for (size_t i = 0; i < lines->kept_count; i++) {
        const Cell *cell = &lines->row.cells[lines->kept[i]];
        buffer_append(&lines->copies, cell->text, strnlen(cell->text, cell->length));
        buffer_append(&lines->copies, "", 1);
    }
    return !lines->copies.failed || error_memory(error);
}

double lines_share(const Lines *lines)
{
    return lines->sheets ? sheet_stream_share(lines->sheets)
                         : file_stream_share(&lines->stream.file);
}

void lines_close(Lines *lines)
{
    sheet_stream_close(lines->sheets);
    sheet_free(&lines->piece);
    text_stream_close(&lines->stream);
    sheet_free(&lines->sample);
    buffer_free(&lines->odd_lines);
    buffer_free(&lines->copies);
    free(lines->row.cells);
}
