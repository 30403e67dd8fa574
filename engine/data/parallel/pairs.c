#include "engine/data/parallel/pairs.h"

#include <ctype.h>

#include "engine/base/crc32c.h"
#include "engine/base/text_file.h"
#include "engine/data/table/reading.h"

#define TABLE_ENDINGS "csv|tsv|json|jsonl"

static size_t keep_text(Buffer *texts, const char *text, size_t length)
{
    size_t at = texts->length;
    buffer_append(texts, text, length);
    buffer_append(texts, "", 1);
    return at;
}

typedef struct Side {
    Buffer text;
    size_t lines, filled; /* the second: up to the last that is not blank */
} Side;

static bool read_side(Source *source, const char *path, Side *side, Split *split, Error *error)
{
    const char *encoding;
    if (!source_read_text(source, path, &side->text, &encoding, error) ||
        !text_check_lines(&side->text, path, error))
        return false;
    if (side->text.data[side->text.length - 1] != '\n')
        buffer_add(&side->text, "\n");
    split_sign(split, crc32c(0, side->text.data, side->text.length), side->text.length);
    for (const char *line = side->text.data; !side->text.failed && *line;
         line = strchr(line, '\n') + 1) {
        side->lines++;
        side->filled = line[strspn(line, " \t")] == '\n' ? side->filled : side->lines;
    }
    source_note(source, "%s: %zu line%s%s%s", path_name(path).text, side->lines,
                text_plural(side->lines), text_equal(encoding, "UTF-8") ? "" : "; ",
                text_equal(encoding, "UTF-8") ? "" : encoding);
    return !side->text.failed || error_memory(error);
}

/* One file may end in more blank lines than the other. */
static bool read_lines(Source *source, const char *first, const char *second, Buffer *texts,
                       Split *split, Error *error)
{
    Side sides[SIDES] = {0};
    bool ok = read_side(source, first, &sides[0], split, error) &&
              (!*second || read_side(source, second, &sides[1], split, error));
    size_t rows = *second ? MIN(sides[0].lines, sides[1].lines) : sides[0].lines;
    if (ok && rows < MAX(sides[0].filled, sides[1].filled))
        ok = error_input(error, "%s has %zu lines, but %s has %zu; they must match line for line",
                         first, sides[0].lines, second, sides[1].lines);
    ok = ok && split_init(split, rows, sizeof(SentencePair), error);
    for (size_t side = 0; side < SIDES; side++) {
        const char *line = sides[side].text.data ? sides[side].text.data : "";
        for (size_t row = 0; ok && row < rows; row++) {
            size_t length = strcspn(line, "\n");
            ((SentencePair *)split->records)[row].texts[side] = keep_text(texts, line, length);
            split->lines[row] = row + 1;
            line += length + (line[length] != '\0');
        }
        buffer_free(&sides[side].text);
    }
    return ok;
}

/* Whether the file's ending, before any ".gz", is one of those in "a|b". */
static bool is_named(const char *path, const char *endings)
{
    Path name = path_name(path);
    for (char *c = name.text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (text_ends_with(name.text, ".gz"))
        *strrchr(name.text, '.') = '\0';
    const char *point = strrchr(name.text, '.');
    return point && text_among(point + 1, endings);
}

static bool read_table(Source *source, const char *path, bool labelled, Buffer *texts, Split *split,
                       Error *error)
{
    const DataSettings *data = &source->recipe->data;
    const char *names[SIDES] = {data->text.count ? data->text.items[0] : "1",
                                data->text.count > 1 ? data->text.items[1]
                                : *data->target      ? data->target
                                                     : "2"};
    SheetOptions options = reading_options(source);
    options.expected = names;
    options.expected_count = data->text.count ? SIDES : 0;
    options.sentences = true;
    if (!options.separator && is_named(path, "tsv"))
        options.separator = '\t';
    Sheet sheet;
    size_t columns[SIDES] = {0};
    bool ok = reading_sheet(source, &sheet, path, &options, split, error);
    /* The commas in one language's sentences make it a ragged table. */
    if (ok ? !data->text.count && sheet.width != SIDES && (labelled || sheet.width > SIDES)
           : sheet.length && !is_named(path, TABLE_ENDINGS))
        ok = error_input(error,
                         "%s is no table of two columns; name two files, as in a.en,a.de, or two "
                         "columns in data.text",
                         path);
    ok = ok && sheet_need(&sheet, names[0], &columns[0], error) &&
         (!labelled || sheet_need(&sheet, names[1], &columns[1], error)) &&
         split_init(split, sheet.rows, sizeof(SentencePair), error);
    for (size_t row = 0; ok && row < sheet.rows; row++) {
        for (size_t side = 0; side < SIDES; side++) {
            const char *cell = side && !labelled ? "" : sheet_cell(&sheet, row, columns[side]);
            ((SentencePair *)split->records)[row].texts[side] =
                keep_text(texts, cell, strlen(cell));
        }
        split->lines[row] = sheet_line(&sheet, row);
    }
    sheet_free(&sheet);
    return ok;
}

bool pairs_read(Source *source, const char *first, const char *second, bool labelled, Buffer *texts,
                Split *split, Error *error)
{
    bool table = !*second && (labelled || is_named(first, TABLE_ENDINGS));
    return (table ? read_table(source, first, labelled, texts, split, error)
                  : read_lines(source, first, second, texts, split, error)) &&
           (!texts->failed || error_memory(error));
}
