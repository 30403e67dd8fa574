/* Where the user wants a run's news sent: a webhook, a command, both or neither. */
#ifndef STOKER_SRC_NOTIFY_PLACES_H
#define STOKER_SRC_NOTIFY_PLACES_H

#include "engine/base/path.h"
#include "engine/base/text.h"
#include "src/options.h"

typedef struct Places {
    Path url, command; /* "" for none. The URL is a secret, and is never shown or logged. */
} Places;

/* Takes the places from the flags, or else from the user's stoker.cfg. */
bool places_choose(Places *places, const Options *options, Error *error);
/* While a script's run is live, its places are kept in the user's private state, so that a host
 * which takes the script over can recall them. */
void places_keep(const Places *places, const char *run);
void places_recall(Places *places, const char *run);
void places_forget(const char *run);

static inline bool places_are_named(const Places *places)
{
    return *places->url.text || *places->command.text;
}

#endif
