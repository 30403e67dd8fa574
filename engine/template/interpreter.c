#include "engine/template/interpreter.h"

#include "engine/template/builtins.h"

typedef enum Flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } Flow;

static Value evaluate(Interpreter *in, const Node *node);
static Flow execute(Interpreter *in, const Node *node);

/* Makes a scope within `outer` the current one, and returns the one to go back to. */
static Scope *open_scope(Interpreter *in, Scope *outer)
{
    Scope *before = in->scope;
    in->scope = context_alloc(&in->context, 1, sizeof(Scope));
    *in->scope = (Scope){{.type = VALUE_DICT}, outer};
    return before;
}

static Flow execute_scoped(Interpreter *in, const Node *body)
{
    Scope *before = open_scope(in, in->scope);
    Flow flow = execute(in, body);
    in->scope = before;
    return flow;
}

static Value look_up(Interpreter *in, Value name)
{
    for (const Scope *scope = in->scope; scope; scope = scope->outer) {
        const Value *found = dict_find(&in->context, scope->names, name);
        context_spend(&in->context, 1);
        if (found)
            return *found;
    }
    const Builtin *function = builtin_find(template_functions, name);
    return function ? (Value){VALUE_FUNCTION, .builtin = function}
                    : (Value){VALUE_UNDEFINED, name.length, .text = name.text};
}

static Value call_macro(Interpreter *in, Value macro, Arguments arguments)
{
    Context *context = &in->context;
    const Node *node = macro.macro;
    Scope *before = open_scope(in, macro.scope);
    size_t taken = 0;
    for (size_t i = 0; i + 1 < node->count; i++) {
        const Node *parameter = node->parts[i + 1];
        const Value *given = i < arguments.positional.length
                                 ? arguments.positional.items + i
                                 : dict_find(context, arguments.named, parameter->value);
        taken += given != NULL;
        Value value = given                 ? *given
                      : parameter->parts[0] ? evaluate(in, parameter->parts[0])
                                            : UNDEFINED;
        dict_set(context, &in->scope->names, parameter->value, value);
    }
    if (taken < arguments.positional.length + arguments.named.length)
        context_fail(context, "the macro %s does not take these arguments",
                     value_excerpt(node->value).text);
    Value result = evaluate(in, node->parts[0]);
    in->scope = before;
    return result;
}

/* Adds a keyword argument: name=value, or **value if there is no name. */
static void name_arguments(Context *context, Value *named, Value name, Value value)
{
    if (name.type == VALUE_UNDEFINED) {
        if (value.type != VALUE_DICT)
            value_refuse(context, value, "**");
        for (size_t i = 0; i < value.length; i++)
            name_arguments(context, named, value_need_string(context, value.items[2 * i], "**"),
                           value.items[2 * i + 1]);
    } else if (dict_find(context, *named, name)) {
        context_fail(context, "the argument \"%s\" is given twice", value_excerpt(name).text);
    } else {
        dict_set(context, named, name, value);
    }
}

/* A call, a filter or a test. */
static Value evaluate_call(Interpreter *in, const Node *node)
{
    Context *context = &in->context;
    const Node *callee = node->parts[0];
    Value first = evaluate(in, callee);
    Arguments arguments = {{.type = VALUE_LIST}, {.type = VALUE_DICT}};
    for (size_t i = 1; i < node->count; i++) {
        const Node *part = node->parts[i];
        if (part->kind == NODE_KEYWORD)
            name_arguments(context, &arguments.named, part->value, evaluate(in, part->parts[0]));
        else
            list_add(context, &arguments.positional, evaluate(in, part));
    }
    context->line = node->line;
    if (node->kind != NODE_CALL)
        return builtin_apply(context, node->kind == NODE_TEST ? template_tests : template_filters,
                             node->value, first, arguments);
    if (first.type == VALUE_MACRO)
        return call_macro(in, first, arguments);
    if (first.type == VALUE_FUNCTION)
        return builtin_call(context, first.builtin, first.inner ? *first.inner : UNDEFINED,
                            arguments);
    if (first.type == VALUE_UNDEFINED && first.length)
        context_fail(context, "the %s \"%s\" is not implemented",
                     callee->kind == NODE_NAME ? "function" : "method", value_excerpt(first).text);
    value_refuse(context, first, "a call");
}

