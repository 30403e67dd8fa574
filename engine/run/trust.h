/* Remembers which code a user has chosen to run. A run's folder may have come from anyone. So the
 * callbacks or the command that it names are run only if this user has once started a run with
 * exactly the same ones. */
#ifndef STOKER_RUN_TRUST_H
#define STOKER_RUN_TRUST_H

#include "engine/base/memory.h"

/* Whether the code that `text` describes may run. `granted` means that the user has just given or
 * accepted it, and that is then remembered. */
bool trust_allows(const char *text, bool granted);

#endif
