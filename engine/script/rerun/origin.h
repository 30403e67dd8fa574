/* What a fork or a replay of a script takes from the run that it starts from. */
#ifndef STOKER_SCRIPT_RERUN_ORIGIN_H
#define STOKER_SCRIPT_RERUN_ORIGIN_H

#include "engine/script/rerun/rerun.h"

/* Copies the origin's seeds and, for a fork, its checkpoint and its curves up to there. Then it
 * plans the start. `origin` is that run's status, and `from` is as --from gives it. */
bool origin_inherit(Script *script, const RunStatus *origin, Error *error);

#endif
