#include "engine/models/stack.h"

static Activation activation_named(const char *name)
{
    if (text_equal(name, "relu"))
        return ACTIVATION_RELU;
    return text_equal(name, "gelu") ? ACTIVATION_GELU : ACTIVATION_TANH;
}

static NormKind norm_named(const char *name)
{
    if (text_equal(name, "none"))
        return NORM_NONE;
    return text_equal(name, "batch") ? NORM_BATCH : NORM_LAYER;
}

Label stack_member_name(size_t member, const char *name)
{
    return member ? text_label("member.%zu.%s", member, name) : text_label("%s", name);
}

static void add_hidden(Stack *stack, Parameters *parameters, const char *name, size_t width,
                       LinearDeclarer declare)
{
    size_t i = stack->depth++;
    Hidden *hidden = &stack->hidden[i];
    hidden->linear =
        declare(parameters, text_label("%s.%zu.linear", name, i).text, stack->width, width);
    hidden->norm = norm_declare(parameters, text_label("%s.%zu.norm", name, i).text,
                                norm_named(stack->settings->norm), width);
    hidden->residual = stack->settings->residual && width == stack->width;
    stack->width = width;
}

void stacks_declare(Stack *stacks, size_t members, Parameters *parameters,
                    const ModelSettings *settings, const char *layer, const char *name,
                    size_t inputs, IntegerList widths, LinearDeclarer declare)
{
    for (size_t m = 0; m < members; m++) {
        stacks[m] = (Stack){arena_alloc(&parameters->arena, widths.count, sizeof(Hidden)), 0,
                            inputs, activation_named(settings->activation), settings};
        parameters->failed |= !stacks[m].hidden;
    }
    for (size_t i = 0; !parameters->failed && i < widths.count; i++) {
        parameters_begin_layer(parameters, text_label("%s %zu", layer, i + 1).text);
        for (size_t m = 0; m < members; m++)
            add_hidden(&stacks[m], parameters, stack_member_name(m, name).text,
                       (size_t)widths.items[i], declare);
    }
}

Stack stack_declare(Parameters *parameters, const ModelSettings *settings, const char *layer,
                    const char *name, size_t inputs, IntegerList widths, LinearDeclarer declare)
{
    Stack stack;
    stacks_declare(&stack, 1, parameters, settings, layer, name, inputs, widths, declare);
    return stack;
}

static Tensor *hidden_forward(Tape *tape, const Stack *stack, const Hidden *hidden, Tensor *x)
{
    Tensor *y;
    if (hidden->norm.kind == NORM_NONE) {
        y = linear_forward(tape, &hidden->linear, x, stack->activation, stack->settings->dropout);
    } else {
        y = linear_forward(tape, &hidden->linear, x, ACTIVATION_NONE, 0);
        y = norm_forward(tape, &hidden->norm, y);
        y = activation_forward(tape, y, stack->activation, stack->settings->dropout);
    }
    return hidden->residual ? add_forward(tape, x, y) : y;
}

Tensor *stack_forward(Tape *tape, const Stack *stack, Tensor *x)
{
    for (size_t i = 0; i < stack->depth; i++)
        x = hidden_forward(tape, stack, &stack->hidden[i], x);
    return x;
}

OnnxValue stack_to_onnx(OnnxNet net, const Stack *stack, OnnxValue x)
{
    for (const Hidden *hidden = stack->hidden; hidden < stack->hidden + stack->depth; hidden++) {
        OnnxValue y = norm_to_onnx(net, &hidden->norm, linear_to_onnx(net, &hidden->linear, x));
        y = activation_to_onnx(net, stack->activation, y);
        x = hidden->residual ? ONNX(net.onnx, "Add", x, y) : y;
    }
    return x;
}

Label stack_summary(const Stack *stack)
{
    Label label = {""};
    for (size_t i = 0; i < stack->depth && stack->hidden[i].linear.weight; i++)
        text_append(label.text, sizeof label, "-%zu", stack->hidden[i].linear.weight->tensor.rows);
    return label;
}
