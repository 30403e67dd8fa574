/* A learning rate that is too high or too low. No value is either in itself. The rules compare the
 * loss with the run's first loss and its baseline, and the size of updates with that of the
 * weights. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/diagnose/curves.h"
#include "engine/diagnose/rules.h"

#define BLOW_UP_FACTOR 2.0 /* over where the loss started */
#define STUCK_SHARE 0.97   /* of the baseline's loss */
#define RECOVERED_SHARE 0.8
#define LARGE_RATIO 0.05
#define SOUND_RATIO 5e-3
#define TINY_RATIO 5e-4
#define FINE_TUNING_SCALE 0.02 /* scales the two ratios above for pretrained weights */
#define MOSTLY_DEAD 0.8
#define ALL_DEAD 0.98
#define CREEP_SHARE 0.1
#define LOWER 0.2 /* this and FAR_LOWER multiply a rate that is too high */
#define FAR_LOWER 0.01
#define USUAL_RATE 1e-3
#define SPIKE_FACTOR 4.0 /* over the first loss */
#define CHANCE_SHARE 0.9 /* of the first loss */
#define CALM_SPREAD 0.35 /* the deviation of a collapsed model's loss, over its mean */
enum { FEWEST_CALM_POINTS = 3, SETTLING_UPDATES = 20 };
enum { FEWEST_UPDATES = 100 };

static double last_loss(const Symptoms *s)
{
    return s->blocks[s->block_count - 1].median;
}

/* The first step of a rise from which the loss has not recovered, or 0. */
static int64_t find_divergence(const Symptoms *s, char *evidence, size_t size)
{
    double start = fmax(s->first_loss, s->baseline);
    const LossBlock *last = &s->blocks[s->block_count - 1], *lowest = s->blocks;
    for (const LossBlock *block = s->blocks; start > 0 && block <= last; block++) {
        if (block->median > BLOW_UP_FACTOR * start &&
            last->median > RECOVERED_SHARE * fmin(s->first_loss, s->baseline)) {
            text_format(evidence, size, "The loss grew from %s to %s after step %" PRId64,
                        number_brief(s->first_loss).text, number_brief(block->median).text,
                        block->first_step);
            return MAX(block->first_step, 1);
        }
        lowest = block->median < lowest->median ? block : lowest;
    }
    if (!(start > 0 && lowest->median < RECOVERED_SHARE * start &&
          last->median > (lowest->median + start) / 2 && loss_block_is_above(last, lowest)))
        return 0;
    text_format(
        evidence, size, "The loss fell to %s by step %" PRId64 ", and has climbed back to %s",
        number_brief(lowest->median).text, lowest[1].first_step, number_brief(last->median).text);
    return MAX(lowest[1].first_step, 1);
}

/* A few huge updates can kill a network's units. Its loss then settles where it began, at chance,
 * and its updates look harmless. Returns the step of the spike, or 0. */
static int64_t find_collapse(const Symptoms *s, char *evidence, size_t size)
{
    Line line = s->since ? line_after(s->train, s->since) : s->train;
    if (!line.count)
        return 0;
    const Point *peak = line.points, *end = line.points + line.count;
    for (const Point *point = line.points; point < end; point++)
        peak = point->value > peak->value ? point : peak;
    /* A live run is given some time to recover. */
    size_t calm_count = (size_t)(end - peak) / 2;
    double first = s->train.points->value;
    if (calm_count < FEWEST_CALM_POINTS || !(first > 0 && peak->value > SPIKE_FACTOR * first) ||
        s->updates < (symptoms_can(s, COMMAND_STOP) ? FEWEST_UPDATES / 2 : 0))
        return 0;
    /* A loss that is noisy by nature has high peaks, and its first value may be a lucky one. */
    LossBlock calm = loss_block_measure(end - calm_count, calm_count),
              last = loss_block_measure(end - CEIL_DIV(calm_count, 4), CEIL_DIV(calm_count, 4));
    if (!(last.median > CHANCE_SHARE * fmin(first, s->baseline) &&
          peak->value > SPIKE_FACTOR * calm.median && calm.deviation < CALM_SPREAD * calm.mean))
        return 0;
    text_format(evidence, size,
                "The loss leapt from %s to %s in update %" PRId64
                ", and has settled at %s, which is no better than its start",
                number_brief(first).text, number_brief(peak->value).text, peak->step,
                number_brief(last.median).text);
    return MAX(peak->step, 1);
}

