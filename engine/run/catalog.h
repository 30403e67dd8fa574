/* The runs that a user can name: those under the root, and live ones from any working folder. */
#ifndef STOKER_RUN_CATALOG_H
#define STOKER_RUN_CATALOG_H

#include "engine/run/status.h"

typedef struct CatalogEntry {
    char *path;
    RunStatus status;
    const char *settings, *tags; /* "" until run_list.h has read them */
} CatalogEntry;

/* Start from {0}. */
typedef struct Catalog {
    CatalogEntry *entries; /* the most recently started first */
    size_t count, capacity;
} Catalog;

/* Replaces the entries. Runs that cannot be read are left out. */
void catalog_read(Catalog *catalog);
/* The same, of only those that are, or last were, live. */
void catalog_read_live(Catalog *catalog);
void catalog_free(Catalog *catalog);

/* `name` is a folder, a name under the root or of a live run, now or formerly, or "last". */
bool catalog_find(const char *name, Path *run, Error *error);
/* Reads a run's status again. If it was live and has moved, `run` becomes its new folder. Returns
 * false, changing nothing, if it is not to be found. */
bool catalog_follow(Path *run, RunStatus *status);

/* The per-user list: a run enters as it starts and leaves as it ends, so a lost one stays. */
void catalog_enter(const char *run);
void catalog_leave(const char *run);

/* These refuse a live run, and a sweep with a live trial. */
bool catalog_check_idle(const char *run, Error *error);
bool catalog_free_checkpoints(const char *run, Error *error);
bool catalog_rename(const char *run, const char *name, Error *error);
bool catalog_delete(const char *run, Error *error);

#endif
