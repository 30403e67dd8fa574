#include "engine/template/print.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { MOST_DIGITS = 17, LOWEST_PLAIN_POWER = -4, HIGHEST_PLAIN_POWER = 15, STEPS_PER_REAL = 200 };

/* The fewest digits that read back the same, with an exponent only where Python has one. */
static void print_real(Writer *out, double real)
{
    Label text;
    int digits = 0;
    context_spend(out->context, STEPS_PER_REAL);
    do
        text = text_label("%.*e", digits++, real);
    while (digits < MOST_DIGITS && strtod(text.text, NULL) != real);
    int power = (int)strtol(strchr(text.text, 'e') + 1, NULL, 10);
    if (power >= LOWEST_PLAIN_POWER && power <= HIGHEST_PLAIN_POWER)
        text = text_label("%.*f", MAX(digits - 1 - power, 1), real);
    writer_put(out, text.text);
}

static bool is_printable(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return character == ' ' ||
           (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

/* The escape sequence for `c`, or "" if it needs none. */
static Label escape_of(int32_t c, char quote, const Style *style)
{
    static const char codes[] = "\n\r\t\b\f", letters[] = "nrtbf";
    const char *code = c < ' ' ? memchr(codes, c, style->json ? 5 : 3) : NULL;
    if (code || c == quote || c == '\\')
        return text_label("\\%c", code ? letters[code - codes] : (char)c);
    if (style->json ? c >= ' ' && (c <= '~' || !style->ascii) : is_printable(c))
        return (Label){""};
    if (c > 0xFFFF && style->json)
        return text_label("\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
    return c > 0xFFFF                ? text_label("\\U%08x", c)
           : c > 0xFF || style->json ? text_label("\\u%04x", c)
                                     : text_label("\\x%02x", c);
}

static void print_quoted(Writer *out, Value string, const Style *style)
{
    bool doubled = style->json || (memchr(string.text, '\'', string.length) &&
                                   !memchr(string.text, '"', string.length));
    char quote = doubled ? '"' : '\'';
    context_spend(out->context, string.length);
    writer_character(out, quote, 0);
    for (size_t at = 0; at < string.length;) {
        Origin origin = string_origin(string, at);
        int32_t character = string_next(string, &at);
        Label escape = escape_of(character, quote, style);
        for (const char *letter = escape.text; *letter; letter++)
            writer_character(out, *letter, origin);
        if (!*escape.text)
            writer_character(out, character, origin);
    }
    writer_character(out, quote, 0);
}

static void break_line(Writer *out, const Style *style, size_t level)
{
    if (!value_is_given(style->indent))
        return;
    context_spend(out->context, level);
    writer_put(out, "\n");
    for (size_t i = 0; i < level; i++)
        writer_add(out, style->indent);
}

static void print_any(Writer *out, Value value, const Style *style, size_t level);

static void print_member(Writer *out, Value pair, const Style *style, size_t level)
{
    Value key = pair.items[0];
    if (style->json && key.type != VALUE_STRING) {
        if (key.type > VALUE_STRING)
            value_refuse(out->context, key, "a key in JSON");
        key = print_styled(out->context, key, style);
    }
    print_any(out, key, style, level);
    writer_add(out, style->colon);
    print_any(out, pair.items[1], style, level);
}

static void print_members(Writer *out, Value value, const Style *style, size_t level)
{
    bool is_dict = value.type == VALUE_DICT, is_tuple = value.type == VALUE_TUPLE && !style->json;
    Value list = is_dict ? dict_pairs(out->context, value) : value;
    if (is_dict && style->sorted)
        list = pairs_sort(out->context, list, false);
    writer_put(out, is_dict ? "{" : is_tuple ? "(" : "[");
    for (size_t i = 0; i < list.length; i++) {
        if (i)
            writer_add(out, style->comma);
        break_line(out, style, level + 1);
        (is_dict ? print_member : print_any)(out, list.items[i], style, level + 1);
    }
    if (list.length)
        break_line(out, style, level);
    writer_put(out, is_dict ? "}" : !is_tuple ? "]" : list.length == 1 ? ",)" : ")");
}

static void print_any(Writer *out, Value value, const Style *style, size_t level)
{
    static const char *const words[2][3] = {{"False", "True", "None"}, {"false", "true", "null"}};
    context_enter(out->context);
    if (value.type == VALUE_NONE || value.type == VALUE_BOOLEAN)
        writer_put(out, words[style->json][value.type == VALUE_NONE ? 2 : value.integer]);
    else if (value.type == VALUE_INTEGER)
        writer_put(out, text_label("%lld", (long long)value.integer).text);
    else if (value.type == VALUE_REAL)
        print_real(out, value.real);
    else if (value.type == VALUE_STRING)
        print_quoted(out, value, style);
    else if (value.type == VALUE_LIST || value.type == VALUE_TUPLE || value.type == VALUE_DICT)
        print_members(out, value, style, level);
    else if (value.type == VALUE_UNDEFINED && !style->json)
        writer_put(out, "Undefined");
    else
        value_refuse(out->context, value, style->json ? "tojson" : "printing");
    context_leave(out->context);
}

Value print_styled(Context *context, Value value, const Style *style)
{
    Writer out = {.context = context};
    print_any(&out, value, style, 0);
    return writer_string(&out);
}

Value print_value(Context *context, Value value)
{
    if (value.type == VALUE_STRING || value.type == VALUE_UNDEFINED)
        return value.type == VALUE_STRING ? value : value_string("");
    return print_styled(context, value,
                        &(Style){.comma = value_string(", "), .colon = value_string(": ")});
}
