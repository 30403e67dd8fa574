/* The batches that a run has stored for people to look at: the latest one that was asked for, and
 * those behind a spike or a non-finite value. They hold the user's data, so only the owner can read
 * them. Each is a JSON object:
 *
 *     step, loss   of the update
 *     reason       "spike", "non-finite", or "" for one that was asked for
 *     count        of its rows. Only some are stored: if there is a reason, those of highest loss.
 *     tensors      each with its name, shape, dtype, min, max, mean, and count of `nonfinite`
 * values rows         each with its `row` or its file's `line`, and any of label, prediction, loss,
 *                  text and image
 *
 * An image has its width, height and channels (1 or 3), and `pixels`: bytes in base 64, by row,
 * column and channel. A number that is not finite is the string "NaN" or "Infinity". */
#ifndef STOKER_RUN_BATCHES_H
#define STOKER_RUN_BATCHES_H

#include "engine/base/json.h"

enum { BATCH_LATEST = 0, MOST_KEPT_BATCHES = 16, BATCH_SHOWN_ROWS = 24, BATCH_LONGEST_SIDE = 64 };

typedef struct KeptBatches {
    int64_t steps[MOST_KEPT_BATCHES + 1]; /* ascending */
    size_t count;
} KeptBatches;

/* Once there are too many kept batches, the first few and the newest stay. */
bool batches_store(const char *run, const json_t *batch, Error *error);
KeptBatches batches_list(const char *run);
/* `step` is a kept batch's, or BATCH_LATEST. Returns NULL on failure. */
json_t *batches_read(const char *run, int64_t step, Error *error);

#endif