static Value evaluate_members(Interpreter *in, const Node *node)
{
    Value value = {.type = node->kind == NODE_DICT   ? VALUE_DICT
                           : node->kind == NODE_LIST ? VALUE_LIST
                                                     : VALUE_TUPLE};
    for (size_t i = 0; i < node->count; i++) {
        Value member = evaluate(in, node->parts[i]);
        if (node->kind == NODE_DICT)
            dict_set(&in->context, &value, member, evaluate(in, node->parts[++i]));
        else
            list_add(&in->context, &value, member);
    }
    return value;
}

/* An operator that needs all of its operands. */
static Value evaluate_operator(Interpreter *in, const Node *node)
{
    Context *context = &in->context;
    Value at[4] = {0};
    for (size_t i = 0; i < node->count; i++)
        at[i] = node->parts[i] ? evaluate(in, node->parts[i]) : (Value){.type = VALUE_NONE};
    switch (node->kind) {
    case NODE_ATTRIBUTE:
        return operator_attribute(context, at[0], node->value);
    case NODE_ITEM:
        return operator_item(context, at[0], at[1]);
    case NODE_SLICE:
        return operator_slice(context, at[0], at[1], at[2], at[3]);
    case NODE_NOT:
        return value_boolean(!value_is_true(at[0]));
    case NODE_SIGN:
        if (!value_is_number(at[0]))
            value_refuse(context, at[0], "a sign");
        return operator_binary(context, "*", at[0],
                               value_integer(*node->value.text == '-' ? -1 : 1));
    default:
        return operator_binary(context, node->value.text, at[0], at[1]);
    }
}

static Value evaluate_comparison(Interpreter *in, const Node *node)
{
    Value left = evaluate(in, node->parts[0]);
    for (size_t i = 1; i < node->count; i++) {
        Value right = evaluate(in, node->parts[i]->parts[0]);
        if (!operator_compare(&in->context, node->parts[i]->value.text, left, right))
            return value_boolean(false);
        left = right;
    }
    return value_boolean(true);
}

static Value capture(Interpreter *in, const Node *body)
{
    Writer text = {.context = &in->context}, *out = in->out;
    in->out = &text;
    execute_scoped(in, body);
    in->out = out;
    return writer_string(&text);
}

static Value evaluate_kind(Interpreter *in, const Node *node)
{
    switch (node->kind) {
    case NODE_CONSTANT:
        return node->value;
    case NODE_NAME:
        return look_up(in, node->value);
    case NODE_LIST:
    case NODE_TUPLE:
    case NODE_DICT:
        return evaluate_members(in, node);
    case NODE_CALL:
    case NODE_FILTER:
    case NODE_TEST:
        return evaluate_call(in, node);
    case NODE_AND:
    case NODE_OR: {
        Value left = evaluate(in, node->parts[0]);
        return value_is_true(left) == (node->kind == NODE_OR) ? left : evaluate(in, node->parts[1]);
    }
    case NODE_COMPARE:
        return evaluate_comparison(in, node);
    case NODE_CHOICE: {
        const Node *chosen = node->parts[value_is_true(evaluate(in, node->parts[0])) ? 1 : 2];
        return chosen ? evaluate(in, chosen) : UNDEFINED;
    }
    case NODE_CAPTURE:
        return capture(in, node->parts[0]);
    default:
        return evaluate_operator(in, node);
    }
}

static Value evaluate(Interpreter *in, const Node *node)
{
    in->context.line = node->line;
    context_enter(&in->context);
    Value value = evaluate_kind(in, node);
    context_leave(&in->context);
    return value;
}

