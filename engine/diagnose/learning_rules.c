/* How a run with a sound rate and sound rows can still disappoint. It may learn nothing, overfit,
 * end too soon, or spend its time on something other than updates. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/diagnose/rules.h"
#include "engine/run/events.h"

#define LEAST_GAIN 0.01 /* over the baseline's loss */
#define SAME_SCALE 0.2
#define LEAST_METRIC_GAIN 0.05
#define WORSE_SHARE 0.05
#define FAR_WORSE_SHARE 0.5
#define FAST_GAIN 0.08
#define FRESH_EPOCHS 2.0 /* until then, the training loss is close to a held-out loss */
#define WAITING_SHARE 0.5
#define STRAGGLER_PERCENT 30
#define FEWEST_RANK_POINTS 4
#define PREEMPTED_SHARE 0.35
#define TOO_QUICK_TO_MIND 5.0 /* seconds */
enum { ENOUGH_UPDATES = 200, DEVIATIONS = 3, LONGER = 4, FINE_TUNING_EPOCHS = 3 };

static const Point *last_validation(const Symptoms *s)
{
    return &s->valid.points[s->valid.count - 1];
}

/* An overconfident model can rank well, and still have a worse loss than the baseline. */
static bool beats_baseline_by(const Symptoms *s, const char *name)
{
    const Metric *baseline = metrics_find(&s->status->baselines, name);
    const Series *series = history_find(s->history, text_label("valid/%s", name).text);
    return baseline && series && series->line.count &&
           series->line.points[series->line.count - 1].value >
               baseline->value + 2 * LEAST_METRIC_GAIN;
}

/* A script's baseline is that of a sample of its training loss. A validation loss that is far above
 * it is on another scale, such as a sum. */
static bool is_at_baseline(const Symptoms *s)
{
    double best = s->valid.count ? s->valid.points[symptoms_best_validation(s)].value : NAN;
    return best > (1 - LEAST_GAIN) * s->baseline &&
           (s->is_trainer || best < (1 + SAME_SCALE) * s->baseline) &&
           !beats_baseline_by(s, "auc") && !beats_baseline_by(s, "accuracy");
}

bool rule_no_signal(Finding *finding, const Symptoms *s)
{
    if (!is_at_baseline(s) || last_validation(s)->step - s->since < ENOUGH_UPDATES ||
        s->is_warming_up || !(s->has_ended || (s->valid.count > 1 && s->status->epoch > 2)))
        return false;
    finding->step = s->valid.points->step;
    FINDING_WRITE(finding->summary, "The model has found nothing that predicts the target.");
    FINDING_WRITE(finding->evidence,
                  "In %" PRId64 " updates of a normal size, the best validation loss was %s. "
                  "The baseline, which ignores the inputs, has %s.",
                  last_validation(s)->step,
                  number_brief(s->valid.points[symptoms_best_validation(s)].value).text,
                  number_brief(s->baseline).text);
    finding->remedy = remedy_make(
        REMEDY_ADVICE,
        s->is_trainer ? "check that the target is the right column and lines up with its rows; "
                        "the start of the run's log says which columns were left out"
                      : "check that the labels line up with their inputs",
        NULL, NULL);
    return true;
}

static Remedy fix_overfitting(const Symptoms *s, int64_t best)
{
    if (symptoms_can(s, COMMAND_STOP) && (*s->status->monitor || !s->is_trainer))
        return remedy_make(REMEDY_STEER, s->is_trainer ? "stop, on the best weights" : "stop",
                           "stop", NULL);
    if (!s->is_trainer)
        return remedy_make(
            REMEDY_ADVICE,
            text_label("keep the weights of step %" PRId64 ", or regularise", best).text, NULL,
            NULL);
    /* A schedule that decays needs longer to get as far. */
    double dropout = fmin(0.5, fmax(s->status->facts.dropout, 0) + 0.1);
    return remedy_make(
        REMEDY_FORK, "start again, shorter and with more dropout",
        text_label("train.max_steps=%" PRId64, 2 * MAX(best, 1)).text,
        s->status->facts.pretrained ? NULL : text_label("model.dropout=%.2g", dropout).text);
}

bool rule_overfitting(Finding *finding, const Symptoms *s)
{
    /* A run with patience is meant to go a little past its best. */
    if (s->valid.count < FEWEST_VALIDATIONS || !s->loss_is_informative ||
        (s->is_trainer && s->status->facts.has_patience))
        return false;
    const Point *best = &s->valid.points[symptoms_best_validation(s)], *last = last_validation(s);
    double recent = fmin(last->value, best + 1 < last ? last[-1].value : INFINITY),
           rise = recent - best->value;
    int64_t span = MAX(1, MIN(best->step - s->began, last->step - best->step) / 2);
    double then = symptoms_train_loss(s, best->step - span, best->step + span),
           now = symptoms_train_loss(s, last->step - span, last->step);
    /* A classifier's loss often rises a little while its accuracy still gains. */
    bool gains_otherwise = s->status && s->status->best_step > (best->step + last->step) / 2;
    if (!(rise > (gains_otherwise ? FAR_WORSE_SHARE : WORSE_SHARE) * fabs(best->value) &&
          rise > DEVIATIONS * symptoms_valid_noise(s) && then - now > WORSE_SHARE * fabs(then)))
        return false;
    finding->step = best->step;
    FINDING_WRITE(finding->summary, "The model has been overfitting since step %" PRId64 ".",
                  best->step);
    FINDING_WRITE(finding->evidence,
                  "The validation loss has risen from %s to %s, while the training loss fell from "
                  "%s to %s.%s",
                  number_brief(best->value).text, number_brief(last->value).text,
                  number_brief(then).text, number_brief(now).text,
                  s->is_trainer && *s->status->monitor ? " The run keeps its best weights." : "");
    finding->remedy = fix_overfitting(s, best->step);
    return true;
}

