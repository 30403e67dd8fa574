/* The splitter that tables and click logs share. t/data/stream.c compares it with libcsv. */
#include "engine/data/sheet/splitter.h"

#include "t/support/test.h"

/* The first row's cells as "a|<quoted>|b", then a "!" if its quoting is hard, then the rest. */
static void check_row(const char *text, char separator, bool reads_quotes, const char *wanted)
{
    Buffer copy = {0}, got = {0};
    SplitRow row = {0};
    buffer_add(&copy, text);
    buffer_append(&copy, (char[SPLITTER_PADDING]){0}, SPLITTER_PADDING);
    SplitResult result =
        splitter_split(&row, copy.data, strcspn(text, "\n") + 1, separator, reads_quotes);
    assert_int_equal(result, wanted ? SPLIT_DONE : SPLIT_UNCLOSED);
    for (size_t i = 0; wanted && i < row.count; i++)
        buffer_printf(&got, row.cells[i].is_quoted ? "%s<%.*s>" : "%s%.*s", i ? "|" : "",
                      (int)row.cells[i].length, row.cells[i].text);
    buffer_printf(&got, "%s%s", wanted && row.has_hard_quoting ? "!" : "",
                  copy.data + (wanted ? row.length : 0));
    assert_string_equal(got.data, wanted ? wanted : text);
    free(row.cells);
    buffer_free(&copy);
    buffer_free(&got);
}

TEST(correct_quotes_are_taken_off)
{
    check_row("\"a,b\",\"\",\"say \"\"hi\"\"\", c \n\"next\"\n", ',', true,
              "<a,b>|<>|<say \"hi\">|c \"next\"\n");
    check_row("\"a,b\",c\n", ',', false, "\"a|b\"|c");
}

TEST(other_quotes_are_hard)
{
    check_row("5\" disk,\"a,b\"\n", ',', true, "5\" disk|<a,b>!");
    check_row("\"a\" b,\"c\"\n", ',', true, "\"a\" b|<c>!");
    check_row(" \"a\",b\n", ',', true, "<a>|b!");
    check_row("\"a\" ,b\n", ',', true, "<a>|b!");
    check_row("\"a\nb\",c\nd\n", ',', true, "<a\nb>|c!d\n");
    check_row("\"a\tb\"\t\"c\"\n", '\t', true, "\"a|b\"|<c>!");
}

TEST(a_row_that_ends_within_quotes_is_left_as_it_was)
{
    check_row("\"a\"\"b\",\"c\nd\n", ',', true, NULL);
}

TEST(a_separator_is_found_at_every_place_and_never_in_the_next_line)
{
    for (int length = 0; length < 140; length++) {
        for (int at = 0; at <= length; at++) {
            char text[160], wanted[160];
            memset(text, 'x', sizeof text);
            text[at] = ';';
            text_format(wanted, sizeof wanted, "%.*s|%.*s;;\n", at, text, length - at,
                        text + at + 1);
            memcpy(text + length + 1, "\n;;\n", sizeof "\n;;\n");
            check_row(text, ';', true, wanted);
        }
    }
}

RUN_TESTS(CASE(correct_quotes_are_taken_off), CASE(other_quotes_are_hard),
          CASE(a_row_that_ends_within_quotes_is_left_as_it_was),
          CASE(a_separator_is_found_at_every_place_and_never_in_the_next_line))
