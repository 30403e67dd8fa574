/* Both ways of splitting look at eight bytes at once, so that the varied lengths of cells cost no
 * mispredicted branches. */
#include "engine/data/sheet/splitter.h"

#include <endian.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), STRIDE = 8 * WORD };

/* The high bit of each of eight bytes, set where the byte is `wanted`. */
static inline uint64_t matches(const char *bytes, char wanted)
{
    const uint64_t ones = 0x0101010101010101U, low = 0x7F * ones;
    uint64_t word;
    memcpy(&word, bytes, WORD);
    word = le64toh(word) ^ ones * (uint8_t)wanted;
    return ~(((word & low) + low) | word | low);
}

static bool make_room(SplitRow *row, size_t cells)
{
    return cells <= row->capacity || RESERVE(row->cells, row->capacity, cells);
}

static char *past_spaces(char *text)
{
    while (*text == ' ')
        text++;
    return text;
}

static Cell plain_cell(char *start, const char *end)
{
    start = past_spaces(start);
    return (Cell){start, (size_t)(end - start), false};
}

/* Splits a line with no quotes, by a mask of the separators in each 64 bytes. */
static SplitResult split_plain(SplitRow *row, char *line, char separator)
{
    size_t count = 0, length = row->length - 1;
    char *start = line;
    for (size_t at = 0; at <= length; at += STRIDE) {
        if (!make_room(row, count + STRIDE + 1))
            return SPLIT_NO_MEMORY;
        uint64_t found = 0;
        for (size_t i = 0; i < STRIDE && at + i < length; i += WORD)
            found |= (matches(line + at + i, separator) >> 7) * 0x0102040810204080U >> 56 << i;
        if (length - at < STRIDE)
            found &= ((uint64_t)1 << (length - at)) - 1;
        for (Cell *cells = row->cells; found; found &= found - 1) {
            char *end = line + at + __builtin_ctzll(found);
            cells[count++] = plain_cell(start, end);
            start = end + 1;
        }
    }
    row->cells[count] = plain_cell(start, line + length);
    row->count = count + 1;
    return SPLIT_DONE;
}

/* The next quote, "\n" or `other`. */
static inline char *next_mark(char *text, char other)
{
    for (;; text += WORD) {
        uint64_t found = matches(text, '"') | matches(text, '\n') | matches(text, other);
        if (found)
            return text + __builtin_ctzll(found) / 8;
    }
}

/* What is known of a quoted cell so far. */
typedef struct Quoted {
    size_t line_breaks;
    bool has_doubled;
} Quoted;

/* Returns the quote that closes the one at `quote`; `quote` itself if that is only text; or NULL if
 * the text ends first. */
static char *closing_quote(char *quote, char separator, Quoted *seen)
{
    for (char *at = quote + 1; *at; at++) {
        at = separator == '\t' ? next_mark(at, '\t') : next_mark(at, '"');
        if (*at != '"' && separator == '\t')
            return quote;
        if (*at != '"') {
            seen->line_breaks++;
        } else if (at[1] == '"') {
            seen->has_doubled = true;
            at++;
        } else {
            char next = *past_spaces(at + 1);
            return next == separator || next == '\n' ? at : quote;
        }
    }
    return NULL;
}

static inline void unquote(Cell *cell, bool may_have_doubled)
{
    char *end = cell->text + cell->length, *to;
    cell->text[-1] = end[0] = end[1] = '\0';
    if (!may_have_doubled || !(to = memchr(cell->text, '"', cell->length)))
        return;
    for (const char *from = to; from < end; from++) {
        from += *from == '"';
        *to++ = *from;
    }
    memset(to, 0, (size_t)(end - to));
    cell->length = (size_t)(to - cell->text);
}

static SplitResult split_quoted(SplitRow *row, char *text, char separator)
{
    bool has_doubled = false;
    char *at = text;
    do {
        if (!make_room(row, row->count + 1))
            return SPLIT_NO_MEMORY;
        Quoted seen = {0};
        char *start = past_spaces(at);
        char *close = *start == '"' ? closing_quote(start, separator, &seen) : start;
        if (!close)
            return SPLIT_UNCLOSED;
        if (close > start) {
            row->cells[row->count++] = (Cell){start + 1, (size_t)(close - start - 1), true};
            row->line_breaks += seen.line_breaks;
            row->has_hard_quoting |= start > at || close[1] == ' ' || seen.line_breaks;
            has_doubled |= seen.has_doubled;
            at = past_spaces(close + 1);
        } else {
            for (at = next_mark(start, separator); *at == '"'; at = next_mark(at + 1, separator))
                row->has_hard_quoting = true;
            row->cells[row->count++] = plain_cell(start, at);
        }
    } while (*at++ != '\n');
    row->length = (size_t)(at - text);
    for (Cell *cell = row->cells; cell < row->cells + row->count; cell++)
        if (cell->is_quoted)
            unquote(cell, has_doubled);
    return SPLIT_DONE;
}

SplitResult splitter_split(SplitRow *row, char *text, size_t line_length, char separator,
                           bool reads_quotes)
{
    *row = (SplitRow){row->cells, .capacity = row->capacity, .length = line_length};
    return reads_quotes && memchr(text, '"', line_length) ? split_quoted(row, text, separator)
                                                          : split_plain(row, text, separator);
}
