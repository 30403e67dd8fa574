/* Jinja's filters, with the tojson of Transformers. */
#include <math.h>

#include "engine/base/number.h"
#include "engine/template/builtins.h"

static Value text_of(const Call *call)
{
    return print_value(call->context, call->self);
}

static Value items_of(const Call *call)
{
    return value_items(call->context, call->self);
}

static Value generator_of(Context *context, Value list)
{
    return (Value){VALUE_GENERATOR, .inner = value_box(context, list)};
}

static Value to_markup(const Call *call)
{
    Value text = text_of(call);
    text.is_markup = true;
    return text;
}

static Value trim(const Call *call)
{
    return string_strip(call->context, text_of(call), call->at[0], SIDE_BOTH);
}

static Value recase(const Call *call)
{
    return string_recase(call->context, text_of(call), (Casing)call->variant);
}

static Value replace(const Call *call)
{
    Context *context = call->context;
    return string_replace(context, text_of(call), print_value(context, call->at[0]),
                          print_value(context, call->at[1]), call->at[2]);
}

/* Returns `width` if it is a string, and otherwise that many spaces. */
static Value margin_of(Context *context, Value width)
{
    return width.type == VALUE_STRING ? width
                                      : operator_binary(context, "*", value_string(" "), width);
}

static Value indent(const Call *call)
{
    Context *context = call->context;
    Value margin = margin_of(context, value_is_given(call->at[0]) ? call->at[0] : value_integer(4));
    Value lines =
        string_lines(context, operator_binary(context, "+", call->self, value_string("\n")));
    Writer out = {.context = context};
    for (size_t i = 0; i < lines.length; i++) {
        writer_put(&out, i ? "\n" : "");
        if (i ? lines.items[i].length || value_is_true(call->at[2]) : value_is_true(call->at[1]))
            writer_add(&out, margin);
        writer_add(&out, lines.items[i]);
    }
    return writer_string(&out);
}

static Value to_json(const Call *call)
{
    Context *context = call->context;
    Value width = call->at[1], marks = call->at[2];
    Style style = {.json = true,
                   .ascii = value_is_true(call->at[0]),
                   .sorted = value_is_true(call->at[3]),
                   .indent = value_is_given(width) ? margin_of(context, width) : UNDEFINED,
                   .comma = value_string(value_is_given(width) ? "," : ", "),
                   .colon = value_string(": ")};
    if (value_is_given(marks)) {
        marks = value_items(context, marks);
        if (marks.length != 2)
            context_fail(context, "tojson takes two separators");
        style.comma = value_need_string(context, marks.items[0], "a separator");
        style.colon = value_need_string(context, marks.items[1], "a separator");
    }
    return print_styled(context, call->self, &style);
}

static Value length(const Call *call)
{
    Value self = call->self;
    if (self.type == VALUE_STRING)
        return value_integer((int64_t)string_length(call->context, self));
    if (self.type == VALUE_GENERATOR)
        value_refuse(call->context, self, call->name);
    return value_integer((int64_t)(value_has_items(self) ? self : items_of(call)).length);
}

static Value fall_back(const Call *call)
{
    if (call->self.type != VALUE_UNDEFINED &&
        (value_is_true(call->self) || !value_is_true(call->at[1])))
        return call->self;
    bool given = call->arguments.positional.length || call->at[0].type != VALUE_UNDEFINED;
    return given ? call->at[0] : value_string("");
}

static Value to_integer(const Call *call)
{
    Value self = call->self;
    double real = self.type == VALUE_REAL ? self.real : NAN;
    if (value_is_whole(self))
        return value_integer(self.integer);
    if (self.type == VALUE_STRING)
        self = string_strip(call->context, self, UNDEFINED, SIDE_BOTH);
    /* Python reads more spellings than number_parse does, so only plain words get the default. */
    Label digits = self.type == VALUE_STRING ? value_excerpt(self) : (Label){""};
    bool is_plain = self.type == VALUE_NONE ||
                    (self.type == VALUE_STRING && !strpbrk(digits.text, "0123456789") &&
                     string_length(call->context, self) == strlen(digits.text));
    if (is_plain)
        return call->at[0].type == VALUE_UNDEFINED ? value_integer(0) : call->at[0];
    if ((isnan(real) && !number_parse(digits.text, &real)) || fabs(real) >= 0x1p53)
        value_refuse(call->context, self, "this int");
    return value_integer((int64_t)real);
}

