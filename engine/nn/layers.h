/*
 * The layers that models are made of. Each has a struct of parameters, a function that declares
 * them under PyTorch's names and with PyTorch's initial values, and a forward pass that records on
 * the tape. Tensors are [rows, features].
 *
 * Under mixed precision a layer takes its inputs in either dtype, and casts them to the dtype that
 * it computes in.
 */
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
/* residual + dropout(x W' + b) */
Tensor *linear_onto(Tape *tape, const Linear *linear, Tensor *x, double dropout, Tensor *residual);

/*
 * linears_forward applies several linear layers to one input in a single matmul, with no
 * activation, and concatenates their outputs. The layers must be adjacent: trainable, with their
 * weights contiguous and their biases contiguous. Without `adds_bias`, the next operation must add
 * the biases.
 */
bool linears_are_adjacent(const Linear *const *linears, size_t count);
Tensor *linears_forward(Tape *tape, const Linear *const *linears, size_t count, Tensor *x,
                        bool adds_bias);

/* x W', with no bias. `owner` is W's parameter, or NULL. */
Tensor *project_forward(Tape *tape, Tensor *weight, const Parameter *owner, Tensor *x);

/* Converts x to `dtype`. Returns x itself if it already has that dtype. */
Tensor *cast_forward(Tape *tape, Tensor *x, DType dtype);

/* dropout(activation(x)) */
Tensor *activation_forward(Tape *tape, Tensor *x, Activation activation, double dropout);

Tensor *add_forward(Tape *tape, Tensor *a, Tensor *b);
/* a + b, written over b. No backward pass may need b's values. */
Tensor *add_onto(Tape *tape, Tensor *a, Tensor *b);
/* SwiGLU's silu(gate) * up. No other layer may use `gate` or `up`. They may be the same tensor,
 * which holds both side by side. */
Tensor *gate_forward(Tape *tape, Tensor *gate, Tensor *up);
/* scale * x + constants, written over `constants`. Both are fp32. */
Tensor *scale_onto(Tape *tape, Tensor *constants, Tensor *x, double scale);

typedef enum NormKind { NORM_NONE, NORM_BATCH, NORM_LAYER, NORM_RMS } NormKind;

typedef struct Norm {
    NormKind kind;
    float eps;
    Parameter *gain, *shift;
    Parameter *running_mean, *running_variance; /* only for batch norm */
} Norm;

Norm norm_declare(Parameters *parameters, const char *name, NormKind kind, size_t features);
Tensor *norm_forward(Tape *tape, const Norm *norm, Tensor *x);
/*
 * norm(residual + dropout(linear(x))), for a layer norm and a linear layer with a bias. Everything
 * after the matmul is fused into one kernel.
 */
Tensor *residual_norm_forward(Tape *tape, const Norm *norm, Tensor *residual, const Linear *linear,
                              Tensor *x, double dropout);

typedef struct Embedding {
    Parameter *table; /* [ids, width] */
} Embedding;

Embedding embedding_declare(Parameters *parameters, const char *name, size_t ids, size_t width,
                            double deviation);
/*
 * Returns each row of `dense` followed by the embeddings of that row's ids. `dense` gets no
 * gradient. ids: [rows, fields], on the host. No two fields may use the same id.
 */
Tensor *embedding_forward(Tape *tape, const Embedding *embedding, Tensor *dense, const int32_t *ids,
                          size_t fields);

/* Row indices to gather from a matrix, in any order and possibly repeated. */
typedef struct Selection {
    const int32_t *rows; /* on the device */
    size_t count;
    size_t first_row; /* the result's Tensor.first_row */
} Selection;

Selection selection_upload(Tape *tape, const int32_t *rows, size_t count, size_t first_row);
/* The same for tokens. It selects row 0 for the padding: see tape_token_rows. */
Selection selection_of_tokens(Tape *tape, const int32_t *rows, size_t count, size_t first_row);
Tensor *select_forward(Tape *tape, Tensor *x, Selection selection);
Tensor *embedding_select(Tape *tape, const Embedding *embedding, Selection ids, DType dtype);

typedef struct Criterion {
    LossKind kind;
    float smoothing;
    const float *class_weights; /* on the device, or NULL */
} Criterion;

/*
 * Writes each row's loss to the pass's `losses` for term number `part`. When training, it also
 * seeds the backward pass with the gradient of `weight` times the mean over the whole batch.
 * `targets` get no gradient.
 */
void loss_forward(Tape *tape, const Criterion *criterion, Tensor *outputs, Tensor *targets,
                  size_t part, double weight);

/*
 * The cross-entropy of the logits x table' + bias, one row for each token to predict, and perhaps
 * padding after those. The logits are computed a slice of rows at a time, and are not kept. `bias`
 * may be NULL.
 */
void token_loss_forward(Tape *tape, const Embedding *words, Parameter *bias, Tensor *x,
                        const Tensor *targets, float smoothing);

#endif
