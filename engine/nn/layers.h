/* The layers that models are made of. Each has a struct of parameters, a function that declares
 * them under PyTorch's names and with its initial values, and a forward pass that records on the
 * tape. Tensors are [rows, features].
 *
 * Under mixed precision a layer takes its inputs in either form, and casts them to the one that it
 * computes in. */
#ifndef STOKER_NN_LAYERS_H
#define STOKER_NN_LAYERS_H

#include "engine/nn/parameters.h"
#include "engine/nn/tape.h"

typedef struct Linear {
    Parameter *weight; /* [outputs, inputs] */
    Parameter *bias;   /* may be NULL */
    Parameter *scales; /* NULL, or a factor for each input */
} Linear;

Linear linear_declare(Parameters *parameters, const char *name, size_t inputs, size_t outputs);
Linear linear_declare_from(Parameters *parameters, const char *name, size_t inputs, size_t outputs,
                           Initializer weights, Initializer biases);
Linear linear_declare_unbiased(Parameters *parameters, const char *name, size_t inputs,
                               size_t outputs, Initializer weights);
/* dropout(activation(x W' + b)) */
Tensor *linear_forward(Tape *tape, const Linear *linear, Tensor *x, Activation activation,
                       double dropout);

/* The same with no activation, for several layers of one input, with their outputs side by side. It
 * takes one matmul, so they must be adjacent: trained, and with their weights end to end, as are
 * their biases. */
bool linears_are_adjacent(const Linear *const *linears, size_t count);
Tensor *linears_forward(Tape *tape, const Linear *const *linears, size_t count, Tensor *x);

/* x W' alone. `owner` is W's parameter, if it has one. */
Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x);

/* x itself, if it has that form already. */
Tensor *cast_forward(Tape *tape, Tensor *x, FloatForm form);

/* dropout(activation(x)) */
Tensor *activation_forward(Tape *tape, Tensor *x, Activation activation, double dropout);

Tensor *add_forward(Tape *tape, Tensor *a, Tensor *b);
/* The same in the memory of b, whose values no backward pass may need. */
Tensor *add_onto(Tape *tape, Tensor *a, Tensor *b);
/* silu(gate) up, of SwiGLU. Nothing else may use either. */
Tensor *gate_forward(Tape *tape, Tensor *gate, Tensor *up);
/* scale x + constants, in the memory of the constants. Both are in 32 bits. */
Tensor *scale_onto(Tape *tape, Tensor *constants, Tensor *x, double scale);

typedef enum NormKind { NORM_NONE, NORM_BATCH, NORM_LAYER, NORM_RMS } NormKind;

typedef struct Norm {
    NormKind kind;
    float eps;
    Parameter *gain, *shift;
    Parameter *running_mean, *running_variance; /* batch norm's */
} Norm;

Norm norm_declare(Parameters *parameters, const char *name, NormKind kind, size_t features);
Tensor *norm_forward(Tape *tape, const Norm *norm, Tensor *x);
/* norm(residual + dropout(linear(x))), for a layer norm and a linear layer with a bias. All that
 * follows the matmul is one pass over memory. */
Tensor *residual_norm_forward(Tape *tape, const Norm *norm, Tensor *residual, const Linear *linear,
                              Tensor *x, double dropout);

typedef struct Embedding {
    Parameter *table; /* [ids, width] */
} Embedding;

Embedding embedding_declare(Parameters *parameters, const char *name, size_t ids, size_t width,
                            double deviation);
/* Each row of `dense`, which gets no gradient, followed by the vectors of that row's ids.
 * ids: [rows, fields], on the host; no two fields may use the same id. */
Tensor *embedding_forward(Tape *tape, const Embedding *embedding, Tensor *dense, const int32_t *ids,
                          size_t fields);

/* Some rows of a matrix, in any order and with repeats. */
typedef struct Selection {
    const int32_t *rows; /* on the device */
    size_t count;
    size_t first_row; /* the result's */
} Selection;

Selection selection_upload(Tape *tape, const int32_t *rows, size_t count, size_t first_row);
Tensor *select_forward(Tape *tape, Tensor *x, Selection selection);
Tensor *embedding_select(Tape *tape, const Embedding *embedding, Selection ids, FloatForm form);

typedef struct Criterion {
    LossKind kind;
    float smoothing;
    const float *class_weights; /* on the device, or NULL */
} Criterion;

/* Writes each row's loss where the pass wants that part and, when training, starts the gradient of
 * `weight` times its mean over the whole batch. `targets` get no gradient. */
void loss_forward(Tape *tape, const Criterion *criterion, Tensor *outputs, Tensor *targets,
                  size_t part, double weight);

/* The cross-entropy of the logits x table' + bias, one row for each token to predict. The logits
 * are made a slice at a time, and are gone when it returns. `bias` may be NULL. */
void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing);

#endif