static void assign(Interpreter *in, const Node *target, Value value)
{
    Context *context = &in->context;
    if (target->kind == NODE_NAME) {
        dict_set(context, &in->scope->names, target->value, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        Value owner = evaluate(in, target->parts[0]);
        if (owner.type != VALUE_NAMESPACE)
            value_refuse(context, owner, "setting an attribute");
        dict_set(context, owner.inner, target->value, value);
    } else {
        Value list = value_items(context, value);
        if (list.length != target->count)
            context_fail(context, "%zu values cannot go into %zu names", list.length,
                         target->count);
        for (size_t i = 0; i < list.length; i++)
            assign(in, target->parts[i], list.items[i]);
    }
}

/* The items that a loop's own `if` lets through. */
static Value choose_items(Interpreter *in, const Node *node)
{
    Value all = value_items(&in->context, evaluate(in, node->parts[1])),
          kept = {.type = VALUE_LIST};
    if (!node->parts[2])
        return all;
    Scope *before = open_scope(in, in->scope);
    for (size_t i = 0; i < all.length; i++) {
        assign(in, node->parts[0], all.items[i]);
        if (value_is_true(evaluate(in, node->parts[2])))
            list_add(&in->context, &kept, all.items[i]);
    }
    in->scope = before;
    return kept;
}

static Flow execute_loop(Interpreter *in, const Node *node)
{
    Value *list = value_box(&in->context, choose_items(in, node));
    Flow flow = FLOW_ON;
    bool completed = false; /* Jinja runs the `else` unless an iteration reached the body's end */
    for (size_t i = 0; flow != FLOW_BREAK && i < list->length; i++) {
        Scope *before = open_scope(in, in->scope);
        assign(in, node->parts[0], list->items[i]);
        dict_set(&in->context, &in->scope->names, value_string("loop"),
                 (Value){VALUE_LOOP, i, .inner = list});
        flow = execute(in, node->parts[3]);
        completed |= flow == FLOW_ON;
        in->scope = before;
    }
    return completed || !node->parts[4] ? FLOW_ON : execute_scoped(in, node->parts[4]);
}

static void execute_generation(Interpreter *in, const Node *node)
{
    size_t start = in->out->length;
    execute_scoped(in, node->parts[0]);
    if (in->out != &in->page)
        return; /* captured text has no known place in the output */
    in->generated =
        context_grow(&in->context, in->generated, in->generated_count, sizeof(TextSpan));
    in->generated[in->generated_count++] = (TextSpan){start, in->out->length};
}

static Flow execute_kind(Interpreter *in, const Node *node)
{
    Flow flow = FLOW_ON;
    switch (node->kind) {
    case NODE_BODY:
        for (size_t i = 0; flow == FLOW_ON && i < node->count; i++)
            flow = execute(in, node->parts[i]);
        break;
    case NODE_IF:
        for (size_t i = 0; i < node->count; i += 2)
            if (!node->parts[i] || value_is_true(evaluate(in, node->parts[i])))
                return execute(in, node->parts[i + 1]);
        break;
    case NODE_FOR:
        return execute_loop(in, node);
    case NODE_SET:
        assign(in, node->parts[0], evaluate(in, node->parts[1]));
        break;
    case NODE_MACRO:
        dict_set(&in->context, &in->scope->names, node->value,
                 (Value){VALUE_MACRO, .macro = node, .scope = in->scope});
        break;
    case NODE_GENERATION:
        execute_generation(in, node);
        break;
    case NODE_BREAK:
        return FLOW_BREAK;
    case NODE_CONTINUE:
        return FLOW_CONTINUE;
    default:
        writer_add(in->out, print_value(&in->context, evaluate(in, node)));
    }
    return flow;
}

static Flow execute(Interpreter *in, const Node *node)
{
    context_enter(&in->context);
    Flow flow = execute_kind(in, node);
    context_leave(&in->context);
    return flow;
}

void interpreter_run(Interpreter *interpreter, const Node *body)
{
    interpreter->page = (Writer){.context = &interpreter->context};
    interpreter->out = &interpreter->page;
    execute_scoped(interpreter, body);
}
