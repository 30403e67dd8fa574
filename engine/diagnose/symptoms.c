#include "engine/diagnose/symptoms.h"

#include <stdlib.h>

#include "engine/base/order.h"
#include "engine/diagnose/curves.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"

enum { MOST_SAMPLED = 1024, FEWEST_IN_BLOCK = 2, FIRST_POINTS = 3, DEVIATIONS = 4 };
#define MAD_TO_DEVIATION 1.4826

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, order_double);
    return count ? (values[count / 2] + values[(count - 1) / 2]) / 2 : NAN;
}

/* The latest surviving event that has this mark, or this tag; NULL if there is none. */
static const Note *last_event(const History *history, const char *mark, const char *tag)
{
    for (size_t i = history->note_count; i-- > 0;) {
        const Note *note = &history->notes[i];
        if (!note->abandoned && (*mark ? note_has(note, mark) : text_equal(note->tag, tag)))
            return note;
    }
    return NULL;
}

int64_t symptoms_last_marked(const Symptoms *s, const char *mark)
{
    const Note *note = last_event(s->history, mark, "");
    return note ? note->step : 0;
}

/* The index of the first point after a step. */
static size_t index_after(const Line *line, int64_t step)
{
    size_t index = line->count ? line_index_at(line, step) : 0;
    return index + (line->count && line->points[index].step <= step);
}

