/* The worst rows of an update, as a trainer has logged them at a spike. */
#ifndef STOKER_RUN_READ_SPIKE_ROWS_H
#define STOKER_RUN_READ_SPIKE_ROWS_H

#include "engine/run/read/history.h"

enum { SPIKE_ROWS = 10 };
#define LEAST_BAD_LOSS 4 /* a row with a lower loss is never taken for a broken one */

typedef struct SpikeRow {
    uint64_t line;
    double loss, share; /* `share` is its part of the whole batch's loss */
    bool in_long_tail;  /* its target is a genuine outlier: see engine/data/long_tail.h */
} SpikeRow;

/* Reads a note under TAG_SPIKE_ROWS, which may be NULL. Returns the number of rows. The worst is
 * first. */
size_t spike_rows_read(const Note *note, SpikeRow rows[SPIKE_ROWS]);

#endif
