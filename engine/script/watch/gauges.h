/* The machine beside a script: the processors, memory and disk that all its processes use, and each
 * GPU. They become the curves system/NAME. */
#ifndef STOKER_SCRIPT_WATCH_GAUGES_H
#define STOKER_SCRIPT_WATCH_GAUGES_H

#include <stdbool.h>

typedef struct Script Script;

/* Start from {0}. */
typedef struct Gauges {
    double due_at, read_at, logged_at; /* by the clock */
    /* Counters, as they were at the curves' latest point. */
    double cpu_seconds, read_bytes, written_bytes;
    double own_bytes;  /* of the memory that only these processes can give back */
    double room_bytes; /* that they could still take */
    double kills;      /* by the kernel's out-of-memory killer, some seconds ago */
    double latest_kills;
} Gauges;

/* Reads them when that is due, which is so rarely that it takes next to no time. */
void gauges_watch(Script *script);

#endif
