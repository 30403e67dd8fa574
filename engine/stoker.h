/*
 * libstoker: Stoker's training loop for your own data, models and callbacks. See libstoker(3).
 *
 * A function that returns int gives 0 on success. On failure it gives STOKER_FAILED or
 * STOKER_BAD_INPUT, and stoker_error has the message. Use a run from one thread at a time.
 */
#ifndef STOKER_H
#define STOKER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct StokerRun StokerRun;
typedef struct StokerPass StokerPass;
typedef struct StokerTensor StokerTensor;

enum { STOKER_FAILED = 1, STOKER_BAD_INPUT = 2 };

/* Runs */

StokerRun *stoker_new(void);
void stoker_free(StokerRun *run);
const char *stoker_error(const StokerRun *run);

int stoker_read_recipe(StokerRun *run, const char *path);
/* Sets a setting of stoker.cfg(5). The name and value are spelt as for --set. */
int stoker_set(StokerRun *run, const char *name, const char *value);
/* A NULL `device` or 0 `threads` selects the default. */
int stoker_use_device(StokerRun *run, const char *device, int threads);

/* Both return when the run has ended. A NULL `folder` means the next free folder under ./runs. */
int stoker_train(StokerRun *run, const char *folder);
int stoker_resume(StokerRun *run, const char *folder);
/* The folder of the run in training, or else of the latest run; "" before the first. */
const char *stoker_folder(const StokerRun *run);
/* Runs the model of the run in `folder` on `rows` rows of inputs, and writes `outputs`. */
int stoker_predict(StokerRun *run, const char *folder, const float *inputs, size_t rows,
                   float *outputs);

/* Data */

typedef enum StokerSplit { STOKER_TRAIN, STOKER_VALID, STOKER_TEST } StokerSplit;

/*
 * Writes a row of inputs and a row of targets for each of `examples`. Returns 0; any other value
 * fails the run.
 */
typedef int (*StokerFill)(void *context, const uint64_t *examples, size_t rows, float *inputs,
                          float *targets);

/*
 * If `classes` is above 0, there is one target: the class's index. Otherwise the targets are values
 * to regress.
 */
int stoker_use_data(StokerRun *run, size_t inputs, size_t targets, size_t classes);
/* A training split with 0 `examples` is endless: no example's index is asked for twice. */
int stoker_use_split(StokerRun *run, StokerSplit split, uint64_t examples, StokerFill fill,
                     void *context);

/* Models */

typedef enum StokerActivation {
    STOKER_IDENTITY,
    STOKER_RELU,
    STOKER_GELU,
    STOKER_TANH
} StokerActivation;
typedef enum StokerNorm { STOKER_BATCH_NORM, STOKER_LAYER_NORM } StokerNorm;
typedef enum StokerLoss {
    STOKER_CROSS_ENTROPY,
    STOKER_BINARY_CROSS_ENTROPY,
    STOKER_MSE,
    STOKER_L1
} StokerLoss;

/*
 * The forward pass: returns the predictions. Its first call declares the model, so it must make the
 * same calls every time.
 */
typedef StokerTensor *(*StokerForward)(void *context, StokerPass *pass, StokerTensor *inputs);

int stoker_use_model(StokerRun *run, StokerForward forward, void *context);

/*
 * Layers with the same name share their weights. After an error the layer functions return NULL,
 * and they accept NULL as an input.
 */
StokerTensor *stoker_linear(StokerPass *pass, const char *name, StokerTensor *x, size_t width);
StokerTensor *stoker_norm(StokerPass *pass, const char *name, StokerTensor *x, StokerNorm kind);
/*
 * Returns `inputs` with each of the last `columns` columns replaced by a vector of `width` numbers.
 * Those columns hold ids from 0 to `ids` - 1.
 */
StokerTensor *stoker_embedding(StokerPass *pass, const char *name, StokerTensor *inputs,
                               size_t columns, size_t ids, size_t width);
StokerTensor *stoker_activate(StokerPass *pass, StokerTensor *x, StokerActivation kind,
                              double dropout);
StokerTensor *stoker_add(StokerPass *pass, StokerTensor *a, StokerTensor *b);
/* Returns `count` columns of the batch's targets, starting at `first`. */
StokerTensor *stoker_targets(StokerPass *pass, size_t first, size_t count);
/* Adds a term to the loss, and logs it as train/NAME. `wanted` gets no gradient. */
void stoker_loss(StokerPass *pass, const char *name, StokerLoss kind, StokerTensor *x,
                 StokerTensor *wanted, double weight);

/* Callbacks */

typedef enum StokerEvent {
    STOKER_BEFORE_FIT = 1 << 0,
    STOKER_AFTER_FIT = 1 << 1,
    STOKER_BEFORE_EPOCH = 1 << 2,
    STOKER_AFTER_EPOCH = 1 << 3,
    STOKER_BEFORE_BATCH = 1 << 4,
    STOKER_AFTER_BATCH = 1 << 5,
    STOKER_BEFORE_LOSS = 1 << 6,
    STOKER_AFTER_LOSS = 1 << 7,
    STOKER_BEFORE_UPDATE = 1 << 8,
    STOKER_AFTER_UPDATE = 1 << 9,
    STOKER_BEFORE_VALIDATION = 1 << 10,
    STOKER_AFTER_VALIDATION = 1 << 11,
    STOKER_BEFORE_CHECKPOINT = 1 << 12,
    STOKER_AFTER_CHECKPOINT = 1 << 13
} StokerEvent;

typedef void (*StokerCallback)(void *context, StokerRun *run, StokerEvent event);

/*
 * Registers a callback for `events`, which are ORed. It is due at each multiple of `every` up to
 * `until`. A 0 for either means no limit.
 */
int stoker_on(StokerRun *run, unsigned events, int64_t every, int64_t until,
              StokerCallback callback, void *context);

/* These four also work after the run has ended. stoker_metric returns NaN for an unknown tag. */
const char *stoker_phase(const StokerRun *run);
int64_t stoker_step(const StokerRun *run);
int64_t stoker_epoch(const StokerRun *run);
double stoker_metric(const StokerRun *run, const char *tag);

/*
 * Only callbacks may call the functions below. A NULL `group` means the first parameter group.
 * stoker_group returns NULL for an index past the last group.
 */
const char *stoker_group(const StokerRun *run, size_t index);
double stoker_rate(const StokerRun *run, const char *group);
int stoker_set_rate(StokerRun *run, const char *group, double rate);
int stoker_log(StokerRun *run, const char *tag, double value);
int stoker_say(StokerRun *run, const char *text);
/* Gives a command of `stoker ctl`. It is applied after all of this step's callbacks have run. */
int stoker_command(StokerRun *run, const char *command);

/* The entry point of a plugin library that a recipe names. It calls stoker_on, and returns 0. */
int stoker_plugin(StokerRun *run, const char *argument);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
