/* Other data under a run's own encoding, for a fork onto a cleaned or a longer file.
 *
 * The weights mean something only under the statistics and vocabularies that they were trained
 * with, so those are borrowed. Rows that the run held out stay held out, since it has trained on
 * all the others. They are known by a hash of their inputs, which a mended label leaves as it was.
 */
#ifndef STOKER_DATA_BORROWED_H
#define STOKER_DATA_BORROWED_H

#include "engine/data/source.h"

/* Its presence in a run's assets says that they are borrowed. It holds those hashes. */
#define BORROWED_KEY "held_out"

/* The hashes of a source's validation rows, or NULL. */
json_t *borrowed_hashes(const Source *source, Error *error);
/* In the place of the kind's `open`. */
bool borrowed_open(Source *source, const json_t *assets, Error *error);

#endif
