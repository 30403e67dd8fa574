/* Changes to a run's results. Each is a journal entry, and takes effect through that entry alone,
 * so that it does the same when it is repeated. */
#ifndef STOKER_TRAIN_STEER_CHANGES_H
#define STOKER_TRAIN_STEER_CHANGES_H

#include "engine/train/trainer.h"

/* New entries. The second takes over `set`. */
json_t *changes_of_rates(const Groups *groups, const char *text);
json_t *changes_of_settings(json_t *set);

/* Applies an entry, which it takes over, logs it, and puts it in the journal on disk. `again` says
 * that its script or callback will make it again. `outcome` gets its text, or why it was refused.
 */
bool changes_make(Trainer *trainer, json_t *entry, bool again, Error *outcome);
/* Applies and logs the journal's entries that are due. */
void changes_catch_up(Trainer *trainer);

#endif