static Value to_real(const Call *call)
{
    Value self = call->self, real = {VALUE_REAL, .real = value_number(self)};
    if (!value_is_number(self) &&
        !(self.type == VALUE_STRING && number_parse(value_excerpt(self).text, &real.real)))
        value_refuse(call->context, self, "this float");
    return real;
}

static Value absolute(const Call *call)
{
    Value self = call->self;
    if (!value_is_number(self))
        value_refuse(call->context, self, call->name);
    return operator_binary(call->context, "*", self,
                           value_integer(signbit(value_number(self)) ? -1 : 1));
}

static Value end_item(const Call *call)
{
    return operator_item(call->context, items_of(call), value_integer(call->variant));
}

static Value reverse(const Call *call)
{
    Value none = {.type = VALUE_NONE};
    bool is_text = call->self.type == VALUE_STRING;
    Value reversed = operator_slice(call->context, is_text ? call->self : items_of(call), none,
                                    none, value_integer(-1));
    return is_text || call->self.type == VALUE_GENERATOR ? reversed
                                                         : generator_of(call->context, reversed);
}

/* Follows a path such as "function.name" or "0". */
static Value pluck(Context *context, Value item, Value path)
{
    if (path.type != VALUE_STRING)
        return value_is_given(path) ? operator_item(context, item, path) : item;
    for (size_t start = 0, end; start <= path.length; start = end + 1) {
        end = string_find(context, path, value_string("."), start);
        end = MIN(end, path.length);
        Value key = string_part(path, start, end);
        Label name = value_excerpt(key);
        int64_t index;
        bool counts =
            !name.text[strspn(name.text, "0123456789")] && number_parse_integer(name.text, &index);
        item = operator_item(context, item, counts ? value_integer(index) : key);
    }
    return item;
}

static Value join(const Call *call)
{
    Context *context = call->context;
    Value list = items_of(call), separator = print_value(context, call->at[0]);
    Writer out = {.context = context};
    for (size_t i = 0; i < list.length; i++) {
        if (i)
            writer_add(&out, separator);
        writer_add(&out, print_value(context, pluck(context, list.items[i], call->at[1])));
    }
    return writer_string(&out);
}

static Value sum(const Call *call)
{
    Value list = items_of(call);
    Value total = value_is_given(call->at[1]) ? call->at[1] : value_integer(0);
    for (size_t i = 0; i < list.length; i++)
        total = operator_binary(call->context, "+", total,
                                pluck(call->context, list.items[i], call->at[0]));
    return total;
}

static Value pairs(const Call *call)
{
    if (call->self.type == VALUE_UNDEFINED)
        return generator_of(call->context, (Value){.type = VALUE_LIST});
    if (call->self.type != VALUE_DICT)
        value_refuse(call->context, call->self, call->name);
    return generator_of(call->context, dict_pairs(call->context, call->self));
}

/* The key by which an item is sorted or deduplicated. */
static Value key_of(Context *context, Value item, Value path, Value case_sensitive)
{
    Value key = pluck(context, item, path);
    return key.type == VALUE_STRING && !value_is_true(case_sensitive)
               ? string_recase(context, key, CASING_LOWER)
               : key;
}

static Value sorted(Context *context, Value list, Value path, Value case_sensitive, bool backward)
{
    Value keyed = {.type = VALUE_LIST};
    for (size_t i = 0; i < list.length; i++)
        list_add(context, &keyed,
                 value_pair(context, key_of(context, list.items[i], path, case_sensitive),
                            list.items[i]));
    keyed = pairs_sort(context, keyed, backward);
    for (size_t i = 0; i < keyed.length; i++)
        keyed.items[i] = keyed.items[i].items[1];
    return keyed;
}

static Value sort(const Call *call)
{
    return sorted(call->context, items_of(call), call->at[2], call->at[1],
                  value_is_true(call->at[0]));
}

static Value sort_dict(const Call *call)
{
    Context *context = call->context;
    if (call->self.type != VALUE_DICT)
        value_refuse(context, call->self, call->name);
    return sorted(context, dict_pairs(context, call->self),
                  value_integer(value_spells(call->at[1], "value")), call->at[0],
                  value_is_true(call->at[2]));
}

static Value extreme(const Call *call)
{
    return operator_item(
        call->context,
        sorted(call->context, items_of(call), call->at[1], call->at[0], call->variant),
        value_integer(0));
}

static Value unique(const Call *call)
{
    Context *context = call->context;
    Value list = items_of(call), seen = {.type = VALUE_DICT}, kept = {.type = VALUE_LIST};
    for (size_t i = 0; i < list.length; i++) {
        dict_set(context, &seen, key_of(context, list.items[i], call->at[1], call->at[0]),
                 UNDEFINED);
        if (seen.length > kept.length)
            list_add(context, &kept, list.items[i]);
    }
    return generator_of(context, kept);
}

