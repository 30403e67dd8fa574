/* Going back to one of a script's checkpoints: by a rollback while it runs, or by a resume. */
#ifndef STOKER_SCRIPT_STATE_ROLLBACK_H
#define STOKER_SCRIPT_STATE_ROLLBACK_H

#include "engine/base/path.h"
#include <stdint.h>

typedef struct Script Script;

/* During a barrier: goes back to a checkpoint, by starting the script again from there. `from` is a
 * step, FROM_NEWEST or FROM_BEST. A checkpoint without the loop's state is only loaded. */
bool script_roll_back(Script *script, int64_t from, Error *outcome);
/* The same for the weights and the optimizer alone. The script goes on with its next batch. */
bool script_load_weights(Script *script, int64_t from, Error *outcome);
/* Finds the newest checkpoint with the loop's state, whether Stoker or the script saved it, that is
 * no later than `latest`. That may be FROM_NEWEST. Returns its step, or 0 if there is none. */
int64_t script_find_resumable(const Script *script, const char *folder, int64_t latest,
                              Path *checkpoint);
/* Sets the checkpoints after `step` aside, and takes the run's scores back to what they were then.
 */
bool script_abandon_after(Script *script, int64_t step, Error *error);

#endif
