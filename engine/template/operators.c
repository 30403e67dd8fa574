/* Arithmetic, comparisons, attributes, indexing and slices. */
#include <math.h>

#include "engine/template/builtins.h"

static Value whole_arithmetic(Context *context, const char *sign, int64_t a, int64_t b)
{
    int64_t result = 1;
    bool overflows = false;
    if (*sign == '+') {
        overflows = __builtin_add_overflow(a, b, &result);
    } else if (*sign == '-') {
        overflows = __builtin_sub_overflow(a, b, &result);
    } else if (text_equal(sign, "*")) {
        overflows = __builtin_mul_overflow(a, b, &result);
    } else if (*sign == '*') {
        context_spend(context, (size_t)b);
        for (int64_t i = 0; i < b && !overflows; i++)
            overflows = __builtin_mul_overflow(result, a, &result);
    } else if (b == 0) {
        context_fail(context, "division by zero");
    } else if (!(overflows = a == INT64_MIN && b == -1)) {
        bool rounded_up = a % b && (a < 0) != (b < 0); /* Python rounds down, and C toward 0 */
        result = *sign == '/' ? a / b - rounded_up : a % b + (rounded_up ? b : 0);
    }
    if (overflows)
        context_fail(context, "an integer needs over 64 bits");
    return value_integer(result);
}

static Value arithmetic(Context *context, const char *sign, Value a, Value b)
{
    double x = value_number(a), y = value_number(b);
    bool is_power = text_equal(sign, "**");
    if (value_is_whole(a) && value_is_whole(b) && !text_equal(sign, "/") && !(is_power && y < 0))
        return whole_arithmetic(context, sign, a.integer, b.integer);
    if (text_among(sign, "//|%"))
        context_fail(context, "%s is not implemented for floats", sign);
    double result = is_power       ? pow(x, y)
                    : *sign == '+' ? x + y
                    : *sign == '-' ? x - y
                    : *sign == '*' ? x * y
                    : y != 0       ? x / y
                                   : NAN;
    if (!isfinite(result))
        context_fail(context, "%s gives no finite number", sign);
    return (Value){VALUE_REAL, .real = result};
}

static bool is_sequence(Value value)
{
    return value.type >= VALUE_STRING && value.type <= VALUE_TUPLE;
}

/*
 * Concatenates `times` copies of `a`, and then `b`. `b` has the same type as `a`, or is undefined.
 */
static Value join(Context *context, Value a, int64_t times, Value b)
{
    Writer text = {.context = context};
    Value list = {.type = a.type};
    context_spend(context, (size_t)times);
    for (int64_t turn = 0; turn < times + value_is_given(b); turn++) {
        Value part = turn < times ? a : b;
        if (a.type == VALUE_STRING)
            writer_add(&text, part);
        for (size_t i = 0; a.type != VALUE_STRING && i < part.length; i++)
            list_add(context, &list, part.items[i]);
    }
    return a.type == VALUE_STRING ? writer_string(&text) : list;
}

static Value escaped(Context *context, Value text)
{
    static const char *const pairs[][2] = {
        {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}};
    for (size_t i = 0; !text.is_markup && i < COUNT_OF(pairs); i++)
        text = string_replace(context, text, value_string(pairs[i][0]), value_string(pairs[i][1]),
                              UNDEFINED);
    return text;
}

/*
 * Adding to a `safe` string escapes the other operand. Jinja2 does this even with autoescaping off.
 */
static Value add_markup(Context *context, Value a, Value b)
{
    Value sum = join(context, escaped(context, a), 1, escaped(context, b));
    sum.is_markup = true;
    return sum;
}

Value operator_binary(Context *context, const char *sign, Value a, Value b)
{
    if (*sign == '~')
        return join(context, print_value(context, a), 1, print_value(context, b));
    if (value_is_number(a) && value_is_number(b))
        return arithmetic(context, sign, a, b);
    if (*sign == '+' && is_sequence(a) && a.type == b.type)
        return a.is_markup || b.is_markup ? add_markup(context, a, b) : join(context, a, 1, b);
    if (text_equal(sign, "*") && is_sequence(a) && value_is_whole(b))
        return join(context, a, MAX(b.integer, 0), UNDEFINED);
    if (text_equal(sign, "*") && is_sequence(b) && value_is_whole(a))
        return join(context, b, MAX(a.integer, 0), UNDEFINED);
    if (*sign == '%' && a.type == VALUE_STRING)
        context_fail(context, "formatting with %% is not implemented");
    value_refuse(context, value_is_number(a) || is_sequence(a) ? b : a,
                 text_label("this %s", sign).text);
}

