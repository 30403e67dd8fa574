/*
 * A Learner is a model on a device, with its data. It runs the forward and backward passes that
 * training, evaluation and prediction share.
 */
#ifndef STOKER_LEARNER_LEARNER_H
#define STOKER_LEARNER_LEARNER_H

#include "engine/data/source_cache.h"
#include "engine/distributed/ranks.h"
#include "engine/models/model.h"
#include "engine/optim/sharding.h"

/* Fixed, so that the validation of a run and a later `stoker eval` give the same bits. */
enum { EVAL_BATCH_ROWS = 256 };

/*
 * Sums over the predicted tokens. `nll`, the negative log-likelihood, is the loss without label
 * smoothing.
 */
typedef struct TokenSums {
    double count, loss, nll, hits;
} TokenSums;

/* Parts that a libstoker program or a sweep's worker provides itself. Any may be NULL. */
typedef struct Supplied {
    const SourceKind *source;
    const ModelFamily *family;
    SourceCache *cache;
} Supplied;

/* Start from {0}. Then open the back end and the source, and call learner_build. */
typedef struct Learner {
    Supplied supplied;
    Ranks *ranks; /* NULL for one process. All ranks make the same calls, each on its own rows. */
    const Sharding *sharding; /* the optimizer's sharding, during training */
    size_t own_rows;          /* rows that this rank computed for the latest gradient */
    double forward_seconds;   /* of all its training passes */
    Backend *backend;
    Source source;
    Model model;
    bool is_new; /* a new run: not resumed, forked, replayed or only read */
    Tape tape;
    size_t micro_rows;    /* rows in a training micro-batch */
    float *class_weights; /* on the host, or NULL; model.criterion has the device's copy */

    /* The global batch: all examples of one update, which go through the model in micro-batches.
     * After a pass, the fields below it hold the results. */
    Batch batch;
    int64_t batch_update; /* the update whose batch and results these are, or 0 */
    Batch prefetched;     /* the next update's batch, filled while a GPU computes */
    size_t capacity;      /* the most rows in a batch */
    double weight;        /* the batch's example count, or the sum of its class weights */
    float *losses;        /* [rows], without the token loss */
    float *outputs;       /* [rows, model.outputs] */
    float *parts;         /* [model.part_count, capacity] */
    double penalties[2];  /* the L2 penalties of the embedding tables and of the other parameters */
    TokenCounts tokens;
    TokenSums token_sums;
    float *token_results; /* [predicted tokens] losses, then [predicted tokens, 2] NLL and hits */
    Translations translations;
    float *device_parts, *device_outputs, *device_token_results;
} Learner;

/*
 * Builds the model, with buffers for batches of `batch_rows` examples. First checks that it fits in
 * memory along with `more_copies` of its weights. The weights are not initialised.
 */
bool learner_build(Learner *learner, const Recipe *recipe, size_t batch_rows, size_t more_copies,
                   Error *error);
/* Resizes the buffers for a new batch size. After a failure, call it again with the old size. */
bool learner_resize(Learner *learner, const Recipe *recipe, size_t batch_rows, Error *error);
/* Applies the recipe's loss.class_weights or loss.balanced. */
bool learner_weigh_classes(Learner *learner, const Recipe *recipe, Error *error);
void learner_free(Learner *learner);

/* Rows in an evaluation micro-batch. Text takes so much memory that it uses the training size. */
static inline size_t learner_eval_micro_rows(const Learner *learner)
{
    return learner->source.shape.tokens ? learner->micro_rows : learner->capacity;
}

/* passes.c */

/*
 * Computes the gradient of the filled batch's mean loss, into the model's parameters. With
 * `repeated`, as in SAM's second pass, the losses, outputs and batch-norm statistics stay those of
 * the first pass. The gradients of sparse tables are not all-reduced here.
 */
bool learner_gradient(Learner *learner, uint64_t dropout_key, bool repeated, Error *error);
/* Waits for the latest pass's losses and outputs to reach the host. */
bool learner_collect(Learner *learner, Error *error);
/* The batch's mean loss, and the mean of one term of the loss. */
double learner_loss(const Learner *learner);
double learner_part(const Learner *learner, size_t part);
/*
 * The loss of one row, including the mean loss of its tokens. Ask for the rows in order, starting
 * with *token at 0.
 */
double learner_row_loss(const Learner *learner, size_t row, size_t *token);

/*
 * Runs the model on the filled batch in evaluation mode. With `labelled`, it also computes losses.
 */
bool learner_forward(Learner *learner, bool labelled, Error *error);
/* Fills the batch with up to EVAL_BATCH_ROWS rows of `split`, starting at `first`. */
bool learner_take(Learner *learner, const Split *split, size_t first, Error *error);
/* learner_take followed by learner_forward. */
bool learner_infer(Learner *learner, const Split *split, size_t first, bool labelled, Error *error);

/*
 * learner_translate runs beam search on the filled batch. learner_decode then writes one row's
 * translation to `text`.
 */
bool learner_translate(Learner *learner, Error *error);
bool learner_decode(const Learner *learner, size_t row, Buffer *text, Error *error);

#endif
