/* Hidden layers of linear, norm, activation and dropout, as the recipe has them. */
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
    size_t depth, width; /* the second: of its output */
    Activation activation;
    const ModelSettings *settings; /* its dropout may change during a run */
} Stack;

typedef Linear (*LinearDeclarer)(Parameters *parameters, const char *name, size_t inputs,
                                 size_t outputs);

/* Its layers are "LAYER 1" and so on, and its parameters "NAME.0.linear.weight" and so on. */
Stack stack_declare(Parameters *parameters, const ModelSettings *settings, const char *layer,
                    const char *name, size_t inputs, IntegerList widths, LinearDeclarer declare);
/* The same for an ensemble, whose members share each layer's name. The parameters of member 1 and
 * later ones, from 0, start with "member.1." and so on. */
void stacks_declare(Stack *stacks, size_t members, Parameters *parameters,
                    const ModelSettings *settings, const char *layer, const char *name,
                    size_t inputs, IntegerList widths, LinearDeclarer declare);
Label stack_member_name(size_t member, const char *name);
Tensor *stack_forward(Tape *tape, const Stack *stack, Tensor *x);
OnnxValue stack_to_onnx(OnnxNet net, const Stack *stack, OnnxValue x);
/* "-512-256" */
Label stack_summary(const Stack *stack);

#endif