static int64_t find_stall(const Symptoms *s, char *evidence, size_t size)
{
    bool knows_baseline = !isnan(s->baseline), is_large = s->update_ratio > LARGE_RATIO;
    double level = knows_baseline ? s->baseline : s->first_loss;
    size_t first = s->block_count;
    while (first > 0 && s->blocks[first - 1].mean > STUCK_SHARE * level)
        first--;
    if (first + 2 <= s->block_count && s->updates >= FEWEST_UPDATES / 2 &&
        (is_large || s->dead_share > ALL_DEAD)) {
        text_format(evidence, size, "The loss has been no better than %s (%s) since step %" PRId64,
                    knows_baseline ? "the baseline" : "at the start", number_brief(level).text,
                    s->blocks[first].first_step);
        return MAX(s->blocks[first].first_step, 1);
    }
    if (!(is_large && s->dead_share > MOSTLY_DEAD))
        return 0;
    text_format(evidence, size, "The loss is %s, against the baseline's %s",
                number_brief(last_loss(s)).text, number_brief(level).text);
    return s->since + 1;
}

/* A fraction of an absurd rate may still be absurd, so the usual rate is offered instead. */
static double better_rate(const Symptoms *s, double factor)
{
    return factor < 1 && s->peak_rate * factor > 1 ? USUAL_RATE : s->peak_rate * factor;
}

/* In a script, the `lr` command replaces the present rate or, during a warm-up, the peak rate. */
static Remedy fix_script_rate(const Symptoms *s, double factor, int64_t from)
{
    const RunStatus *status = s->status;
    double present = status->group_count ? status->groups[0].lr : NAN;
    if (!symptoms_can(s, COMMAND_LR) || !(present > 0))
        return (Remedy){REMEDY_ADVICE};
    double wanted = better_rate(s, factor);
    Label rate = text_label("%.1g", factor < 1 ? fmin(wanted, present / 2) : wanted),
          change = text_label("lr %s", rate.text);
    if (factor < 1 && from != NO_CHECKPOINT && symptoms_can(s, COMMAND_ROLLBACK)) {
        return remedy_make(REMEDY_STEER, text_label("roll back, at a rate of %s", rate.text).text,
                           text_label("rollback %" PRId64, from).text, change.text);
    }
    /* A lower rate does not bring back weights that have been ruined. */
    if (s->nonfinite_step || factor <= FAR_LOWER)
        return (Remedy){REMEDY_ADVICE};
    return remedy_make(REMEDY_STEER, text_label("set the rate to %s", rate.text).text, change.text,
                       NULL);
}

static Remedy fix_rate(const Symptoms *s, double factor, int64_t from)
{
    Label rate = text_label("%.1g", better_rate(s, factor));
    bool lowers = factor < 1;
    bool known = s->peak_rate > 0;
    Label advice = known ? text_label("start again at a rate of %s", rate.text)
                         : text_label("start again at a far %s rate", lowers ? "lower" : "higher");
    Remedy remedy = {REMEDY_ADVICE};
    if (!s->is_trainer && s->status && known)
        remedy = fix_script_rate(s, factor, from);
    else if (s->is_trainer && symptoms_can(s, COMMAND_TRY_LR) && lowers)
        remedy = remedy_make(REMEDY_STEER, "roll back and try rates",
                             text_label("rollback %" PRId64, from).text, "try-lr");
    else if (s->is_trainer && symptoms_can(s, COMMAND_TRY_LR))
        remedy = remedy_make(REMEDY_STEER, "try rates", "try-lr", NULL);
    else if (s->is_trainer && known)
        remedy = remedy_make(
            REMEDY_FORK, from ? text_label("fork at a rate of %s", rate.text).text : advice.text,
            text_label("optimizer.lr=%s", rate.text).text, NULL);
    remedy.from = from;
    return remedy.kind == REMEDY_ADVICE ? remedy_make(REMEDY_ADVICE, advice.text, NULL, NULL)
                                        : remedy;
}

static void summarise(Finding *finding, const Symptoms *s, const char *verdict)
{
    FINDING_WRITE(finding->summary, "The learning rate is too %s%s.", verdict,
                  s->peak_rate > 0 ? text_label(" (%.3g)", s->peak_rate).text : "");
}

static int64_t find_bad_loss(const Symptoms *s, char *evidence, size_t size)
{
    if (!s->loss_is_informative ||
        (!s->is_trainer && curves_score_rises(s->history, SCORE_WORDS, s->since)))
        return 0;
    bool is_long = s->block_count >= FEWEST_BLOCKS;
    int64_t step = is_long ? find_divergence(s, evidence, size) : 0;
    step = step ? step : find_collapse(s, evidence, size);
    return step || !is_long ? step : find_stall(s, evidence, size);
}

/* A rate that is too high makes the loss overflow within a few updates, or makes it climb first. A
 * non-finite value in the first update, or after a calm loss, has another cause. */
static bool rate_explains_nonfinite(const Symptoms *s)
{
    size_t count = s->train.count - line_after(s->train, s->nonfinite_step - 1).count;
    if (!count)
        return false;
    if (s->nonfinite_step - s->began <= SETTLING_UPDATES || s->update_ratio > LARGE_RATIO)
        return true;
    size_t recent = MIN(count, SETTLING_UPDATES);
    LossBlock usual = loss_block_measure(s->train.points + count - recent, recent);
    double last = s->train.points[count - 1].value;
    return last > fmax(SPIKE_FACTOR * usual.median, fmax(s->first_loss, s->baseline)) && last > 0;
}

