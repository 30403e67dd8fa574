/* Making TensorBoard forget what a resume or a rollback has superseded.
 *
 * Its default loader ignores a START record. It drops a tag's later points only when that tag is
 * logged at an earlier step, which for a rare tag may never happen. So each tag's last surviving
 * point is written again, marked as restated so that Stoker's reader skips it. A tag with no such
 * point gets an empty one in the place of its first. A START record follows, so that the Python
 * loader drops the empty ones; it has the others twice. */
#ifndef STOKER_RUN_HOST_RESTART_H
#define STOKER_RUN_HOST_RESTART_H

#include "engine/run/host/notes.h"

/* Reads the run's event files, and appends the records that take back `next_step` and later steps.
 * `notes` gets the texts that survive. */
void restart_restate(const char *run, int64_t next_step, Buffer *records, Notes *notes);

#endif
