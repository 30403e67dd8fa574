/* Arithmetic, comparisons, and reaching into a value. */
#include <math.h>

#include "engine/template/builtins.h"

static Value whole_arithmetic(Work *work, const char *sign, int64_t a, int64_t b)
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
        work_spend(work, (size_t)b);
        for (int64_t i = 0; i < b && !overflows; i++)
            overflows = __builtin_mul_overflow(result, a, &result);
    } else if (b == 0) {
        work_fail(work, "division by zero");
    } else if (!(overflows = a == INT64_MIN && b == -1)) {
        bool rounded_up = a % b && (a < 0) != (b < 0); /* Python rounds down, and C toward 0 */
        result = *sign == '/' ? a / b - rounded_up : a % b + (rounded_up ? b : 0);
    }
    if (overflows)
        work_fail(work, "an integer needs over 64 bits");
    return value_integer(result);
}

static Value arithmetic(Work *work, const char *sign, Value a, Value b)
{
    double x = value_number(a), y = value_number(b);
    bool is_power = text_equal(sign, "**");
    if (value_is_whole(a) && value_is_whole(b) && !text_equal(sign, "/") && !(is_power && y < 0))
        return whole_arithmetic(work, sign, a.integer, b.integer);
    if (text_among(sign, "//|%"))
        work_fail(work, "%s is not implemented for floats", sign);
    double result = is_power       ? pow(x, y)
                    : *sign == '+' ? x + y
                    : *sign == '-' ? x - y
                    : *sign == '*' ? x * y
                    : y != 0       ? x / y
                                   : NAN;
    if (!isfinite(result))
        work_fail(work, "%s gives no finite number", sign);
    return (Value){VALUE_REAL, .real = result};
}

static bool is_sequence(Value value)
{
    return value.type >= VALUE_STRING && value.type <= VALUE_TUPLE;
}

/* `a` that many times, and then `b`, which is of its type or else undefined. */
static Value join(Work *work, Value a, int64_t times, Value b)
{
    Writer text = {.work = work};
    Value list = {.type = a.type};
    work_spend(work, (size_t)times);
    for (int64_t turn = 0; turn < times + value_is_given(b); turn++) {
        Value part = turn < times ? a : b;
        if (a.type == VALUE_STRING)
            writer_add(&text, part);
        for (size_t i = 0; a.type != VALUE_STRING && i < part.length; i++)
            list_add(work, &list, part.items[i]);
    }
    return a.type == VALUE_STRING ? writer_string(&text) : list;
}

static Value escaped(Work *work, Value text)
{
    static const char *const pairs[][2] = {
        {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}};
    for (size_t i = 0; !text.is_markup && i < COUNT_OF(pairs); i++)
        text = string_replace(work, text, value_string(pairs[i][0]), value_string(pairs[i][1]),
                              UNDEFINED);
    return text;
}

/* Jinja2 does this even where it escapes nothing else. */
static Value add_markup(Work *work, Value a, Value b)
{
    Value sum = join(work, escaped(work, a), 1, escaped(work, b));
    sum.is_markup = true;
    return sum;
}

Value operator_binary(Work *work, const char *sign, Value a, Value b)
{
    if (*sign == '~')
        return join(work, print_value(work, a), 1, print_value(work, b));
    if (value_is_number(a) && value_is_number(b))
        return arithmetic(work, sign, a, b);
    if (*sign == '+' && is_sequence(a) && a.type == b.type)
        return a.is_markup || b.is_markup ? add_markup(work, a, b) : join(work, a, 1, b);
    if (text_equal(sign, "*") && is_sequence(a) && value_is_whole(b))
        return join(work, a, MAX(b.integer, 0), UNDEFINED);
    if (text_equal(sign, "*") && is_sequence(b) && value_is_whole(a))
        return join(work, b, MAX(a.integer, 0), UNDEFINED);
    if (*sign == '%' && a.type == VALUE_STRING)
        work_fail(work, "formatting with %% is not implemented");
    value_refuse(work, value_is_number(a) || is_sequence(a) ? b : a,
                 text_label("this %s", sign).text);
}

