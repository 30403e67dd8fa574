/* Reading CSV, TSV and JSON Lines files into cells. */
#include "engine/data/sheet/sheet.h"

#include "engine/base/json.h"
#include "engine/data/values/cell.h"
#include "t/support/test.h"

TEST(dialects_give_the_same_cells)
{
    static const char *const files[] = {
        "x,name\n1.5,a b\n2,c\n3,d\n",
        "\xef\xbb\xbfx,name\r\n1.5,a b\r\n2,c\r\n3,d",
        "x\tname\n1.5\ta b\n2\tc\n3\td\n",
        "\"x\";\"name\"\n1.5;\"a b\"\n2;c\n3;d\n",
        "sep=;\nx;name\n1.5;a\u00a0b\n2;c\n3;d\n",
        "Survey results\n\n x , name \n\n 1.5 , a b \n2, c\n3, d\n\n\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Sheet sheet;
        test_write("a.csv", files[i]);
        SUCCEEDS(sheet_read(&sheet, "a.csv", &(SheetOptions){0}, &error));
        assert_true(sheet.has_header && sheet.rows == 3 && sheet.width == 2);
        assert_string_equal(sheet.names.words[0], "x");
        assert_string_equal(sheet_cell(&sheet, 0, 0), "1.5");
        assert_string_equal(sheet_cell(&sheet, 0, 1), "a b");
        sheet_free(&sheet);
    }
}

TEST(numbers_are_read_as_spreadsheets_write_them)
{
    static const char *const spellings[] = {"-1234.5", "-1,234.50", "($1,234.5)",
                                            "1234.5-", "−1 234.5",  "-1.2345e+3"};
    double value;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_true(cell_number(spellings[i], '.', &value) && value == -1234.5);
    assert_true(cell_number("1.234,5", ',', &value) && value == 1234.5);
    assert_false(cell_number("(5", '.', &value) || cell_number("1-2", '.', &value) ||
                 cell_number("-", '.', &value) || cell_number("(-5)", '.', &value));
}

TEST(a_file_with_no_header_has_numbered_columns)
{
    Sheet sheet;
    test_write("a.csv", "39, State-gov, 7\n50, Private, 8\n38, Private, 9\n");
    SUCCEEDS(sheet_read(&sheet, "a.csv", &(SheetOptions){0}, &error));
    assert_true(!sheet.has_header && sheet.rows == 3);
    assert_int_equal(sheet_find(&sheet, "3"), 2);
    sheet_free(&sheet);
}

TEST(a_ragged_row_is_named_by_its_line)
{
    Sheet sheet;
    test_write("a.csv", "a,b,c\n1,\"two\nlines\",3\n4,5,6\n7,8\n9,10,11\n");
    FAILS_WITH(sheet_read(&sheet, "a.csv", &(SheetOptions){0}, &error), "a.csv:5");
    sheet_free(&sheet);
}

/* `wanted` is the dialect, the names, and each row after its line's number. */
static void check_sheet(const char *text, SheetOptions options, const char *wanted)
{
    Sheet sheet;
    Buffer got = {0};
    test_write("a.txt", text);
    SUCCEEDS(sheet_read(&sheet, "a.txt", &options, &error));
    buffer_printf(&got, "%s\n", sheet_dialect(&sheet).text);
    for (size_t column = 0; column < sheet.width; column++)
        buffer_printf(&got, "|%s", sheet.names.words[column]);
    for (size_t row = 0; row < sheet.rows; row++) {
        buffer_printf(&got, "\n%zu", sheet_line(&sheet, row));
        for (size_t column = 0; column < sheet.width; column++)
            buffer_printf(&got, "|%s", sheet_cell(&sheet, row, column));
    }
    assert_string_equal(got.data, wanted);
    buffer_free(&got);
    sheet_free(&sheet);
}

TEST(json_keys_are_columns)
{
    check_sheet("\xef\xbb\xbf{\"b\": \" caf\\u00e9, \\\"x\\\"\", \"a\": 0.1}\r\n\r\n"
                "{\"c\": [0.1, {\"d\": true}], \"b\": null}\r\n{}\r\n"
                "{\"a\": 9007199254740993, \"b\": \"#\", \"c\": false}",
                (SheetOptions){0},
                "JSON Lines\n|b|a|c\n1|café, \"x\"|0.1|\n3|||[0.1,{\"d\":true}]\n"
                "5|#|9007199254740993|false");
    check_sheet("[\n {\"a\": 1},\n {\n  \"b\": 2\n }, {\"a\": 100000000000000000000}\n]\n",
                (SheetOptions){.one_column = true}, "a JSON array\n|a|b\n2|1|\n3||2\n5|1e+20|");
    check_sheet("{x},[y]\n1,2\n", (SheetOptions){0},
                "comma-separated, with a header\n|{x}|[y]\n2|1|2");
}

