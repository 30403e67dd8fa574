/* Changes to a run's results. Each is a journal entry, and takes effect through that entry alone,
 * so that it does the same when it is repeated. */
#ifndef STOKER_TRAIN_STEER_CHANGES_H
#define STOKER_TRAIN_STEER_CHANGES_H

#include "engine/train/trainer.h"

/* The groups' rates as `lr` sees them. During warm-up, these are the rates that it rises to. */
Rates changes_present_rates(const Trainer *trainer);

/* These two make new entries. changes_of_settings takes over `set`. */
json_t *changes_of_rates(const Groups *groups, const char *text);
json_t *changes_of_settings(json_t *set);

/* Applies an entry, logs it, and writes it to the journal. Takes over the entry. `again` says that
 * the timeline or a callback will make the same change again. `outcome` gets the entry's text, or
 * why it was refused. */
bool changes_make(Trainer *trainer, json_t *entry, bool again, Error *outcome);
/* Applies and logs the journal's entries that are due. */
void changes_catch_up(Trainer *trainer);

#endif