/* A loss that is already near 0 can keep falling by a large share, which does not matter. */
static bool is_solved(const Symptoms *s, double loss)
{
    return loss < FAST_GAIN * fmax(s->baseline, s->first_loss);
}

static bool validation_still_gains(Finding *finding, const Symptoms *s)
{
    const Point *last = last_validation(s);
    int64_t from = MAX(last->step * 2 / 3, s->valid.points->step);
    double before = symptoms_valid_loss(s, (double)from);
    for (const Point *point = s->valid.points; point->step < from; point++)
        before = fmin(before, point->value);
    double gain = before - last->value;
    FINDING_WRITE(finding->evidence,
                  "The validation loss was still falling, from %s to %s since step %" PRId64 ".",
                  number_brief(before).text, number_brief(last->value).text, from);
    /* Once the loss is small, the gain is measured against all that was gained over the baseline
     * or, if that is unknown, over the first loss. */
    double scale =
        fmax(fabs(before), (isnan(s->baseline) ? s->first_loss : s->baseline) - last->value);
    return gain > FAST_GAIN * scale && gain > DEVIATIONS * symptoms_valid_noise(s) &&
           !is_solved(s, last->value);
}

static bool training_still_gains(Finding *finding, const Symptoms *s)
{
    int64_t end = s->history->last_step;
    double before = symptoms_train_loss(s, end / 5, end * 2 / 5),
           after = symptoms_train_loss(s, end * 3 / 5, end);
    FINDING_WRITE(finding->evidence,
                  "The loss was still falling, from %s to %s since step %" PRId64
                  ", on rows that the model had hardly seen.",
                  number_brief(before).text, number_brief(after).text, end / 5);
    return before - after > FAST_GAIN * fabs(before) && !is_solved(s, after);
}

/* From random weights, a short run needs hundreds of updates, however few its rows. Fine-tuning
 * needs only a few epochs, and overfits with more. */
static int64_t longer_length(const RunStatus *status)
{
    int64_t length = status->by_epochs ? status->epochs : status->steps,
            steps = MAX(status->steps, 1);
    int64_t factor = MAX(LONGER, CEIL_DIV((int64_t)LONGER * ENOUGH_UPDATES, steps));
    if (status->facts.pretrained && status->epoch_steps)
        factor = CLAMP(FINE_TUNING_EPOCHS * status->epoch_steps / steps, 2, factor);
    return factor * length;
}

/* A run that has discarded its last checkpoint cannot be resumed. */
static Remedy lengthen(const Symptoms *s)
{
    const RunStatus *status = s->status;
    bool resumes = symptoms_checkpoint_before(s, status->step + 1) == status->step;
    return remedy_make(resumes ? REMEDY_RESUME : REMEDY_FORK,
                       resumes ? "resume for longer" : "start again, for longer",
                       text_label("train.%s=%" PRId64, status->by_epochs ? "epochs" : "max_steps",
                                  longer_length(status))
                           .text,
                       NULL);
}

/* The usual number of epochs is enough for fine-tuning, unless validation shows otherwise. */
static bool has_had_its_epochs(const RunStatus *status)
{
    return status->facts.pretrained && status->epoch_steps &&
           status->step >= FINE_TUNING_EPOCHS * status->epoch_steps;
}

bool rule_cut_short(Finding *finding, const Symptoms *s)
{
    const RunStatus *status = s->status;
    /* A script that trains many models, as a search does, may mean its last one to be short. */
    if ((status && !s->has_ended) || !s->loss_is_informative || s->began)
        return false;
    bool is_trainer = status && s->is_trainer;
    bool fresh = is_trainer && status->epoch_steps &&
                 (double)status->step < FRESH_EPOCHS * (double)status->epoch_steps;
    bool untried = is_trainer && status->step < ENOUGH_UPDATES && status->step == status->steps &&
                   is_at_baseline(s) && !has_had_its_epochs(status);
    if (untried)
        FINDING_WRITE(finding->evidence,
                      "It made only %" PRId64
                      " updates, and is no better than the baseline (%s) yet.",
                      status->step, number_brief(s->baseline).text);
    else if (fresh && status->step == status->steps && status->step < ENOUGH_UPDATES &&
             !status->facts.pretrained &&
             !is_solved(s, symptoms_train_loss(s, status->step / 2, status->step)))
        FINDING_WRITE(finding->evidence,
                      "From random weights, it made only %" PRId64 " updates, over %.1f epochs.",
                      status->step, (double)status->step / (double)status->epoch_steps);
    else if (!(s->valid.count > 1 && validation_still_gains(finding, s)) &&
             !(fresh && training_still_gains(finding, s)))
        return false;
    finding->step = s->history->last_step;
    FINDING_WRITE(finding->summary, status
                                        ? "The run ended too soon."
                                        : "The log ends while the model is still improving fast.");
    finding->remedy =
        is_trainer ? lengthen(s) : remedy_make(REMEDY_ADVICE, "train for longer", NULL, NULL);
    return true;
}

