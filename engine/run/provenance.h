/* What made a run. Its provenance/ folder has two kinds of record, each a JSON object:
 *
 *     machine-N.json   "host", "gpus", "stoker", and git's "commit", "branch" and "diff"
 *     script-N.json    "python", "packages", "settings", and the user's "sources" by file name
 *
 * The first start writes number 1. A resume writes the next number if something has changed.
 * Secrets are masked first, and only the owner can read the records, since they hold the user's
 * code. */
#ifndef STOKER_RUN_PROVENANCE_H
#define STOKER_RUN_PROVENANCE_H

#include "engine/base/json.h"
#include "engine/base/text.h"

#define PROVENANCE_MACHINE "machine"
#define PROVENANCE_SCRIPT "script"

/* How many records of that kind the run has. */
int provenance_count(const char *run, const char *kind);
/* Returns NULL if the record is missing or unreadable. */
json_t *provenance_read(const char *run, const char *kind, int number);
bool provenance_write(const char *run, const char *kind, int number, const json_t *record,
                      Error *error);
/* Returns a JSON string of the text, with its secrets masked. */
json_t *provenance_masked(const char *text);

/* Records the machine, and the git checkout that holds `folder`. It waits for git, so call it
 * beside the work. `gpus` is an array of names, and is taken over. */
void provenance_record_machine(const char *run, const char *folder, json_t *gpus);

#endif
