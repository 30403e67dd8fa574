/* The cells that a workbook's values become. t/data/samples/make.py wrote the files. */
#include "engine/data/sheet/sheet.h"
#include "t/support/test.h"

static bool read_sample(Sheet *sheet, const char *name, Error *failure)
{
    static Path path;
    path = path_join(test_source("t/data/samples").text, name);
    return sheet_read(sheet, path.text, &(SheetOptions){0}, failure);
}

TEST(each_kind_of_value_is_spelt_as_in_csv)
{
    static const char *const files[] = {"shared.xlsx", "inline.xlsx"};
    static const char *const values[] = {"2024-03-01",
                                         "1999-12-31 23:59:59.500",
                                         "1900-02-28",
                                         "08:30:00",
                                         "1.25 days",
                                         "12.5%",
                                         "1.1",
                                         "True",
                                         "a\nb_x0041_ <&>",
                                         "6",
                                         "six",
                                         "#N/A",
                                         ""};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Sheet sheet;
        SUCCEEDS(read_sample(&sheet, files[i], &error));
        assert_int_equal(sheet.rows, COUNT_OF(values));
        for (size_t row = 0; row < sheet.rows; row++)
            assert_string_equal(sheet_cell(&sheet, row, 1), values[row]);
        assert_string_equal(sheet_cell(&sheet, sheet.rows - 1, 0), "two fonts");
        assert_int_equal(sheet_line(&sheet, sheet.rows - 1), 15);
        assert_int_equal(sheet.records.odd_lines.length, sizeof(OddLine)); /* row 11 */
        sheet_free(&sheet);
    }
}

TEST(rows_keep_their_numbers_below_a_title)
{
    Sheet sheet;
    SUCCEEDS(read_sample(&sheet, "report.xlsx", &error));
    assert_string_equal(sheet_dialect(&sheet).text,
                        "Excel sheet \"Data\" of 4, with a header, 1 title line");
    assert_string_equal(sheet.names.words[0], "x");
    assert_int_equal(sheet_line(&sheet, 0), 5);
    assert_int_equal(sheet.records.odd_lines.length, 0);
    sheet_free(&sheet);
}

TEST(a_formula_with_no_result_is_refused)
{
    Sheet sheet;
    FAILS_WITH(read_sample(&sheet, "unworked.xlsx", &error), "the formula in cell B2");
    sheet_free(&sheet);
}

TEST(damage_is_refused_or_changes_nothing)
{
    Sheet sound, sheet;
    Buffer bytes = {0};
    SUCCEEDS(read_sample(&sound, "shared.xlsx", &error) &&
             file_read(sound.path, SIZE_MAX, &bytes, &error));
    size_t refused = 0;
    for (size_t at = 4; at < bytes.length; at += 23) {
        bytes.data[at] ^= 0x10;
        SUCCEEDS(file_replace("a", bytes.data, bytes.length, FILE_ATOMIC, &error));
        bytes.data[at] ^= 0x10;
        bool ok = sheet_read(&sheet, "a", &(SheetOptions){0}, &error);
        assert_true(ok ? sheet.crc == sound.crc : error.kind == ERROR_INPUT);
        refused += !ok;
        sheet_free(&sheet);
    }
    assert_true(refused > 50);
    sheet_free(&sound);
    buffer_free(&bytes);
}

RUN_TESTS(CASE(each_kind_of_value_is_spelt_as_in_csv), CASE(rows_keep_their_numbers_below_a_title),
          CASE(a_formula_with_no_result_is_refused), CASE(damage_is_refused_or_changes_nothing))
