#include "engine/data/parallel/pairs.h"

#include <ctype.h>

#include "engine/base/crc32c.h"
#include "engine/base/text_file.h"
#include "engine/data/sheet/table_file.h"
#include "engine/data/table/sheet_source.h"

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
    size_t lines, filled; /* filled: up to the last line that is not blank */
} Side;

static bool read_side(Source *source, FileStream *file, Side *side, Split *split, Error *error)
{
    const char *path = file->path;
    TextDecoding decoding = source_decoding(source);
    /* The files must match line for line as `wc -l` counts, and sentences hold stray CRs. */
    decoding.returns_are_spaces = true;
    source_reading(source, path);
    if (!text_file_decode_from(file, TEXT_FILE_LIMIT, &decoding, &side->text, error) ||
        !text_check_lines(&side->text, path, error))
        return false;
    source_warn_of_decoding(source, path, &decoding);
    const char *encoding = decoding.encoding;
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
static bool read_lines(Source *source, FileStream *first, const char *second, Buffer *texts,
                       Split *split, Error *error)
{
    Side sides[SIDES] = {0};
    FileStream other = {0};
    bool ok = read_side(source, first, &sides[0], split, error) &&
              (!*second || (file_stream_open(&other, second, error) &&
                            read_side(source, &other, &sides[1], split, error)));
    file_stream_close(&other);
    size_t rows = *second ? MIN(sides[0].lines, sides[1].lines) : sides[0].lines;
    if (ok && rows < MAX(sides[0].filled, sides[1].filled))
        ok = error_input(error, "%s has %zu lines, but %s has %zu; they must match line for line",
                         first->path, sides[0].lines, second, sides[1].lines);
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

static bool read_table(Source *source, TableFile *file, bool labelled, Buffer *texts, Split *split,
                       Error *error)
{
    const char *path = file->stream.path;
    const DataSettings *data = &source->recipe->data;
    const char *names[SIDES] = {data->text.count ? data->text.items[0] : "1",
                                data->text.count > 1 ? data->text.items[1]
                                : *data->target      ? data->target
                                                     : "2"};
    SheetOptions options = sheet_source_options(source);
    options.expected = names;
    options.expected_count = data->text.count ? SIDES : 0;
    options.sentences = true;
    options.is_unlabelled = !labelled;
    options.opened = file;
    if (!options.separator && is_named(path, "tsv"))
        options.separator = '\t';
    Sheet sheet;
    size_t columns[SIDES] = {0};
    bool ok = sheet_source_load(source, &sheet, path, &options, split, error);
    /* The commas in one language's sentences make it a ragged table. */
    if (ok ? !data->text.count && sheet.width != SIDES && (labelled || sheet.width > SIDES)
           : sheet.length && file->format == SHEET_DELIMITED && !is_named(path, TABLE_ENDINGS))
        ok = error_input(error,
                         "%s does not have two columns; name two files, as in a.en,a.de, or two "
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
    TableFile file;
    bool ok = table_file_open(&file, first, error), typed = file.format != SHEET_DELIMITED;
    if (ok && typed && *second)
        ok = error_input(error, "%s is a table; name it alone, and its two columns in data.text",
                         first);
    bool table = !*second && (labelled || typed || is_named(first, TABLE_ENDINGS));
    ok = ok && (table ? read_table(source, &file, labelled, texts, split, error)
                      : read_lines(source, &file.stream, second, texts, split, error));
    table_file_close(&file);
    return ok && (!texts->failed || error_memory(error));
}
