/* Optimizers: their moments, in flat buffers laid out like the weights, and their update. */
#ifndef STOKER_OPTIM_OPTIMIZER_H
#define STOKER_OPTIM_OPTIMIZER_H

#include "engine/data/source.h"
#include "engine/distributed/ranks.h"
#include "engine/optim/groups.h"
#include "engine/optim/rows.h"
#include "engine/optim/rules.h"

typedef struct Optimizer {
    const OptimizerKind *kind;
    const OptimizerSettings *settings;
    Groups *groups;
    Parameters *parameters;
    float *moments[OPTIMIZER_MOST_MOMENTS];
    Segment *segments; /* these four: one per parameter */
    UpdateSize *update_sizes;
    Range *ranges;
    double *squares;
    Range *layer_ranges; /* less any sparse table */

    TouchedRows rows;  /* for Helen and for sparse tables */
    bool whole_tables; /* a regulariser gives every row a gradient */
    float *unmoved;    /* a copy of the weights that are moved uphill, or NULL */
    Range *field_ranges;
    double *field_squares;
} Optimizer;

typedef struct OptimizerStep {
    int64_t count;       /* of this update, from 1 */
    const double *rates; /* one per group */
    double gradient_scale;
    UpdateSize *layer_update_sizes; /* if not NULL, gets how far each layer moved */
} OptimizerStep;

/* Borrows all that it is given. Free it even on failure. */
bool optimizer_init(Optimizer *optimizer, const Source *source, size_t batch_rows, Groups *groups,
                    Parameters *parameters, Error *error);
void optimizer_free(Optimizer *optimizer);
/* How many buffers the size of the weights such an optimizer needs. */
size_t optimizer_copies(const OptimizerSettings *settings);
/* Forgets the moments. */
void optimizer_clear(Optimizer *optimizer);
/* Before a batch's gradient is taken. */
void optimizer_begin(Optimizer *optimizer, const Batch *batch);
/* Sums the sparse tables' gradient over the ranks. */
bool optimizer_all_reduce_rows(Optimizer *optimizer, Ranks *ranks, Error *error);
/* The gradient's sum of squares in each layer. */
void optimizer_measure(Optimizer *optimizer, double *squares);
void optimizer_step(Optimizer *optimizer, const OptimizerStep *step);

/* climb.c, for those that have `unmoved`. The first moves the weights uphill, spoiling the
 * gradient; once the gradient there has been taken, the second puts them back. */
void optimizer_climb(Optimizer *optimizer);
void optimizer_return(Optimizer *optimizer);

/* Between this folder's files. */
bool optimizer_init_climb(Optimizer *optimizer, Error *error);
/* Zeroes the gradient of the sparse tables: all, or those that want one. */
void optimizer_clear_rows(Optimizer *optimizer, bool all);

#endif
