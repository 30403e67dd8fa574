/* script.json: what a later host must know of a script's run, beyond its status.
 *
 *     checkpoints      an entry for each checkpoint that Stoker has saved
 *     own_checkpoints  the same for the latest that the script's framework has written by itself
 *     changes          those of the learning rate: see rerun/changes.h
 *     loss             the course of the training loss
 *
 * The rest is for a host that takes over.
 *
 * An entry has its `step`, and the run's state at that step: `metrics`, the `best` score so far,
 * the hand-set `factors` of the rate, and the number of `changes` made. It has a `score` if the
 * monitor was measured on its weights, `for_best` if it was saved for that alone, and `next_loss`
 * if it was saved by a stop. An entry in own_checkpoints has a `path`, and the time at which that
 * was `written`. */
#ifndef STOKER_SCRIPT_STATE_MANIFEST_H
#define STOKER_SCRIPT_STATE_MANIFEST_H

#include "engine/base/json.h"

typedef struct Script Script;

typedef struct Manifest {
    json_t *ours, *scripts; /* the two arrays of entries, each by rising step */
    json_t *changes;
    json_t *checks;       /* see record/checks.h */
    int64_t changes_made; /* the rest of `changes` are still to come */
    int64_t stops_at;     /* in a replay: the step at which its origin stopped, or 0 */
    int64_t retried,
        failed_step; /* for --retries: how many so far, and the step of the last failure */
} Manifest;

/* A missing or damaged file reads as empty, since the checkpoints themselves do not depend on it.
 * Only a host that takes a running script over needs `with_training`. */
void manifest_read(Script *script, const char *run, bool with_training);
void manifest_write(Script *script);
void manifest_free(Manifest *manifest);
/* Adds an entry for `step` to one of the manifest's arrays, replacing any entry for that step. */
json_t *manifest_add(Script *script, json_t *entries, int64_t step);
/* Adds the present factors of the rate, and the cooldown, to an entry or a change. */
void manifest_put_rates(const Script *script, json_t *object);
/* Returns NULL if there is no entry for that step. */
json_t *manifest_find(const json_t *entries, int64_t step);
/* Removes the entries from one step to another, both included. */
void manifest_remove(json_t *entries, int64_t first, int64_t last);
/* The entry of Stoker's best checkpoint by the monitor, or NULL. */
json_t *manifest_best(const Script *script);

#endif