LossBlock loss_block_measure(const Point *points, size_t count)
{
    double values[MOST_SAMPLED], sum = 0, squares = 0;
    size_t taken = 0;
    for (size_t i = 0; i < count; i += CEIL_DIV(count, MOST_SAMPLED))
        if (isfinite(points[i].value))
            sum += values[taken++] = points[i].value;
    double mean = sum / (double)taken;
    for (size_t i = 0; i < taken; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (LossBlock){points->step, median(values, taken), mean, sqrt(squares / (double)taken),
                       sqrt(squares) / (double)taken};
}

bool loss_block_is_above(const LossBlock *a, const LossBlock *b)
{
    return a->mean - b->mean > DEVIATIONS * hypot(a->standard_error, b->standard_error);
}

static void measure_loss(Symptoms *s)
{
    const Line *train = &s->train;
    size_t first = index_after(train, s->since ? s->since : -1), count = train->count - first;
    if (!train->count)
        return;
    s->first_loss =
        loss_block_measure(train->points,
                           MIN(train->count, train->points->step > s->began + 1 ? 1 : FIRST_POINTS))
            .median;
    s->updates = train->points[train->count - 1].step - s->since;
    s->block_count = MIN(LOSS_BLOCKS, count / FEWEST_IN_BLOCK);
    for (size_t i = 0; i < s->block_count; i++) {
        size_t from = i * count / s->block_count, to = (i + 1) * count / s->block_count;
        s->blocks[i] = loss_block_measure(train->points + first + from, to - from);
    }
    /* Non-finite weights stay non-finite, whatever the rate is set to. */
    size_t unrepaired =
        s->is_trainer || !s->first_note ? first : index_after(train, s->first_note->step);
    for (size_t i = train->count;
         i-- > MIN(first, unrepaired) && !isfinite(train->points[i].value);)
        s->nonfinite_step = train->points[i].step;
}

static void measure_rate(Symptoms *s)
{
    const Line *rate = &s->rate;
    size_t first = index_after(rate, s->since ? s->since : -1), peak = first;
    for (size_t i = first; i < rate->count; i++)
        peak = rate->points[i].value > rate->points[peak].value ? i : peak;
    if (peak < rate->count)
        s->peak_rate = rate->points[peak].value;
    else if (s->status && s->status->group_count)
        s->peak_rate = s->status->groups[0].lr;
    s->is_warming_up = peak > first && peak + 1 == rate->count;
}

/* The layers are logged together, so the first layer's steps stand for all of them. */
static void measure_updates(Symptoms *s)
{
    enum { MOST_LAYERS = 256, MOST_STEPS = 64 };
    const Line *layers[MOST_LAYERS];
    size_t count = 0;
    for (const Series *series = s->history->series;
         series < s->history->series + s->history->tags.count; series++) {
        const Point *last =
            series->line.count ? &series->line.points[series->line.count - 1] : NULL;
        if (last && count < MOST_LAYERS && text_starts_with(series->tag, TAG_UPDATE_RATIO))
            layers[count++] = &series->line;
        if (last && last->step > s->since && text_starts_with(series->tag, TAG_DEAD_UNITS) &&
            !(last->value <= s->dead_share)) {
            s->dead_share = last->value;
            s->dead_layer = series->tag + strlen(TAG_DEAD_UNITS);
        }
    }
    size_t first = count ? index_after(layers[0], s->since) : 0;
    for (size_t at = first; count && at < layers[0]->count; at += 1 + (at - first) / MOST_STEPS) {
        double ratios[MOST_LAYERS];
        size_t finite = 0;
        for (size_t i = 0; i < count; i++)
            finite +=
                isfinite(ratios[finite] =
                             layers[i]
                                 ->points[line_index_at(layers[i], layers[0]->points[at].step)]
                                 .value) != 0;
        s->update_ratio = fmax(s->update_ratio, median(ratios, finite));
    }
}

/* Chooses the part of the curves to judge. A rollback removes a stretch from a built-in run's
 * curves, but a script's steps keep counting. */
static void choose_stretch(Symptoms *s)
{
    const History *history = s->history;
    const Note *training = last_event(history, MARK_NEW_TRAINING, ""),
               *rollback = s->is_trainer ? NULL : last_event(history, "", TAG_ROLLBACK);
    s->train = curves_loss(history, false);
    s->valid = curves_loss(history, true);
    s->rate = curves_rate(history);
    s->first_note = history->note_count ? history->notes : NULL;
    if (training) {
        s->began = training->step;
        s->train = line_after(s->train, s->began);
        s->rate = line_after(s->rate, s->began);
    }
    const Note *fresh = !training || (rollback && rollback > training) ? rollback : training;
    if (fresh) {
        s->first_note = fresh;
        s->valid = line_after(s->valid, fresh->step);
    }
    s->since = symptoms_last_marked(s, MARK_RATE_CHANGED);
    s->since = MAX(s->since, fresh ? fresh->step : 0);
}

Symptoms symptoms_measure(const char *run, const History *history, const RunStatus *status)
{
    Symptoms s = {run,
                  history,
                  status,
                  status && !status_is_script(status) && !status->is_sweep,
                  status && status->state == RUN_FINISHED,
                  .first_loss = NAN,
                  .peak_rate = NAN,
                  .update_ratio = NAN,
                  .dead_share = NAN};
    const Metric *baseline = status ? metrics_find(&status->baselines, "loss") : NULL;
    s.baseline = baseline ? baseline->value : NAN;
    choose_stretch(&s);
    s.loss_is_informative = s.is_trainer || !(curves_are_adversarial(history) ||
                                              curves_score_rises(history, REWARD_WORDS, s.since));
    s.rate_is_exact = !status || history_find(history, "train/lr");
    measure_loss(&s);
    measure_rate(&s);
    measure_updates(&s);
    if (status && !s.nonfinite_step && status_has_diverged(status))
        s.nonfinite_step = MAX(1, status->step + (status->trouble_kind == TROUBLE_NONFINITE));
    return s;
}

bool symptoms_can(const Symptoms *s, CommandKind command)
{
    const RunStatus *status = s->status;
    return status && (status->state == RUN_RUNNING || status->state == RUN_PAUSED) &&
           !*status->refusals[command];
}

int64_t symptoms_checkpoint_before(const Symptoms *s, int64_t step)
{
    CheckpointList list = run_checkpoints(s->run);
    int64_t found = s->is_trainer ? 0 : NO_CHECKPOINT;
    /* The checkpoints of a script's earlier trainings hold other models. */
    for (size_t i = 0; i < list.count && list.steps[i] < step; i++)
        found = !s->began || list.steps[i] > s->began ? list.steps[i] : found;
    free(list.steps);
    return found;
}

double symptoms_train_loss(const Symptoms *s, int64_t from, int64_t to)
{
    size_t first = index_after(&s->train, from), end = index_after(&s->train, to);
    return first < end ? loss_block_measure(s->train.points + first, end - first).mean : NAN;
}

double symptoms_valid_loss(const Symptoms *s, double step)
{
    size_t next = index_after(&s->valid, (int64_t)step);
    if (!next || next == s->valid.count)
        return s->valid.count ? s->valid.points[next - (next > 0)].value : NAN;
    const Point *a = &s->valid.points[next - 1], *b = a + 1;
    return a->value +
           (b->value - a->value) * (step - (double)a->step) / (double)MAX(b->step - a->step, 1);
}

size_t symptoms_best_validation(const Symptoms *s)
{
    size_t best = 0;
    for (size_t i = 1; i < s->valid.count; i++)
        best = s->valid.points[i].value < s->valid.points[best].value ? i : best;
    return best;
}

/* Estimated from second differences, which cancel a straight trend and multiply noise by
 * sqrt(6). */
double symptoms_valid_noise(const Symptoms *s)
{
    enum { FEWEST = 6 };
    double bends[MOST_SAMPLED];
    size_t count = 0;
    const Point *p = s->valid.points;
    for (size_t i = 2; i < s->valid.count; i += CEIL_DIV(s->valid.count, MOST_SAMPLED))
        count +=
            isfinite(bends[count] = fabs(p[i].value - 2 * p[i - 1].value + p[i - 2].value)) != 0;
    return count < FEWEST ? 0 : MAD_TO_DEVIATION * median(bends, count) / sqrt(6);
}
