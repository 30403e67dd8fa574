#include "engine/script/watch/timing.h"

#include <stdlib.h>

#include "engine/script/script.h"

#define HEAVY_SHARE 0.25
#define LONGEST_SECONDS 1e8

void timing_hear(Script *script, int rank, const json_t *message)
{
    Timing *timing = &script->timing;
    if (script->recorder.is_muted || rank >= MOST_AGENTS ||
        !RESERVE(timing->ranks, timing->capacity, (size_t)rank + 1))
        return;
    while (timing->count <= (size_t)rank)
        timing->ranks[timing->count++] =
            (RankTiming){.first_step = MAX(script->training.first_step, script->rerun.from)};
    RankTiming *own = &timing->ranks[rank];
    PhaseTimes seconds = {0};
    json_to_numbers(json_object_get(message, "time"), seconds.of, TIME_WAITING + 1);
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++)
        own->total.of[phase] += seconds.of[phase] =
            fmin(fmax(0, seconds.of[phase]), LONGEST_SECONDS);
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++)
        own->heavy_reports[phase] += seconds.of[phase] > HEAVY_SHARE * phase_times_total(&seconds);
    time_shares_add(&own->shares, &seconds);
    own->step = recorder_count_at(message, "step");
    json_decref(own->places);
    own->places = json_incref(json_object_get(message, "places"));
    timing->has_news = true;
    if (rank == 0)
        script->run->status.time = time_shares_recent(&own->shares);
    timing_log(script, false);
}

void timing_log(Script *script, bool is_last)
{
    TimePoints points;
    for (size_t rank = 0; rank < script->timing.count; rank++)
        if (time_shares_take(&script->timing.ranks[rank].shares, rank,
                             (size_t)script->training.ranks, is_last, &points))
            events_scalars(&script->run->records, script->recorder.step, points.scalars,
                           points.count);
}

void timing_free(Timing *timing)
{
    for (size_t rank = 0; rank < timing->count; rank++)
        json_decref(timing->ranks[rank].places);
    free(timing->ranks);
    *timing = (Timing){0};
}
