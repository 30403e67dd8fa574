/* Property tests: what must hold for any input, checked on seeded random inputs. */
#include <time.h>

#include "engine/base/random.h"
#include "engine/data/fields/lines.h"
#include "engine/data/values/date.h"
#include "engine/recipe/recipe.h"
#include "engine/registry.h"
#include "t/support/test.h"

enum { TRIALS = 300, ROWS = 6, COLUMNS = 3 };

static uint64_t draws;

static size_t draw(size_t below)
{
    return random_bits(7, draws++) % below;
}

/* Random text with no space at either end. */
static Label awkward_text(bool for_tabs)
{
    static const char *const pieces[] = {"a", "é", "€", "7",  " ",  ",", ";",
                                         "|", "#", "'", "\\", "\"", "\n"};
    Label text = {"x"};
    for (size_t i = draw(6); i > 0; i--)
        text_append(text.text, sizeof text, "%s", pieces[draw(COUNT_OF(pieces) - for_tabs)]);
    text_append(text.text, sizeof text, "y");
    return text;
}

static void add_cell(Buffer *file, const char *cell, char separator)
{
    bool quoted =
        separator != '\t' && (strpbrk(cell, (char[]){separator, '"', '\n', 0}) || !draw(4));
    buffer_add(file, quoted ? "\"" : "");
    for (; *cell; cell++)
        buffer_printf(file, "%c%s", *cell, quoted && *cell == '"' ? "\"" : "");
    buffer_add(file, quoted ? "\"" : "");
}

/* Writes `text` in one of three encodings, with any line ending. Returns the encoding if the reader
 * must be told it. */
static const char *save(const char *path, const char *text)
{
    Buffer bytes = {0};
    size_t encoding = draw(4), ending = draw(3);
    buffer_add(&bytes, (const char *[]){"", "\xEF\xBB\xBF", "\xFF\xFE", ""}[encoding]);
    for (const char *start = text; *text; start = text) {
        int32_t character = text_next(&text);
        for (int half = character == '\n' && ending == 2; half >= 0; half--) {
            int32_t c = character == '\n' && (half || ending == 1) ? '\r' : character;
            if (encoding == 2)
                buffer_append(&bytes, &(uint16_t){(uint16_t)c}, 2);
            else if (encoding == 3 || c < 0x80)
                buffer_append(&bytes, &(uint8_t){c == 0x20AC ? 0x80 : (uint8_t)c}, 1);
            else
                buffer_append(&bytes, start, (size_t)(text - start));
        }
    }
    SUCCEEDS(file_replace(path, bytes.data, bytes.length, FILE_ATOMIC, &error));
    buffer_free(&bytes);
    return encoding == 3 ? "windows-1252" : NULL;
}

TEST(both_table_readers_give_back_what_was_saved)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        Label cells[ROWS][COLUMNS];
        char separator = ",;|\t"[draw(4)];
        Buffer file = {0};
        buffer_printf(&file, "one%ctwo%cthree", separator, separator);
        for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) {
            cells[i / COLUMNS][i % COLUMNS] = awkward_text(separator == '\t');
            buffer_printf(&file, "%c", i % COLUMNS ? separator : '\n');
            add_cell(&file, cells[i / COLUMNS][i % COLUMNS].text, separator);
        }
        buffer_add(&file, draw(2) ? "\n" : "");
        const char *encoding = save("table", file.data);
        buffer_free(&file);
        Sheet sheet;
        Lines lines;
        SheetOptions options = {
            .decoding.given = encoding, .expected = (const char *[]){"two"}, .expected_count = 1};
        SUCCEEDS(sheet_read(&sheet, "table", &options, &error) &&
                 lines_open(&lines, "table", &options, "auto", &error));
        assert_true(sheet.rows == ROWS && sheet.width == COLUMNS);
        for (size_t row = 0; row < ROWS; row++) {
            SUCCEEDS(lines_next(&lines, &error));
            for (size_t i = 0; i < COLUMNS; i++) {
                char *wanted = cells[row][i].text;
                assert_string_equal(sheet_cell(&sheet, row, i), wanted);
                for (char *at = wanted; (at = strchr(at, '\n'));)
                    *at = ' ';
                assert_string_equal(
                    text_label("%.*s", (int)lines.row.cells[i].length, lines.row.cells[i].text)
                        .text,
                    wanted);
            }
        }
        sheet_free(&sheet);
        lines_close(&lines);
    }
}

TEST(a_date_is_the_same_however_it_is_spelt)
{
    static const char *const forms[] = {"%Y-%m-%d",
                                        "%Y/%-m/%-d",
                                        "%d.%m.%Y",
                                        "%d/%m/%y",
                                        "%-d %B %Y",
                                        "%d-%b-%y",
                                        "%A, %b %-d, %Y",
                                        "%Y-%m-%dT%H:%M:%SZ",
                                        "%Y-%m-%d %H:%M:%S.000 +00:00",
                                        "%m/%d/%Y %-I:%M:%S %p"};
    for (int trial = 0; trial < TRIALS; trial++) {
        time_t moment = (time_t)draw(3000000000);
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            char text[64];
            double days, exact = (double)moment / 86400;
            assert_true(strftime(text, sizeof text, forms[i], gmtime(&moment)));
            assert_true(date_parse(text, forms[i][1] != 'm', &days));
            CLOSE(days, strchr(text, ':') ? exact : floor(exact), 1e-12);
        }
    }
    const char *const others[] = {"1.2.3",     "2023-02-30", "12-34-56",        "May",
                                  "1,000,000", "10.0.0.1",   "2024-01-01 noon", "555-12-2024"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(date_parse(others[i], true, &(double){0}) ||
                     date_parse(others[i], false, &(double){0}));
}

TEST(numbers_and_texts_survive_a_written_recipe)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        Recipe first, second;
        Buffer written = {0};
        SUCCEEDS(recipe_init(&first, &registry, &error) && recipe_init(&second, &registry, &error));
        Label note = awkward_text(false);
        first.note = note.text;
        first.seed = (int64_t)draw((size_t)1 << 62);
        first.optimizer.lr = ldexp(random_uniform(8, draws), -(int)draw(200));
        recipe_write(&first, &written);
        SUCCEEDS(recipe_parse(&second, written.data, "written", &error));
        assert_string_equal(second.note, note.text);
        assert_true(second.seed == first.seed && second.optimizer.lr == first.optimizer.lr);
        buffer_free(&written);
        recipe_free(&first);
        recipe_free(&second);
    }
}

RUN_TESTS(CASE(both_table_readers_give_back_what_was_saved),
          CASE(a_date_is_the_same_however_it_is_spelt),
          CASE(numbers_and_texts_survive_a_written_recipe))
