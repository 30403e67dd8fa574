/* A stack of hidden layers: linear, norm, activation and dropout, as the recipe sets them. */
#ifndef STOKER_MODELS_STACK_H
#define STOKER_MODELS_STACK_H

#include "engine/nn/onnx_layers.h"
#include "engine/recipe/recipe.h"

typedef struct Hidden {
    Linear linear;
    Norm norm;
    bool residual;
} Hidden;

typedef struct Stack {
    Hidden *hidden;
    size_t depth, width; /* `width` is the output's */
    Activation activation;
    const ModelSettings *settings; /* its dropout may change during a run */
} Stack;

typedef Linear (*LinearDeclarer)(Parameters *parameters, const char *name, size_t inputs,
                                 size_t outputs);

/* Its layers are "LAYER 1" and so on, and its parameters "NAME.0.linear.weight" and so on. */
Stack stack_declare(Parameters *parameters, const ModelSettings *settings, const char *layer,
                    const char *name, size_t inputs, IntegerList widths, LinearDeclarer declare);
/*
 * Like stack_declare, for an ensemble, whose members share each layer's name. Members count from 0,
 * and the parameters of member 1 and later start with "member.1." and so on.
 */
void stacks_declare(Stack *stacks, size_t members, Parameters *parameters,
                    const ModelSettings *settings, const char *layer, const char *name,
                    size_t inputs, IntegerList widths, LinearDeclarer declare);
Label stack_member_name(size_t member, const char *name);
Tensor *stack_forward(Tape *tape, const Stack *stack, Tensor *x);
OnnxValue stack_to_onnx(OnnxNet net, const Stack *stack, OnnxValue x);
/* The layers' widths, such as "-512-256". */
Label stack_summary(const Stack *stack);

#endif
