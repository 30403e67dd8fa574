/* The optimizer's work and moments, divided among the ranks (ZeRO, Rajbhandari et al. 2020). Each
 * rank owns a slice of the dense weights, and some rows of each sparse table. A slice's gradient is
 * reduced to its owner, who updates it and broadcasts the new weights. A table's rows travel only
 * when a batch reads them. A rank's moments are laid out like the weights, but the others' parts
 * are vacant.
 *
 * With no `ranks`, one process owns everything. All ranks call these together. */
#ifndef STOKER_OPTIM_SHARDING_H
#define STOKER_OPTIM_SHARDING_H

#include "engine/distributed/ranks.h"
#include "engine/optim/rows.h"

typedef struct Sharding {
    Ranks *ranks;
    const Parameters *parameters;
    Range dense;           /* all that follows the sparse tables */
    size_t tables;         /* the first so many parameters are sharded by rows */
    bool tables_are_stale; /* in the rows that others own */
    double *totals;
} Sharding;

/* Free it even on failure. Sparse tables stay whole on each rank unless `with_tables`. */
bool sharding_init(Sharding *sharding, Ranks *ranks, const Parameters *parameters, bool with_tables,
                   Error *error);
void sharding_free(Sharding *sharding);

/* This rank's part of a range that lies within the dense weights, or is a whole table. */
Range sharding_own(const Sharding *sharding, Range range);
/* Whether this rank counts the range in a sum over ranks: of what is not sharded, rank 0 does. */
bool sharding_counts(const Sharding *sharding, Range range);

/* Starts the reduction of some of the dense gradient. */
void sharding_reduce(const Sharding *sharding, Range range);
/* Sums up to two numbers for each parameter over the ranks. A failure is met again at the next
 * wait. */
void sharding_total(const Sharding *sharding, double *values, size_t count);
/* Every rank gets all slices of the dense part of a flat buffer. */
void sharding_all_gather(const Sharding *sharding, float *flat);

/* Brings the touched rows of the tables up to date, or all rows. */
bool sharding_fetch_rows(const Sharding *sharding, const TouchedRows *rows, Error *error);
bool sharding_fetch_tables(Sharding *sharding, Error *error);

/* Moves the other ranks' parts of a moment, by COLLECTIVE_HAND_IN or COLLECTIVE_HAND_OUT. The
 * second also broadcasts what is not sharded. */
bool sharding_move(const Sharding *sharding, float *moment, Collective way, Error *error);
void sharding_vacate(const Sharding *sharding, float *moment);

#endif
