/* What can be measured from a run's curves and status. A number is NaN if it is unknown. */
#ifndef STOKER_DIAGNOSE_SYMPTOMS_H
#define STOKER_DIAGNOSE_SYMPTOMS_H

#include "engine/run/read/history.h"
#include "engine/run/status.h"

enum { LOSS_BLOCKS = 10, NO_CHECKPOINT = -1 };

/* A stretch of the training loss. Its median is not moved by a few spikes. */
typedef struct LossBlock {
    int64_t first_step;
    double median, mean, deviation, standard_error;
} LossBlock;

typedef struct Symptoms {
    const char *run; /* the folder */
    const History *history;
    const RunStatus *status; /* NULL for another tool's log */
    bool is_trainer;         /* a built-in run, not a script or a sweep */
    bool has_ended;          /* it has finished normally */

    /* False for a GAN, and while a reward is rising. Such a loss may do anything in a healthy
     * run. */
    bool loss_is_informative;
    bool rate_is_exact; /* a printed rate may have been rounded to 0 */

    /* A script may train several models in turn. The remaining members describe the latest one. */
    int64_t began;           /* the step after which that training began */
    Line train, valid, rate; /* the two losses and the rate; each may be empty */
    /* The first event since then, or since the script's latest rollback; NULL if there are none. */
    const Note *first_note;
    double baseline; /* the baseline's validation loss */
    double first_loss;

    /* The remaining members cover only the steps since the rate was last changed, or since a script
     * was last rolled back, so that a run that has been fixed is not blamed. */
    int64_t since, updates;
    LossBlock blocks[LOSS_BLOCKS];
    size_t block_count;
    int64_t nonfinite_step; /* 0 unless the run is at, or ended in, a non-finite loss */
    double peak_rate;
    bool is_warming_up;
    double update_ratio; /* the median layer's update size over its weights' size, at its largest */
    double dead_share;   /* the largest share of dead units in a layer, at the latest count */
    const char *dead_layer;
} Symptoms;

Symptoms symptoms_measure(const char *run, const History *history, const RunStatus *status);
LossBlock loss_block_measure(const Point *points, size_t count);
/* Whether block `a` is higher than block `b` by more than their noise. */
bool loss_block_is_above(const LossBlock *a, const LossBlock *b);

/* Whether the run would take that command at present. */
bool symptoms_can(const Symptoms *symptoms, CommandKind command);
/* The newest checkpoint before a step that the run can go back to, or NO_CHECKPOINT. A built-in run
 * can always go back to step 0. */
int64_t symptoms_checkpoint_before(const Symptoms *symptoms, int64_t step);

/* The mean training loss between two steps. */
double symptoms_train_loss(const Symptoms *symptoms, int64_t from, int64_t to);
/* The validation loss at any step, interpolated linearly. */
double symptoms_valid_loss(const Symptoms *symptoms, double step);
/* The index of the lowest validation loss, and the deviation of the points about their trend. */
size_t symptoms_best_validation(const Symptoms *symptoms);
double symptoms_valid_noise(const Symptoms *symptoms);
/* The step of the latest surviving event that has this mark, or 0. */
int64_t symptoms_last_marked(const Symptoms *symptoms, const char *mark);

#endif
