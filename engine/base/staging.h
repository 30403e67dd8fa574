/*
 * Makes a file or a folder at a path that the user has named. It is written in a hidden folder
 * nearby and moved into place when it is whole, so a failure or a kill leaves nothing at the path.
 * It never replaces anything: if two processes make the same path at once, the second to finish
 * fails.
 */
#ifndef STOKER_BASE_STAGING_H
#define STOKER_BASE_STAGING_H

#include "engine/base/file.h"

/* Start from {0}. */
typedef struct Staging {
    Path path; /* where the caller writes the file, or the empty folder that it fills */
    Path destination, hidden;
    bool is_folder;
    File lock; /* held while this process lives, so that others can detect an abandoned folder */
} Staging;

/*
 * Refuses a destination that exists, unless a folder is wanted and the destination is an empty
 * folder. Close the staging even on failure.
 */
bool staging_open(Staging *staging, const char *destination, bool is_folder, Error *error);
bool staging_publish(Staging *staging, Error *error);
/* Replaces staging->path with the destination in the error's message. */
void staging_reword(const Staging *staging, Error *error);
/* Deletes whatever was not published. */
void staging_close(Staging *staging);

#endif
