/* Filling in what the runs of Stoker 0.1.0 lack. Their events have no marks, and their status has
 * no id for its trouble. This module, and no other, knows that release's wording. */
#ifndef STOKER_RUN_MIGRATION_H
#define STOKER_RUN_MIGRATION_H

#include "engine/run/status.h"

/* The marks that an event with this tag and text stands for, or NULL. */
json_t *migration_marks(const char *tag, const char *text);
/* The record of the finding that goes with a warning's id, or NULL. The release kept the numbers of
 * its two findings about the data in the run's status.json. */
json_t *migration_finding(const char *run, const char *warning_id);
/* The kind of the trouble that a status describes only in words. */
TroubleKind migration_trouble_kind(const RunStatus *status);

#endif
