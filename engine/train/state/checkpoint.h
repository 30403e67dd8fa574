/* Checkpoint files: finding a sound one, and tidying their folder.
 *
 * A checkpoint is a safetensors file. It has the weights under their own names, the optimizer's
 * moments after "moment1." and "moment2.", the best weights after "best." when they are not the
 * current ones, the epoch's running sums and the rows' scores; its metadata has the rest as JSON,
 * under "state". */
#ifndef STOKER_TRAIN_STATE_CHECKPOINT_H
#define STOKER_TRAIN_STATE_CHECKPOINT_H

#include "engine/formats/safetensors.h"
#include "engine/train/state/progress.h"

#define BEST_PREFIX "best."

/* Start from {0}. A checkpoint with no `state` means the start of the run. */
typedef struct Checkpoint {
    Safetensors file;
    json_t *state;
    Progress progress;
} Checkpoint;

/* Opens and verifies a checkpoint. `from` is a step, FROM_BEST or FROM_NEWEST. FROM_NEWEST skips
 * damaged checkpoints, and adds a line to `warnings` for each. Step 0 gives the start of the run,
 * and so does FROM_NEWEST if there is no checkpoint. Close the checkpoint even on failure. */
bool checkpoint_open(Checkpoint *checkpoint, const char *run, int64_t from, Buffer *warnings,
                     Error *error);
void checkpoint_close(Checkpoint *checkpoint);

/* Whether the run ends on its best weights, so that their checkpoint is never pruned. */
static inline bool checkpoint_keeps_best(const Checkpoint *checkpoint)
{
    return json_is_true(json_object_get(checkpoint->state, "keeps_best"));
}

/* Returns the step of the newest checkpoint from before a rise of the rate, or 0. `rise_began` is
 * the rise's first update. */
int64_t checkpoint_before_rise(const char *run, int64_t rise_began);
/* Removes all checkpoints except the newest `keep`, those saved by hand, and those of the two given
 * steps. */
void checkpoints_prune(const char *run, int64_t keep, int64_t best_step, int64_t safe_step);
/* Moves the checkpoints after `step` into a new folder checkpoints/NAME-K, and deletes unfinished
 * files. */
bool checkpoints_set_aside(const char *run, int64_t step, const char *name, Error *error);

#endif
