#include "engine/template/value.h"

enum { COMPARED_PER_STEP = 64 };

Label value_excerpt(Value value)
{
    return text_excerpt(
        text_label("%.*s", (int)MIN(value.length, sizeof(Label)), value.length ? value.text : "")
            .text);
}

void value_refuse(Context *context, Value value, const char *use)
{
    static const char *const names[] = {
        "an undefined value", "none",        "a boolean", "an integer",        "a float",
        "a string",           "a list",      "a tuple",   "a range or a view", "a dict",
        "a generator",        "a namespace", "a loop",    "a macro",           "a function"};
    if (value.type == VALUE_UNDEFINED && value.length)
        context_fail(context, "\"%s\" is undefined", value_excerpt(value).text);
    context_fail(context, "%s cannot take %s", use, names[value.type]);
}

int64_t value_need_integer(Context *context, Value value, const char *use)
{
    if (!value_is_whole(value))
        value_refuse(context, value, use);
    return value.integer;
}

Value value_need_string(Context *context, Value value, const char *use)
{
    if (value.type != VALUE_STRING)
        value_refuse(context, value, use);
    return value;
}

Value *value_box(Context *context, Value value)
{
    Value *box = context_alloc(context, 1, sizeof *box);
    *box = value;
    return box;
}

Value value_pair(Context *context, Value first, Value second)
{
    Value *items = context_alloc(context, 2, sizeof *items);
    items[0] = first;
    items[1] = second;
    return (Value){VALUE_TUPLE, 2, .items = items};
}

static Value string_from_json(Context *context, const json_t *json, Origin origin)
{
    size_t length = json_string_length(json);
    Origin *origins = origin ? context_alloc(context, length, sizeof *origins) : NULL;
    for (size_t i = 0; origins && i < length; i++)
        origins[i] = origin;
    return (Value){VALUE_STRING, length, .text = json_string_value(json), .origins = origins};
}

Value value_from_json(Context *context, const json_t *json, Origin origin)
{
    if (json_is_string(json))
        return string_from_json(context, json, origin);
    if (json_is_integer(json))
        return value_integer(json_integer_value(json));
    if (json_is_real(json))
        return (Value){VALUE_REAL, .real = json_real_value(json)};
    if (json_is_boolean(json))
        return value_boolean(json_is_true(json));
    if (!json_is_array(json) && !json_is_object(json))
        return (Value){.type = VALUE_NONE};
    Value value = {.type = json_is_array(json) ? VALUE_LIST : VALUE_DICT};
    const char *key;
    json_t *member;
    context_enter(context);
    for (size_t i = 0; i < json_array_size(json); i++)
        list_add(context, &value, value_from_json(context, json_array_get(json, i), origin));
    json_object_foreach ((json_t *)json, key, member)
        dict_set(context, &value, value_string(key),
                 value_from_json(context, member, text_equal(key, "role") ? 0 : origin));
    context_leave(context);
    return value;
}

bool value_is_true(Value value)
{
    if (value_is_number(value))
        return value_number(value) != 0;
    return value.type > VALUE_DICT || (value_is_given(value) && value.length);
}

static bool members_equal(Context *context, Value a, Value b)
{
    bool equal = true;
    context_enter(context);
    for (size_t i = 0; equal && i < a.length; i++) {
        const Value *other =
            a.type == VALUE_DICT ? dict_find(context, b, a.items[2 * i]) : b.items + i;
        equal =
            other && value_equal(context, a.items[a.type == VALUE_DICT ? 2 * i + 1 : i], *other);
    }
    context_leave(context);
    return equal;
}

bool value_equal(Context *context, Value a, Value b)
{
    context_spend(context, 1);
    if (value_is_number(a) && value_is_number(b))
        return value_order(context, a, b) == 0;
    if (a.type != b.type || !value_is_given(a))
        return a.type == b.type;
    if (a.type == VALUE_VIEW || a.type > VALUE_DICT)
        value_refuse(context, a, "a comparison");
    return a.length == b.length && (a.type == VALUE_STRING ? value_order(context, a, b) == 0
                                                           : members_equal(context, a, b));
}

