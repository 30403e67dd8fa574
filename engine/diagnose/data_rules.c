/* The rows behind the spikes of the loss: a few broken ones, or the long tail of the target. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/diagnose/rules.h"
#include "engine/run/events.h"
#include "engine/run/read/spike_rows.h"

#define BAD_ROW_FACTOR 25 /* of the baseline's loss: a target five deviations out */
#define SANE_FACTOR 2
enum { MOST_IN_ONE_SPIKE = 3, MOST_LINES = 24 };

/* The rows that caused spikes on their own: either those in the target's long tail, or the
 * others. */
typedef struct BadRows {
    bool in_long_tail;
    SpikeRow rows[MOST_LINES];
    char lines[REMEDY_WORD_BYTES - 16]; /* their line numbers, separated by commas */
    size_t count, spikes;
    int64_t step; /* of the worst spike */
    double worst;
} BadRows;

static void take_spike(BadRows *bad, const Symptoms *s, const Note *note)
{
    SpikeRow rows[SPIKE_ROWS];
    size_t count = spike_rows_read(note, rows), few = 0;
    double rest = 1, sane = fmax(s->baseline, s->first_loss);
    /* A long tail can put the baseline's validation loss far below that of an untrained model. */
    for (; few < count && rows[few].loss > fmax(BAD_ROW_FACTOR * s->baseline, LEAST_BAD_LOSS);
         few++)
        rest -= rows[few].share;
    if (!few || isnan(s->baseline) || few > MOST_IN_ONE_SPIKE || few == count || rest > 0.5 ||
        rest * symptoms_train_loss(s, note->step - 1, note->step) >
            SANE_FACTOR * sane + 1e-3 * rows->loss)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < few; i++)
        if (rows[i].in_long_tail == bad->in_long_tail)
            rows[kept++] = rows[i];
    bad->spikes += kept > 0;
    if (kept && rows->loss >= bad->worst) {
        bad->worst = rows->loss;
        bad->step = note->step;
    }
    for (size_t i = 0; i < kept && bad->count < MOST_LINES; i++) {
        size_t known = 0;
        while (known < bad->count && bad->rows[known].line != rows[i].line)
            known++;
        bad->rows[known] = rows[i];
        bad->count += known == bad->count;
    }
}

static BadRows find_rows(const Symptoms *s, bool in_long_tail)
{
    BadRows bad = {.in_long_tail = in_long_tail};
    int64_t since = symptoms_last_marked(s, MARK_ROWS_CHANGED);
    for (const Note *note = s->history->notes;
         s->is_trainer && note < s->history->notes + s->history->note_count; note++)
        if (!note->abandoned && note->step > since && text_equal(note->tag, TAG_SPIKE_ROWS))
            take_spike(&bad, s, note);
    for (size_t i = 0; i < bad.count; i++)
        text_append(bad.lines, sizeof bad.lines, "%s%" PRIu64, i ? "," : "", bad.rows[i].line);
    return bad;
}

bool rule_bad_rows(Finding *finding, const Symptoms *s)
{
    const BadRows bad = find_rows(s, false);
    const char *lines = bad.lines;
    if (!bad.count)
        return false;
    finding->step = bad.step;
    FINDING_WRITE(finding->summary, "%zu row%s of the training data look%s broken.", bad.count,
                  text_plural(bad.count), bad.count == 1 ? "s" : "");
    FINDING_WRITE(finding->evidence,
                  "Line%s %s alone caused %zu spike%s, with a loss of up to %s in update %" PRId64
                  ". The baseline's loss is %s.",
                  text_plural(bad.count), lines, bad.spikes, text_plural(bad.spikes),
                  number_logged(bad.worst).text, bad.step, number_brief(s->baseline).text);
    const char *dropped = s->status->facts.dropped;
    finding->remedy =
        symptoms_can(s, COMMAND_DROP)
            ? remedy_make(REMEDY_STEER, "drop them", path_format("drop %s", lines).text, NULL)
        : strlen(dropped) + strlen(lines) + sizeof "data.drop=," > sizeof s->status->facts.dropped
            ? remedy_make(REMEDY_ADVICE, "fix or delete those lines, and train again", NULL, NULL)
            : remedy_make(REMEDY_RETRAIN, "start again without them",
                          path_format("data.drop=%s%s%s", dropped, *dropped ? "," : "", lines).text,
                          NULL);
    return true;
}

bool rule_long_tail(Finding *finding, const Symptoms *s)
{
    const BadRows tail = find_rows(s, true);
    if (!tail.count)
        return false;
    finding->step = tail.step;
    FINDING_WRITE(finding->summary, "The target is long-tailed, so a few rows dominate the loss.");
    FINDING_WRITE(
        finding->evidence,
        "Line%s %s caused %zu spike%s. Such values look genuine: the inputs explain them, "
        "or other targets lead up to them without a gap.",
        text_plural(tail.count), tail.lines, tail.spikes, text_plural(tail.spikes));
    finding->remedy = remedy_make(
        REMEDY_ADVICE,
        "keep those rows; if relative errors matter most, train on the target's logarithm", NULL,
        NULL);
    return true;
}
