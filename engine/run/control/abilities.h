/* How a run's refusals are stored in its status: as `can`, a list of names, and `cannot`, which
 * maps a name to the reason. Only status.c needs this; others ask status_refusal. */
#ifndef STOKER_RUN_CONTROL_ABILITIES_H
#define STOKER_RUN_CONTROL_ABILITIES_H

#include "engine/run/status.h"

#define REFUSAL_OF_FINISHED_SWEEP "the sweep has finished; its trials can be resumed one by one"

/* Returns an object with both keys. A run that has ended lists no steering commands. */
json_t *abilities_to_json(const RunStatus *status);
/* Reads the refusals, or fills them in for a status that lacks them. The rest of the status has
 * been read. */
void abilities_from_json(RunStatus *status, const json_t *object);
/* Adds the refusals that depend on files, which may be deleted after the run has ended. */
void abilities_check_folder(RunStatus *status, const char *run);

#endif
