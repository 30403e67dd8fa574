/* Validation, the metrics of an epoch, and the evaluation of the final weights. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/eval/baseline.h"
#include "engine/eval/importance.h"
#include "engine/eval/samples.h"
#include "engine/run/directory.h"
#include "engine/run/read/history.h"
#include "engine/train/trainer.h"

static bool evaluate(Trainer *trainer, MessageKind kind, Metrics *metrics, EvalReport *report,
                     Error *error)
{
    Learner *learner = &trainer->learner;
    Evaluator evaluator = trainer->validator.evaluator;
    if (kind != MESSAGE_VALIDATE)
        evaluator_keep_threshold(&evaluator, &trainer->run->status.metrics);
    trainer_set_phase(trainer, kind == MESSAGE_VALIDATE ? "validating" : "testing");
    bool ok = leader_gather(&trainer->leader, MESSAGE_GATHER_WEIGHTS, error) &&
              leader_send(&trainer->leader, (RankMessage){.kind = kind}, error) &&
              evaluator_run(&evaluator, learner, messages_split(&learner->source, kind), metrics,
                            report, error);
    trainer->run->status.phase[0] = '\0';
    return ok || ranks_fail(learner->ranks, error);
}

/* Whether the events already have the tag at this step. They can after a resume or a rollback to a
 * checkpoint that was saved just before the tag was logged. */
static bool is_logged(const Trainer *trainer, const char *tag)
{
    int64_t step = trainer->progress.step;
    History history = {.reader.folder = trainer->run->path};
    while (step == trainer->saver.restored_step && history_poll(&history))
        continue;
    const Series *series = history_find(&history, tag);
    bool logged = series && series->line.count &&
                  series->line.points[line_index_at(&series->line, step)].step == step;
    history_free(&history);
    return logged;
}

/* Logs the columns' importance, unless the model is a program's own. If this fails, only the table
 * is lost. */
static void log_importance(Trainer *trainer)
{
    Learner *learner = &trainer->learner;
    Importance importance = {0};
    if (learner->source.valid.rows && !learner->model.family->context &&
        importance_measure(&importance, &trainer->validator.evaluator, learner,
                           &learner->source.valid, IMPORTANCE_QUICK, &(Error){0}))
        importance_log(&importance, trainer->progress.step, &trainer->run->records);
    importance_free(&importance);
}

/* If this fails, only the table of replies is lost. */
static void log_replies(Trainer *trainer)
{
    Error error;
    if (!trainer->learner.model.family->generate)
        return;
    trainer_set_phase(trainer, "writing replies");
    if (!samples_log(&trainer->learner, trainer->progress.step, &trainer->run->records, &error))
        trainer_warn(trainer, "replies-failed", "no replies: %s", error.message);
    trainer->run->status.phase[0] = '\0';
}

static void log_line(const Trainer *trainer, bool on_demand)
{
    const Progress *progress = &trainer->progress;
    char line[1024] = "";
    if (!on_demand && plan_ends_epoch(&trainer->updater.plan, progress->step))
        text_format(line, sizeof line, "epoch %" PRId64 "  ",
                    plan_epoch(&trainer->updater.plan, progress->step));
    text_append(line, sizeof line, "%s", trainer->learner.source.valid.rows ? "valid " : "");
    metrics_append(line, sizeof line, &progress->latest);
    bool best = trainer->validator.best_weights && progress->best_step == progress->step;
    run_log(trainer->run->path.text, "step %" PRId64 ": %s%s", progress->step, line,
            !progress->step && trainer->learner.model.family->generate ? ""
            : on_demand                                                ? "  (on demand)"
            : best                                                     ? "  (best)"
                                                                       : "");
}

