/* Optimizers: their moments, in flat buffers laid out like the weights, and their update. */
#ifndef STOKER_OPTIM_OPTIMIZER_H
#define STOKER_OPTIM_OPTIMIZER_H

#include "engine/distributed/ranks.h"
#include "engine/optim/groups.h"
#include "engine/optim/rows.h"
#include "engine/optim/rules.h"
#include "engine/optim/sharding.h"

typedef struct Optimizer {
    const OptimizerKind *kind; /* that moves the weights: for SAM, its base */
    Ascent ascent;
    const OptimizerSettings *settings;
    Groups *groups;
    Parameters *parameters;
    float *moments[OPTIMIZER_MOST_MOMENTS];
    Segment *segments; /* these four: one per parameter */
    UpdateSize *update_sizes;
    Range *ranges;
    double *squares;     /* with room for the layers' and the sparse tables' too */
    Range *layer_ranges; /* less any sparse table. Both kinds of range are this rank's part. */
    Sharding sharding;

    size_t *sparse; /* the indices of the sparse tables among the parameters */
    size_t sparse_count;
    TouchedRows rows;     /* for Helen and for sparse tables; else {0} */
    bool whole_tables;    /* a regulariser gives every row a gradient */
    float *saved_weights; /* as they were before SAM's ascent step, or NULL */
    Range *field_ranges;
    double *field_squares;
} Optimizer;

typedef struct OptimizerStep {
    int64_t count;       /* of this update, from 1 */
    const double *rates; /* one per group */
    double gradient_scale;
    UpdateSize *layer_update_sizes; /* if not NULL, gets how far each layer moved */
} OptimizerStep;

/* Borrows all that it is given. `ranks` may be NULL. Free it even on failure. */
bool optimizer_init(Optimizer *optimizer, const Recipe *recipe, const IdLayout *layout,
                    Groups *groups, Parameters *parameters, Ranks *ranks, Error *error);
/* Makes room for the rows of another batch size. */
bool optimizer_resize(Optimizer *optimizer, const IdLayout *layout, Error *error);
void optimizer_free(Optimizer *optimizer);
/* How many buffers the size of the weights such an optimizer needs. */
size_t optimizer_copies(const Recipe *recipe);
/* Forgets the moments. */
void optimizer_clear(Optimizer *optimizer);
/* Zeroes the gradient of the sparse tables' touched rows: of all tables, or those that want one. */
void optimizer_clear_rows(Optimizer *optimizer, bool all);
/* All-reduces the sparse tables' gradient. */
bool optimizer_all_reduce_rows(Optimizer *optimizer, Ranks *ranks, Error *error);
/* The gradient's sum of squares in each layer: the first asks for it, and the second gives it after
 * a wait. */
void optimizer_request_squares(Optimizer *optimizer);
void optimizer_collect_squares(Optimizer *optimizer, double *squares);
/* Rank 0 gets all ranks' moments, until it vacates them; or it hands them out. */
bool optimizer_move_moments(Optimizer *optimizer, Collective way, Error *error);
void optimizer_vacate(Optimizer *optimizer);
void optimizer_step(Optimizer *optimizer, const OptimizerStep *step);

/* sam.c, for an optimizer with an `ascent`. */

bool sam_init(Optimizer *optimizer, Error *error);
/* Saves the weights and moves them along the gradient, which it overwrites. */
void sam_ascend(Optimizer *optimizer);
/* Puts the saved weights back, once the gradient at the moved ones has been taken. */
void sam_restore(Optimizer *optimizer);

#endif
