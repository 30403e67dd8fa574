/* Putting back the files that a script has changed in a run-up, or in a trial of a rate.
 *
 * While the folder resume/undo exists, the agent adds a record to the file `list` there before each
 * change. A record is `KIND SIZE TIME PATH` and a zero byte:
 *
 *     kept     what was at the path is in the same folder, named by the record's number from 0
 *     size     the file is being appended to. It had this size, and this time in nanoseconds
 *     new      there was nothing at the path
 *     folder   there was a folder at the path */
#ifndef STOKER_SCRIPT_RERUN_UNDO_H
#define STOKER_SCRIPT_RERUN_UNDO_H

#include "engine/base/error.h"

bool undo_begin(const char *run, Error *error);
/* Undoes the listed changes, the latest first, and removes the folder. After a failure or a kill, a
 * second call finishes the work. */
bool undo_apply(const char *run, Error *error);

#endif
