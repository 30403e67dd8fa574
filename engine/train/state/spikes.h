/* The latest losses and gradient norms, against which train.skip_spikes judges an update. */
#ifndef STOKER_TRAIN_STATE_SPIKES_H
#define STOKER_TRAIN_STATE_SPIKES_H

#include "engine/base/json.h"

enum { SPIKE_WINDOW = 128 };

/* Start from {0}. */
typedef struct SpikeWindow {
    double losses[SPIKE_WINDOW], norms[SPIKE_WINDOW]; /* rings */
    int64_t seen, skipped;
} SpikeWindow;

/* Takes in an update, and says whether either of its values is that many deviations above the mean
 * of those before it. None is, until half the window has filled. */
bool spikes_judge(SpikeWindow *window, double loss, double norm, double deviations);

/* NULL for an empty one. */
json_t *spikes_to_json(const SpikeWindow *window);
SpikeWindow spikes_from_json(const json_t *json);

#endif
