/* A schedule that has taken the rate to 0 long before the run's end, or has never raised it. */
#include <inttypes.h>

#include "engine/diagnose/curves.h"
#include "engine/diagnose/rules.h"

#define NO_RATE_SHARE 5e-5 /* of the peak rate: lower than four tenfold cuts leave it */
#define WASTED_SHARE 0.2   /* of the updates: far more than the end of any schedule takes */
enum { FEWEST_POINTS = 3, FEWEST_UPDATES = 20 };

/* The rate of every group counts, since the first may be held at 0 on purpose. */
static bool any_group_moves(const RunStatus *status, double least)
{
    for (size_t i = 0; status && i < status->group_count; i++)
        if (status->groups[i].lr > least)
            return true;
    return false;
}

bool rule_lr_zero(Finding *finding, const Symptoms *s)
{
    Line rate = s->since ? line_after(s->rate, s->since) : s->rate;
    double least = NO_RATE_SHARE * s->peak_rate;
    size_t first = rate.count;
    while (first > 0 && rate.points[first - 1].value <= least)
        first--;
    if (!s->rate_is_exact || rate.count - first < FEWEST_POINTS ||
        any_group_moves(s->status, least))
        return false;
    int64_t from = rate.points[first].step, to = rate.points[rate.count - 1].step;
    Line loss = line_after(s->train, from);
    size_t half = loss.count / 2;
    if (to - from < FEWEST_UPDATES || (double)(to - from) < WASTED_SHARE * (double)(to - s->began))
        return false;
    if (half > 1) {
        LossBlock earlier = loss_block_measure(loss.points, half),
                  later = loss_block_measure(loss.points + half, loss.count - half);
        if (loss_block_is_above(&earlier, &later))
            return false; /* something learns, at a rate that is not on this curve */
    }
    finding->step = from;
    FINDING_WRITE(finding->summary, "The learning rate has been %s0 since step %" PRId64 ".",
                  rate.points[first].value > 0 ? "almost " : "", from);
    FINDING_WRITE(finding->evidence,
                  "It %s %.3g, so the last %" PRId64 " updates have taught the model nothing.",
                  first ? text_label("has decayed from %.3g to", s->peak_rate).text
                        : "has stayed at",
                  rate.points[rate.count - 1].value, to - from + 1);
    finding->remedy = remedy_make(
        REMEDY_ADVICE,
        s->is_trainer ? "start again with a schedule that decays more slowly"
        : first ? "make the scheduler's length match the run's; one that is meant to step once an "
                  "epoch may be stepping after each batch"
                : "check that the script steps its scheduler, whose warm-up starts at 0",
        NULL, NULL);
    return true;
}
