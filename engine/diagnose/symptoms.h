/* What can be measured from a run's curves and status. Numbers are NaN where there is no telling.
 */
#ifndef STOKER_DIAGNOSE_SYMPTOMS_H
#define STOKER_DIAGNOSE_SYMPTOMS_H

#include "engine/run/read/history.h"
#include "engine/run/status.h"

enum { LOSS_BLOCKS = 10 };

/* A stretch of the training loss. Its median is not moved by a few spikes. */
typedef struct LossBlock {
    int64_t first_step;
    double median, mean, standard_error;
} LossBlock;

typedef struct Symptoms {
    const History *history;
    const RunStatus *status; /* NULL for another tool's log */
    bool is_trainer;         /* of Stoker's own, not a script's */
    bool has_ended;          /* by reaching its end */

    const Line *train, *valid; /* of the loss; may be empty */
    double guess;              /* the validation loss of guessing */
    double first_loss;

    /* The rest is since the rate was last set by hand, so that a mended run is not blamed. */
    int64_t since, updates;
    LossBlock blocks[LOSS_BLOCKS];
    size_t block_count;
    int64_t nonfinite_step; /* 0 unless the run stands at, or ended in, such a loss */
    double peak_rate;
    bool is_warming_up;
    double update_ratio; /* the median layer's, when it was largest */
    double dead_share;   /* the largest at the latest count */
    const char *dead_layer;
} Symptoms;

Symptoms symptoms_measure(const History *history, const RunStatus *status);

/* The mean training loss between two steps. */
double symptoms_train_loss(const Symptoms *symptoms, int64_t from, int64_t to);
/* The validation loss at any step, along straight lines between its points. */
double symptoms_valid_loss(const Symptoms *symptoms, double step);
/* The index of the lowest validation loss, and the deviation of the points about their trend. */
size_t symptoms_best_validation(const Symptoms *symptoms);
double symptoms_valid_noise(const Symptoms *symptoms);
/* The step of the latest surviving event whose text starts so, or 0. */
int64_t symptoms_last_event(const Symptoms *symptoms, const char *start);

#endif