/* Applies the filter or test named by positional argument `at`, passing it the later arguments. */
static Value delegate(const Call *call, const Builtin *table, size_t at, Value item)
{
    Value positional = call->arguments.positional;
    if (at >= positional.length)
        context_fail(call->context, "%s lacks an argument", call->name);
    Arguments rest = {{VALUE_LIST, positional.length - at - 1, .items = positional.items + at + 1},
                      call->arguments.named};
    return builtin_apply(call->context, table,
                         value_need_string(call->context, positional.items[at], call->name), item,
                         rest);
}

/* These filters take None, or anything else that is false, as empty. */
static Value items_if_any(const Call *call)
{
    return value_is_true(call->self) ? items_of(call) : (Value){.type = VALUE_LIST};
}

static Value map(const Call *call)
{
    Context *context = call->context;
    Value list = items_if_any(call), mapped = {.type = VALUE_LIST}, named = call->arguments.named;
    const Value *path = dict_find(context, named, value_string("attribute"));
    const Value *usual = dict_find(context, named, value_string("default"));
    for (size_t i = 0; i < list.length; i++) {
        bool plucks = path && !call->arguments.positional.length;
        Value item = plucks ? pluck(context, list.items[i], *path)
                            : delegate(call, template_filters, 0, list.items[i]);
        bool falls_back = plucks && item.type == VALUE_UNDEFINED && usual && value_is_given(*usual);
        list_add(context, &mapped, falls_back ? *usual : item);
    }
    return generator_of(context, mapped);
}

enum { BY_ATTRIBUTE = 1, REJECTS = 2 };

static Value choose(const Call *call)
{
    Context *context = call->context;
    Value list = items_if_any(call), kept = {.type = VALUE_LIST},
          positional = call->arguments.positional;
    size_t test = call->variant & BY_ATTRIBUTE;
    if (positional.length < test)
        context_fail(context, "%s lacks an argument", call->name);
    for (size_t i = 0; i < list.length; i++) {
        Value tested = test ? pluck(context, list.items[i], positional.items[0]) : list.items[i];
        if (positional.length > test)
            tested = delegate(call, template_tests, test, tested);
        if (value_is_true(tested) == !(call->variant & REJECTS))
            list_add(context, &kept, list.items[i]);
    }
    return generator_of(context, kept);
}

const Builtin template_filters[] = {
    {"trim", "chars", 0, trim, 0},
    {"length", "", 0, length, 0},
    {"count", "", 0, length, 0},
    {"string", "", 0, text_of, 0},
    {"safe", "", 0, to_markup, 0},
    {"list", "", 0, items_of, 0},
    {"tojson", "ensure_ascii indent separators sort_keys", 0, to_json, 0},
    {"default", "default_value boolean", 0, fall_back, 0},
    {"d", "default_value boolean", 0, fall_back, 0},
    {"lower", "", 0, recase, CASING_LOWER},
    {"upper", "", 0, recase, CASING_UPPER},
    {"capitalize", "", 0, recase, CASING_CAPITAL},
    {"title", "", 0, recase, CASING_WORDS},
    {"replace", "old new count", 2, replace, 0},
    {"indent", "width first blank", 0, indent, 0},
    {"int", "default", 0, to_integer, 0},
    {"float", "", 0, to_real, 0},
    {"abs", "", 0, absolute, 0},
    {"first", "", 0, end_item, 0},
    {"last", "", 0, end_item, -1},
    {"reverse", "", 0, reverse, 0},
    {"join", "d attribute", 0, join, 0},
    {"sum", "attribute start", 0, sum, 0},
    {"items", "", 0, pairs, 0},
    {"sort", "reverse case_sensitive attribute", 0, sort, 0},
    {"dictsort", "case_sensitive by reverse", 0, sort_dict, 0},
    {"min", "case_sensitive attribute", 0, extreme, false},
    {"max", "case_sensitive attribute", 0, extreme, true},
    {"unique", "case_sensitive attribute", 0, unique, 0},
    {"map", NULL, 0, map, 0},
    {"select", NULL, 0, choose, 0},
    {"reject", NULL, 0, choose, REJECTS},
    {"selectattr", NULL, 0, choose, BY_ATTRIBUTE},
    {"rejectattr", NULL, 0, choose, BY_ATTRIBUTE | REJECTS},
    {0},
};
