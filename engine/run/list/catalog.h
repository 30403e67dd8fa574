/* The runs that a user can name. A run is "here" if it is under the root (the runs folder), or was
 * put elsewhere by --run-dir while this was the root. Other projects' runs are known only while
 * they are live or lost, and are never chosen for a user who has not named them. */
#ifndef STOKER_RUN_LIST_CATALOG_H
#define STOKER_RUN_LIST_CATALOG_H

#include "engine/run/status.h"

typedef struct CatalogEntry {
    char *path;
    bool here;
    RunStatus status;
    const char *settings, *tags; /* "" until run_list_describe has read them */
} CatalogEntry;

/* Start from {0}. */
typedef struct Catalog {
    CatalogEntry *entries; /* runs here come first; within each part, the most recently started */
    size_t count, capacity;
} Catalog;

/* Replaces the entries. Runs that cannot be read are left out. */
void catalog_read(Catalog *catalog);
/* The same, but only for runs that are live or were lost while live. */
void catalog_read_live(Catalog *catalog);
void catalog_free(Catalog *catalog);

/* Finds a run by `name`, which is a folder, or "last" for the newest run here, or a run's name. A
 * name is looked for here first, and then among live runs anywhere. A live run is also found by its
 * former name. */
bool catalog_find(const char *name, Path *run, Error *error);
/* Reads a run's status again. If the run was live or lost and has moved, `run` becomes its new
 * folder. Returns false, and changes nothing, if the run cannot be found. */
bool catalog_follow(Path *run, RunStatus *status);

/* The user's list of live runs. A run enters it when it starts and leaves when it ends, so a lost
 * run stays in it. */
void catalog_enter(const char *run);
void catalog_leave(const char *run);

#endif
