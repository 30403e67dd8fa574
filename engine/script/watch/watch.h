/* Watching a script from outside: where its time and its memory go, and whether it moves at all.
 * docs/inside.md explains the methods.
 *
 *     signals.c, frames.c, stacks.c   reading the processes' stacks
 *     stuck.c                         the finding `stuck`
 *     gauges.c                        the processors, memory, disk and GPUs
 *     growth.c, out_of_memory.c       the findings `memory-growing` and `out-of-memory`
 *     timing.c, profile.c, waiting.c  the phases, the user's lines by time, and the finding
 * `waiting` */
#ifndef STOKER_SCRIPT_WATCH_WATCH_H
#define STOKER_SCRIPT_WATCH_WATCH_H

#include "engine/run/finding.h"
#include "engine/script/process/process_tree.h"

typedef struct Script Script;

/* One turn of all of them. */
void watch_turn(Script *script);
/* Forgets what was known of the script's last process. */
void watch_forget(Script *script);
/* Logs what is left, once the script has ended. */
void watch_end(Script *script);

/* A place is an object with a line's `file`, `line` and `source`. It may be NULL, or lack them. */

/* "train.py:41", or "". */
Label watch_place(const json_t *place);
/* Stores a finding that has its id, summary, evidence and advice. Returns false, and stores
 * nothing, if the line says `stoker: ignore`. */
bool watch_add_finding(Script *script, const Finding *finding, const json_t *place);
/* The sum of one of the processes' counters in /proc/PID/io, such as "wchar:". */
double watch_io_bytes(const Processes *processes, const char *key);

#endif
