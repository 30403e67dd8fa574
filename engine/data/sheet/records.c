#include "engine/data/sheet/records.h"

#include <csv.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/data/sheet/splitter.h"

enum { SIZING_BYTES = 1 << 18 };

/* The offsets of a cell's two versions: trimmed, and as written. */
typedef struct Written {
    size_t trimmed, whole;
} Written;

typedef struct Cutter {
    Records *records;
    Record record; /* the one being read */
    SplitRow row;
    size_t line;
    bool is_open; /* libcsv is within a record */
    bool failed;
} Cutter;

size_t records_keep(Records *records, const char *bytes, size_t length)
{
    size_t start = records->text.length;
    buffer_append(&records->text, bytes, length);
    buffer_append(&records->text, "", 1);
    if (records->text.failed)
        return 0;
    char *cell = records->text.data + start;
    if (length && memchr(cell, '\xC2', length))
        text_plain_spaces(cell);
    Written written = {(size_t)(text_trim(cell) - records->text.data), records->text.length};
    const char *trimmed = records->text.data + written.trimmed;
    if (records->keeps_spaces && *trimmed &&
        (strlen(trimmed) != length || memchr(bytes, '\r', length))) {
        buffer_append(&records->text, bytes, length);
        buffer_append(&records->text, "", 1);
        buffer_append(&records->written, &written, sizeof written);
        records->text.failed |= records->written.failed;
    }
    return written.trimmed;
}

static int by_trimmed(const void *a, const void *b)
{
    size_t first = ((const Written *)a)->trimmed, second = ((const Written *)b)->trimmed;
    return (first > second) - (first < second);
}

void records_restore_spaces(Records *records, const Record *record, size_t column)
{
    if (column >= record->count || !records->written.length)
        return;
    size_t *cell = &records->cells[record->first + column];
    const Written *found =
        bsearch(&(Written){.trimmed = *cell}, records->written.data,
                records->written.length / sizeof *found, sizeof *found, by_trimmed);
    if (found)
        *cell = found->whole;
}

static void end_cell(void *bytes, size_t length, void *context)
{
    Cutter *cutter = context;
    Records *records = cutter->records;
    size_t offset = records_keep(records, bytes, length);
    if (records->text.failed ||
        !RESERVE(records->cells, records->cell_capacity, records->cell_count + 1)) {
        cutter->failed = true;
        return;
    }
    records->cells[records->cell_count++] = offset;
    cutter->record.count++;
    if (records->text.data[offset])
        cutter->record.used = cutter->record.count;
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    Cutter *cutter = context;
    Records *records = cutter->records;
    if (!cutter->record.count)
        buffer_append(&records->blank_lines, &cutter->record.line, sizeof(size_t));
    else if (!cutter->record.used)
        odd_lines_add(&records->odd_lines, cutter->record.line, ODD_EMPTY);
    else if (!RESERVE(records->items, records->capacity, records->count + 1))
        cutter->failed = true;
    else
        records->items[records->count++] = cutter->record;
    cutter->record = (Record){.first = records->cell_count, .line = cutter->line + 1};
    cutter->is_open = false;
}

/* Drops each carriage return that comes before a line feed, and makes any other a space. */
static void drop_returns(char *text)
{
    char *to = text;
    for (; *text; text++)
        if (*text != '\r' || text[1] != '\n')
            *to++ = (char)(*text == '\r' ? ' ' : *text);
    *to = '\0';
}

bool records_add(Records *records, const char *cells, size_t count, size_t line)
{
    Cutter cutter = {records, .record = {.first = records->cell_count, .line = line}};
    size_t start = records->text.length;
    for (size_t i = 0; i < count && !cutter.failed; i++) {
        size_t length = strlen(cells);
        end_cell((void *)cells, length, &cutter);
        if (!cutter.failed && memchr(cells, '\r', length))
            drop_returns(records->text.data + records->cells[records->cell_count - 1]);
        cells += length + 1;
    }
    if (!cutter.record.used && !cutter.failed) {
        buffer_truncate(&records->text, start);
        records->cell_count = cutter.record.first;
    }
    end_record('\n', &cutter);
    return !cutter.failed;
}

