/* The latest losses and gradient norms, against which train.skip_spikes judges an update. */
#ifndef STOKER_TRAIN_STATE_SPIKES_H
#define STOKER_TRAIN_STATE_SPIKES_H

#include "engine/base/json.h"

enum { SPIKE_WINDOW = 128 };

/* Start from {0}. */
typedef struct SpikeWindow {
    double losses[SPIKE_WINDOW], norms[SPIKE_WINDOW]; /* ring buffers */
    int64_t seen, skipped;
} SpikeWindow;

/* Adds an update, and returns whether its loss or norm is that many deviations above the mean of
 * the earlier ones. It returns false until half the window has filled. */
bool spikes_judge(SpikeWindow *window, double loss, double norm, double deviations);

/* Returns NULL for an empty window. */
json_t *spikes_to_json(const SpikeWindow *window);
SpikeWindow spikes_from_json(const json_t *json);

#endif