bool rule_nonfinite(Finding *finding, const Symptoms *s)
{
    if (!s->nonfinite_step)
        return false;
    finding->step = s->nonfinite_step;
    FINDING_WRITE(finding->summary,
                  "The loss or its gradient was not finite in update %" PRId64 ".",
                  s->nonfinite_step);
    FINDING_WRITE(finding->evidence,
                  "%s, so the rate is an unlikely cause. The usual ones are a NaN in the data, a "
                  "log or a division of 0, and an overflow in half precision.",
                  s->train.count > line_after(s->train, s->nonfinite_step - 1).count
                      ? "The loss had not been rising"
                      : "No finite loss came before it");
    const RunStatus *status = s->status;
    if (status && status->state == RUN_PAUSED && status->trouble_kind == TROUBLE_NONFINITE)
        finding->remedy = remedy_make(REMEDY_STEER, "skip the update", "continue", NULL);
    else
        finding->remedy = remedy_make(
            REMEDY_ADVICE, "look for those in the data and the loss, and train again", NULL, NULL);
    return true;
}

bool rule_lr_too_high(Finding *finding, const Symptoms *s)
{
    char *evidence = finding->evidence;
    size_t size = sizeof finding->evidence;
    if (rule_lr_raised(finding, s))
        return true;
    finding->step = find_bad_loss(s, evidence, size);
    if (!finding->step && s->nonfinite_step && rate_explains_nonfinite(s)) {
        finding->step = s->nonfinite_step;
        FINDING_WRITE(finding->evidence,
                      "The loss or its gradient was not finite in update %" PRId64,
                      s->nonfinite_step);
    }
    /* Broken rows also make the loss jump, but with updates of a normal size. */
    if (!finding->step || (!(s->update_ratio > LARGE_RATIO) && !(s->dead_share > MOSTLY_DEAD) &&
                           rule_bad_rows(&(Finding){0}, s)))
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
                  s->blocks[0].median < RECOVERED_SHARE * fmin(s->first_loss, s->baseline) &&
                  !(s->update_ratio > LARGE_RATIO);
    finding->remedy =
        fix_rate(s, learnt ? LOWER : FAR_LOWER,
                 symptoms_checkpoint_before(s, learnt ? finding->step : s->since + 1));
    return true;
}

bool rule_lr_too_low(Finding *finding, const Symptoms *s)
{
    if (s->block_count < FEWEST_BLOCKS || s->updates < FEWEST_UPDATES || s->is_warming_up ||
        !s->loss_is_informative)
        return false;
    const LossBlock *first = s->blocks, *middle = &s->blocks[s->block_count / 2],
                    *last = &s->blocks[s->block_count - 1];
    bool hardly_moved = fabs(first->mean - last->mean) < CREEP_SHARE * fabs(first->mean) &&
                        !(last->mean < (1 - CREEP_SHARE) * s->first_loss && s->since);
    bool still_falls = loss_block_is_above(middle, last);
    double scale = s->is_trainer && s->status->facts.pretrained ? FINE_TUNING_SCALE : 1;
    double planned = (double)MAX(s->updates, s->status ? s->status->steps - s->since : 0);
    /* Over the whole run, the weights could not move by as much as their own size. */
    bool tiny = s->update_ratio < TINY_RATIO * scale && s->update_ratio * planned < scale;
    bool creeps =
        hardly_moved && still_falls && middle->mean - last->mean > (first->mean - middle->mean) / 2;
    /* A script may be fine-tuning, so small updates alone do not prove that its rate is too low. */
    bool is_stuck =
        hardly_moved && !(last->mean < RECOVERED_SHARE * fmax(s->baseline, s->first_loss));
    if (!(s->is_trainer            ? tiny && (is_stuck || loss_block_is_above(first + 1, last))
          : isnan(s->update_ratio) ? creeps
                                   : tiny && is_stuck) ||
        s->update_ratio == 0)
        return false;
    finding->step = s->since;
    summarise(finding, s, "low");
    FINDING_WRITE(finding->evidence, "The loss has only moved from %s to %s in %" PRId64 " updates",
                  number_brief(first->mean).text, number_brief(last->mean).text, s->updates);
    if (tiny)
        text_append(finding->evidence, sizeof finding->evidence,
                    ", which move the weights by at most %.0e of their size, where %.0e is usual",
                    s->update_ratio, SOUND_RATIO * scale);
    text_append(finding->evidence, sizeof finding->evidence, ".");
    finding->remedy =
        fix_rate(s, tiny && s->is_trainer ? SOUND_RATIO * scale / s->update_ratio : 30, 0);
    return true;
}
