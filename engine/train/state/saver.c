#include "engine/train/state/saver.h"

void saver_mark_saved(Saver *saver, const Progress *progress, const Journal *journal)
{
    saver->has_checkpoint = true;
    saver->saved = (SavePoint){progress->step, progress->scripted, journal->position,
                               progress->recent_examples};
}

bool saver_is_behind(const Saver *saver, const Progress *progress, const Journal *journal)
{
    const SavePoint *saved = &saver->saved;
    bool same = saver->has_checkpoint && saved->step == progress->step &&
                saved->scripted == progress->scripted &&
                saved->journal_position == journal->position &&
                saved->recent_examples == progress->recent_examples;
    return !same && !saver->state_is_invalid;
}
