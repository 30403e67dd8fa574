/* Tables as people save them and lay them out. t/data/workbooks/make.py wrote the workbooks. */
#include "engine/data/sheet/sheet.h"
#include "engine/data/sheet/totals.h"
#include "t/support/test.h"

static SheetOptions expecting(const char *const *name)
{
    return (SheetOptions){.decoding.setting = "data.encoding",
                          .expected = name,
                          .expected_count = name != NULL,
                          .follows = {true, true, true, true}};
}

#define PRICE expecting((const char *[]){"price"})
#define AREA expecting((const char *[]){"area"})

/* `wanted` has the names, and then the rows, with bars between cells and slashes between rows. */
static void check_file(const char *path, SheetOptions options, const char *wanted)
{
    Sheet sheet;
    Buffer got = {0};
    SUCCEEDS(sheet_read(&sheet, path, &options, &error) &&
             (options.is_unlabelled ? sheet_keep_empty_rows : totals_leave_out)(&sheet, &error));
    for (size_t column = 0; column < sheet.width; column++)
        buffer_printf(&got, "%s%s", column ? "|" : "", sheet.names.words[column]);
    for (size_t row = 0; row < sheet.rows; row++)
        for (size_t column = 0; column < sheet.width; column++)
            buffer_printf(&got, "%s%s", column ? "|" : "/", sheet_cell(&sheet, row, column));
    assert_string_equal(got.data, wanted);
    buffer_free(&got);
    sheet_free(&sheet);
}

static void check(const char *text, SheetOptions options, const char *wanted)
{
    test_write("a.csv", text);
    check_file("a.csv", options, wanted);
}

static void check_refusal(const char *path, SheetOptions options, const char *message)
{
    Sheet sheet;
    FAILS_WITH(sheet_read(&sheet, path, &options, &error), message);
    sheet_free(&sheet);
}

static Path workbook(const char *name)
{
    return path_join(test_source("t/data/workbooks").text, name);
}

#define WRITE_BYTES(bytes) \
    SUCCEEDS(file_replace("a.csv", bytes, sizeof(bytes) - 1, FILE_ATOMIC, &error))

TEST(only_a_mark_or_the_setting_names_an_encoding)
{
    SheetOptions options = expecting(NULL);
    WRITE_BYTES("a,b\ré,1\r\ncaf\xE9,2\n");
    check_refusal("a.csv", options, "a.csv:3: this line is not text in UTF-8");
    check_refusal("a.csv", options, "--set data.encoding=windows-1252");
    WRITE_BYTES("a\0\n\0001\0");
    check_refusal("a.csv", options, "--set data.encoding=utf-16le");
    WRITE_BYTES("\0a\0\n\0001");
    check_refusal("a.csv", options, "--set data.encoding=utf-16be");
    options.decoding.given = "utf-16be";
    check_file("a.csv", options, "a/1");
    options.decoding.given = "windows-1252";
    check("a,b\n\x80,1\n", options, "a|b/€|1");
    check("\xEF\xBB\xBFx,b\n€,1\n", options, "x|b/€|1");
    WRITE_BYTES("\xFF\xFEx\0\n\0\xAC\x20");
    check_file("a.csv", options, "x/€");
}

TEST(every_line_end_ends_a_line)
{
    check("a,b\r1,2\n3,4\r\n5,\"x\r\r\ny\"\r\r\n7,8\r", expecting(NULL), "a|b/1|2/3|4/5|x\ny/7|8");
}

