/* How the bytes of a source's files become text. source.h declares source_decoding. */
#ifndef STOKER_DATA_DECODING_H
#define STOKER_DATA_DECODING_H

#include "engine/data/source.h"

/* The key under which source_save stores Source.guessed. */
#define GUESSED_KEY "guessed"

/* Returns the fingerprints of the files whose encoding and line ends were guessed, and not
 * recorded, by the release that stored the run. `saved` is from source_save, or NULL. */
Label decoding_guessed(const json_t *saved);

#endif
