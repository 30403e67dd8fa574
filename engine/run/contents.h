/* The one list of what Stoker writes in a run's folder. Anything else there belongs to the user or
 * their script, and Stoker never deletes it. Symbolic links within the folder are not followed. */
#ifndef STOKER_RUN_CONTENTS_H
#define STOKER_RUN_CONTENTS_H

#include "engine/base/dictionary.h"
#include "engine/base/error.h"

/* Which of a run's files are meant. For a sweep, the same files of its trials are included. */
typedef enum RunPart { RUN_WHOLE, RUN_ONLY_CHECKPOINTS } RunPart;

/* Whether contents_remove would delete `name`, a path relative to the run's folder. */
bool contents_include(const char *run, RunPart part, const char *name);
/* Deletes Stoker's files, and any folders within the run that this leaves empty. The files that
 * identify the folder as a run go last, so that a failed deletion can be tried again. */
bool contents_remove(const char *run, RunPart part, Error *error);
/* Adds the folders of a sweep's trials to `trials`. Any other run has none. */
void contents_find_trials(const char *run, Dictionary *trials);

#endif