static int is_padding(unsigned char character)
{
    return character == ' ';
}

static int is_never_padding(unsigned char character)
{
    (void)character;
    return false;
}

static bool is_space(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static bool has_no_break_space(const char *line, size_t length)
{
    for (const char *at = line; (at = memchr(at, '\xC2', length - (size_t)(at - line))); at++)
        if (at[1] == '\xA0')
            return true;
    return false;
}

/* Whether a space stands beside a separator, a quote or one of the line's ends. */
static bool may_have_padding(const char *line, size_t length, char separator)
{
    unsigned char found = is_space(line[0]) || (length > 1 && is_space(line[length - 2]));
#pragma omp simd reduction(| : found)
    for (size_t i = 1; i < length - 1; i++) {
        char a = line[i - 1], b = line[i];
        found |= (((unsigned char)a <= ' ') & ((b == separator) | (b == '"'))) |
                 (((unsigned char)b <= ' ') & ((a == separator) | (a == '"')));
    }
    return found;
}

/* Trims a cell that lies in the records' text, ends it with a NUL, and returns its start. */
static char *trim_in_place(Cell cell)
{
    char *end = cell.text + cell.length;
    *end = '\0';
    if ((unsigned char)*cell.text > ' ' && (unsigned char)end[-1] > ' ')
        return cell.text;
    while (is_space(*cell.text))
        cell.text++;
    while (end > cell.text && is_space(end[-1]))
        *--end = '\0';
    return cell.text;
}

/* Makes the current record of a line, whose length counts its "\n", with the fast splitter. It
 * returns false, having changed nothing, for a line that needs libcsv: one that is blank, has hard
 * quoting or a no-break space, or may have spaces to keep. */
static bool split_line(Cutter *cutter, const char *line, size_t length, bool reads_quotes)
{
    Records *records = cutter->records;
    Buffer *kept = &records->text;
    SplitRow *row = &cutter->row;
    size_t room = kept->length + length + SPLITTER_PADDING;
    if (line[strspn(line, " ")] == '\n' || has_no_break_space(line, length) ||
        (records->keeps_spaces && may_have_padding(line, length, records->separator)) ||
        (room > kept->capacity && !RESERVE(kept->data, kept->capacity, room)))
        return false;
    char *text = kept->data, *copy = text + kept->length;
    memset(mempcpy(copy, line, length), 0, SPLITTER_PADDING);
    if (splitter_split(row, copy, length, records->separator, reads_quotes) != SPLIT_DONE ||
        row->has_hard_quoting ||
        (records->cell_count + row->count > records->cell_capacity &&
         !RESERVE(records->cells, records->cell_capacity, records->cell_count + row->count))) {
        *copy = '\0';
        return false;
    }
    const Cell *cells = row->cells;
    size_t *offsets = records->cells + records->cell_count, count = row->count, used = 0;
    for (size_t i = 0; i < count; i++) {
        const char *cell = trim_in_place(cells[i]);
        offsets[i] = (size_t)(cell - text);
        used = *cell ? i + 1 : used;
    }
    kept->length += length;
    records->cell_count += count;
    cutter->record.count = count;
    cutter->record.used = used;
    return true;
}

/* Makes room for the whole text at once, going by the records cut so far from its first `seen`
 * bytes. Failure does no harm, because the arrays also grow as they fill. */
static void expect_rest(Records *records, size_t seen, size_t length)
{
    double times = 1.05 * (double)length / (double)seen;
    if (RESERVE(records->text.data, records->text.capacity, length + 2))
        memory_prefer_huge_pages(records->text.data, records->text.capacity);
    if (RESERVE(records->cells, records->cell_capacity,
                (size_t)(times * (double)records->cell_count)))
        memory_prefer_huge_pages(records->cells, records->cell_capacity * sizeof *records->cells);
    if (RESERVE(records->items, records->capacity, (size_t)(times * (double)records->count)))
        memory_prefer_huge_pages(records->items, records->capacity * sizeof *records->items);
}

/* libcsv is fed one line at a time, so that the lines can be counted. */
size_t records_cut(Records *records, TextRange text, char separator, Quoting quoting, size_t limit)
{
    records_free(records);
    records->separator = separator;
    Cutter cutter = {records, .record.line = text.first_line, .line = text.first_line};
    struct csv_parser parser;
    char quote = quoting == QUOTES_NONE ? '\0' : '"';
    csv_init(&parser,
             CSV_REPALL_NL | (quoting <= QUOTES_STRICT ? CSV_STRICT | CSV_STRICT_FINI : 0));
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_quote(&parser, (unsigned char)quote);
    bool exact = quoting == QUOTES_EXACT || (quoting == QUOTES_NONE && records->keeps_spaces);
    csv_set_space_func(&parser, exact ? is_never_padding : is_padding);
    bool ok = true, sized = limit != SIZE_MAX;
    for (const char *at = text.start; ok && at < text.end && records->count < limit;
         cutter.line++) {
        const char *newline = memchr(at, '\n', (size_t)(text.end - at));
        size_t length = (size_t)((newline ? newline + 1 : text.end) - at);
        if (newline && !cutter.is_open && split_line(&cutter, at, length, quote)) {
            end_record('\n', &cutter);
        } else {
            cutter.is_open = true;
            csv_set_blk_size(&parser, MAX(csv_get_buffer_size(&parser), 256)); /* to double it */
            ok = csv_parse(&parser, at, length, end_cell, end_record, &cutter) == length;
        }
        at += length;
        if (!sized && (sized = at - text.start >= SIZING_BYTES))
            expect_rest(records, (size_t)(at - text.start), (size_t)(text.end - text.start));
    }
    records->next_line = cutter.record.line;
    if (text.goes_on)
        records->cell_count = cutter.record.first;
    else
        ok = ok && csv_fini(&parser, end_cell, end_record, &cutter) == 0;
    csv_free(&parser);
    free(cutter.row.cells);
    records->text.failed |= cutter.failed;
    return ok ? 0 : cutter.record.line;
}

/* Lists the records' numbers of cells. It starts after any titles and, with `skip_comments`, after
 * any comments. */
static size_t sample_counts(const Records *records, bool skip_comments, size_t *counts)
{
    size_t sampled = 0;
    for (size_t i = 0; i < records->count && sampled < RECORDS_SAMPLED; i++) {
        const Record *record = &records->items[i];
        if (sampled ||
            (record->count > 1 && !(skip_comments && record_is_comment(records, record))))
            counts[sampled++] = record->count;
    }
    return sampled;
}

size_t records_usual_count(const Records *records, double *share)
{
    size_t counts[RECORDS_SAMPLED], usual = 1, most = 0, comments = 0;
    /* When every line starts with '#', as colours and tags do, they are not comments. */
    while (comments < records->count && record_is_comment(records, &records->items[comments]))
        comments++;
    size_t sampled = sample_counts(records, comments < records->count, counts);
    for (size_t i = 0; i < sampled; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < sampled; j++)
            alike += counts[j] == counts[i];
        if (alike > most) {
            most = alike;
            usual = counts[i];
        }
    }
    /* The extra record makes a separator seen on many lines beat one seen on a few. */
    *share = (double)most / (double)(sampled + 1);
    return usual;
}

void records_free(Records *records)
{
    free(records->items);
    free(records->cells);
    buffer_free(&records->text);
    buffer_free(&records->odd_lines);
    buffer_free(&records->blank_lines);
    buffer_free(&records->written);
    *records = (Records){.keeps_spaces = records->keeps_spaces};
}