TEST(text_is_kept_as_written_in_every_format)
{
    static const char *const files[] = {
        " text , price\n  a\u00a0b ,  x\n\"\tc\nd\n\", y \n  ,z\n",
        "text,price\n\"  a\u00a0b \", \"x\"\n\"\tc\nd\n\", y \n  ,z\n",
        "{\"text\": \"  a\u00a0b \", \"price\": \" x\"}\n{\"text\": \"\\tc\\nd\\n\", \"price\": "
        "\"y \"}\n"
        "{\"text\": \" \", \"price\": \"z\"}\n",
    };
    SheetOptions options = PRICE;
    options.target = "price";
    options.trims_target = true;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        options.keeps_spaces = true;
        check(files[i], options, "text|price/  a\u00a0b |x/\tc\nd\n|y/|z");
        options.keeps_spaces = false;
        check(files[i], options, "text|price/a b|x/c\nd|y/|z");
    }
    check("  a, b\n\"c \n", (SheetOptions){.one_column = true, .keeps_spaces = true},
          "1/  a, b/\"c ");
}

TEST(typed_files_keep_their_spaces_too)
{
    Sheet sheet;
    Path path = path_join(test_source("t/data/samples").text, "shared.xlsx");
    SUCCEEDS(sheet_read(&sheet, path.text, &(SheetOptions){.keeps_spaces = true}, &error));
    assert_string_equal(sheet_cell(&sheet, 8, 1), " a\r\nb_x0041_ <&> ");
    sheet_free(&sheet);
}

TEST(empty_rows_are_kept_for_predicting)
{
    SheetOptions options = AREA;
    options.is_unlabelled = true;
    check(",\narea,b\n,\n1,2\n\n,\n3,4\n", options, "area|b/|/1|2/|/3|4");
    check("\narea\n1\n\n\"\"\n2\n\n\n", options, "area/1///2");
    check("{\"area\": 1}\n{\"area\": null}\n\n{}\n{\"area\": 2}\n", options, "area/1///2");
}

TEST(stray_quotes_are_refused_but_text_of_several_lines_is_not)
{
    test_write("a.csv", "a,n,y\n1,x,2\n3,\"big,4\n5,tv 5\",6\n7,z,8\n");
    check_refusal("a.csv", PRICE, "a.csv:3: a stray quote");
    check("text,y\n\"Dear Ann,\nthanks\",1\nno,0\n", PRICE, "text|y/Dear Ann,\nthanks|1/no|0");
    check("text,y\n\"Dear Ann,\nthanks\",a\nno,b\n", PRICE, "text|y/Dear Ann,\nthanks|a/no|b");
}

TEST(a_header_may_have_groups_and_units)
{
    static const char *const headers[] = {
        "Size,,price\narea,rooms,\n",        "Size,Size,price\narea,rooms,price\n",
        "Size,,Money\narea,rooms,price\n",   "area,rooms,price\nm2,count,kEUR\n",
        "area,rooms,price\n[m²],-,1000 t\n", "Sales,,\nSize,,price\narea,rooms,\n(m2),,$\n",
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        Label text = text_label("%s5,1,9\n6,2,7\n", headers[i]);
        check(text.text, PRICE, "area|rooms|price/5|1|9/6|2|7");
        check(text.text, AREA, "area|rooms|price/5|1|9/6|2|7");
    }
    check("North,,South,,price\nin,out,in,out,\n1,2,3,4,5\n", PRICE,
          "North in|North out|South in|South out|price/1|2|3|4|5");
    check("day,site,price\ndate,,EUR\n2024-01-02,a,5\n", PRICE, "day|site|price/2024-01-02|a|5");
}

TEST(an_odd_first_row_is_still_data)
{
    check("name,price\nann,unknown\nbo,2\ncy,3\n", PRICE, "name|price/ann|unknown/bo|2/cy|3");
    check("area,price\n?,NA\n1,2\n", PRICE, "area|price/?|NA/1|2");
    check("area,price\nsmall,4\n1,2\n", PRICE, "area|price/small|4/1|2");
    check("size,price\nsmall,auto\n2XL,5-speed\n", PRICE, "size|price/small|auto/2XL|5-speed");
}

