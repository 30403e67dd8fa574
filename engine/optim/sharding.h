/*
 * The optimizer's work and moments, divided among the ranks (ZeRO, Rajbhandari et al. 2020). Each
 * rank owns a slice of the dense weights, and some rows of each sparse table. A slice's gradient is
 * reduced to its owner, who updates it and broadcasts the new weights. A table's rows are sent only
 * when a batch reads them. A rank's moments are laid out like the weights, but the parts that other
 * ranks own take no memory.
 *
 * If `ranks` is NULL, one process owns everything. All ranks call these functions together.
 */
#ifndef STOKER_OPTIM_SHARDING_H
#define STOKER_OPTIM_SHARDING_H

#include "engine/distributed/ranks.h"
#include "engine/optim/rows.h"

typedef struct Sharding {
    Ranks *ranks;
    const Parameters *parameters;
    Range dense;           /* all trained weights after the sparse tables */
    size_t tables;         /* this many leading parameters are sharded by rows */
    bool tables_are_stale; /* in the rows that other ranks own */
    double *totals;
} Sharding;

/* Sparse tables are sharded only if `with_tables` is set. Call sharding_free even on failure. */
bool sharding_init(Sharding *sharding, Ranks *ranks, const Parameters *parameters, bool with_tables,
                   Error *error);
void sharding_free(Sharding *sharding);

/* This rank's part of a range that lies within the dense weights, or is a whole table. */
Range sharding_own(const Sharding *sharding, Range range);
/* Whether this rank includes `range` in a sum over ranks. Only rank 0 counts an unsharded range. */
bool sharding_counts(const Sharding *sharding, Range range);

/* Starts reducing `range` of the dense gradient to the ranks that own it. */
void sharding_reduce(const Sharding *sharding, Range range);
/*
 * Sums `values` over the ranks: at most two numbers for each parameter. A failure is reported at
 * the next wait.
 */
void sharding_total(const Sharding *sharding, double *values, size_t count);
/* All-gathers the dense part of the buffer `flat`. */
void sharding_all_gather(const Sharding *sharding, float *flat);

/* Bring the tables up to date from their owners: only the touched rows, or all rows. */
bool sharding_fetch_rows(const Sharding *sharding, const TouchedRows *rows, Error *error);
bool sharding_fetch_tables(Sharding *sharding, Error *error);

/*
 * Moves the shards of a moment buffer to rank 0 (COLLECTIVE_GATHER) or from it
 * (COLLECTIVE_SCATTER). A scatter also broadcasts the unsharded part.
 */
bool sharding_move(const Sharding *sharding, float *moment, Collective way, Error *error);
void sharding_vacate(const Sharding *sharding, float *moment);

#endif