int value_order(Context *context, Value a, Value b)
{
    if (value_is_number(a) && value_is_number(b)) {
        /* A long double holds every integer exactly. */
        long double x = a.type == VALUE_REAL ? a.real : (long double)a.integer;
        long double y = b.type == VALUE_REAL ? b.real : (long double)b.integer;
        return (x > y) - (x < y);
    }
    if (a.type != b.type || a.type < VALUE_STRING || a.type > VALUE_TUPLE)
        value_refuse(context, value_is_given(a) ? b : a, "this comparison");
    size_t shared = MIN(a.length, b.length);
    int order = 0;
    context_enter(context);
    if (a.type == VALUE_STRING) {
        context_spend(context, shared / COMPARED_PER_STEP);
        order = memcmp(a.text, b.text, shared);
    }
    for (size_t i = 0; a.type != VALUE_STRING && !order && i < shared; i++)
        if (!value_equal(context, a.items[i], b.items[i]))
            order = value_order(context, a.items[i], b.items[i]);
    context_leave(context);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

Value value_items(Context *context, Value value)
{
    Value list = {.type = VALUE_LIST};
    if (value_has_items(value)) {
        context_spend(context, value.length);
        list = (Value){VALUE_LIST, value.length, .items = value.items};
    } else if (value.type == VALUE_DICT) {
        for (size_t i = 0; i < value.length; i++)
            list_add(context, &list, value.items[2 * i]);
    } else if (value.type == VALUE_STRING) {
        for (size_t start = 0, at = 0; at < value.length; start = at) {
            string_next(value, &at);
            list_add(context, &list, string_part(value, start, at));
        }
    } else if (value.type == VALUE_GENERATOR) {
        if (value.inner->type != VALUE_LIST)
            context_fail(context, "a generator is iterated twice; add |list to it");
        list = *value.inner;
        *value.inner = UNDEFINED;
    } else if (value.type != VALUE_UNDEFINED) {
        value_refuse(context, value, "a loop");
    }
    return list;
}

void list_add(Context *context, Value *list, Value item)
{
    list->items = context_grow(context, list->items, list->length, sizeof item);
    list->items[list->length++] = item;
}

Value *dict_find(Context *context, Value dict, Value key)
{
    for (size_t i = 0; i < dict.length; i++)
        if (value_equal(context, dict.items[2 * i], key))
            return &dict.items[2 * i + 1];
    return NULL;
}

void dict_set(Context *context, Value *dict, Value key, Value value)
{
    if (key.type == VALUE_LIST || key.type == VALUE_DICT)
        value_refuse(context, key, "a dict's key");
    Value *place = dict_find(context, *dict, key);
    if (!place) {
        dict->items = context_grow(context, dict->items, dict->length, 2 * sizeof key);
        dict->items[2 * dict->length] = key;
        place = &dict->items[2 * dict->length++ + 1];
    }
    *place = value;
}

Value dict_pairs(Context *context, Value dict)
{
    Value pairs = {.type = VALUE_LIST};
    for (size_t i = 0; i < dict.length; i++)
        list_add(context, &pairs, (Value){VALUE_TUPLE, 2, .items = dict.items + 2 * i});
    return pairs;
}

/*
 * An insertion sort, because a comparison may fail and longjmp, which is not safe from within
 * qsort.
 */
Value pairs_sort(Context *context, Value pairs, bool reverse)
{
    Value sorted = {.type = VALUE_LIST};
    for (size_t i = 0; i < pairs.length; i++) {
        Value pair = pairs.items[i];
        list_add(context, &sorted, pair);
        for (size_t at = i; at > 0; at--) {
            int order = value_order(context, sorted.items[at - 1].items[0], pair.items[0]);
            context_spend(context, 1);
            if (reverse ? order >= 0 : order <= 0)
                break;
            sorted.items[at] = sorted.items[at - 1];
            sorted.items[at - 1] = pair;
        }
    }
    return sorted;
}