static bool contains(Work *work, Value whole, Value part)
{
    if (whole.type == VALUE_STRING)
        return string_find(work, whole, value_need_string(work, part, "`in` a string"), 0) !=
               SIZE_MAX;
    Value list = value_items(work, whole);
    for (size_t i = 0; i < list.length; i++)
        if (value_equal(work, list.items[i], part))
            return true;
    return false;
}

bool operator_compare(Work *work, const char *sign, Value a, Value b)
{
    if (*sign == 'i' || *sign == 'n')
        return contains(work, b, a) == (*sign == 'i');
    if (*sign == '=' || *sign == '!')
        return value_equal(work, a, b) == (*sign == '=');
    int order = value_order(work, a, b);
    return order ? (order < 0) == (*sign == '<') : sign[1] == '=';
}

static Value loop_attribute(Work *work, Value loop, Value name)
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
    work_fail(work, "loop.%s is not implemented", value_excerpt(name).text);
}

static Value missing(Value key)
{
    return key.type == VALUE_STRING ? (Value){VALUE_UNDEFINED, key.length, .text = key.text}
                                    : UNDEFINED;
}

Value operator_attribute(Work *work, Value owner, Value name)
{
    if (owner.type == VALUE_UNDEFINED)
        value_refuse(work, owner, "an attribute");
    if (owner.type == VALUE_LOOP)
        return loop_attribute(work, owner, name);
    const Builtin *method = owner.type == VALUE_STRING ? builtin_find(string_methods, name)
                            : owner.type == VALUE_DICT ? builtin_find(dict_methods, name)
                                                       : NULL;
    if (method)
        return (Value){VALUE_FUNCTION, .inner = value_box(work, owner), .builtin = method};
    if (owner.type == VALUE_NAMESPACE)
        owner = *owner.inner;
    const Value *found = owner.type == VALUE_DICT ? dict_find(work, owner, name) : NULL;
    return found ? *found : missing(name);
}

Value operator_item(Work *work, Value owner, Value key)
{
    const Value *found = owner.type == VALUE_DICT ? dict_find(work, owner, key) : NULL;
    if (found)
        return *found;
    if (key.type == VALUE_STRING)
        return operator_attribute(work, owner, key);
    if (owner.type == VALUE_UNDEFINED || owner.type == VALUE_VIEW)
        value_refuse(work, owner, "an index");
    if (!is_sequence(owner) || !value_is_whole(key))
        return UNDEFINED;
    Value list = owner.type == VALUE_STRING ? value_items(work, owner) : owner;
    int64_t count = (int64_t)list.length, at = key.integer + (key.integer < 0 ? count : 0);
    return at >= 0 && at < count ? list.items[at] : UNDEFINED;
}

/* A bound, from the start, and no further than one step beyond the items. */
static int64_t slice_bound(Work *work, Value bound, int64_t count, bool backward, int64_t usual)
{
    if (bound.type == VALUE_NONE)
        return usual;
    int64_t at = value_need_integer(work, bound, "a slice");
    return CLAMP(at + (at < 0 ? count : 0), -(int64_t)backward, count - backward);
}

Value operator_slice(Work *work, Value owner, Value start, Value stop, Value step)
{
    if (!is_sequence(owner))
        value_refuse(work, owner, "a slice");
    Value all = value_items(work, owner), list = {.type = owner.type};
    int64_t count = (int64_t)all.length;
    int64_t by = step.type == VALUE_NONE ? 1 : value_need_integer(work, step, "a slice");
    if (!by)
        work_fail(work, "a slice's step is zero");
    by = CLAMP(by, -count - 1, count + 1);
    bool backward = by < 0;
    int64_t at = slice_bound(work, start, count, backward, backward ? count - 1 : 0);
    int64_t end = slice_bound(work, stop, count, backward, backward ? -1 : count);
    Writer text = {.work = work};
    for (; backward ? at > end : at < end; at += by) {
        if (owner.type == VALUE_STRING)
            writer_add(&text, all.items[at]);
        else
            list_add(work, &list, all.items[at]);
    }
    return owner.type == VALUE_STRING ? writer_string(&text) : list;
}