TEST(bad_json_is_named_by_its_line)
{
    static const char *const cases[][2] = {
        {"{\"a\": 1}\n\n{\"a\": 2\n{\"a\": 3}\n", "a.txt:3: this line is not valid JSON"},
        {"{\"a\": 1} {\"a\": 2}\n", "a.txt:1: this line is not valid JSON"},
        {"{'a': 1}\n", "a.txt:1: this line is not valid JSON"},
        {"{\"a\": 1}\n[2]\n", "a.txt:2: a row must be a JSON object"},
        {"[{\"a\": 1},\n{\"a\":\n?}]", "a.txt:3: this line is not valid JSON"},
        {"[{\"a\": 1},", "a.txt:1: this line is not valid JSON"},
        {"[{\"a\": 1}\n{\"a\": 2}]", "a.txt:2: a comma"},
        {"[{\"a\": 1}]\n[{\"a\": 2}]", "a.txt:2: there is more"},
        {"// rows\n{\"a\": 1}\n", "a.txt:1: this line is not valid JSON"},
        {"{}\n", "a.txt has no values"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Sheet sheet;
        test_write("a.txt", cases[i][0]);
        FAILS_WITH(sheet_read(&sheet, "a.txt", &(SheetOptions){0}, &error), cases[i][1]);
        sheet_free(&sheet);
    }
}

#define TABS "tab-separated, with a header\n"
#define BARE_TABS "tab-separated, no header\n"

TEST(files_shaped_as_glue_keep_their_quotes)
{
    static const char *const cases[][2] = {
        /* MRPC */
        {"\xef\xbb\xbfQuality\t#1 ID\t#1 String\t#2 String\n1\t7\t\" a , b \"\tc \" "
         "d\n0\t8\te\tf\n",
         TABS "|Quality|#1 ID|#1 String|#2 String\n2|1|7|\" a , b \"|c \" d\n3|0|8|e|f"},
        /* SST-2 */
        {"sentence\tlabel\n# 9 , at best \t0\na , b \t1\n",
         TABS "|sentence|label\n2|# 9 , at best|0\n3|a , b|1"},
        /* CoLA */
        {"g4\t1\t\tWe ran.\ng4\t0\t*\t\"Go\" ran, we.\n",
         BARE_TABS "|1|2|3|4\n1|g4|1||We ran.\n2|g4|0|*|\"Go\" ran, we."},
        /* STS-B, with quotes on two lines that pair by chance */
        {"index\tsentence1\tscore\n0\t\"a\t5.000\n1\tb\"\t3.800\n",
         TABS "|index|sentence1|score\n2|0|\"a|5.000\n3|1|b\"|3.800"},
        /* QNLI and RTE, with quotes in two cells that do */
        {"index\tquestion\tsentence\tlabel\n0\t\"a?\tb.\"\tentailment\n1\tc\td\tnot_entailment\n",
         TABS "|index|question|sentence|label\n2|0|\"a?|b.\"|entailment\n3|1|c|d|not_entailment"},
        /* MNLI */
        {"index\tparse\tlabel2\tgold_label\n0\t( (, ,) (; ;) )\t\tneutral\n1\t( (, ,) "
         ")\t\tneutral\n",
         TABS
         "|index|parse|label2|gold_label\n2|0|( (, ,) (; ;) )||neutral\n3|1|( (, ,) )||neutral"},
        /* QQP */
        {"id\tquestion1\tquestion2\tis_duplicate\n5\t\"a\"\t\t0\n6\tb \"c\"?\td\t1\n",
         TABS "|id|question1|question2|is_duplicate\n2|5|\"a\"||0\n3|6|b \"c\"?|d|1"},
        /* Correct quoting is still honoured. */
        {"text\tn\n\"a\t\"\"b\"\"\nc\"\t1\nd\t2\n", TABS "|text|n\n2|a\t\"b\"\nc|1\n4|d|2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_sheet(cases[i][0], (SheetOptions){0}, cases[i][1]);
}

TEST(lines_that_start_with_a_hash_are_data_when_they_fit)
{
    static const char *const cases[][2] = {
        {"#1 String\t#2 String\na\tb\nc\td\n", TABS "|#1 String|#2 String\n2|a|b\n3|c|d"},
        {"#red\t1\n#blue\t0\n", BARE_TABS "|1|2\n1|#red|1\n2|#blue|0"},
        {"text\tn\n#a\t1\n# a remark\nb\t0\n", TABS "|text|n\n2|#a|1\n4|b|0"},
        {"#made today, by me\nx,y\n1,2\n3,4\n",
         "comma-separated, with a header, 1 title line\n|x|y\n3|1|2\n4|3|4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_sheet(cases[i][0], (SheetOptions){0}, cases[i][1]);
}

TEST(one_column_takes_lines_whole)
{
    static const char *const cases[][2] = {
        {"Text\na, b\n\n#c;\td\n", "one cell a line, with a header\n|Text\n2|a, b\n4|#c;\td"},
        {"# a\nb, c\ntext\n", "one cell a line, no header\n|1\n1|# a\n2|b, c\n3|text"},
        {"\"text\"\n\"a, \"\"b\"\"\nc\"\nd\n",
         "one cell a line, with a header\n|text\n2|a, \"b\"\nc\n4|d"},
        {"\"a\"\n\"b\", c\n", "one cell a line, no header\n|1\n1|\"a\"\n2|\"b\", c"},
        {"\"a\"\n\"b\n", "one cell a line, no header\n|1\n1|\"a\"\n2|\"b"},
    };
    const char *name = "text";
    SheetOptions options = {.expected = &name, .expected_count = 1, .one_column = true};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_sheet(cases[i][0], options, cases[i][1]);
}

static size_t count_quotes(const char *text)
{
    size_t count = 0;
    for (; text && *text; text++)
        count += *text == '"';
    return count;
}

TEST(glue_as_published_loses_no_row_and_no_quote)
{
    static const struct {
        const char *name, *first_column;
        size_t rows;
    } files[] = {{"mrpc/train.tsv", "Quality", 3668},
                 {"mrpc/dev.tsv", "Quality", 408},
                 {"sst2/train.tsv", "sentence", 67349},
                 {"sst2/dev.tsv", "sentence", 872}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Path path = test_data(files[i].name);
        Sheet sheet;
        Buffer text = {0};
        SUCCEEDS(sheet_read(&sheet, path.text, &(SheetOptions){0}, &error) &&
                 file_read(path.text, 1 << 30, &text, &error));
        assert_int_equal(sheet.rows, files[i].rows);
        assert_string_equal(sheet.names.words[0], files[i].first_column);
        size_t quotes = 0;
        for (size_t cell = 0; cell < sheet.rows * sheet.width; cell++)
            quotes += count_quotes(sheet_cell(&sheet, cell / sheet.width, cell % sheet.width));
        assert_int_equal(quotes, count_quotes(text.data));
        buffer_free(&text);
        sheet_free(&sheet);
    }
}

static void check_spectrum_file(const char *path)
{
    Sheet sheet;
    json_t *rows =
               json_load_file(path_format("%.*s.json", (int)strlen(path) - 4, path).text, 0, NULL),
           *row, *cell;
    SUCCEEDS(sheet_read(&sheet, path, &(SheetOptions){.header = HEADER_PRESENT}, &error));
    assert_int_equal(sheet.rows, json_array_size(rows));
    size_t i;
    const char *name;
    json_array_foreach (rows, i, row) {
        json_object_foreach (row, name, cell) {
            /* All kinds of line end are read as "\n", within cells too. */
            Label wanted = text_label("%s", json_to_text(cell));
            for (char *at; (at = strchr(wanted.text, '\r'));)
                memmove(at, at + 1, strlen(at));
            assert_string_equal(sheet_cell(&sheet, i, sheet_find(&sheet, name)),
                                text_trim(wanted.text));
        }
    }
    json_decref(rows);
    sheet_free(&sheet);
}

TEST(csv_spectrum_reads_as_its_json)
{
    Path folder = test_data("csv-spectrum");
    Listing listing = folder_list(folder.text);
    assert_true(listing.count >= 20);
    for (size_t i = 0; i < listing.count; i++)
        if (text_ends_with(listing_name(&listing, i), ".csv"))
            check_spectrum_file(path_join(folder.text, listing_name(&listing, i)).text);
    listing_free(&listing);
}

RUN_TESTS(CASE(dialects_give_the_same_cells), CASE(numbers_are_read_as_spreadsheets_write_them),
          CASE(a_file_with_no_header_has_numbered_columns), CASE(a_ragged_row_is_named_by_its_line),
          CASE(json_keys_are_columns), CASE(bad_json_is_named_by_its_line),
          CASE(files_shaped_as_glue_keep_their_quotes),
          CASE(lines_that_start_with_a_hash_are_data_when_they_fit),
          CASE(one_column_takes_lines_whole), CASE(glue_as_published_loses_no_row_and_no_quote),
          CASE(csv_spectrum_reads_as_its_json))
