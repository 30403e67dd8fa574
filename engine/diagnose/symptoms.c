#include "engine/diagnose/symptoms.h"

#include <stdlib.h>

#include "engine/base/order.h"
#include "engine/run/events.h"

enum { MOST_SAMPLED = 1024, FEWEST_IN_BLOCK = 2, FIRST_POINTS = 3 };
#define MAD_TO_DEVIATION 1.4826

static const Line NO_LINE;

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, order_double);
    return count ? (values[count / 2] + values[(count - 1) / 2]) / 2 : NAN;
}

static bool names_validation(const char *tag)
{
    return strcasestr(tag, "val") || strcasestr(tag, "test") || strcasestr(tag, "dev");
}

/* Our own tag or, where others have chosen the tags, the longest curve that has one of two words.
 */
static const Line *find_line(const Symptoms *s, const char *ours, const char *word,
                             const char *other)
{
    const Series *found = history_find(s->history, ours);
    if (found || s->is_trainer)
        return found ? &found->line : &NO_LINE;
    const Line *line = &NO_LINE;
    for (const Series *series = s->history->series;
         series < s->history->series + s->history->tags.count; series++)
        if ((strcasestr(series->tag, word) || strcasestr(series->tag, other)) &&
            names_validation(series->tag) == names_validation(ours) &&
            series->line.count > line->count)
            line = &series->line;
    return line;
}

int64_t symptoms_last_event(const Symptoms *s, const char *start)
{
    for (size_t i = s->history->note_count; i-- > 0;) {
        const Note *note = &s->history->notes[i];
        if (!note->abandoned && text_starts_with(note->tag, TAG_EVENT) &&
            text_starts_with(note->text, start))
            return note->step;
    }
    return 0;
}

/* The index of the first point after a step. */
static size_t index_after(const Line *line, int64_t step)
{
    size_t index = line->count ? line_index_at(line, step) : 0;
    return index + (line->count && line->points[index].step <= step);
}

static LossBlock measure_block(const Point *points, size_t count)
{
    double values[MOST_SAMPLED], sum = 0, squares = 0;
    size_t taken = 0;
    for (size_t i = 0; i < count; i += CEIL_DIV(count, MOST_SAMPLED))
        if (isfinite(points[i].value))
            sum += values[taken++] = points[i].value;
    double mean = sum / (double)taken;
    for (size_t i = 0; i < taken; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (LossBlock){points->step, median(values, taken), mean, sqrt(squares) / (double)taken};
}

static void measure_loss(Symptoms *s)
{
    const Line *train = s->train;
    size_t first = index_after(train, s->since ? s->since : -1), count = train->count - first;
    if (!train->count)
        return;
    s->first_loss =
        measure_block(train->points, MIN(train->count, train->points->step > 1 ? 1 : FIRST_POINTS))
            .median;
    s->updates = train->points[train->count - 1].step - s->since;
    s->block_count = MIN(LOSS_BLOCKS, count / FEWEST_IN_BLOCK);
    for (size_t i = 0; i < s->block_count; i++) {
        size_t from = i * count / s->block_count, to = (i + 1) * count / s->block_count;
        s->blocks[i] = measure_block(train->points + first + from, to - from);
    }
    for (size_t i = train->count; i-- > first && !isfinite(train->points[i].value);)
        s->nonfinite_step = train->points[i].step;
}

static void measure_rate(Symptoms *s)
{
    const Line *rate = find_line(s, "train/lr", "learning_rate", "lr");
    size_t first = index_after(rate, s->since ? s->since : -1), peak = first;
    for (size_t i = first; i < rate->count; i++)
        peak = rate->points[i].value > rate->points[peak].value ? i : peak;
    if (peak < rate->count)
        s->peak_rate = rate->points[peak].value;
    else if (s->status && s->status->group_count)
        s->peak_rate = s->status->groups[0].lr;
    s->is_warming_up = peak > first && peak + 1 == rate->count;
}

/* The layers are logged together, so the first one's steps are those of all. */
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

Symptoms symptoms_measure(const History *history, const RunStatus *status)
{
    Symptoms s = {history,
                  status,
                  status && !status_is_script(status) && !status->is_sweep,
                  status && status->state == RUN_FINISHED,
                  .first_loss = NAN,
                  .peak_rate = NAN,
                  .update_ratio = NAN,
                  .dead_share = NAN};
    const Metric *guess = status ? metrics_find(&status->baselines, "loss") : NULL;
    s.guess = guess ? guess->value : NAN;
    s.train = find_line(&s, "train/loss", "loss", "loss");
    s.valid = find_line(&s, "valid/loss", "loss", "loss");
    s.since = MAX(symptoms_last_event(&s, "lr "), symptoms_last_event(&s, "set optimizer.lr"));
    measure_loss(&s);
    measure_rate(&s);
    measure_updates(&s);
    if (status && !s.nonfinite_step && text_starts_with(status->trouble, "non-finite"))
        s.nonfinite_step = status->step + s.is_trainer;
    return s;
}

double symptoms_train_loss(const Symptoms *s, int64_t from, int64_t to)
{
    size_t first = index_after(s->train, from), end = index_after(s->train, to);
    return first < end ? measure_block(s->train->points + first, end - first).mean : NAN;
}

double symptoms_valid_loss(const Symptoms *s, double step)
{
    size_t next = index_after(s->valid, (int64_t)step);
    if (!next || next == s->valid->count)
        return s->valid->count ? s->valid->points[next - (next > 0)].value : NAN;
    const Point *a = &s->valid->points[next - 1], *b = a + 1;
    return a->value +
           (b->value - a->value) * (step - (double)a->step) / (double)MAX(b->step - a->step, 1);
}

size_t symptoms_best_validation(const Symptoms *s)
{
    size_t best = 0;
    for (size_t i = 1; i < s->valid->count; i++)
        best = s->valid->points[i].value < s->valid->points[best].value ? i : best;
    return best;
}

/* From second differences, which a straight trend leaves at 0 and noise spreads by the root of 6.
 */
double symptoms_valid_noise(const Symptoms *s)
{
    enum { FEWEST = 6 };
    double bends[MOST_SAMPLED];
    size_t count = 0;
    const Point *p = s->valid->points;
    for (size_t i = 2; i < s->valid->count; i += CEIL_DIV(s->valid->count, MOST_SAMPLED))
        count +=
            isfinite(bends[count] = fabs(p[i].value - 2 * p[i - 1].value + p[i - 2].value)) != 0;
    return count < FEWEST ? 0 : MAD_TO_DEVIATION * median(bends, count) / sqrt(6);
}
