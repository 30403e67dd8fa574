/* --queue: waiting for a device. There is no server: each queued run looks at this user's live runs
 * on this machine, and goes when none that was queued before it waits and a device is free of the
 * rest. */
#ifndef STOKER_RUN_HOST_TURN_H
#define STOKER_RUN_HOST_TURN_H

#include "engine/run/host/live_run.h"

/* For a run that is being served. `device` is as --device gives it; with "auto" and some `gpus`, it
 * becomes the one that is free. "" waits for all. Returns false if the run was stopped first. */
bool turn_await(LiveRun *run, Label *device, int gpus);

#endif
