/* The layers that models are made of. Each has a struct of parameters, a function that declares
 * them under PyTorch's names and with its initial values, and a forward pass that records on the
 * tape. Tensors are [rows, features]. */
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

/* x W' alone. `owner` is W's parameter, if it has one. */
Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x);
/* For those who write layers: takes the gradient of x W' back to W, and to `dx`. */
void matmul_backward(Tape *tape, Tensor *weight, const Tensor *x, GradientSink dx, const float *dy);

/* dropout(activation(x)) */
Tensor *activation_forward(Tape *tape, Tensor *x, Activation activation, double dropout);

Tensor *add_forward(Tape *tape, Tensor *a, Tensor *b);
/* The same in the memory of b, whose values no backward pass may need. */
Tensor *add_onto(Tape *tape, Tensor *a, Tensor *b);
/* silu(gate) up, of SwiGLU. Nothing else may use either. */
Tensor *gate_forward(Tape *tape, Tensor *gate, Tensor *up);
/* scale x + constants, in the memory of the constants. */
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
Tensor *embedding_select(Tape *tape, const Embedding *embedding, Selection ids);

typedef struct Criterion {
    LossKind kind;
    float smoothing;
    const float *class_weights; /* on the device, or NULL */
} Criterion;

/* Writes each row's loss where the pass wants that part and, when training, starts the gradient of
 * `weight` times its mean over the whole batch. `targets` get no gradient. */
void loss_forward(Tape *tape, const Criterion *criterion, Tensor *outputs, const Tensor *targets,
                  size_t part, double weight);

/* The cross-entropy of the logits x table' + bias, one row for each token to predict. The logits
 * are made a slice at a time, and are gone when it returns. `bias` may be NULL. */
void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing);

#endif
