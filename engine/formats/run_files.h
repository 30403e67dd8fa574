/*
 * The files of a run directory. They are declared here, not in engine/run, because lower layers
 * also read weights and tokenizers from runs. stoker(1) describes the files. `stoker rm` deletes
 * only the names that engine/run/contents.c lists.
 */
#ifndef STOKER_FORMATS_RUN_FILES_H
#define STOKER_FORMATS_RUN_FILES_H

#include "engine/base/path.h"

enum { RUN_FORMAT = 1 };

#define RUN_RECIPE "recipe.cfg"
#define RUN_STATUS "status.json"
#define RUN_JOURNAL "journal.json"
#define RUN_LOG "run.log"
#define RUN_COMMAND "command.json" /* this file and the next six are `stoker run`'s */
#define RUN_SCRIPT "script.json"
#define RUN_OUTPUT "output.log"
#define RUN_RESUME "resume"    /* what a restart needs besides a checkpoint, such as the seeds */
#define RUN_NODES "nodes"      /* a folder for each other machine, with its command and output */
#define RUN_MIRROR ".mirror"   /* the working folder of a fork or a replay, while it runs */
#define RUN_FILES "files"      /* what the script has written there, or in a sweep's trial */
#define RUN_SWEEP "sweep.json" /* this file and the next are `stoker sweep`'s */
#define RUN_TRIALS "trials.json"
#define RUN_TAGS "tags.txt"
#define RUN_NOTES "run-notes.txt"
#define RUN_PROVENANCE "provenance"
#define RUN_ORIGIN ".origin" /* in a fork or a replay: the path of the run that it starts from */
#define RUN_LOCK ".lock"
#define RUN_SOCKET ".control"
#define RUN_CHECKPOINTS "checkpoints"
#define RUN_BATCHES "batches"
#define RUN_MODEL "model.safetensors"
#define RUN_ASSETS "assets/data.json"

static inline bool run_exists(const char *path)
{
    return path_exists(path_join(path, RUN_STATUS).text);
}

static inline bool run_is_sweep(const char *path)
{
    return path_exists(path_join(path, RUN_SWEEP).text);
}

#endif
