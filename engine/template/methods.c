/* The methods of strings and dicts. */
#include <utf8proc.h>

#include "engine/template/builtins.h"

/* Whether Python's case mapping for `c` is more than a one-to-one table. */
static bool has_special_case(int32_t c, bool upper)
{
    static const int32_t ranges[][2] = {{0xDF, 0xDF},     {0x149, 0x149},   {0x1C4, 0x1CC},
                                        {0x1F0, 0x1F3},   {0x390, 0x390},   {0x3B0, 0x3B0},
                                        {0x587, 0x587},   {0x10D0, 0x10FF}, {0x1E96, 0x1E9A},
                                        {0x1F50, 0x1FFC}, {0xFB00, 0xFB17}};
    for (size_t i = 0; upper && i < COUNT_OF(ranges); i++)
        if (c >= ranges[i][0] && c <= ranges[i][1])
            return true;
    return !upper && (c == 0x130 || c == 0x3A3);
}

/*
 * The method `title` starts a new word after any uncased character. The filter `title`
 * (CASING_WORDS) starts one only after a space, a hyphen or an opening bracket.
 */
static bool ends_word(int32_t c, Casing casing)
{
    utf8proc_category_t category = utf8proc_category(c);
    if (casing == CASING_TITLE)
        return category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LT;
    return casing == CASING_WORDS &&
           (character_is_space(c) || (c > 0 && c < 0x80 && strchr("-({[<", c)));
}

Value string_recase(Context *context, Value string, Casing casing)
{
    Writer out = {.context = context};
    bool upper = casing != CASING_LOWER;
    context_spend(context, string.length);
    for (size_t at = 0; at < string.length;) {
        Origin origin = string_origin(string, at);
        int32_t c = string_next(string, &at);
        if (has_special_case(c, upper))
            context_fail(context, "changing the case of U+%04X is not implemented", (unsigned)c);
        writer_character(&out, upper ? utf8proc_toupper(c) : utf8proc_tolower(c), origin);
        upper = casing == CASING_UPPER || ends_word(c, casing);
    }
    return writer_string(&out);
}

/* A count that is negative or absent means no limit. */
static uint64_t limit_of(Context *context, Value most)
{
    return value_is_given(most) ? (uint64_t)value_need_integer(context, most, "a count")
                                : UINT64_MAX;
}

static Value split_at(Context *context, Value string, Value separator, uint64_t most)
{
    Value parts = {.type = VALUE_LIST};
    size_t start = 0;
    if (!value_need_string(context, separator, "a separator").length)
        context_fail(context, "the text to look for is empty");
    for (size_t at;
         parts.length < most && (at = string_find(context, string, separator, start)) != SIZE_MAX;
         start = at + separator.length)
        list_add(context, &parts, string_part(string, start, at));
    list_add(context, &parts, string_part(string, start, string.length));
    return parts;
}

static Value split_words(Context *context, Value rest, uint64_t most)
{
    Value words = {.type = VALUE_LIST};
    while ((rest = string_strip(context, rest, UNDEFINED, SIDE_LEFT)).length) {
        size_t end = words.length < most ? 0 : rest.length;
        for (size_t at = end; at < rest.length && !character_is_space(string_next(rest, &at));)
            end = at;
        context_spend(context, end);
        list_add(context, &words, string_part(rest, 0, end));
        rest = string_part(rest, end, rest.length);
    }
    return words;
}

static Value join_strings(Context *context, Value separator, Value parts)
{
    Writer out = {.context = context};
    for (size_t i = 0; i < parts.length; i++) {
        if (i)
            writer_add(&out, separator);
        writer_add(&out, value_need_string(context, parts.items[i], "join"));
    }
    return writer_string(&out);
}

Value string_replace(Context *context, Value string, Value old, Value new, Value most)
{
    return join_strings(context, value_need_string(context, new, "replace"),
                        split_at(context, string, old, limit_of(context, most)));
}

Value string_lines(Context *context, Value string)
{
    Value lines = {.type = VALUE_LIST};
    size_t start = 0;
    context_spend(context, string.length);
    for (size_t at = 0, end = 0; at < string.length; end = at) {
        int32_t c = string_next(string, &at);
        if ((c < '\n' || c > '\r') && (c < 0x1C || c > 0x1E) && c != 0x85 && (c | 1) != 0x2029)
            continue;
        list_add(context, &lines, string_part(string, start, end));
        start = at += c == '\r' && at < string.length && string.text[at] == '\n';
    }
    if (start < string.length)
        list_add(context, &lines, string_part(string, start, string.length));
    return lines;
}

