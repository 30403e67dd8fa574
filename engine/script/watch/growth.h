/* The finding `memory-growing`: the memory has risen at a steady pace, and will run out. The
 * finding lapses if it stops rising, as a cache or a replay buffer does once it is full. */
#ifndef STOKER_SCRIPT_WATCH_GROWTH_H
#define STOKER_SCRIPT_WATCH_GROWTH_H

#include "engine/base/json.h"

typedef struct Script Script;

enum { GROWTH_POINTS = 128 };
typedef enum GrowthKind { GROWTH_OF_MACHINE, GROWTH_OF_GPU, GROWTH_KINDS } GrowthKind;

/* The lowest use in each stretch of the unpaused time. The stretches grow with the run. */
typedef struct MemoryCurve {
    double seconds[GROWTH_POINTS], bytes[GROWTH_POINTS];
    size_t count;
    double stretch_seconds;
    double room_bytes; /* that was left at the latest reading */
} MemoryCurve;

/* Start from {0}. */
typedef struct Growth {
    MemoryCurve curves[GROWTH_KINDS];
    bool has_news;
    double asked_at;  /* by the clock: when the agent was asked which variable grows; or 0 */
    json_t *variable; /* its answer: `growth` is the name, with `bytes_per_second` and a place */
    bool is_raised;
} Growth;

void growth_add(Script *script, GrowthKind kind, double bytes, double room_bytes);
void growth_hear(Script *script, const json_t *message);
void growth_watch(Script *script);

#endif
