/* Deleting and renaming runs. Both refuse a live run, a sweep with a live trial, and a run that
 * another depends on. */
#ifndef STOKER_RUN_LIST_REMOVAL_H
#define STOKER_RUN_LIST_REMOVAL_H

#include "engine/run/contents.h"

/* Deletes nothing if any of the runs is refused. Appends to `remarks` a line for each folder that
 * stays because it holds files that Stoker did not write. */
bool removal_delete(const char *const *paths, size_t count, RunPart part, Buffer *remarks,
                    Error *error);
/* `name` is the new last part of the run's path. */
bool removal_rename(const char *run, const char *name, Error *error);

#endif
