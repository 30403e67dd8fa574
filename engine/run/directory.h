/* Run directories: creating one, its lock, its log, and the names of its checkpoints. */
#ifndef STOKER_RUN_DIRECTORY_H
#define STOKER_RUN_DIRECTORY_H

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/formats/run_files.h"

/* $STOKER_RUNS, or "runs". */
const char *run_root(void);

/* Creates the folder `wanted`, which may already exist if it is empty. If `wanted` is NULL, creates
 * the next free NAME-N under the root. */
bool run_create(Path *run, const char *wanted, const char *name, Error *error);
/* Records the run that a new fork or replay starts from, so that the origin is not deleted
 * meanwhile. */
bool run_record_origin(const char *run, const char *origin, Error *error);

/* Takes the lock that says that the run is live. Returns a descriptor to close, or -1. */
int run_lock(const char *run, Error *error);
bool run_is_locked(const char *run);
/* Whether a script's relay is alive, which it shows by a lock on output.log. If so, the script is
 * running, or its end has not been recorded yet. */
bool run_has_relay(const char *run);

/* Adds each line of the text to run.log, after the time, with any secrets masked. A failure loses
 * only those lines. */
void run_log(const char *run, const char *format, ...) PRINTF_LIKE(2, 3);
#define RUN_LOG_WARNING "warning: " /* starts the line of a warning */
#define RUN_LOG_NOTE "note: "       /* starts the line of a note that the user must see */
/* A line of run.log without its time. */
const char *run_log_message(const char *line);

/* The steps of a run's checkpoints, in ascending order. Free `steps`. */
typedef struct CheckpointList {
    int64_t *steps;
    size_t count;
} CheckpointList;

CheckpointList run_checkpoints(const char *run);
Path run_checkpoint_path(const char *run, int64_t step);
/* The folder with the state of a script's loop at that checkpoint. */
Path run_checkpoint_folder(const char *run, int64_t step);
/* The folder with the parts of a sharded model and optimizer. */
Path run_checkpoint_shards(const char *run, int64_t step);
/* Moves the checkpoints after `step` into a new folder, checkpoints/NAME-N. */
bool run_set_checkpoints_aside(const char *run, int64_t step, const char *name, Error *error);

#endif
