/* --queue: waiting for a device. There is no server. Each queued run looks at this user's live runs
 * on this machine. It starts when no run that was queued earlier is still waiting, and no other run
 * is using its device. */
#ifndef STOKER_RUN_HOST_TURN_H
#define STOKER_RUN_HOST_TURN_H

#include "engine/run/host/live_run.h"

/* Waits for the run's turn, while its socket is being served. `device` is as --device gives it, or
 * "" to wait for all devices. If it is "auto" and there are `gpus`, it becomes the GPU that is
 * free. Returns false if the run was stopped first. */
bool turn_await(LiveRun *run, Label *device, int gpus);

#endif
