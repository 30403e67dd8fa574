#include "engine/run/time_shares.h"

#include <math.h>

#define MEMORY_SECONDS 600.0
#define SHORTEST_GAP_SECONDS 2.0
#define LONGEST_GAP_SECONDS 30.0
#define GAP_SHARE 0.002

const char *time_phase_name(TimePhase phase)
{
    static const char *const names[TIME_PHASES] = {"data",      "forward",    "backward",
                                                   "optimizer", "validation", "saving",
                                                   "other",     "waiting",    "gpu"};
    return names[phase];
}

double phase_times_total(const PhaseTimes *times)
{
    double total = 0;
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++)
        total += times->of[phase];
    return total;
}

static PhaseTimes as_shares(PhaseTimes times)
{
    double total = phase_times_total(&times);
    for (TimePhase phase = 0; total > 0 && phase < TIME_PHASES; phase++)
        times.of[phase] /= total;
    return times;
}

void time_shares_add(TimeShares *shares, const PhaseTimes *seconds)
{
    double total = phase_times_total(seconds), kept = exp(-total / MEMORY_SECONDS);
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++) {
        shares->recent.of[phase] = kept * shares->recent.of[phase] + seconds->of[phase];
        shares->unlogged.of[phase] += seconds->of[phase];
    }
    shares->seconds += total;
}

PhaseTimes time_shares_recent(const TimeShares *shares)
{
    return as_shares(shares->recent);
}

double time_between_points(double elapsed_seconds)
{
    return CLAMP(GAP_SHARE * elapsed_seconds, SHORTEST_GAP_SECONDS, LONGEST_GAP_SECONDS);
}

bool time_shares_take(TimeShares *shares, size_t rank, size_t ranks, bool is_last,
                      TimePoints *points)
{
    double seconds = phase_times_total(&shares->unlogged);
    bool is_only_point = is_last && seconds > 0 && shares->seconds < SHORTEST_GAP_SECONDS;
    if (seconds < time_between_points(shares->seconds) && !is_only_point)
        return false;
    const PhaseTimes parts = as_shares(shares->unlogged);
    Label *tags = points->tags;
    size_t count = 0;
    for (size_t i = rank ? TIME_PHASES : 0; i < (ranks > 1 ? COUNT_OF(points->tags) : TIME_PHASES);
         i++) {
        TimePhase phase = (TimePhase)(i % TIME_PHASES);
        if (shares->recent.of[phase] == 0)
            continue; /* a curve starts once the run has had its phase */
        tags[count] = i < TIME_PHASES ? text_label(TAG_TIME, time_phase_name(phase))
                                      : text_label(TAG_RANK_TIME, rank, time_phase_name(phase));
        points->scalars[count] = (Scalar){tags[count].text, 100 * parts.of[phase]};
        count++;
    }
    points->count = count;
    shares->unlogged = (PhaseTimes){0};
    return true;
}

json_t *time_shares_to_json(const PhaseTimes *shares)
{
    json_t *object = phase_times_total(shares) > 0 ? json_object() : NULL;
    for (TimePhase phase = 0; object && phase < TIME_PHASES; phase++)
        if (shares->of[phase] > 0)
            json_object_set_new(object, time_phase_name(phase),
                                json_from_number(round(1e4 * shares->of[phase]) / 1e4));
    return object;
}

PhaseTimes time_shares_from_json(const json_t *object)
{
    PhaseTimes shares;
    for (TimePhase phase = 0; phase < TIME_PHASES; phase++)
        shares.of[phase] = fmin(1, fmax(0, json_number_at(object, time_phase_name(phase))));
    return shares;
}
