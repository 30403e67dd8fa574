/* Calling a builtin, and the built-in tests and functions. */
#include <time.h>

#include "engine/template/builtins.h"

enum { LONGEST_RANGE = 100000, LONGEST_TIME = 512, STEPS_PER_CALL = 4 };

const Builtin *builtin_find(const Builtin *table, Value name)
{
    for (; table->name; table++)
        if (name.length && *table->name == *name.text && value_spells(name, table->name))
            return table;
    return NULL;
}

static void bind(Call *call, const Builtin *builtin)
{
    Value positional = call->arguments.positional, named = call->arguments.named;
    size_t count = 0, taken = 0;
    for (const char *rest = builtin->parameters; *rest; count++) {
        Value name = {VALUE_STRING, strcspn(rest, " "), .text = rest};
        const Value *given = count < positional.length ? positional.items + count
                                                       : dict_find(call->context, named, name);
        if (given)
            call->at[count] = *given;
        else if (count < builtin->required)
            context_fail(call->context, "%s lacks an argument", call->name);
        taken += given != NULL;
        rest += name.length + (rest[name.length] == ' ');
    }
    if (taken < positional.length + named.length)
        context_fail(call->context, "%s is not implemented with these arguments", call->name);
}

Value builtin_call(Context *context, const Builtin *builtin, Value self, Arguments arguments)
{
    Call call = {context, builtin->name, builtin->variant, self, .arguments = arguments};
    context_spend(context, STEPS_PER_CALL);
    context_enter(context);
    if (builtin->parameters)
        bind(&call, builtin);
    Value result = builtin->run(&call);
    context_leave(context);
    return result;
}

Value builtin_apply(Context *context, const Builtin *table, Value name, Value self,
                    Arguments arguments)
{
    const Builtin *builtin = builtin_find(table, name);
    if (!builtin)
        context_fail(context, "the %s \"%s\" is not implemented",
                     table == template_tests ? "test" : "filter", value_excerpt(name).text);
    return builtin_call(context, builtin, self, arguments);
}

#define TYPE(name) (1 << VALUE_##name)
#define SEQUENCES (TYPE(UNDEFINED) | TYPE(STRING) | TYPE(LIST) | TYPE(TUPLE) | TYPE(DICT))

static Value is_of_type(const Call *call)
{
    return value_boolean(call->variant & 1 << call->self.type);
}

static Value is_boolean(const Call *call)
{
    return value_boolean(call->self.type == VALUE_BOOLEAN && call->self.integer == call->variant);
}

static Value has_remainder(const Call *call)
{
    Value by = *call->name == 'd' ? call->at[0] : value_integer(2);
    Value remainder = operator_binary(call->context, "%", call->self, by);
    return value_boolean(remainder.integer == call->variant);
}

enum { EQUAL, UNEQUAL, LESS, AT_MOST, GREATER, AT_LEAST, WITHIN };

static Value compares(const Call *call)
{
    static const char *const signs[] = {"==", "!=", "<", "<=", ">", ">=", "in"};
    return value_boolean(
        operator_compare(call->context, signs[call->variant], call->self, call->at[0]));
}

/* `sameas` is implemented only for Python's singletons: None, True and False. */
static Value is_same(const Call *call)
{
    Value other = call->at[0];
    if (other.type != VALUE_NONE && other.type != VALUE_BOOLEAN)
        value_refuse(call->context, other, call->name);
    return value_boolean(call->self.type == other.type &&
                         value_equal(call->context, call->self, other));
}

