/* What code a user has chosen to run. A run's folder may have come from anyone, so the callbacks or
 * the command that it names are run only if this user once started a run with the very same ones.
 */
#ifndef STOKER_RUN_TRUST_H
#define STOKER_RUN_TRUST_H

#include "engine/base/memory.h"

/* Whether the code that `text` spells out may run. `granted` says that the user has just given or
 * accepted it, which is then remembered. */
bool trust_allows(const char *text, bool granted);

#endif
