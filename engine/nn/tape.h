/*
 * The reverse-mode tape. Layers record a step as they run forward; tape_backward replays the steps
 * last to first. The tape owns every activation until the next tape_begin, which keeps the memory:
 * once the largest micro-batch has been seen, no allocator is called again.
 *
 * When memory runs out, the call returns NULL. A layer given a NULL input returns NULL, and
 * tape_check reports the failure, so a model's forward pass needs no error handling.
 */
#ifndef STOKER_NN_TAPE_H
#define STOKER_NN_TAPE_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"
#include "engine/nn/tensor.h"

typedef struct Tape Tape;

/* The settings of one micro-batch's forward and backward pass. */
typedef struct Pass {
    bool training;        /* record steps, apply dropout, use batch statistics */
    uint64_t dropout_key; /* the same for a whole update */
    size_t first_row;     /* the micro-batch's offset in the batch */
    double batch_weight;  /* what the sum of the batch's losses is divided by */
    bool repeated;        /* a second pass over the batch, which must not update the statistics */
    float *losses;        /* on the device: receives each row's loss, for each term of the loss */
    size_t part_stride;
    /* For the predicted tokens: their count in the batch, and where their results go. */
    double predicted_tokens;
    float *token_losses, *token_nll_and_hits;
    /* The ranks that split the micro-batch, or NULL. A rank that gets no row runs a padding row
     * with weight 0, so that it still takes part in every collective. */
    struct Ranks *ranks;
    bool is_padding;
    DType dtype; /* of activations, in the layers that can take bf16 */
} Pass;

/* The first member of the record in which a layer saves what its backward pass needs. */
typedef struct TapeStep {
    void (*backward)(Tape *tape, const struct TapeStep *step);
    Tensor *output;
    /* a parameter of the layer that this step computes gradients for, or NULL */
    const struct Parameter *owner;
    struct TapeStep *previous;
    /* NULL, or writes the same output again, from what the backward pass keeps anyway */
    void (*remake)(Backend *backend, const struct TapeStep *step, void *output);
} TapeStep;

typedef struct DeviceBlock {
    char *memory;
    size_t size, used, most_used;
} DeviceBlock;

/* Memory that a pass has finished with, and can reuse. */
typedef struct Spare {
    void *memory;
    size_t bytes;
} Spare;

enum { MOST_SPARES = 16 };

/* Start from {.backend = backend}. */
struct Tape {
    Backend *backend;
    Pass pass;
    uint64_t dropout_uses;
    TapeStep *last;
    Arena records;
    DeviceBlock *blocks;
    size_t block_count, block_capacity;
    Spare spares[MOST_SPARES];
    size_t spare_count;
    const void *adopted; /* the memory that the latest tape_add_gradient took over */
    /* Adapters' gradients that are not made yet (see adapted.c), and memory that only they need. */
    WeightGradients deferred;
    Spare of_deferred;
    size_t failed_bytes; /* the size of the allocation that failed, or 0 */
    Label input_error;   /* what a layer found wrong with this pass's input, or "" */
};

void tape_begin(Tape *tape, Pass pass);
void tape_backward(Tape *tape);
/* Runs the backward pass of one step. Parameters' gradients may wait for tape_finish_deferred. */
void tape_backward_step(Tape *tape, const TapeStep *step);
void tape_finish_deferred(Tape *tape);
bool tape_check(Tape *tape, Error *error);
void tape_free(Tape *tape);

/*
 * Frees the memory of an activation that the forward pass has finished with, if its step can make
 * it again. Only layers whose backward pass calls tape_data may have read it. `y` may be NULL.
 */
void tape_discard(Tape *tape, Tensor *y);

/* The owner of the first recorded step whose output is not finite, or NULL. */
const struct Parameter *tape_first_nonfinite(const Tape *tape);

/*
 * The rows for `count` tokens. In training on a GPU, that is rounded up to a bucket, so that
 * batches of ragged text repeat their shapes, and replay as graphs. The rows of padding get no
 * gradient.
 */
size_t tape_token_rows(const Tape *tape, size_t count);

/* A copy of host memory on the device. */
void *tape_upload(Tape *tape, const void *host, size_t bytes);
Tensor *tape_input(Tape *tape, const float *host, size_t rows, size_t columns);

/* The remaining functions are for use in layers. */

void *tape_bytes(Tape *tape, size_t bytes);
/* Keeps memory that is no longer needed for the next request of that size, while it is in the
 * cache. */
void tape_spare(Tape *tape, void *memory, size_t bytes);
/* The tensor's data, made again if it was discarded. NULL when out of memory. */
void *tape_data(Tape *tape, Tensor *tensor);
float *tape_floats(Tape *tape, size_t count);
/* An uninitialised fp32 tensor. */
Tensor *tape_tensor(Tape *tape, size_t rows, size_t columns);
Tensor *tape_tensor_in(Tape *tape, size_t rows, size_t columns, DType dtype);
/* With the rows and dtype of `like`, which may be NULL after a failure. */
Tensor *tape_tensor_like(Tape *tape, const Tensor *like, size_t columns);
/* A new tensor that shares the memory of `of`, for a step that works in place. `of` may be NULL. */
Tensor *tape_alias(Tape *tape, const Tensor *of);
/* Zeroed host memory. */
void *tape_host(Tape *tape, size_t count, size_t size);
/* The next dropout mask of this pass, for the tensor `of`. */
Dropout tape_dropout(Tape *tape, double rate, const Tensor *of);

/* Copies a record that starts with a TapeStep onto the tape, if training. Returns its output, which
 * wants a gradient if the step's owner or an input does. */
Tensor *tape_record(Tape *tape, const TapeStep *step, size_t size, bool input_wants_gradient);

/* The back end's adapters_backward, which also makes the deferred gradients. */
void tape_adapters_backward(Tape *tape, GradientSink dx, const void *dy, const Adapters *adapters);

/* Where to write or add a contribution to the tensor's gradient. */
GradientSink tape_sink(Tape *tape, Tensor *tensor);
/*
 * Like tape_sink, for an operation that can only add. Returns the gradient's memory, zeroed if
 * nothing has been written yet, or NULL if no gradient is wanted.
 */
void *tape_accumulator(Tape *tape, Tensor *tensor);
/*
 * Adds `gradient` to the tensor's gradient. An activation that has no gradient yet takes over the
 * memory instead of copying it.
 */
void tape_add_gradient(Tape *tape, Tensor *tensor, void *gradient);

/* A position in a pass, to rewind to. */
typedef struct TapeMark {
    TapeStep *last;
    size_t *used, block_count;
    Spare spares[MOST_SPARES];
    size_t spare_count;
} TapeMark;

/*
 * After tape_mark, the tape shows only the steps recorded since the mark. tape_rewind discards
 * those steps, frees their device memory for reuse, and restores the earlier steps.
 */
TapeMark tape_mark(Tape *tape);
void tape_rewind(Tape *tape, const TapeMark *mark);

#endif
