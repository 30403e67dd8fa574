/* Reaches a run that is live on another machine, as from a cluster's login node. The same Stoker is
 * started there, through `srun --overlap` if the run is in a Slurm job, and otherwise through ssh.
 */
#ifndef STOKER_SRC_REMOTE_H
#define STOKER_SRC_REMOTE_H

#include "engine/recipe/recipe.h"

/* Whether the run is the user's own, and is live on another machine. */
bool remote_can_reach(const char *run);
/* Runs `stoker COMMAND FLAG -- RUN WORDS...` there, on this terminal. `flag` may be NULL. If that
 * fails, the error has its exit status, and a message only if the machine could not be reached. */
bool remote_run(const char *command, const char *flag, const char *run, TextList words,
                Error *error);

#endif
