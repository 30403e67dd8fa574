/* libstoker: Stoker's training loop for your own data, models and callbacks. See libstoker(3).
 *
 * A function that returns int gives 0, STOKER_FAILED or STOKER_BAD_INPUT, and stoker_error says
 * why. Use a run from one thread at a time. */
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
/* A setting of stoker.cfg(5), spelt as for --set. */
int stoker_set(StokerRun *run, const char *name, const char *value);
/* NULL and 0 are the defaults. */
int stoker_use_device(StokerRun *run, const char *device, int threads);

/* These return when the run has ended. A NULL folder is the next free one under ./runs. */
int stoker_train(StokerRun *run, const char *folder);
int stoker_resume(StokerRun *run, const char *folder);
/* Of the run in training, or the latest; "" before any. */
const char *stoker_folder(const StokerRun *run);
/* The model of the run in `folder`, on rows of inputs. */
int stoker_predict(StokerRun *run, const char *folder, const float *inputs, size_t rows,
                   float *outputs);

/* Data */

typedef enum StokerSplit { STOKER_TRAIN, STOKER_VALID, STOKER_TEST } StokerSplit;

/* Writes a row of inputs and one of targets for each example. Anything but 0 fails the run. */
typedef int (*StokerFill)(void *context, const uint64_t *examples, size_t rows, float *inputs,
                          float *targets);

/* With classes, the one target is a class's number; with 0 classes, targets are values. */
int stoker_use_data(StokerRun *run, size_t inputs, size_t targets, size_t classes);
/* Training data of 0 examples has no end: every example's number is new. */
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

/* Returns the predictions. It must make the same calls every time; the first declares the model. */
typedef StokerTensor *(*StokerForward)(void *context, StokerPass *pass, StokerTensor *inputs);

int stoker_use_model(StokerRun *run, StokerForward forward, void *context);

/* A name that is used again shares its weights. After a mistake these return NULL, and take it. */
StokerTensor *stoker_linear(StokerPass *pass, const char *name, StokerTensor *x, size_t width);
StokerTensor *stoker_norm(StokerPass *pass, const char *name, StokerTensor *x, StokerNorm kind);
/* The inputs, with each of their last `columns`, an id from 0 to under `ids`, replaced by a vector.
 */
StokerTensor *stoker_embedding(StokerPass *pass, const char *name, StokerTensor *inputs,
                               size_t columns, size_t ids, size_t width);
StokerTensor *stoker_activate(StokerPass *pass, StokerTensor *x, StokerActivation kind,
                              double dropout);
StokerTensor *stoker_add(StokerPass *pass, StokerTensor *a, StokerTensor *b);
/* Some columns of the batch's targets. */
StokerTensor *stoker_targets(StokerPass *pass, size_t first, size_t count);
/* A part of the loss, logged as train/NAME. `wanted` gets no gradient. */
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

/* `events` are ORed. The callback is due at each multiple of `every` up to `until`; 0 is no limit.
 */
int stoker_on(StokerRun *run, unsigned events, int64_t every, int64_t until,
              StokerCallback callback, void *context);

/* These four also work once the run has ended. A metric that there is none of is NaN. */
const char *stoker_phase(const StokerRun *run);
int64_t stoker_step(const StokerRun *run);
int64_t stoker_epoch(const StokerRun *run);
double stoker_metric(const StokerRun *run, const char *tag);

/* These are for callbacks alone. A NULL group is the first; past the last, stoker_group is NULL. */
const char *stoker_group(const StokerRun *run, size_t index);
double stoker_rate(const StokerRun *run, const char *group);
int stoker_set_rate(StokerRun *run, const char *group, double rate);
int stoker_log(StokerRun *run, const char *tag, double value);
int stoker_say(StokerRun *run, const char *text);
/* As for `stoker ctl`; it is applied once every callback has heard this step's events. */
int stoker_command(StokerRun *run, const char *command);

/* What a recipe's library defines. It calls stoker_on, and returns 0. */
int stoker_plugin(StokerRun *run, const char *argument);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
