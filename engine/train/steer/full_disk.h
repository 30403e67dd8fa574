/* What follows a write that fails. Someone who is watching can make room, so the run pauses until
 * there is some; with no one there it trains on, and tries again later. */
#ifndef STOKER_TRAIN_STEER_FULL_DISK_H
#define STOKER_TRAIN_STEER_FULL_DISK_H

#include "engine/train/steer/steering.h"

void full_disk_handle(Steering *steering, const Error *failure);
/* Looks for a failure of the service thread's, which counts once until a write succeeds. */
void full_disk_check(Steering *steering);
/* For a run that waits for room: whether it has saved by now, or is no longer watched. */
bool full_disk_is_over(Trainer *trainer);

#endif