bool trainer_validate(Trainer *trainer, bool on_demand, Error *error)
{
    Progress *progress = &trainer->progress;
    trainer_set_batch_aside(trainer);
    if (on_demand)
        log_importance(trainer);
    if (on_demand && progress->validated_step == progress->step && progress->latest.count)
        return true;
    if (!on_demand)
        callbacks_notify(trainer, BEFORE_VALIDATION);
    if (trainer->learner.source.valid.rows) {
        EvalReport report = {0};
        double began = machine_clock();
        if (!evaluate(trainer, MESSAGE_VALIDATE, &progress->latest, &report, error))
            return false;
        trainer->run->status.facts.validation_seconds += on_demand ? 0 : machine_clock() - began;
        if (!(progress->step && progress->validated_step == progress->step) &&
            !is_logged(trainer, "valid/loss")) {
            trainer_log_metrics(trainer, "valid/", &progress->latest);
            report_log(&report, &trainer->learner.source, progress->step, &trainer->run->records);
            log_replies(trainer);
        }
    } else {
        progress->latest.count = 0;
        metrics_add(&progress->latest, "train_loss", "",
                    progress->recent_loss / progress->recent_examples);
        log_replies(trainer);
    }
    progress->validated_step = progress->step;
    trainer->run->status.metrics = progress->latest;
    if (!on_demand) {
        callbacks_notify(trainer, AFTER_VALIDATION);
        progress->recent_loss = progress->recent_examples = 0;
    }
    log_line(trainer, on_demand);
    return true;
}

bool trainer_show_start(Trainer *trainer, Error *error)
{
    if (trainer->progress.step || !trainer->learner.model.family->generate)
        return true;
    if (trainer->learner.source.valid.rows)
        return trainer_validate(trainer, true, error);
    log_replies(trainer);
    return true;
}

void trainer_end_epoch(Trainer *trainer)
{
    /* A copy, so that a threshold chosen here applies only to this epoch. */
    MetricSums epoch = trainer->validator.epoch;
    metric_list_compute(&trainer->validator.evaluator.metrics, &epoch,
                        &trainer->validator.epoch_metrics);
    trainer_log_metrics(trainer, "epoch/train_", &trainer->validator.epoch_metrics);
    metric_sums_clear(&trainer->validator.epoch);
    callbacks_notify(trainer, AFTER_EPOCH);
}

static bool choose_weights(Trainer *trainer, Error *error)
{
    const Progress *progress = &trainer->progress;
    if (trainer->validator.best_weights && progress->best_step) {
        if (!best_weights_restore(trainer->validator.best_weights, error))
            return false;
        trainer->run->status.metrics = progress->best;
        trainer_note_new_weights(trainer);
        return true;
    }
    /* A run that stops between validations is evaluated for its status. Nothing is logged, so that
     * its curves, once it is resumed, equal those of a run that never stopped. */
    bool scored = progress->validated_step == progress->step && progress->latest.count;
    return scored || !trainer->learner.source.valid.rows ||
           evaluate(trainer, MESSAGE_VALIDATE, &trainer->run->status.metrics, NULL, error);
}

/* Scores rows that have had no part in training, and logs the metrics under `name`. */
static bool score_once(Trainer *trainer, MessageKind kind, const char *name, Metrics *metrics,
                       Error *error)
{
    if (!evaluate(trainer, kind, metrics, NULL, error))
        return false;
    if (!is_logged(trainer, text_label("%s/loss", name).text)) {
        char line[512];
        text_format(line, sizeof line, "%s ", name);
        metrics_append(line, sizeof line, metrics);
        trainer_log_metrics(trainer, text_label("%s/", name).text, metrics);
        trainer_tell(trainer, TAG_NOTE, "%s", line);
    }
    return true;
}

/* The fold's metrics become the run's own, because the validation rows were used to choose the
 * weights. */
static bool score_fold(Trainer *trainer, Error *error)
{
    Metrics metrics = {0};
    if (!score_once(trainer, MESSAGE_SCORE_FOLD, "fold", &metrics, error))
        return false;
    trainer->run->status.metrics = metrics;
    trainer->validator.has_scored_fold = true;
    return baseline_compute(&trainer->run->status.baselines, &trainer->validator.evaluator,
                            &trainer->learner, &trainer->learner.source.fold, error);
}

bool trainer_evaluate_final(Trainer *trainer, Error *error)
{
    const Source *source = &trainer->learner.source;
    if (!choose_weights(trainer, error))
        return false;
    if (trainer->run->ending != RUN_FINISHED)
        return true;
    log_importance(trainer);
    return (!source->test.rows ||
            score_once(trainer, MESSAGE_TEST, "test", &trainer->run->status.test_metrics, error)) &&
           (!source->fold.rows || score_fold(trainer, error));
}
