#include "engine/data/values/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "engine/base/number.h"
#include "engine/data/values/cell.h"

#define DIGITS "0123456789"
#define CURRENCY_WORDS "Rs|Rs.|Rp|RM|kr|kr.|zł|CHF|USD|EUR|GBP|INR|JPY|CNY|CAD|AUD|BRL"

/* The length of the currency at the start of `text`: a word, or a sign after up to three capitals,
 * as in R$. */
static size_t currency_length(const char *text)
{
    size_t word = strcspn(text, DIGITS " -+");
    if (word && text_among(text_label("%.*s", (int)word, text).text, CURRENCY_WORDS))
        return word;
    const char *at = text;
    while (at < text + 3 && isupper((unsigned char)*at))
        at++;
    int32_t sign = text_next(&at);
    return sign > 0 && utf8proc_category(sign) == UTF8PROC_CATEGORY_SC ? (size_t)(at - text) : 0;
}

static void take_currency(const char **at, Quantity *quantity)
{
    size_t length = *quantity->currency.name ? 0 : currency_length(*at);
    if (length)
        text_format(quantity->currency.name, sizeof(Unit), "%.*s", (int)length, *at);
    *at += length;
}

/* Copies a sign or an opening bracket, if one comes next. */
static void take_signs(const char **at, Label *number)
{
    size_t length = strspn(*at, "(+- ");
    length += text_starts_with(*at + length, "−") ? strlen("−") : 0;
    text_append(number->text, sizeof *number, "%.*s", (int)length, *at);
    *at += length;
}

/* Copies the digits with the marks between them, making 1,02,500 into 102500. */
static void take_digits(const char **at, char decimal, Label *number)
{
    const char *c = *at, *end = c + strspn(c, DIGITS);
    bool lakhs = decimal == '.' && end > c && end <= c + 3 && *c != '0';
    while (lakhs && *end == ',' && strspn(end + 1, DIGITS) == 2)
        end += 3;
    lakhs = lakhs && *end == ',' && strspn(end + 1, DIGITS) == 3 && end[4] != ',';
    for (; lakhs && c < end + 4; c++)
        if (*c != ',')
            text_append(number->text, sizeof *number, "%c", *c);
    const char *rest = c;
    for (size_t mark = 0;; c += mark + strspn(c + mark, DIGITS)) {
        mark = isdigit((unsigned char)*c)            ? 0
               : text_starts_with(c, "\xE2\x80\xAF") ? 3
               : *c && strchr(".,' ", *c)            ? 1
               : tolower((unsigned char)*c) == 'e'   ? 1 + (c[1] == '+' || c[1] == '-')
                                                     : 0;
        if (!isdigit((unsigned char)c[mark]))
            break;
    }
    text_append(number->text, sizeof *number, "%.*s", (int)(c - rest), rest);
    *at = c;
}

/* Whether a text is a unit: kg, km/h, °C, m², m2, sq. ft. The ending of 1st or 4th is not. */
static bool is_unit(const char *name)
{
    const char *at = name;
    for (bool first = true; *at; first = false) {
        int32_t c = text_next(&at);
        bool letter =
            c >= 0x80 ? utf8proc_category(c) != UTF8PROC_CATEGORY_PD : c > 0 && isalpha(c);
        if (!letter && c != '/' &&
            (first || !(c == ' ' || c == '.' || (!*at && (c == '2' || c == '3')))))
            return false;
    }
    return !text_among(name, "st|nd|rd|th");
}

/* What follows the digits: a unit, a currency, or both, as in "M€". */
static bool take_ending(const char *at, Quantity *quantity, Label *number)
{
    Label ending = text_label("%s", at);
    size_t length = strlen(ending.text);
    if (length && ending.text[length - 1] == ')' && *number->text == '(') {
        ending.text[length - 1] = '\0';
        text_append(number->text, sizeof *number, ")");
    }
    char *unit = text_trim(ending.text);
    for (char *c = unit + strlen(unit); *unit && !*quantity->currency.name && c-- > unit;) {
        if (currency_length(c) != strlen(c) ||
            (isalpha((unsigned char)*c) && c > unit && c[-1] != ' '))
            continue;
        TEXT_COPY(quantity->currency.name, c);
        *c = '\0';
    }
    unit = text_trim(unit);
    TEXT_COPY(quantity->unit.name, unit);
    return strlen(unit) < sizeof(Unit) && is_unit(unit);
}

bool quantity_parse(const char *cell, char decimal, Quantity *quantity)
{
    *quantity = (Quantity){0};
    if (number_parse_short(cell, decimal, &quantity->value))
        return true;
    bool plain = cell_number(cell, decimal, &quantity->value);
    if (!cell[strspn(cell, DIGITS "+-.eE")] || !strpbrk(cell, DIGITS) || strlen(cell) > 64)
        return plain;
    Label number = {""};
    take_signs(&cell, &number);
    take_currency(&cell, quantity);
    take_signs(&cell, &number);
    take_digits(&cell, decimal, &number);
    bool whole = take_ending(cell, quantity, &number);
    if (plain)
        *quantity->unit.name = '\0';
    return plain || (whole && cell_number(number.text, decimal, &quantity->value));
}

bool quantity_parse_plain(const char *cell, char decimal, double *value)
{
    Quantity quantity;
    return quantity_parse(cell, decimal, &quantity) && quantity_in_unit(&quantity, "", value);
}

bool quantity_is_infinite(const char *cell)
{
    const char *word = cell + (*cell == '-' || *cell == '+');
    char *end;
    return !strcasecmp(word, "inf") || !strcasecmp(word, "infinity") || text_equal(word, "∞") ||
           text_equal(word, "1.#INF") ||
           (!word[strspn(word, DIGITS "+-.eE")] && strpbrk(word, ".+") &&
            fabs(strtod(word, &end)) >= CELL_LARGEST_NUMBER && !*end);
}

bool currencies_agree(const char *a, const char *b)
{
    static const char *const spellings[] = {
        "$|US$|USD",      "$|C$|CA$|CAD", "$|A$|AU$|AUD", "€|EUR",  "£|GBP",
        "₹|₨|Rs|Rs.|INR", "¥|￥|JP¥|JPY", "¥|￥|CN¥|CNY", "kr|kr.", "R$|BRL"};
    bool agree = !*a || !*b || text_equal(a, b);
    for (size_t i = 0; !agree && i < COUNT_OF(spellings); i++)
        agree = text_among(a, spellings[i]) && text_among(b, spellings[i]);
    return agree;
}

double unit_multiplier(const char *unit)
{
    return text_among(unit, "k|K|thousand")   ? 1e3
           : text_among(unit, "M|mn|million") ? 1e6
           : text_among(unit, "B|bn|billion") ? 1e9
                                              : 0;
}

/* "1 day" belongs with "2 days", but 1 m does not with 2 ms. */
static bool is_plural_of(const char *plural, const char *singular)
{
    size_t length = strlen(singular);
    return length > 1 && text_starts_with(plural, singular) && text_equal(plural + length, "s");
}

bool quantity_in_unit(const Quantity *quantity, const char *unit, double *value)
{
    const char *own = quantity->unit.name;
    *value = quantity->value;
    if (!*own || text_equal(own, unit) || is_plural_of(own, unit) || is_plural_of(unit, own))
        return true;
    double from = unit_multiplier(own),
           to = text_equal(unit, UNIT_MULTIPLIED) ? 1 : unit_multiplier(unit);
    if (from == 0 || to == 0)
        return false;
    *value = *value * from / to;
    return true;
}
