/* Reading a table in pieces gives what reading it whole does. */
#include <zlib.h>

#include "engine/base/file.h"
#include "engine/base/random.h"
#include "engine/data/fields/fields.h"
#include "engine/data/sheet/sheet_stream.h"
#include "engine/registry.h"
#include "t/support/test.h"

enum { SEVERAL_PIECES = 9 << 20 };

static void check_piece(const Sheet *piece, const Sheet *whole, size_t first)
{
    assert_true(piece->has_header == whole->has_header && piece->decimal == whole->decimal);
    assert_true(first + piece->rows <= whole->rows && piece->width <= whole->width);
    for (size_t column = 0; column < piece->width; column++)
        assert_string_equal(piece->names.words[column], whole->names.words[column]);
    for (size_t row = 0; row < piece->rows; row++) {
        assert_int_equal(sheet_line(piece, row), sheet_line(whole, first + row));
        for (size_t column = 0; column < whole->width; column++)
            assert_string_equal(sheet_cell(piece, row, column),
                                sheet_cell(whole, first + row, column));
    }
}

/* Returns the number of pieces. */
static size_t check_stream(const char *path, SheetOptions options)
{
    Sheet whole, piece;
    SheetStream *stream = NULL;
    size_t rows = 0, odd_bytes = 0, pieces = 0;
    SUCCEEDS(sheet_read(&whole, path, &options, &error) &&
             (stream = sheet_stream_open(path, &options, &error)));
    for (bool more = true; more; pieces += more) {
        SUCCEEDS(sheet_stream_next(stream, &piece, &error));
        check_piece(&piece, &whole, rows);
        rows += piece.rows;
        odd_bytes += piece.records.odd_lines.length;
        more = piece.rows > 0;
        assert_true(more || piece.crc == whole.crc);
        sheet_free(&piece);
    }
    assert_int_equal(rows, whole.rows);
    assert_int_equal(odd_bytes, whole.records.odd_lines.length);
    sheet_stream_close(stream);
    sheet_free(&whole);
    return pieces;
}

/* Each '@' of `row` becomes the row's number, and each '~' a long word. Free the text. */
static Buffer repeated(const char *start, const char *row, const char *end)
{
    Buffer text = {0};
    buffer_add(&text, start);
    for (size_t i = 0; text.length < SEVERAL_PIECES; i++) {
        for (const char *c = row; *c; c++) {
            if (*c == '@')
                buffer_printf(&text, "%zu", i);
            else if (*c == '~')
                memset(buffer_extend(&text, 300 + i % 7), 'w', 300 + i % 7);
            else
                buffer_append(&text, c, 1);
        }
    }
    buffer_add(&text, end);
    return text;
}

static void write_repeated(const char *start, const char *row, const char *end)
{
    Buffer text = repeated(start, row, end);
    test_write("a", text.data);
    buffer_free(&text);
}