static Value strip(const Call *call)
{
    return string_strip(call->context, call->self, call->at[0], (Side)call->variant);
}

static Value recase(const Call *call)
{
    return string_recase(call->context, call->self, (Casing)call->variant);
}

static Value split(const Call *call)
{
    uint64_t most = limit_of(call->context, call->at[1]);
    return value_is_given(call->at[0]) ? split_at(call->context, call->self, call->at[0], most)
                                       : split_words(call->context, call->self, most);
}

static Value split_lines(const Call *call)
{
    return string_lines(call->context, call->self);
}

static Value replace(const Call *call)
{
    return string_replace(call->context, call->self, call->at[0], call->at[1], call->at[2]);
}

static Value join(const Call *call)
{
    return join_strings(call->context, call->self, value_items(call->context, call->at[0]));
}

static bool has_at_side(const Call *call, Value affix)
{
    Value self = call->self;
    if (value_need_string(call->context, affix, call->name).length > self.length)
        return false;
    size_t start = call->variant == SIDE_LEFT ? 0 : self.length - affix.length;
    return value_equal(call->context, string_part(self, start, start + affix.length), affix);
}

static Value has_affix(const Call *call)
{
    Value affixes = call->at[0];
    bool found = affixes.type != VALUE_TUPLE && has_at_side(call, affixes);
    context_spend(call->context, affixes.type == VALUE_TUPLE ? affixes.length : 0);
    for (size_t i = 0; affixes.type == VALUE_TUPLE && !found && i < affixes.length; i++)
        found = has_at_side(call, affixes.items[i]);
    return value_boolean(found);
}

static Value remove_affix(const Call *call)
{
    size_t cut = has_at_side(call, call->at[0]) ? call->at[0].length : 0;
    size_t start = call->variant == SIDE_LEFT ? cut : 0;
    return string_part(call->self, start, start + call->self.length - cut);
}

static Value find(const Call *call)
{
    Context *context = call->context;
    size_t at =
        string_find(context, call->self, value_need_string(context, call->at[0], "find"), 0);
    return value_integer(
        at == SIZE_MAX ? -1 : (int64_t)string_length(context, string_part(call->self, 0, at)));
}

static Value count(const Call *call)
{
    return value_integer(
        (int64_t)split_at(call->context, call->self, call->at[0], UINT64_MAX).length - 1);
}

const Builtin string_methods[] = {
    {"strip", "chars", 0, strip, SIDE_BOTH},
    {"lstrip", "chars", 0, strip, SIDE_LEFT},
    {"rstrip", "chars", 0, strip, SIDE_RIGHT},
    {"lower", "", 0, recase, CASING_LOWER},
    {"upper", "", 0, recase, CASING_UPPER},
    {"capitalize", "", 0, recase, CASING_CAPITAL},
    {"title", "", 0, recase, CASING_TITLE},
    {"split", "sep maxsplit", 0, split, 0},
    {"splitlines", "", 0, split_lines, 0},
    {"replace", "old new count", 2, replace, 0},
    {"join", "iterable", 1, join, 0},
    {"startswith", "prefix", 1, has_affix, SIDE_LEFT},
    {"endswith", "suffix", 1, has_affix, SIDE_RIGHT},
    {"removeprefix", "prefix", 1, remove_affix, SIDE_LEFT},
    {"removesuffix", "suffix", 1, remove_affix, SIDE_RIGHT},
    {"find", "sub", 1, find, 0},
    {"count", "sub", 1, count, 0},
    {0},
};

enum { KEYS, VALUES, ITEMS };

static Value view(const Call *call)
{
    Value list = dict_pairs(call->context, call->self);
    for (size_t i = 0; call->variant != ITEMS && i < list.length; i++)
        list.items[i] = list.items[i].items[call->variant];
    list.type = VALUE_VIEW;
    return list;
}

static Value get(const Call *call)
{
    const Value *found = dict_find(call->context, call->self, call->at[0]);
    return found                                   ? *found
           : call->arguments.positional.length > 1 ? call->at[1]
                                                   : (Value){.type = VALUE_NONE};
}

const Builtin dict_methods[] = {
    {"keys", "", 0, view, KEYS},
    {"values", "", 0, view, VALUES},
    {"items", "", 0, view, ITEMS},
    {"get", "key default", 1, get, 0},
    {0},
};
