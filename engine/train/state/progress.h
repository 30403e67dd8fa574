/* Where a run stands: all of its state that is not a tensor, a setting or a group's factor. */
#ifndef STOKER_TRAIN_STATE_PROGRESS_H
#define STOKER_TRAIN_STATE_PROGRESS_H

#include "engine/run/spark.h"
#include "engine/train/state/spikes.h"

typedef struct Progress {
    int64_t step;    /* finished updates; the data's position follows from it */
    int64_t skipped; /* non-finite updates and spikes among them, which moved no weight */
    int64_t skipped_in_a_row;
    int64_t examples, tokens;
    int64_t scripted;  /* commands of the timeline that have run */
    int64_t skip_step; /* an update to skip if it is not finite, whatever the policy */
    int64_t kept_step; /* the latest step that was saved by hand, plus one */
    /* The updates in which the latest rise of the rate by hand began and ended; 0 for none. */
    int64_t rise_began, rise_ended;
    double train_seconds, elapsed_seconds;

    double loss;                         /* of the latest update */
    double recent_loss, recent_examples; /* sums since the latest scheduled validation */
    Spark spark;
    SpikeWindow spikes;

    int64_t validated_step; /* the step of `latest`; 0 before the first validation */
    Metrics latest;
    bool owes_validation; /* this step's validation failed, so a resume starts with it */
    /* best_step is 0 at first; `waited` counts validations without gain. */
    int64_t best_step, waited;
    int64_t plateau_waited; /* validations without gain since the latest cut */
    /* gained_value is the monitor's value when `waited` was last reset. */
    double best_value, gained_value;
    Metrics best;

    /* Not stored: these start from 0 whenever a checkpoint is restored. */
    bool diverged;        /* the next update has been found not finite */
    double histograms_at; /* elapsed seconds at the latest histograms */
} Progress;

Progress progress_start(void);
/* Counts an update. */
void progress_advance(Progress *progress, double loss, size_t examples);

json_t *progress_to_json(const Progress *progress);
Progress progress_from_json(const json_t *json);

#endif
