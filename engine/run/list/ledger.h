/* The user's record of the runs that they have made. Each is recorded under the runs folder that
 * was in force at the time. This ties a run made with --run-dir to its project. It also finds runs
 * in other projects that may depend on a run that is to be deleted. A failure to write the record
 * is ignored. */
#ifndef STOKER_RUN_LIST_LEDGER_H
#define STOKER_RUN_LIST_LEDGER_H

#include "engine/base/dictionary.h"

/* Records a new run under the runs folder `root`, in place of any earlier run at that path. */
void ledger_add(const char *root, const char *run);
/* Follows a run that has been renamed. Both paths are absolute. */
void ledger_move(const char *from, const char *to);
/* Adds to `runs` the absolute paths recorded under `root`, or under any root if that is NULL.
 * Forgets the runs whose folders are gone. */
void ledger_read(const char *root, Dictionary *runs);

#endif
