/* A learning rate that is too high, or too low. No rate is either in itself: the measures are the
 * loss against the run's own start and guess, and each update's size against its weights'. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/diagnose/findings.h"
#include "engine/run/directory.h"

#define BLOW_UP_FACTOR 2.0 /* over where the loss started */
#define STUCK_SHARE 0.97   /* of the loss of guessing */
#define RECOVERED_SHARE 0.8
#define LARGE_RATIO 0.05
#define SOUND_RATIO 5e-3
#define TINY_RATIO 5e-4
#define FINE_TUNING_SCALE 0.02 /* of those two, for weights that are good already */
#define MOSTLY_DEAD 0.8
#define ALL_DEAD 0.98
#define CREEP_SHARE 0.1
enum { FEWEST_BLOCKS = 5, FEWEST_UPDATES = 100, DEVIATIONS = 4 };

static double last_loss(const Symptoms *s)
{
    return s->blocks[s->block_count - 1].median;
}

/* Of two blocks, whether the first is higher beyond their noise. */
static bool is_above(const LossBlock *a, const LossBlock *b)
{
    return a->mean - b->mean > DEVIATIONS * hypot(a->standard_error, b->standard_error);
}

/* The first step of a rise from which the loss has not recovered, or 0. */
static int64_t find_divergence(const Symptoms *s, char *evidence, size_t size)
{
    double start = fmax(s->first_loss, s->guess);
    const LossBlock *last = &s->blocks[s->block_count - 1], *lowest = s->blocks;
    for (const LossBlock *block = s->blocks; start > 0 && block <= last; block++) {
        if (block->median > BLOW_UP_FACTOR * start &&
            last->median > RECOVERED_SHARE * fmin(s->first_loss, s->guess)) {
            text_format(evidence, size, "The loss grew from %s to %s after step %" PRId64,
                        number_brief(s->first_loss).text, number_brief(block->median).text,
                        block->first_step);
            return MAX(block->first_step, 1);
        }
        lowest = block->median < lowest->median ? block : lowest;
    }
    if (!(start > 0 && lowest->median < RECOVERED_SHARE * start &&
          last->median > (lowest->median + start) / 2 && is_above(last, lowest)))
        return 0;
    text_format(
        evidence, size, "The loss fell to %s by step %" PRId64 ", and has climbed back to %s",
        number_brief(lowest->median).text, lowest[1].first_step, number_brief(last->median).text);
    return MAX(lowest[1].first_step, 1);
}

static int64_t find_stall(const Symptoms *s, char *evidence, size_t size)
{
    bool knows_guess = !isnan(s->guess), is_large = s->update_ratio > LARGE_RATIO;
    double level = knows_guess ? s->guess : s->first_loss;
    size_t first = s->block_count;
    while (first > 0 && s->blocks[first - 1].mean > STUCK_SHARE * level)
        first--;
    if (first + 2 <= s->block_count && s->updates >= FEWEST_UPDATES / 2 &&
        (is_large || s->dead_share > ALL_DEAD)) {
        text_format(evidence, size, "The loss has been no better than %s (%s) since step %" PRId64,
                    knows_guess ? "guessing" : "at the start", number_brief(level).text,
                    s->blocks[first].first_step);
        return MAX(s->blocks[first].first_step, 1);
    }
    if (!(is_large && s->dead_share > MOSTLY_DEAD))
        return 0;
    text_format(evidence, size, "The loss is %s, where guessing gives %s",
                number_brief(last_loss(s)).text, number_brief(level).text);
    return s->since + 1;
}

static int64_t checkpoint_before(const char *run, int64_t step)
{
    CheckpointList list = run_checkpoints(run);
    int64_t found = 0;
    for (size_t i = 0; i < list.count && list.steps[i] < step; i++)
        found = list.steps[i];
    free(list.steps);
    return found;
}

static Remedy mend_rate(const Symptoms *s, double factor, int64_t from)
{
    Label rate = text_label("%.1g", s->peak_rate * factor),
          back = text_label("rollback %" PRId64, from);
    bool lowers = factor<1, known = s->peak_rate> 0;
    if (s->is_trainer && symptoms_are_live(s))
        return lowers ? remedy_make(REMEDY_STEER, "roll back and try rates", back.text, "try-lr")
                      : remedy_make(REMEDY_STEER, "try rates", "try-lr", NULL);
    if (known && symptoms_are_live(s) && !*s->status->script.refusals[COMMAND_LR] &&
        !s->nonfinite_step)
        return remedy_make(REMEDY_STEER, text_label("set the rate to %s", rate.text).text,
                           text_label("lr %s", rate.text).text, NULL);
    Label advice = known ? text_label("start again at a rate of %s", rate.text)
                         : text_label("start again at a far %s rate", lowers ? "lower" : "higher");
    if (!s->is_trainer || !known)
        return remedy_make(REMEDY_ADVICE, advice.text, NULL, NULL);
    Remedy remedy = remedy_make(
        REMEDY_FORK, from ? text_label("fork at a rate of %s", rate.text).text : advice.text,
        text_label("optimizer.lr=%s", rate.text).text, NULL);
    remedy.from = from;
    return remedy;
}

