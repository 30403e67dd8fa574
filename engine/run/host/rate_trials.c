#include "engine/run/host/rate_trials.h"

#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/run/host/telling.h"

enum { FEWEST_STEPS = 20, MOST_STEPS = 200 };
#define USUAL_SECONDS 60.0 /* for all trials */

double rate_trial_factor(size_t trial)
{
    static const double factors[RATE_TRIALS] = {0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
    return factors[trial];
}

int64_t rate_trials_steps(double steps_per_second)
{
    double affordable = USUAL_SECONDS / RATE_TRIALS * steps_per_second;
    return isnan(affordable) ? MOST_STEPS / 4
                             : (int64_t)CLAMP(affordable, FEWEST_STEPS, MOST_STEPS);
}

void rate_trial_add(RateTrial *trial, int64_t done, int64_t steps, double loss)
{
    int64_t unscored = steps / 2;
    size_t point = (size_t)(done * MIN(steps, RATE_TRIAL_POINTS) / steps);
    if (!isfinite(loss)) {
        trial->loss = INFINITY;
        return;
    }
    trial->sums[point] += loss;
    trial->counts[point]++;
    trial->loss += done >= unscored ? loss / (double)(steps - unscored) : 0;
}

void rate_trials_report(LiveRun *run, int64_t step, const RateTrial *trials, int64_t steps,
                        Error *outcome)
{
    Buffer table = {0};
    const RateTrial *best = trials;
    error_set(outcome, ERROR_NONE, "lr,loss");
    buffer_printf(&table, "|lr|loss|over %" PRId64 " updates|\n|-|-|-|", steps);
    for (const RateTrial *trial = trials; trial < trials + RATE_TRIALS; trial++) {
        best = trial->loss < best->loss ? trial : best;
        text_append(outcome->message, sizeof outcome->message, " %.6g,%.6g", trial->rate,
                    trial->loss);
        buffer_printf(&table, "\n|%.6g|%.6g|", trial->rate, trial->loss);
        for (size_t i = 0; i < RATE_TRIAL_POINTS && trial->counts[i] > 0; i++)
            buffer_printf(&table, "%s%.5g", i ? " " : "", trial->sums[i] / trial->counts[i]);
        buffer_add(&table, "|");
    }
    if (!table.failed)
        events_text(&run->records, step, TAG_RATE_TRIALS, table.data);
    buffer_free(&table);
    live_run_tell(run, step, TAG_COMMAND,
                  "tried %d rates for %" PRId64 " updates each: %s did best", RATE_TRIALS, steps,
                  isinf(best->loss) ? "none" : number_rate(best->rate).text);
}
