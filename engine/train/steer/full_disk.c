#include "engine/train/steer/full_disk.h"

#include "engine/base/machine.h"
#include "engine/train/steer/steering.h"

#define RETRY_SECONDS 2.0

void full_disk_handle(Steering *steering, const Error *failure)
{
    Trainer *trainer = steering->trainer;
    steering->write_failed = true;
    if (!host_is_watched(&trainer->run->host) || trainer->run->paused) {
        trainer_warn(trainer, "write-failed", "%s", failure->message);
        return;
    }
    obey_pause_for(trainer->run, TROUBLE_NO_ROOM, failure->message,
                   "it goes on once there is room");
    steering->awaits_room = true;
}

void full_disk_check(Steering *steering)
{
    Trainer *trainer = steering->trainer;
    Error failure;
    if (!host_has_failed(&trainer->run->host, &failure))
        steering->write_failed = false;
    else if (!steering->write_failed)
        full_disk_handle(steering, &failure);
}

bool full_disk_is_over(Trainer *trainer)
{
    return !host_is_watched(&trainer->run->host) ||
           (machine_clock() - trainer->saver.tried_at >= RETRY_SECONDS &&
            !host_has_failed(&trainer->run->host, &(Error){0}) &&
            folder_room(trainer->run->path.text) > trainer_checkpoint_bytes(trainer) &&
            trainer_save(trainer, &(Error){0}));
}
