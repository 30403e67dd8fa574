/* The reverse-mode tape. Layers record a step as they run forward; tape_backward replays the steps
 * last to first. The tape owns every activation until the next tape_begin, which keeps the memory:
 * once the largest micro-batch has been seen, no allocator is called again.
 *
 * When memory runs out, the call returns NULL, every layer passes a NULL input on, and tape_check
 * reports it, so that a model's forward pass needs no error handling. */
#ifndef STOKER_NN_TAPE_H
#define STOKER_NN_TAPE_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"
#include "engine/nn/tensor.h"

typedef struct Tape Tape;

/* One micro-batch's place in its update. */
typedef struct Pass {
    bool training;        /* record steps, drop out, use batch statistics */
    uint64_t dropout_key; /* the update's */
    size_t first_row;     /* in the batch */
    double batch_weight;  /* what the sum of the batch's losses is divided by */
    bool repeated;        /* the batch has been through once, and has moved the statistics */
    float *losses;        /* on the device: gets each row's loss, a part at a time */
    size_t part_stride;
    /* The same for the tokens that are predicted. */
    double predicted_tokens;
    float *token_losses, *token_nll_and_hits;
    /* The ranks that split the micro-batch, or NULL. A rank that gets no row runs a padding row
     * with weight 0, so that it still takes part in every collective. */
    struct Ranks *ranks;
    bool is_padding;
    FloatForm form; /* of activations, in the layers that can take bf16 */
} Pass;

/* The start of a layer's own record of what its backward pass needs. */
typedef struct TapeStep {
    void (*backward)(Tape *tape, const struct TapeStep *step);
    Tensor *output;
    const struct Parameter *owner; /* of the layer whose gradient this step adds to, or NULL */
    struct TapeStep *previous;
} TapeStep;

typedef struct DeviceBlock {
    char *memory;
    size_t size, used, most_used;
} DeviceBlock;

/* A gradient that the backward pass is done with. */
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
    const void *adopted; /* by the latest tape_give */
    size_t lacked;       /* bytes of the request that failed, or 0 */
    Label complaint;     /* what a layer found wrong with this pass's input, or "" */
};

void tape_begin(Tape *tape, Pass pass);
void tape_backward(Tape *tape);
/* One step of it. */
void tape_retrace(Tape *tape, const TapeStep *step);
bool tape_check(Tape *tape, Error *error);
void tape_free(Tape *tape);

/* The parameter of the first recorded step whose output is not finite, or NULL. */
const struct Parameter *tape_first_nonfinite(const Tape *tape);

/* A copy of host memory on the device. */
void *tape_upload(Tape *tape, const void *host, size_t bytes);
Tensor *tape_input(Tape *tape, const float *host, size_t rows, size_t columns);

/* The rest is for those who write layers. */

void *tape_bytes(Tape *tape, size_t bytes);
float *tape_floats(Tape *tape, size_t count);
/* In 32 bits. */
Tensor *tape_tensor(Tape *tape, size_t rows, size_t columns);
Tensor *tape_tensor_in(Tape *tape, size_t rows, size_t columns, FloatForm form);
/* With the rows and form of `like`, which may be NULL after a failure. */
Tensor *tape_tensor_like(Tape *tape, const Tensor *like, size_t columns);
/* Another tensor in the same memory, for a step that works in place. Takes NULL too. */
Tensor *tape_alias(Tape *tape, const Tensor *of);
/* Zeroed host memory. */
void *tape_host(Tape *tape, size_t count, size_t size);
/* The next mask of this pass. */
Dropout tape_dropout(Tape *tape, double rate, const Tensor *of);

/* Copies a record that starts with a TapeStep onto the tape, if training. Returns its output, which
 * wants a gradient if the step's owner or an input does. */
Tensor *tape_record(Tape *tape, const TapeStep *step, size_t size, bool input_wants_gradient);

/* Where to write or add a contribution to the tensor's gradient. */
GradientSink tape_sink(Tape *tape, Tensor *tensor);
/* The same for an operation that only adds: NULL, or memory that is 0 if it was unset. */
void *tape_accumulator(Tape *tape, Tensor *tensor);
/* Contributes a finished gradient. An activation that has none yet takes the memory as its own. */
void tape_give(Tape *tape, Tensor *tensor, void *gradient);

/* A place in a pass, to go back to. */
typedef struct TapeMark {
    TapeStep *last;
    size_t *used, block_count;
    Spare spares[MOST_SPARES];
    size_t spare_count;
} TapeMark;

/* Between these two, the tape has only the steps recorded since the first. The second forgets
 * those, and takes back their device memory. */
TapeMark tape_mark(Tape *tape);
void tape_rewind(Tape *tape, const TapeMark *mark);

#endif
