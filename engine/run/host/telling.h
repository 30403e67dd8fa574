/* Adding warnings, findings and marked events to a live run. See engine/run/marks.h. */
#ifndef STOKER_RUN_HOST_TELLING_H
#define STOKER_RUN_HOST_TELLING_H

#include "engine/base/warnings.h"
#include "engine/run/control/rates.h"
#include "engine/run/finding.h"
#include "engine/run/host/live_run.h"
#include "engine/run/marks.h"

/* Adds a line to the events, with its marks, and to run.log. Takes ownership of `marks`. */
void live_run_mark(LiveRun *run, int64_t step, const char *tag, json_t *marks, const char *format,
                   ...) PRINTF_LIKE(5, 6);

/* The same with empty marks. They must not be NULL, which would pass for an event of 0.1.0. */
#define live_run_tell(run, step, tag, ...) live_run_mark(run, step, tag, json_object(), __VA_ARGS__)

/* Adds a note that --plain prints even among a script's own output. */
void live_run_announce(LiveRun *run, int64_t step, const char *text);

/* `id` names the kind of warning, such as "loss-spike". */
void live_run_warn(LiveRun *run, int64_t step, const char *id, const char *format, ...)
    PRINTF_LIKE(4, 5);
void live_run_warn_of_all(LiveRun *run, int64_t step, const Warnings *warnings);
/* One warning for each line, all with the same id. */
void live_run_warn_of_lines(LiveRun *run, int64_t step, const char *id, const Buffer *lines);

/* Stores a finding as an event at `step`. An agent's finding is also a warning in run.log, which
 * is how --plain prints it. */
void live_run_add_finding(LiveRun *run, int64_t step, const Finding *finding);

/* The marks of a change of the groups' manual factors, from `before` to `after`. */
json_t *marks_of_rate_change(const Rates *before, const Rates *after);
/* The marks of a journal entry's settings. `set` maps their names to texts, and may be NULL. */
json_t *marks_of_settings(const json_t *set);

#endif
