/* Decides whether a run needs a checkpoint. No flag is set for that. The saver compares where the
 * run stands now with where it stood at its newest checkpoint. */
#ifndef STOKER_TRAIN_STATE_SAVER_H
#define STOKER_TRAIN_STATE_SAVER_H

#include "engine/train/state/journal.h"
#include "engine/train/state/progress.h"

/* Every change to a run's state changes one of these members. */
typedef struct SavePoint {
    int64_t step, scripted;
    size_t journal_position;
    double recent_examples; /* a scheduled validation sets it to 0 */
} SavePoint;

/* Start from {0}. */
typedef struct Saver {
    bool has_checkpoint;
    SavePoint saved;
    bool state_is_invalid; /* a failure has left memory half changed, so it must never be saved */
    bool lacks_files;      /* the settings or assets have been deleted from the folder */
    bool wanted;           /* a callback wants a checkpoint at the end of this step */
    double tried_at;       /* by the clock: the latest attempt to save, or the latest restore */
    int64_t restored_step; /* of the latest start or rollback */
} Saver;

/* Notes that the newest checkpoint holds the run's present state. */
void saver_mark_saved(Saver *saver, const Progress *progress, const Journal *journal);
bool saver_is_behind(const Saver *saver, const Progress *progress, const Journal *journal);

#endif
