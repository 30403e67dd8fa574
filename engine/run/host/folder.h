/* A live run's hold on its folder. People rename and delete folders while something trains, and a
 * new run may then take the name. So the folder is held open, and reached through its descriptor.
 */
#ifndef STOKER_RUN_HOST_FOLDER_H
#define STOKER_RUN_HOST_FOLDER_H

#include "engine/base/dictionary.h"
#include "engine/base/path.h"

typedef struct RunFolder {
    Path path;  /* from path_of_descriptor, so the text never changes */
    Path place; /* the folder's absolute name at the latest check */
    int descriptor, lock;
    Dictionary logs;      /* the names of the log and the event files */
    int *log_descriptors; /* open descriptors keep the logs' contents if the files are deleted */
    size_t capacity;
} RunFolder;

typedef enum FolderChange {
    FOLDER_SAME,
    FOLDER_RENAMED,
    FOLDER_REPAIRED, /* its lock or a log was deleted, and has been put back */
    FOLDER_REPLACED, /* the folder was deleted; the new one has only the lock and the logs */
} FolderChange;

/* Takes the run's lock. Release the folder if this succeeds. */
bool run_folder_take(RunFolder *folder, const char *run, Error *error);
/* Opens any new event file, so that it can be restored if it is deleted. */
void run_folder_hold_logs(RunFolder *folder);
/* Finds out whether the folder has been renamed or damaged since the last check, and repairs it. */
FolderChange run_folder_check(RunFolder *folder);
void run_folder_release(RunFolder *folder);

#endif
