/* The working folder of a script's run. A fork, a replay, or a sweep's trial that is resumed by
 * hand must not write over the files of another run. It works in a mirror of the user's folder, as
 * src/sweep/files/mirror.h describes, and ends with its own files under files/ in its run. */
#ifndef STOKER_WORKPLACE_H
#define STOKER_WORKPLACE_H

#include "engine/script/job.h"

/* These two are for a ScriptRequest. They leave any other run in the user's own folder. */
bool workplace_enter(const char *run, const char *program, Workplace *workplace, Error *error);
bool workplace_leave(const char *run, const char *folder, Error *error);
/* In place of the first, for a run that always gets a mirror. */
bool workplace_enter_mirror(const char *run, const char *program, Workplace *workplace,
                            Error *error);

#endif
