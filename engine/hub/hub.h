/* Models by name from the Hugging Face hub, kept in the cache that Python's huggingface_hub uses.
 */
#ifndef STOKER_HUB_HUB_H
#define STOKER_HUB_HUB_H

#include "engine/base/path.h"
#include "engine/base/phase.h"

/* Whether `text` has the form of a model's name: "bert-base-uncased" or "owner/name". */
bool hub_is_name(const char *text);

/*
 * Fetches a model, and sets *folder to its snapshot. The snapshot holds config.json, whichever
 * tokenizer files the model has and, if `with_weights`, the weights. If the hub does not answer, a
 * complete cached snapshot is used. The listener is called a few times a second at most, with under
 * 60 bytes. With no listener, a wait for the hub is announced on standard error, since it can last
 * minutes.
 */
bool hub_fetch(const char *name, bool with_weights, PhaseListener listener, Path *folder,
               Error *error);
/*
 * Sets *folder to the snapshot with the weights of `commit`. The hub is asked only if the cache
 * lacks them.
 */
bool hub_fetch_commit(const char *name, const char *commit, PhaseListener listener, Path *folder,
                      Error *error);

#endif
