/* Optimizers: their moments, in flat buffers laid out like the weights, and their update. */
#ifndef STOKER_OPTIM_OPTIMIZER_H
#define STOKER_OPTIM_OPTIMIZER_H

#include "engine/distributed/ranks.h"
#include "engine/optim/groups.h"
#include "engine/optim/rows.h"
#include "engine/optim/rules.h"
#include "engine/optim/sharding.h"

typedef struct Optimizer {
    const OptimizerKind *kind; /* the rule that updates the weights; for SAM, its base optimizer */
    Ascent ascent;
    const OptimizerSettings *settings;
    Groups *groups;
    Parameters *parameters;
    float *moments[OPTIMIZER_MOST_MOMENTS];
    Segment *segments; /* these four arrays have an entry for each parameter */
    UpdateSize *update_sizes;
    Range *ranges;
    double *squares; /* also has entries for the layers and the sparse tables */
    /* Without any sparse table. These and `ranges` cover only this rank's shard. */
    Range *layer_ranges;
    Sharding sharding;

    size_t *sparse; /* the indices of the sparse tables among the parameters */
    size_t sparse_count;
    TouchedRows rows;     /* for Helen and for sparse tables; otherwise {0} */
    bool whole_tables;    /* an L2 penalty gives every table row a gradient */
    float *saved_weights; /* the weights before SAM's ascent step, or NULL */
    Range *field_ranges;
    double *field_squares;
} Optimizer;

typedef struct OptimizerStep {
    int64_t count;       /* this update's number, from 1 */
    const double *rates; /* one per group */
    double gradient_scale;
    UpdateSize *layer_update_sizes; /* if not NULL, receives how far each layer moved */
} OptimizerStep;

/* Borrows all of its arguments. `ranks` may be NULL. Free the optimizer even on failure. */
bool optimizer_init(Optimizer *optimizer, const Recipe *recipe, const IdLayout *layout,
                    Groups *groups, Parameters *parameters, Ranks *ranks, Error *error);
/* Resizes the buffers of touched rows for a new batch size. */
bool optimizer_resize(Optimizer *optimizer, const IdLayout *layout, Error *error);
void optimizer_free(Optimizer *optimizer);
/* How many weight-sized buffers the recipe's optimizer needs. */
size_t optimizer_copies(const Recipe *recipe);
/* Zeroes the moments. */
void optimizer_clear(Optimizer *optimizer);
/*
 * Zeroes the touched rows of the sparse tables' gradients. Unless `all` is set, it skips tables
 * that want no gradient.
 */
void optimizer_clear_rows(Optimizer *optimizer, bool all);
/* All-reduces the sparse tables' gradient. */
bool optimizer_all_reduce_rows(Optimizer *optimizer, Ranks *ranks, Error *error);
/*
 * optimizer_request_squares starts computing each layer's squared gradient norm. After a wait for
 * the device, optimizer_collect_squares writes them to `squares`.
 */
void optimizer_request_squares(Optimizer *optimizer);
void optimizer_collect_squares(Optimizer *optimizer, double *squares);
/*
 * With COLLECTIVE_GATHER, rank 0 receives all ranks' moments, and holds them until
 * optimizer_vacate. With COLLECTIVE_SCATTER, rank 0 sends each rank its shard.
 */
bool optimizer_move_moments(Optimizer *optimizer, Collective way, Error *error);
void optimizer_vacate(Optimizer *optimizer);
void optimizer_step(Optimizer *optimizer, const OptimizerStep *step);

/* sam.c, for an optimizer with an `ascent`. */

bool sam_init(Optimizer *optimizer, Error *error);
/* Saves the weights and moves them along the gradient. The gradient is overwritten. */
void sam_ascend(Optimizer *optimizer);
/* Restores the saved weights, after the gradient has been taken at the perturbed ones. */
void sam_restore(Optimizer *optimizer);

#endif
