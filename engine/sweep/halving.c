#include "engine/sweep/halving.h"

#include <math.h>

enum { REDUCTION = 3, FEWEST_FINALISTS = 2 };

size_t halving_rungs(size_t trials)
{
    size_t rungs = 0;
    while (rungs < MOST_RUNGS && (trials /= REDUCTION) >= FEWEST_FINALISTS)
        rungs++;
    return rungs;
}

double halving_share(const Sweep *sweep, size_t rung)
{
    return rung < sweep->rungs ? pow(REDUCTION, (double)rung - (double)sweep->rungs) : 0;
}

double halving_work(const Sweep *sweep)
{
    double work = 0, before = 0;
    for (size_t rung = 0, trials = sweep->count; rung <= sweep->rungs;
         rung++, trials = CEIL_DIV(trials, REDUCTION)) {
        double share = rung < sweep->rungs ? halving_share(sweep, rung) : 1;
        work += (double)trials * (share - before);
        before = share;
    }
    return work;
}

void halving_record(const Sweep *sweep, Trial *trial)
{
    bool stopped = trial->exists && trial->status.state == RUN_STOPPED;
    while (trial->rungs_passed < sweep->rungs &&
           (trial_has_finished(trial) ||
            (stopped && trial->status.rung >= halving_share(sweep, trial->rungs_passed))))
        trial->rung_scores[trial->rungs_passed++] = trial_score(sweep, trial);
}

static bool is_at_rung(const Trial *trial, size_t rung)
{
    return trial->rungs_passed > rung && !*trial->trouble;
}

/* Counts the trials that did better at the rung. In a tie, the earlier trial counts as better. */
static size_t rank_at(const Sweep *sweep, const Trial *trial, size_t rung)
{
    size_t rank = 0;
    double own = trial->rung_scores[rung];
    for (const Trial *other = sweep->trials; other < sweep->trials + sweep->count; other++)
        rank += other != trial && is_at_rung(other, rung) &&
                (sweep_prefers(sweep, other->rung_scores[rung], own) ||
                 (other < trial && !sweep_prefers(sweep, own, other->rung_scores[rung])));
    return rank;
}

static size_t count_at(const Sweep *sweep, size_t rung)
{
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++)
        count += is_at_rung(&sweep->trials[i], rung);
    return count;
}

static bool is_over(const Sweep *sweep, const Trial *trial)
{
    return trial_has_finished(trial) || *trial->trouble || (sweep->of_script && trial->pruned);
}

/* Whether the trial has stopped at a rung. Any other unfinished trial is on its way to its next
 * rung. */
static bool awaits_promotion(const Sweep *sweep, const Trial *trial)
{
    return !sweep->of_script && trial->rungs_passed && trial->exists &&
           trial->status.state == RUN_STOPPED && trial->status.rung > 0;
}

/* A script is stopped if it is behind the trials that came to its rung before it. More may have
 * come since, which makes more places. */
static void promote_scripts(Sweep *sweep, const bool *busy)
{
    for (size_t i = 0; sweep->of_script && i < sweep->count; i++) {
        Trial *trial = &sweep->trials[i];
        if (!busy[i] && trial_is_pruned(trial) && trial->rungs_passed && !*trial->trouble &&
            !*trial->status.refusals[ABILITY_RESUME] && !isnan(trial->status.saved_time))
            trial->pruned = halving_is_behind(sweep, trial);
    }
}

Trial *halving_next(Sweep *sweep, const bool *busy, const bool *held)
{
    bool all_arrived = true;
    promote_scripts(sweep, busy);
    for (size_t passed = 0; passed <= sweep->rungs; passed++) {
        size_t arrived = passed ? count_at(sweep, passed - 1) : 0;
        size_t places = all_arrived ? CEIL_DIV(arrived, REDUCTION) : arrived / REDUCTION,
               best_rank = SIZE_MAX;
        Trial *best = NULL;
        bool any_busy = false;
        for (size_t i = 0; i < sweep->count; i++) {
            Trial *trial = &sweep->trials[i];
            if (trial->rungs_passed != passed || held[i] || is_over(sweep, trial))
                continue;
            any_busy |= busy[i];
            size_t rank = !busy[i] && awaits_promotion(sweep, trial)
                              ? 1 + rank_at(sweep, trial, passed - 1)
                              : 0;
            trial->pruned = all_arrived && rank > places;
            if (!busy[i] && rank <= places && rank < best_rank) {
                best = trial;
                best_rank = rank;
            }
        }
        if (best)
            return best;
        all_arrived &= !any_busy;
    }
    return NULL;
}

bool halving_is_behind(const Sweep *sweep, const Trial *trial)
{
    size_t rung = trial->rungs_passed - 1, arrived = count_at(sweep, rung);
    return arrived >= REDUCTION && !isnan(trial->rung_scores[rung]) &&
           rank_at(sweep, trial, rung) >= CEIL_DIV(arrived, REDUCTION);
}