TEST(pieces_have_the_rows_of_the_whole)
{
    static const char *const files[][3] = {
        {"sep=;\r\nTitle\r\nn;x;t\r\n", "@;@,5;~\r\n;;\r\nn;x;t\r\n# note\r\n", ""},
        {"n,t\n", "@,\"a\n~\n\"\"b\"\"\n~\n\"\n", ""},
        {"", "@\t\"said\" ~\t\"open\n", ""},
        {"", "{\"n\": @, \"t\": \"~\"}\n", "{\"new\": [1]}\n"},
        {"[", "{\"n\": @, \"t\": [\"\\\"},{\\\\\", \"~\"]},", "{\"new\": NaN}]\n"},
        {"[\n", " {\"n\": @,\n  \"t\": \"~\"},\n", " {\"n\": 0}\n]\n"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_repeated(files[i][0], files[i][1], files[i][2]);
        assert_true(check_stream("a", (SheetOptions){0}) >= 2);
    }
}

TEST(lines_and_gzip_come_in_pieces_too)
{
    Buffer text = repeated("", "\"Well\", @ ~\n~\n", "");
    gzFile packed = gzopen("a.txt.gz", "wb1");
    assert_true(gzputs(packed, text.data) > 0 && gzclose(packed) == Z_OK);
    buffer_free(&text);
    assert_true(check_stream("a.txt.gz", (SheetOptions){.or_lines = true}) >= 2);
}

TEST(a_small_file_is_one_piece)
{
    test_write("a", "x;name\n1,5;café\n2;b");
    assert_int_equal(check_stream("a", (SheetOptions){0}), 1);
}

static void check_late_fault(const char *start, const char *row, const char *end)
{
    Sheet sheet;
    Error whole, streamed = {0};
    write_repeated(start, row, end);
    assert_false(sheet_read(&sheet, "a", &(SheetOptions){0}, &whole));
    SheetStream *stream = sheet_stream_open("a", &(SheetOptions){0}, &streamed);
    do
        sheet_free(&sheet);
    while (sheet_stream_next(stream, &sheet, &streamed) && sheet.rows);
    assert_string_equal(streamed.message, whole.message);
    sheet_free(&sheet);
    sheet_stream_close(stream);
}

TEST(a_fault_in_a_later_piece_has_its_true_line)
{
    check_late_fault("n,t\n", "@,~\n", "1,2,3\n");
    check_late_fault("n,t\n", "@,~\n", "1,\"open\n2,b\n");
    check_late_fault("[", "{\"t\": \"~\"},\n", "{\"t\": 1}\n");
}

static void fill_one(const Source *source, const Split *split, size_t row, Batch *batch)
{
    batch->examples[0] = row;
    SUCCEEDS(source_fill(source, split, batch, &error));
}

/* Wide rows make short pieces. */
TEST(a_click_log_comes_in_pieces)
{
    enum { WIDTH = 2000, ROWS = 1100 };
    Buffer text = {0};
    for (size_t row = 0; row < ROWS; row++) {
        buffer_printf(&text, "%zu,u%zu", row % 2, row % 7);
        for (size_t column = 2; column < WIDTH; column++)
            buffer_add(&text, ",a");
        buffer_add(&text, "\n");
    }
    test_write("a", text.data);
    buffer_free(&text);
    setenv("STOKER_CACHE", ".", 1);
    Recipe recipe;
    Source source = {0};
    Split whole = {0}, piece;
    Batch wanted = {0}, got = {0};
    Lines lines;
    SUCCEEDS(
        recipe_init(&recipe, &registry, &error) &&
        recipe_parse(&recipe,
                     "data = { kind = \"fields\"; train = \"a\"; target = 1; header = false; };",
                     "recipe", &error) &&
        recipe_finish(&recipe, &error) &&
        source_open(&source, &recipe, NULL, NULL, (PhaseListener){0}, &error) &&
        source_read(&source, "a", false, &whole, &error) &&
        batch_init(&wanted, source.shape, 1, &error) && batch_init(&got, source.shape, 1, &error) &&
        fields_open_lines(&source, &lines, "a", &error));
    size_t rows = 0, pieces = 0;
    for (bool more = true; more; pieces += more) {
        SUCCEEDS(fields_read_piece(&source, &lines, &piece, &error));
        for (size_t row = 0; row < piece.rows; row++, rows++) {
            assert_int_equal(piece.lines[row], rows + 1);
            fill_one(&source, &whole, rows, &wanted);
            fill_one(&source, &piece, row, &got);
            assert_memory_equal(got.ids, wanted.ids, source.shape.fields * sizeof *got.ids);
        }
        more = piece.rows > 0;
        split_free(&piece);
    }
    assert_true(rows == ROWS && pieces == 2);
    lines_close(&lines);
    batch_free(&wanted);
    batch_free(&got);
    split_free(&whole);
    source_close(&source);
    recipe_free(&recipe);
}

TEST(a_key_that_a_click_log_brings_late_is_refused)
{
    Lines lines;
    write_repeated("", "{\"n\": @, \"t\": \"~\"}\n", "{\"late\": 1}\n");
    SUCCEEDS(lines_open(&lines, "a", &(SheetOptions){0}, "auto", &error));
    while (lines_next(&lines, &error))
        continue;
    CONTAINS(error.message, "the key \"late\" is in none of the first rows");
    lines_close(&lines);
}

/* A no-break space at the end of a line sends that line to libcsv, and is then trimmed away. */
TEST(plain_lines_are_cut_as_libcsv_cuts_them)
{
    static const char *const parts[] = {"a", "b c", " ", "\t", ",", ",", "\"", "\"\"", "\"q,\""};
    for (uint64_t trial = 0; trial < 20000; trial++) {
        Buffer texts[2] = {0};
        Records records[2] = {0};
        for (uint64_t i = 0; i <= trial % 40; i++)
            buffer_add(&texts[0], parts[random_bits(trial, i) % (trial % 3 ? COUNT_OF(parts) : 6)]);
        buffer_printf(&texts[1], "%s,z\u00a0\n", texts[0].data);
        buffer_add(&texts[0], ",z\n");
        bool ok = records_parse(&records[0], &texts[0], ',', "a", &(Error){0});
        assert_true(ok == records_parse(&records[1], &texts[1], ',', "a", &(Error){0}));
        assert_true(!ok || records[0].items->count == records[1].items->count);
        for (size_t i = 0; ok && i < records[0].items->count; i++)
            assert_string_equal(records_cell(&records[0], records[0].items, i),
                                records_cell(&records[1], records[1].items, i));
        for (size_t i = 0; i < 2; i++) {
            records_free(&records[i]);
            buffer_free(&texts[i]);
        }
    }
}

RUN_TESTS(CASE(pieces_have_the_rows_of_the_whole), CASE(lines_and_gzip_come_in_pieces_too),
          CASE(a_small_file_is_one_piece), CASE(a_fault_in_a_later_piece_has_its_true_line),
          CASE(a_click_log_comes_in_pieces), CASE(a_key_that_a_click_log_brings_late_is_refused),
          CASE(plain_lines_are_cut_as_libcsv_cuts_them))