static Remedy fix_by_setting(const Symptoms *s, const char *advice, const char *setting)
{
    if (symptoms_can(s, COMMAND_SET))
        return remedy_make(REMEDY_STEER, advice, text_label("set %s", setting).text, NULL);
    return remedy_make(s->has_ended ? REMEDY_FORK : REMEDY_RESUME, advice, setting, NULL);
}

/* Spaces validations so that they take a tenth as long as the updates. There is still one at the
 * end of each epoch. */
static Remedy validate_less(const Symptoms *s, double share)
{
    double gap = (double)s->status->step / (double)MAX(s->valid.count, 1);
    if (s->status->epoch_steps && gap > (double)s->status->epoch_steps / 2)
        return remedy_make(REMEDY_ADVICE, "validate on fewer rows, or with cheaper eval.metrics",
                           NULL, NULL);
    return fix_by_setting(
        s, "validate less often",
        text_label("eval.every=%.0f", ceil(gap * share / (1.01 - share)) * 10).text);
}

static size_t count_checkpoints(const History *history)
{
    size_t count = 0;
    for (const Note *note = history->notes; note < history->notes + history->note_count; note++)
        count += !note->abandoned && text_equal(note->tag, TAG_CHECKPOINT);
    return count;
}

/* The straggler is the rank that has waited least for the others. */
static bool find_straggler(Finding *finding, const Symptoms *s)
{
    size_t straggler = 0;
    double least = INFINITY, most = 0;
    for (size_t rank = 0; rank < (size_t)MIN(s->status->ranks, INT16_MAX); rank++) {
        const Series *series = history_find(s->history, text_label(TAG_RANK_WAITING, rank).text);
        if (!series || series->line.count < FEWEST_RANK_POINTS)
            return false;
        double mean = 0;
        for (size_t i = 0; i < series->line.count; i++)
            mean += series->line.points[i].value / (double)series->line.count;
        straggler = mean < least ? rank : straggler;
        least = fmin(least, mean);
        most = fmax(most, mean);
    }
    FINDING_WRITE(finding->summary, "Rank %zu is slow, and the others wait for it.", straggler);
    FINDING_WRITE(finding->evidence,
                  "They wait for up to %.0f%% of each update, and it for %.0f%%.", most, least);
    finding->remedy = remedy_make(
        REMEDY_ADVICE, "see what else uses that rank's processors or GPU, or leave it out", NULL,
        NULL);
    return most - least > STRAGGLER_PERCENT;
}

bool rule_waiting(Finding *finding, const Symptoms *s)
{
    const RunFacts *facts = s->is_trainer ? &s->status->facts : NULL;
    if (!facts || !(facts->seconds > TOO_QUICK_TO_MIND))
        return false;
    if (find_straggler(finding, s))
        return true;
    double validating = facts->validation_seconds / facts->seconds,
           saving = facts->saving_seconds / facts->seconds;
    double share = fmin(1, validating + saving);
    const char *what = saving > validating ? "saving checkpoints" : "validation";
    if (share > WAITING_SHARE && saving > validating &&
        count_checkpoints(s->history) > 2 * s->valid.count) {
        finding->remedy = fix_by_setting(s, "save every few minutes", "checkpoint.every=0");
    } else if (share > WAITING_SHARE && s->valid.count > 1) {
        finding->remedy = validate_less(s, share);
    } else if ((share = facts->preempted_seconds / facts->seconds) > PREEMPTED_SHARE) {
        what = "waiting for a processor";
        finding->remedy = remedy_make(
            REMEDY_ADVICE,
            "other programs use the same processors: end them, or give each its own with taskset",
            NULL, NULL);
    } else if ((share = facts->data_seconds / facts->seconds) > WAITING_SHARE) {
        what = "preparing batches";
        finding->remedy = remedy_make(
            REMEDY_ADVICE,
            "give it more --threads or, for a log larger than memory, train.shuffle_rows", NULL,
            NULL);
    } else {
        return false;
    }
    FINDING_WRITE(finding->summary, "Much of the time goes to %s.", what);
    FINDING_WRITE(finding->evidence, "Of %s so far, %.0f%% went to work other than updates.",
                  number_duration(facts->seconds).text, 100 * share);
    return true;
}
