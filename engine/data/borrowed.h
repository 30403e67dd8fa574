/* Reading other data with a run's own encoding, for a fork onto a cleaned or a longer file.
 *
 * The weights only make sense with the statistics and vocabularies that they were trained with, so
 * the fork borrows those. Rows that the run held out stay held out, since it has trained on all the
 * others. They are recognised by a hash of their inputs, so correcting a label does not hide
 * them. */
#ifndef STOKER_DATA_BORROWED_H
#define STOKER_DATA_BORROWED_H

#include "engine/data/source.h"

/* The key, in a run's assets, of the hashes of the held-out rows. Only borrowed assets have it. */
#define BORROWED_KEY "held_out"

/* The hashes of a source's validation rows, or NULL. */
json_t *borrowed_hashes(const Source *source, Error *error);
/* Opens a source with borrowed assets, instead of its kind's `open`. */
bool borrowed_open(Source *source, const json_t *assets, Error *error);

#endif
