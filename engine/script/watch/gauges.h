/* The machine beside a script: the processors, memory and disk that all its processes use, and each
 * GPU. They become the curves system/NAME. */
#ifndef STOKER_SCRIPT_WATCH_GAUGES_H
#define STOKER_SCRIPT_WATCH_GAUGES_H

#include "engine/base/path.h"

typedef struct Script Script;

/* How many processes the kernel's out-of-memory killer has ended. A count is NaN if it is not
 * known. */
typedef struct KillCount {
    Path counter; /* of the script's cgroup */
    double in_cgroup, on_machine;
} KillCount;

/* Start from {0}. */
typedef struct Gauges {
    double due_at, read_at, logged_at; /* by the clock */
    /* Counters, as they were at the curves' latest point. */
    double cpu_seconds, read_bytes, written_bytes;
    double own_bytes;              /* of the memory that only these processes can give back */
    double room_bytes;             /* that they could still take */
    KillCount kills, latest_kills; /* at the reading before the latest, and at the latest */
} Gauges;

/* Reads them when that is due, which is so rarely that it takes next to no time. */
void gauges_watch(Script *script);
/* Whether the killer has ended a process in the last seconds. */
bool gauges_show_kill(const Gauges *gauges);

#endif
