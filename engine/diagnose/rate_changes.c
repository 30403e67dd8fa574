/* A rate that was raised by hand, after which the loss blew up. Lowering the rate again would keep
 * the damaged weights, so the fix restores both the weights and the rate. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/diagnose/curves.h"
#include "engine/diagnose/rules.h"
#include "engine/run/control/rates.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"

#define LOST_SHARE 0.5   /* of the loss's earlier fall, which a harmful rise undoes */
#define WORSE_SHARE 0.25 /* of the loss before the rise */
#define SPIKE_FACTOR 3
#define CHANCE_SHARE 0.9 /* of the first loss */
enum { LEVEL_POINTS = 30, ONSET_POINTS = 5, FEWEST_POINTS = 3, DEVIATIONS = 4 };

typedef struct RateChange {
    const Note *note;
    double from, to;
    Label group; /* "" for all */
} RateChange;

/* A change of the setting optimizer.lr does not record the earlier rate, which is therefore read
 * from the rate's curve. */
static bool read_change(RateChange *change, const Symptoms *s, const Note *note)
{
    if (note->abandoned || !note_has(note, MARK_RATE_TO))
        return false;
    *change = (RateChange){.note = note,
                           .from = json_number_at(note->marks, MARK_RATE_FROM),
                           .to = json_number_at(note->marks, MARK_RATE_TO)};
    text_printable(change->group.text, sizeof change->group.text,
                   json_text_at(note->marks, MARK_RATE_GROUP));
    if (!note_has(note, MARK_RATE_FROM) && s->rate.count)
        change->from = s->rate.points[line_index_at(&s->rate, note->step)].value;
    return change->from > 0 && change->to > 0;
}

/* The latest rise before the note `end`. Rises in quick succession count as one. */
static bool find_rise(RateChange *rise, const Symptoms *s, const Note *end)
{
    bool found = false;
    for (size_t i = (size_t)(end - s->history->notes); i-- > 0;) {
        const Note *note = &s->history->notes[i];
        RateChange change;
        if (note < s->first_note || (found && rise->note->step - note->step > RISE_GAP_STEPS))
            break;
        if (!read_change(&change, s, note) || (!found && change.to <= change.from))
            continue;
        if (change.to <= change.from)
            break;
        change.to = found ? rise->to : change.to;
        *rise = change;
        found = true;
    }
    return found;
}

static LossBlock last_level(const Point *points, size_t count)
{
    size_t taken = MIN(count, LEVEL_POINTS);
    return loss_block_measure(points + count - taken, taken);
}

/* The level above which the median of `count` losses is clearly worse than `before`. */
static double damage_level(const Symptoms *s, LossBlock before, size_t count)
{
    double learnt = fmax(s->first_loss, s->baseline) - before.median,
           noise = hypot(before.standard_error, before.deviation / sqrt((double)count));
    return before.median +
           fmax(DEVIATIONS * noise, fmax(LOST_SHARE * learnt, WORSE_SHARE * fabs(before.median)));
}

static bool stays_above(Line line, double level)
{
    for (size_t i = 0; i + ONSET_POINTS <= line.count; i++)
        if (line.points[i].value > level &&
            loss_block_measure(line.points + i, ONSET_POINTS).median > level)
            return true;
    return false;
}

/* Whether the loss went bad soon after the rise, and is bad still. */
static bool has_blown_up(Finding *finding, const Symptoms *s, const RateChange *rise)
{
    int64_t step = rise->note->step;
    Line after = line_after(s->train, step), soon = after;
    soon.count -= line_after(after, step + RISE_BLAME_STEPS).count;
    if (s->train.count == after.count)
        return false;
    LossBlock before = last_level(s->train.points, s->train.count - after.count);
    bool went_bad = stays_above(soon, damage_level(s, before, ONSET_POINTS));
    FINDING_WRITE(finding->evidence,
                  "At step %" PRId64 " the rate went from %.3g to %.3g, and the loss from %s ",
                  step, rise->from, rise->to, number_brief(before.median).text);
    if (s->nonfinite_step) {
        text_append(finding->evidence, sizeof finding->evidence,
                    "to a non-finite loss or gradient in update %" PRId64 ".", s->nonfinite_step);
        return s->nonfinite_step > step &&
               (went_bad || s->nonfinite_step - step <= RISE_BLAME_STEPS);
    }
    double start = fmax(s->first_loss, s->baseline), peak = -INFINITY;
    if (after.count < FEWEST_POINTS || !(start > 0) || !s->loss_is_informative)
        return false;
    for (size_t i = 0; i < soon.count; i++)
        peak = fmax(peak, soon.points[i].value);
    double now = last_level(after.points, after.count).median,
           level = damage_level(s, before, MIN(after.count, LEVEL_POINTS));
    text_append(finding->evidence, sizeof finding->evidence, "to as much as %s. It is now %s.",
                number_brief(peak).text, number_brief(now).text);
    return (went_bad && now > level) ||
           (peak > SPIKE_FACTOR * fmax(start, level) && now > CHANCE_SHARE * start);
}

/* Whether that checkpoint holds the rate from just before the rise. It does not if it was saved
 * after the rise, or before another change by hand. */
static bool holds_earlier_rate(const Symptoms *s, int64_t checkpoint, const RateChange *rise)
{
    bool holds = true;
    for (const Note *note = s->history->notes; note < s->history->notes + s->history->note_count;
         note++) {
        if (!note->abandoned && note->step == checkpoint && text_equal(note->tag, TAG_CHECKPOINT))
            holds = note < rise->note;
        else if (note < rise->note && note->step >= checkpoint)
            holds &= !read_change(&(RateChange){0}, s, note);
    }
    return holds;
}

static Remedy undo_rise(const Symptoms *s, const RateChange *rise)
{
    int64_t from = symptoms_checkpoint_before(s, rise->note->step + 1);
    Label rate = text_label("%.3g", rise->from),
          lower =
              text_label("lr %s%s%s", rate.text, *rise->group.text ? " " : "", rise->group.text);
    if (from == NO_CHECKPOINT || (!s->is_trainer && !symptoms_can(s, COMMAND_ROLLBACK)))
        return !s->nonfinite_step && symptoms_can(s, COMMAND_LR) && s->since == rise->note->step
                   ? remedy_make(REMEDY_STEER, "restore the rate", lower.text, NULL)
                   : remedy_make(REMEDY_ADVICE,
                                 text_label("start again, and keep the rate at %s", rate.text).text,
                                 NULL, NULL);
    bool holds = holds_earlier_rate(s, from, rise);
    Remedy remedy =
        symptoms_can(s, COMMAND_ROLLBACK)
            ? remedy_make(REMEDY_STEER, "roll back, and restore the rate",
                          text_label("rollback %" PRId64, from).text, holds ? NULL : lower.text)
            : remedy_make(REMEDY_FORK, "fork from before the rise",
                          holds ? NULL : text_label("optimizer.lr=%s", rate.text).text, NULL);
    remedy.from = from;
    return remedy;
}

bool rule_lr_raised(Finding *finding, const Symptoms *s)
{
    if (!s->first_note)
        return false;
    RateChange rise;
    /* A rise that came after the damage is not its cause, so the search goes on to earlier ones. */
    for (const Note *end = s->history->notes + s->history->note_count; find_rise(&rise, s, end);
         end = rise.note) {
        if (!has_blown_up(finding, s, &rise))
            continue;
        finding->step = rise.note->step + 1;
        FINDING_WRITE(finding->summary, "Raising the learning rate to %.3g blew the loss up.",
                      rise.to);
        finding->remedy = undo_rise(s, &rise);
        return true;
    }
    return false;
}
