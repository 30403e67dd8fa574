/* Validation, the metrics of an epoch, and the rule that keeps the best weights. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/read/history.h"
#include "engine/train/ranks/leader.h"

static bool score(Trainer *trainer, OrderKind kind, Metrics *metrics, EvalReport *report,
                  Error *error)
{
    Learner *learner = &trainer->learner;
    trainer_set_phase(trainer, kind == ORDER_TEST ? "testing" : "validating");
    bool ok = orders_give(trainer, (Order){.kind = kind}, error) &&
              evaluator_run(&trainer->evaluator, learner,
                            kind == ORDER_TEST ? &learner->source.test : &learner->source.valid,
                            metrics, report, error);
    trainer->status.phase[0] = '\0';
    return ok || ranks_fail(learner->ranks, error);
}

/* What was logged at a checkpoint's step after it was saved survives a return to it. */
static bool is_logged(const Trainer *trainer, const char *tag)
{
    int64_t step = trainer->progress.step;
    History history = {.reader.folder = trainer->run};
    while (step == trainer->restored_step && history_poll(&history))
        continue;
    const Series *series = history_find(&history, tag);
    bool logged = series && series->line.count &&
                  series->line.points[line_index_at(&series->line, step)].step == step;
    history_free(&history);
    return logged;
}

static void log_line(const Trainer *trainer, bool on_demand)
{
    const Progress *progress = &trainer->progress;
    char line[1024] = "";
    if (!on_demand && plan_ends_epoch(&trainer->plan, progress->step))
        text_format(line, sizeof line, "epoch %" PRId64 "  ",
                    plan_epoch(&trainer->plan, progress->step));
    text_append(line, sizeof line, "%s", trainer->learner.source.valid.rows ? "valid " : "");
    metrics_append(line, sizeof line, &progress->latest);
    bool best = trainer->best_weights && progress->best_step == progress->step;
    run_log(trainer->run.text, "step %" PRId64 ": %s%s", progress->step, line,
            on_demand ? "  (on demand)"
            : best    ? "  (best)"
                      : "");
}

bool trainer_validate(Trainer *trainer, bool on_demand, Error *error)
{
    Progress *progress = &trainer->progress;
    if (on_demand && progress->validated_step == progress->step && progress->latest.count)
        return true;
    if (!on_demand)
        callbacks_notify(trainer, BEFORE_VALIDATION);
    if (trainer->learner.source.valid.rows) {
        EvalReport report = {0};
        if (!score(trainer, ORDER_VALIDATE, &progress->latest, &report, error))
            return false;
        if (!(progress->step && progress->validated_step == progress->step) &&
            !is_logged(trainer, "valid/loss")) {
            trainer_log_metrics(trainer, "valid/", &progress->latest);
            report_log(&report, &trainer->learner.source, progress->step, &trainer->records);
        }
    } else {
        progress->latest.count = 0;
        metrics_add(&progress->latest, "train_loss", "",
                    progress->recent_loss / progress->recent_examples);
    }
    progress->validated_step = progress->step;
    trainer->status.metrics = progress->latest;
    if (!on_demand) {
        callbacks_notify(trainer, AFTER_VALIDATION);
        progress->recent_loss = progress->recent_examples = 0;
    }
    log_line(trainer, on_demand);
    return true;
}

void trainer_end_epoch(Trainer *trainer)
{
    metric_list_compute(&trainer->evaluator.metrics, &trainer->epoch, &trainer->epoch_metrics);
    trainer_log_metrics(trainer, "epoch/train_", &trainer->epoch_metrics);
    metric_sums_clear(&trainer->epoch);
    callbacks_notify(trainer, AFTER_EPOCH);
}

static void keep_best(void *state, Trainer *trainer, TrainEvent event)
{
    (void)state;
    Progress *progress = &trainer->progress;
    if (event != AFTER_VALIDATION)
        return;
    double value = monitor_value(&trainer->evaluator.monitor, &progress->latest);
    if (!monitor_improves(&trainer->evaluator.monitor, value, progress->best_value)) {
        progress->waited++;
        return;
    }
    progress->best_value = value;
    progress->best_step = progress->step;
    progress->best = progress->latest;
    progress->waited = 0;
    if (trainer->best_weights) {
        const Parameters *parameters = &trainer->learner.model.parameters;
        parameters->backend->ops->download(parameters->backend, trainer->best_weights,
                                           parameters->weights,
                                           parameters_size(parameters) * sizeof(float));
        trainer->save_wanted = true;
    }
}

const CallbackKind best_callback = {.on_event = keep_best};

static bool choose_weights(Trainer *trainer, Error *error)
{
    const Progress *progress = &trainer->progress;
    const Parameters *parameters = &trainer->learner.model.parameters;
    if (trainer->best_weights && progress->best_step) {
        parameters->backend->ops->upload(parameters->backend, parameters->weights,
                                         trainer->best_weights,
                                         parameters_size(parameters) * sizeof(float));
        trainer->status.metrics = progress->best;
        trainer->others_have_weights = false;
        return true;
    }
    /* A stop between validations is scored, but leaves no point that an unbroken run would lack. */
    bool scored = progress->validated_step == progress->step && progress->latest.count;
    return scored || !trainer->learner.source.valid.rows ||
           score(trainer, ORDER_VALIDATE, &trainer->status.metrics, NULL, error);
}

bool trainer_settle(Trainer *trainer, Error *error)
{
    const Split *test = &trainer->learner.source.test;
    Metrics *metrics = &trainer->status.test_metrics;
    if (!choose_weights(trainer, error))
        return false;
    if (!test->rows || trainer->ending != RUN_FINISHED)
        return true;
    bool ok = score(trainer, ORDER_TEST, metrics, NULL, error);
    if (ok && !is_logged(trainer, "test/loss")) {
        char line[512] = "test ";
        metrics_append(line, sizeof line, metrics);
        trainer_log_metrics(trainer, "test/", metrics);
        trainer_tell(trainer, TAG_NOTE, "%s", line);
    }
    return ok;
}