static void summarise(Finding *finding, const Symptoms *s, const char *verdict)
{
    FINDING_WRITE(finding->summary, "The learning rate is too %s%s.", verdict,
                  s->peak_rate > 0 ? text_label(" (%.3g)", s->peak_rate).text : "");
}

bool rule_lr_too_high(Finding *finding, const Symptoms *s, const char *run)
{
    char *evidence = finding->evidence;
    size_t size = sizeof finding->evidence;
    if (s->block_count >= FEWEST_BLOCKS && !(finding->step = find_divergence(s, evidence, size)))
        finding->step = find_stall(s, evidence, size);
    if (!finding->step && s->nonfinite_step) {
        finding->step = s->nonfinite_step;
        FINDING_WRITE(finding->evidence,
                      "The loss or its gradient was not finite in update %" PRId64,
                      s->nonfinite_step);
    }
    /* Broken rows also throw the loss about, but with updates of a sound size. */
    if (!finding->step || (!(s->update_ratio > LARGE_RATIO) && !(s->dead_share > MOSTLY_DEAD) &&
                           rule_bad_rows(&(Finding){0}, s, run)))
        return false;
    if (s->update_ratio > LARGE_RATIO)
        text_append(evidence, size, "; an update has moved the weights by %.0f%% of their size",
                    100 * s->update_ratio);
    if (s->dead_share > MOSTLY_DEAD)
        text_append(evidence, size, "; %.0f%% of %s's units are dead", 100 * s->dead_share,
                    s->dead_layer);
    text_append(evidence, size, ".");
    summarise(finding, s, "high");
    /* A run that learnt for a while was near a good rate. One that never did was far from it. */
    bool learnt = s->block_count >= FEWEST_BLOCKS &&
                  s->blocks[0].median < RECOVERED_SHARE * fmin(s->first_loss, s->guess) &&
                  !(s->update_ratio > LARGE_RATIO);
    finding->remedy = mend_rate(s, learnt ? 0.2 : 0.01,
                                checkpoint_before(run, learnt ? finding->step : s->since + 1));
    return true;
}

bool rule_lr_too_low(Finding *finding, const Symptoms *s, const char *run)
{
    (void)run;
    if (s->block_count < FEWEST_BLOCKS || s->updates < FEWEST_UPDATES || s->is_warming_up)
        return false;
    const LossBlock *first = s->blocks, *middle = &s->blocks[s->block_count / 2],
                    *last = &s->blocks[s->block_count - 1];
    bool hardly_moved = fabs(first->mean - last->mean) < CREEP_SHARE * fabs(first->mean) &&
                        !(last->mean < (1 - CREEP_SHARE) * s->first_loss && s->since);
    bool still_falls = is_above(middle, last);
    double scale = s->is_trainer && s->status->facts.pretrained ? FINE_TUNING_SCALE : 1;
    double planned = (double)MAX(s->updates, s->status ? s->status->steps - s->since : 0);
    /* Over the whole run, the weights could not move by as much as their own size. */
    bool tiny = s->update_ratio < TINY_RATIO * scale && s->update_ratio * planned < scale;
    bool creeps =
        hardly_moved && still_falls && middle->mean - last->mean > (first->mean - middle->mean) / 2;
    /* A script may be fine-tuning, so its small updates are not enough. */
    bool is_stuck = hardly_moved && !(last->mean < RECOVERED_SHARE * fmax(s->guess, s->first_loss));
    if (!(s->is_trainer            ? tiny && (is_stuck || is_above(first + 1, last))
          : isnan(s->update_ratio) ? creeps
                                   : tiny && is_stuck) ||
        s->update_ratio == 0)
        return false;
    finding->step = s->since;
    summarise(finding, s, "low");
    FINDING_WRITE(finding->evidence, "The loss has crept from %s to %s in %" PRId64 " updates",
                  number_brief(first->mean).text, number_brief(last->mean).text, s->updates);
    if (tiny)
        text_append(finding->evidence, sizeof finding->evidence,
                    ", which move the weights by at most %.0e of their size, where %.0e is usual",
                    s->update_ratio, SOUND_RATIO * scale);
    text_append(finding->evidence, sizeof finding->evidence, ".");
    finding->remedy =
        mend_rate(s, tiny && s->is_trainer ? SOUND_RATIO * scale / s->update_ratio : 30, 0);
    return true;
}
