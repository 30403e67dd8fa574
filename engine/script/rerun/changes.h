/* The changes that have been made to a script's learning rate, so that a resume or a replay can
 * make each one again at its step. They are in the manifest. A change has its `step`, the groups'
 * `factors` and the `cooldown` that hold from then on, and `again` if the timeline repeats it.
 * One with `python` is the record of a `py`, which is never run again. */
#ifndef STOKER_SCRIPT_RERUN_CHANGES_H
#define STOKER_SCRIPT_RERUN_CHANGES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Script Script;

/* Notes the rates that are in the status. A user's change drops those that are still to come. */
void changes_record(Script *script, bool is_by_user);
/* Notes code that was run at the prompt, and whether it has changed a weight or a variable. */
void changes_record_python(Script *script, const char *code, bool has_changed);
/* Sets the rates to those of the checkpoint at `step`. With `repeats`, the later changes are still
 * to come, and otherwise they are dropped. */
void changes_go_back(Script *script, int64_t step, bool repeats);
/* The step of the next change that is still to come, or INT64_MAX. */
int64_t changes_next_step(const Script *script);
/* During a barrier: makes the changes that are due. */
void changes_repeat(Script *script);

#endif
