/* What happens when a write fails. Someone who is watching can make room, so the run pauses until
 * there is some. If nobody is watching, the run trains on and tries again later. */
#ifndef STOKER_TRAIN_STEER_FULL_DISK_H
#define STOKER_TRAIN_STEER_FULL_DISK_H

#include "engine/train/steer/steering.h"

void full_disk_handle(Steering *steering, const Error *failure);
/* Handles a failed write by the service thread. It is handled only once, until a write has
 * succeeded again. */
void full_disk_check(Steering *steering);
/* Whether a run that waits for room can go on: it has now saved, or nobody is watching it any
 * more. */
bool full_disk_is_over(Trainer *trainer);

#endif
