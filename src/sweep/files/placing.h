/* Putting the best trial's files where its script writes them, and freeing the pruned trials' disk.
 *
 * A file of the user's that is in the way is renamed, as by `cp --backup=numbered`: model.pt
 * becomes model.pt.~1~. files/placed in the sweep's folder lists what was done, so that it can be
 * undone if the sweep goes on. */
#ifndef STOKER_SRC_SWEEP_FILES_PLACING_H
#define STOKER_SRC_SWEEP_FILES_PLACING_H

#include "engine/sweep/sweep.h"

/* Copies the best trial's files into place. Also copies files that the command names separately for
 * each trial, as in out-{trial}. The sweep's `files_note` says what was done. */
bool placing_place(Sweep *sweep, Error *error);
/* Removes the copies that nobody has changed since, and gives the user's files their names back. */
bool placing_withdraw(Sweep *sweep, Error *error);
/* Deletes the checkpoints and files of a trial that no promotion can bring back. */
bool placing_discard(const Sweep *sweep, Trial *trial, Error *error);

#endif
