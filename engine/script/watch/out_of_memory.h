/* The finding `out-of-memory`: what held the memory, and what would fit. The facts come from the
 * agent's inside/memory.py, which sends them beforehand, since the kernel's killer gives no
 * warning. */
#ifndef STOKER_SCRIPT_WATCH_OUT_OF_MEMORY_H
#define STOKER_SCRIPT_WATCH_OUT_OF_MEMORY_H

#include "engine/base/json.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct MemoryReport {
    json_t *facts;   /* the latest from any rank, or NULL */
    bool is_largest; /* they are of a batch larger than any before it, whose update has not ended */
    bool has_run_out; /* they are of an exception that says so */
} MemoryReport;

/* Takes the message `memory`. */
void out_of_memory_hear(Script *script, const json_t *message);
/* For a script that has failed. If its memory ran out, this adds the finding, and may reword
 * `failure`. */
void out_of_memory_explain(Script *script, Error *failure);

#endif