const Builtin template_tests[] = {
    {"defined", "", 0, is_of_type, ~TYPE(UNDEFINED)},
    {"undefined", "", 0, is_of_type, TYPE(UNDEFINED)},
    {"none", "", 0, is_of_type, TYPE(NONE)},
    {"string", "", 0, is_of_type, TYPE(STRING)},
    {"mapping", "", 0, is_of_type, TYPE(DICT)},
    {"boolean", "", 0, is_of_type, TYPE(BOOLEAN)},
    {"integer", "", 0, is_of_type, TYPE(INTEGER)},
    {"float", "", 0, is_of_type, TYPE(REAL)},
    {"number", "", 0, is_of_type, TYPE(BOOLEAN) | TYPE(INTEGER) | TYPE(REAL)},
    {"sequence", "", 0, is_of_type, SEQUENCES},
    {"iterable", "", 0, is_of_type, SEQUENCES | TYPE(VIEW) | TYPE(GENERATOR) | TYPE(LOOP)},
    {"callable", "", 0, is_of_type, TYPE(UNDEFINED) | TYPE(LOOP) | TYPE(MACRO) | TYPE(FUNCTION)},
    {"true", "", 0, is_boolean, true},
    {"false", "", 0, is_boolean, false},
    {"odd", "", 0, has_remainder, 1},
    {"even", "", 0, has_remainder, 0},
    {"divisibleby", "num", 1, has_remainder, 0},
    {"sameas", "other", 1, is_same, 0},
    {"in", "seq", 1, compares, WITHIN},
    {"==", "b", 1, compares, EQUAL},
    {"eq", "b", 1, compares, EQUAL},
    {"equalto", "b", 1, compares, EQUAL},
    {"!=", "b", 1, compares, UNEQUAL},
    {"ne", "b", 1, compares, UNEQUAL},
    {"<", "b", 1, compares, LESS},
    {"lt", "b", 1, compares, LESS},
    {"lessthan", "b", 1, compares, LESS},
    {"<=", "b", 1, compares, AT_MOST},
    {"le", "b", 1, compares, AT_MOST},
    {">", "b", 1, compares, GREATER},
    {"gt", "b", 1, compares, GREATER},
    {"greaterthan", "b", 1, compares, GREATER},
    {">=", "b", 1, compares, AT_LEAST},
    {"ge", "b", 1, compares, AT_LEAST},
    {0},
};

static Value range(const Call *call)
{
    Context *context = call->context;
    size_t given = call->arguments.positional.length;
    int64_t at = given > 1 ? value_need_integer(context, call->at[0], "range") : 0;
    int64_t stop = value_need_integer(context, call->at[given > 1], "range");
    int64_t step = given > 2 ? value_need_integer(context, call->at[2], "range") : 1;
    Value list = {.type = VALUE_VIEW};
    if (!step || call->arguments.named.length)
        context_fail(context, "range takes no step of zero, and no named argument");
    while (step > 0 ? at < stop : at > stop) {
        if (list.length == LONGEST_RANGE)
            context_fail(context, "a range is longer than %d", LONGEST_RANGE);
        list_add(context, &list, value_integer(at));
        if (__builtin_add_overflow(at, step, &at))
            break;
    }
    return list;
}

/* A dict or a namespace, from any dicts and then the named arguments. */
static Value gather(const Call *call)
{
    Value dict = {.type = VALUE_DICT}, positional = call->arguments.positional;
    for (size_t i = 0; i <= positional.length; i++) {
        Value from = i < positional.length ? positional.items[i] : call->arguments.named;
        if (from.type != VALUE_DICT)
            value_refuse(call->context, from, call->name);
        for (size_t pair = 0; pair < from.length; pair++)
            dict_set(call->context, &dict, from.items[2 * pair], from.items[2 * pair + 1]);
    }
    return call->variant == VALUE_DICT
               ? dict
               : (Value){VALUE_NAMESPACE, .inner = value_box(call->context, dict)};
}

static Value raise_exception(const Call *call)
{
    Value message = print_value(call->context, call->at[0]);
    call->context->raised = true;
    context_fail(call->context, "%.*s", (int)MIN(message.length, sizeof(Error)), message.text);
}

/*
 * strftime_now supports the directives that mean the same in C and in Python, whose time has no
 * zone here.
 */
static Value format_now(const Call *call)
{
    Value format = value_need_string(call->context, call->at[0], call->name);
    Writer out = {.context = call->context};
    struct tm now = {0};
    gmtime_r(&(time_t){call->context->now}, &now);
    context_spend(call->context, format.length);
    for (size_t at = 0; at < format.length;) {
        size_t start = at++;
        if (format.text[start] != '%') {
            writer_add(&out, string_part(format, start, at));
            continue;
        }
        at += at < format.length && format.text[at] == '-';
        if (at == format.length || !format.text[at] ||
            !strchr("aAbBcCdDeFHIjmMpRSTuUwWxXyY%", format.text[at]))
            context_fail(call->context, "this format of strftime_now is not implemented");
        char text[LONGEST_TIME] = "";
        strftime(text, sizeof text, value_excerpt(string_part(format, start, ++at)).text, &now);
        writer_put(&out, text);
    }
    return writer_string(&out);
}

const Builtin template_functions[] = {
    {"range", "start stop step", 1, range, 0},
    {"dict", NULL, 0, gather, VALUE_DICT},
    {"namespace", NULL, 0, gather, VALUE_NAMESPACE},
    {"raise_exception", "message", 1, raise_exception, 0},
    {"strftime_now", "format", 1, format_now, 0},
    {0},
};
