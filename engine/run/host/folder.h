/* A live run's hold on its folder. People rename and delete folders while something trains, and a
 * new run may then take the name. So the folder is held open, and reached through its descriptor.
 */
#ifndef STOKER_RUN_HOST_FOLDER_H
#define STOKER_RUN_HOST_FOLDER_H

#include "engine/base/dictionary.h"
#include "engine/base/path.h"

typedef struct RunFolder {
    Path path;  /* as from path_of_descriptor: the same text all through the run */
    Path place; /* its absolute name, when last checked */
    int descriptor, lock;
    Dictionary logs;      /* the names of the log and the event files */
    int *log_descriptors; /* which keep their contents, should they be deleted */
    size_t capacity;
} RunFolder;

typedef enum FolderChange {
    FOLDER_SAME,
    FOLDER_RENAMED,
    FOLDER_REPAIRED, /* its lock or a log was deleted, and has been put back */
    FOLDER_REPLACED, /* it was deleted. The new one has the lock and the logs, and nothing else. */
} FolderChange;

/* Takes the run's lock. Release the folder if this succeeds. */
bool run_folder_take(RunFolder *folder, const char *run, Error *error);
/* Holds any event file that is new. */
void run_folder_hold_logs(RunFolder *folder);
/* Finds what has been done to the folder since the last check, and undoes the harm. */
FolderChange run_folder_check(RunFolder *folder);
void run_folder_release(RunFolder *folder);

#endif