TEST(totals_are_left_out)
{
    static const char *const ends[] = {
        "Total,15,61.5\n", ",15,61.5\n", "Celkem,15,\n", "Grand Total:,15,12.3\nAverage,3,12.3\n",
        "TOTAL,14,55\n",
    };
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        check(text_label("k,n,price\na,1,10\nb,2,11\nc,3,12.5\nd,4,13\ne,5,15\n%s", ends[i]).text,
              PRICE, "k|n|price/a|1|10/b|2|11/c|3|12.5/d|4|13/e|5|15");
    check("k,price\na,1\na,2\na Total,3\nb,4\nb,5\nb Total,9\nTotal,12\n", PRICE,
          "k|price/a|1/a|2/b|4/b|5");
    check("day,price\n2024-01-02,5\n2024-01-03,7\nTotals,6\n", PRICE,
          "day|price/2024-01-02|5/2024-01-03|7");
}

TEST(rows_that_only_resemble_totals_stay)
{
    check("k,price\na,1\nb,2\nc,3\n", PRICE, "k|price/a|1/b|2/c|3");
    check("k,price\na,1\nb,2\nTotal Recall,90\n", PRICE, "k|price/a|1/b|2/Total Recall|90");
    check("k,price\naverage,2\ngood,4\naverage,3\n", PRICE, "k|price/average|2/good|4/average|3");
    check("k,price\npartial,5\nnone,2\ntotal,4\n", PRICE, "k|price/partial|5/none|2/total|4");
}

#define SALES "area|rooms|price/10|1|100/17|2|113/13|3|126/20|1|139/16|2|152/12|3|165"

TEST(the_sheet_is_the_one_whose_header_has_the_target)
{
    check_file(workbook("sheets.xlsx").text, PRICE, SALES);
    check_refusal(workbook("sheets.xlsx").text, AREA, "\"Sales\", \"For sale\"; choose one");
}

TEST(a_merged_range_gives_its_value_to_each_row)
{
    check_file(workbook("merged.xlsx").text, PRICE,
               "region|area|rooms|price/north|10|1|100/north|17|2|113/|13|3|126/south|20|1|139/"
               "south|16|2|152/south|12|3|165");
}

TEST(cells_far_from_the_table_are_passed_over)
{
    SheetOptions options = PRICE;
    options.is_unlabelled = true;
    check_file(workbook("stray.xlsx").text, options, SALES);
}

TEST(percentages_are_spelt_as_they_are_shown)
{
    Path path = workbook("percent.xlsx");
    check_file(path.text, PRICE,
               "share|plain/50%|1/7%|2/-125.5%|3/0%|4/1200%|5/0.00001%|6/30%|7/1e-28%|8");
    Sheet shown, stored;
    SUCCEEDS(sheet_read(&shown, path.text, &(SheetOptions){0}, &error));
    SUCCEEDS(
        sheet_read(&stored, path.text, &(SheetOptions){.percents_as_fractions = true}, &error));
    assert_true(sheet_is_formatted_as_percent(&shown, 0) &&
                !sheet_is_formatted_as_percent(&shown, 1));
    assert_string_equal(sheet_cell(&stored, 0, 0), "0.5");
    assert_true(shown.crc == stored.crc && shown.length == stored.length);
    sheet_free(&shown);
    sheet_free(&stored);
}

RUN_TESTS(CASE(only_a_mark_or_the_setting_names_an_encoding), CASE(every_line_end_ends_a_line),
          CASE(text_is_kept_as_written_in_every_format), CASE(typed_files_keep_their_spaces_too),
          CASE(empty_rows_are_kept_for_predicting),
          CASE(stray_quotes_are_refused_but_text_of_several_lines_is_not),
          CASE(a_header_may_have_groups_and_units), CASE(an_odd_first_row_is_still_data),
          CASE(totals_are_left_out), CASE(rows_that_only_resemble_totals_stay),
          CASE(the_sheet_is_the_one_whose_header_has_the_target),
          CASE(a_merged_range_gives_its_value_to_each_row),
          CASE(cells_far_from_the_table_are_passed_over),
          CASE(percentages_are_spelt_as_they_are_shown))
