#include "engine/data/values/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "engine/base/number.h"

#define DIGITS "0123456789"

const char *const cell_missing_words[] = {"",     "?",   "NA",   "N/A", "#N/A",
                                          "<NA>", "NaN", "null", "\\N", NULL};

static bool is_one_of(const char *cell, const char *const *words)
{
    for (; !isdigit((unsigned char)*cell) && *words; words++)
        if ((*cell | ' ') == (**words | ' ') && strcasecmp(cell, *words) == 0)
            return true;
    return false;
}

bool cell_is_missing(const char *cell)
{
    return is_one_of(cell, cell_missing_words);
}

bool cell_is_missing_number(const char *cell)
{
    static const char *const words[] = {"none", "-",    "--",    "–",       "—",       ".",
                                        "n.a.", "-nan", "#NUM!", "#DIV/0!", "#VALUE!", NULL};
    return cell_is_missing(cell) || is_one_of(cell, words);
}

/* Steps past whichever of the strings comes next. */
static bool skip_any(const char **at, const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(*at, strings[i])) {
            *at += strlen(strings[i]);
            return true;
        }
    }
    return false;
}

static void skip_signs(const char **at)
{
    static const char *const signs[] = {"$", "€", "£", "¥", "%", " "};
    while (skip_any(at, signs, COUNT_OF(signs)))
        continue;
}

/* Rewrites a decorated number in C's spelling. */
static bool undecorate(const char *at, char decimal, Label *plain)
{
    static const char *const minuses[] = {"-", "−"};
    const char *const marks[] = {decimal == '.' ? "," : ".", " ", "'", "\xE2\x80\xAF"};
    bool bracketed = *at == '(';
    at += bracketed;
    bool negative = bracketed || skip_any(&at, minuses, COUNT_OF(minuses));
    at += !negative && *at == '+';
    skip_signs(&at);
    negative = negative || skip_any(&at, minuses, COUNT_OF(minuses));
    size_t length = strspn(at, DIGITS);
    *plain = text_label("%s%.*s", negative ? "-" : "", (int)length, at);
    bool grouped = length >= 1 && length <= 3 && *at != '0';
    at += length;
    for (const char *group = at;
         grouped && skip_any(&group, marks, COUNT_OF(marks)) && strspn(group, DIGITS) == 3;
         at = group += 3)
        text_append(plain->text, sizeof *plain, "%.3s", group);
    bool fraction = *at == decimal;
    at += fraction;
    length = strspn(at, DIGITS "eE+-");
    bool trailing = !negative && !at[length] && text_ends_with(length ? at : "", "-");
    text_append(plain->text, sizeof *plain, "%s%.*s", fraction ? "." : "", (int)length - trailing,
                at);
    if (trailing)
        *plain = text_label("-%s", plain->text);
    at += length;
    skip_signs(&at);
    return text_equal(at, bracketed ? ")" : "");
}

bool cell_number(const char *cell, char decimal, double *value)
{
    Label plain;
    bool ok = (decimal == '.' || !strchr(cell, '.')) && number_parse(cell, value);
    if (!ok && !isalpha((unsigned char)*cell) && strlen(cell) < sizeof plain - 2)
        ok = undecorate(cell, decimal, &plain) && number_parse(plain.text, value);
    return ok && fabs(*value) < CELL_LARGEST_NUMBER;
}

const char *cell_category(const char *cell, char decimal, Label *spare)
{
    size_t sign = *cell == '-' || *cell == '+', digits = strspn(cell + sign, DIGITS);
    const char *mark = cell + sign + digits;
    if (!digits || digits > 60 || *mark != decimal || !mark[1] || mark[1 + strspn(mark + 1, "0")])
        return cell;
    *spare = text_label("%.*s", (int)(sign + digits), cell);
    return spare->text;
}

const char *cell_folded(const char *cell, Label *spare)
{
    Label folded = {""};
    size_t length = 0;
    for (; length + 1 < sizeof folded && cell[length] && (unsigned char)cell[length] < 0x80;
         length++)
        folded.text[length] =
            (char)(cell[length] >= 'A' && cell[length] <= 'Z' ? cell[length] + ('a' - 'A')
                                                              : cell[length]);
    if (cell[length]) {
        char *mapped = strlen(cell) < sizeof folded
                           ? (char *)utf8proc_NFKC_Casefold((const uint8_t *)cell)
                           : NULL;
        length = mapped && strlen(mapped) < sizeof folded ? strlen(mapped) : 0;
        folded = text_label("%s", length ? mapped : "");
        free(mapped);
    }
    if (length < 2)
        return cell;
    *spare = folded;
    return spare->text;
}

static int32_t next_letter(const char **name)
{
    int32_t character;
    do
        character = text_next(name);
    while (character == ' ' || character == 0xA0 || character == '\n');
    return character > 0 ? utf8proc_tolower(character) : character;
}

bool cell_names_match(const char *a, const char *b)
{
    for (;;) {
        int32_t character = next_letter(&a);
        if (character != next_letter(&b))
            return false;
        if (!character)
            return true;
    }
}
