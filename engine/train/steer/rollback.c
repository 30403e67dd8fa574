/* Taking a live run back to one of its checkpoints. */
#include <inttypes.h>

#include "engine/train/steer/changes.h"
#include "engine/train/steer/steering.h"

/* Once the first file has moved there is no way back, so a later failure ends the run. */
static bool return_to(Trainer *trainer, const Checkpoint *checkpoint, Error *error)
{
    int64_t from = trainer->progress.step, to = checkpoint->progress.step;
    if (!checkpoints_set_aside(trainer->run->path.text, to, "abandoned", error))
        return false;
    journal_rewind(&trainer->journal, json_object_get(checkpoint->state, "journal"), false);
    recipe_free(&trainer->recipe);
    if (!journal_recipe(&trainer->journal, trainer->run->path.text, &trainer->recipe, error) ||
        !trainer_restore(trainer, checkpoint, error) || !trainer_write_settings(trainer, error)) {
        trainer->saver.state_is_invalid = true;
        live_run_fail(trainer->run, error);
        return false;
    }
    live_run_restart(trainer->run, to + 1);
    trainer_tell(trainer, TAG_ROLLBACK, "rolled back from step %" PRId64, from);
    trainer_flush(trainer, FILE_DURABLE, &(Error){0});
    return true;
}

bool steering_roll_back(Steering *steering, int64_t from, bool keep_settings, Error *error)
{
    Trainer *trainer = steering->trainer;
    Checkpoint checkpoint = {0};
    Buffer warnings = {0};
    bool ok = checkpoint_open(&checkpoint, trainer->run->path.text, from, &warnings, error);
    if (ok && from == FROM_NEWEST && !checkpoint.state)
        ok = error_input(error, "there is no checkpoint yet; `rollback 0` starts the run again");
    size_t entries =
        json_array_size(json_object_get(json_object_get(checkpoint.state, "journal"), "entries"));
    json_t *since = changes_of_settings(journal_settings_since(&trainer->journal, entries));
    ok = ok && return_to(trainer, &checkpoint, error);
    if (ok)
        steering->rates.count = 0;
    if (ok && json_object_size(json_object_get(since, "set"))) {
        if (keep_settings)
            ok = changes_make(trainer, json_incref(since), false, error);
        else
            trainer_warn(trainer, "settings-undone", "the rollback has undone: %s",
                         json_text_at(since, "text"));
    }
    json_decref(since);
    live_run_warn_of_lines(trainer->run, trainer->progress.step, "checkpoint-damaged", &warnings);
    buffer_free(&warnings);
    checkpoint_close(&checkpoint);
    return ok;
}
