#include "engine/train/steer/full_disk.h"

#include "engine/base/machine.h"
#include "engine/train/steer/steering.h"

#define RETRY_SECONDS 2.0

void full_disk_meet(Trainer *trainer, const Error *failure)
{
    trainer->steering.write_failed = true;
    if (!host_is_watched(&trainer->host) || trainer->steering.paused) {
        trainer_tell(trainer, TAG_WARNING, "%s", failure->message);
        return;
    }
    steering_pause_for(trainer, failure->message, "it goes on once there is room");
    trainer->steering.deadline = 0;
    trainer->steering.awaits_room = true;
}

void full_disk_check(Trainer *trainer)
{
    Error failure;
    if (!host_has_failed(&trainer->host, &failure))
        trainer->steering.write_failed = false;
    else if (!trainer->steering.write_failed)
        full_disk_meet(trainer, &failure);
}

bool full_disk_is_over(Trainer *trainer)
{
    return !host_is_watched(&trainer->host) ||
           (machine_clock() - trainer->saved_at >= RETRY_SECONDS &&
            folder_room(trainer->run.text) > trainer_checkpoint_bytes(trainer) &&
            trainer_save(trainer, &(Error){0}));
}