static bool contains(Context *context, Value whole, Value part)
{
    if (whole.type == VALUE_STRING)
        return string_find(context, whole, value_need_string(context, part, "`in` a string"), 0) !=
               SIZE_MAX;
    Value list = value_items(context, whole);
    for (size_t i = 0; i < list.length; i++)
        if (value_equal(context, list.items[i], part))
            return true;
    return false;
}

bool operator_compare(Context *context, const char *sign, Value a, Value b)
{
    if (*sign == 'i' || *sign == 'n')
        return contains(context, b, a) == (*sign == 'i');
    if (*sign == '=' || *sign == '!')
        return value_equal(context, a, b) == (*sign == '=');
    int order = value_order(context, a, b);
    return order ? (order < 0) == (*sign == '<') : sign[1] == '=';
}

static Value loop_attribute(Context *context, Value loop, Value name)
{
    int64_t at = (int64_t)loop.length, count = (int64_t)loop.inner->length;
    const struct {
        const char *name;
        Value value;
    } attributes[] = {
        {"first", value_boolean(at == 0)},
        {"last", value_boolean(at == count - 1)},
        {"index0", value_integer(at)},
        {"index", value_integer(at + 1)},
        {"revindex0", value_integer(count - at - 1)},
        {"revindex", value_integer(count - at)},
        {"length", value_integer(count)},
        {"depth0", value_integer(0)},
        {"depth", value_integer(1)},
        {"previtem", at > 0 ? loop.inner->items[at - 1] : UNDEFINED},
        {"nextitem", at + 1 < count ? loop.inner->items[at + 1] : UNDEFINED},
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (value_spells(name, attributes[i].name))
            return attributes[i].value;
    context_fail(context, "loop.%s is not implemented", value_excerpt(name).text);
}

static Value missing(Value key)
{
    return key.type == VALUE_STRING ? (Value){VALUE_UNDEFINED, key.length, .text = key.text}
                                    : UNDEFINED;
}

Value operator_attribute(Context *context, Value owner, Value name)
{
    if (owner.type == VALUE_UNDEFINED)
        value_refuse(context, owner, "an attribute");
    if (owner.type == VALUE_LOOP)
        return loop_attribute(context, owner, name);
    const Builtin *method = owner.type == VALUE_STRING ? builtin_find(string_methods, name)
                            : owner.type == VALUE_DICT ? builtin_find(dict_methods, name)
                                                       : NULL;
    if (method)
        return (Value){VALUE_FUNCTION, .inner = value_box(context, owner), .builtin = method};
    if (owner.type == VALUE_NAMESPACE)
        owner = *owner.inner;
    const Value *found = owner.type == VALUE_DICT ? dict_find(context, owner, name) : NULL;
    return found ? *found : missing(name);
}

Value operator_item(Context *context, Value owner, Value key)
{
    const Value *found = owner.type == VALUE_DICT ? dict_find(context, owner, key) : NULL;
    if (found)
        return *found;
    if (key.type == VALUE_STRING)
        return operator_attribute(context, owner, key);
    if (owner.type == VALUE_UNDEFINED || owner.type == VALUE_VIEW)
        value_refuse(context, owner, "an index");
    if (!is_sequence(owner) || !value_is_whole(key))
        return UNDEFINED;
    Value list = owner.type == VALUE_STRING ? value_items(context, owner) : owner;
    int64_t count = (int64_t)list.length, at = key.integer + (key.integer < 0 ? count : 0);
    return at >= 0 && at < count ? list.items[at] : UNDEFINED;
}

/* Converts a slice bound to an index from the start, clamped to one step beyond the items. */
static int64_t slice_bound(Context *context, Value bound, int64_t count, bool backward,
                           int64_t usual)
{
    if (bound.type == VALUE_NONE)
        return usual;
    int64_t at = value_need_integer(context, bound, "a slice");
    return CLAMP(at + (at < 0 ? count : 0), -(int64_t)backward, count - backward);
}

Value operator_slice(Context *context, Value owner, Value start, Value stop, Value step)
{
    if (!is_sequence(owner))
        value_refuse(context, owner, "a slice");
    Value all = value_items(context, owner), list = {.type = owner.type};
    int64_t count = (int64_t)all.length;
    int64_t by = step.type == VALUE_NONE ? 1 : value_need_integer(context, step, "a slice");
    if (!by)
        context_fail(context, "a slice's step is zero");
    by = CLAMP(by, -count - 1, count + 1);
    bool backward = by < 0;
    int64_t at = slice_bound(context, start, count, backward, backward ? count - 1 : 0);
    int64_t end = slice_bound(context, stop, count, backward, backward ? -1 : count);
    Writer text = {.context = context};
    for (; backward ? at > end : at < end; at += by) {
        if (owner.type == VALUE_STRING)
            writer_add(&text, all.items[at]);
        else
            list_add(context, &list, all.items[at]);
    }
    return owner.type == VALUE_STRING ? writer_string(&text) : list;
}
