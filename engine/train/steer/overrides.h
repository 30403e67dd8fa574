/* Settings given to a run that has begun: which can change, and why the others cannot. */
#ifndef STOKER_TRAIN_STEER_OVERRIDES_H
#define STOKER_TRAIN_STEER_OVERRIDES_H

#include "engine/train/state/journal.h"

/* Sorts the KEY=VALUE arguments of a resume, a fork or a `set` of `run`. New paths of moved data go
 * into the journal's recipe. The other settings are returned, as an entry's "set". Returns NULL if
 * a setting cannot change. `from_program` is as in a TrainRequest. */
json_t *overrides_sort(Journal *journal, const char *run, TextList overrides, bool from_program,
                       Error *error);
/* Fails for a setting that a run takes only as it starts. */
bool overrides_check_live(const char *run, const char *assignment, Error *error);

#endif
