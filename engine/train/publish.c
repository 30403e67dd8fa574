/* What the worker tells the run directory: events, log lines and the status. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/train/trainer.h"

void trainer_tell(Trainer *trainer, const char *tag, const char *format, ...)
{
    char text[sizeof(Error)];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    int64_t step = trainer->progress.step;
    events_text(&trainer->records, step, tag, text);
    run_log(trainer->run.text, "%s%s%s", text_equal(tag, TAG_WARNING) ? "warning: " : "",
            step ? text_label("step %" PRId64 ": ", step).text : "", text);
}

void trainer_tell_lines(Trainer *trainer, const char *tag, const Buffer *lines)
{
    int length;
    for (const char *rest = lines->data, *line; (line = text_line(&rest, &length));)
        trainer_tell(trainer, tag, "%.*s", length, line);
}

void trainer_log_scalars(Trainer *trainer, const Scalar *scalars, size_t count)
{
    for (size_t i = 0; i < trainer->callbacks.count; i++) {
        const Callback *callback = &trainer->callbacks.items[i];
        if (callback->kind->log)
            callback->kind->log(callback->state, trainer, scalars, count);
    }
}

void trainer_log_metrics(Trainer *trainer, const char *prefix, const Metrics *metrics)
{
    Label tags[MOST_METRICS];
    Scalar scalars[MOST_METRICS];
    for (size_t i = 0; i < metrics->count; i++) {
        tags[i] = text_label("%s%s", prefix, metrics->items[i].name);
        scalars[i] = (Scalar){tags[i].text, metrics->items[i].value};
    }
    trainer_log_scalars(trainer, scalars, metrics->count);
}

static void describe_progress(Trainer *trainer)
{
    RunStatus *status = &trainer->status;
    const Progress *progress = &trainer->progress;
    const Plan *plan = &trainer->plan;
    status->step = progress->step;
    status->steps = plan->steps;
    status->epoch = plan_epoch(plan, progress->step);
    status->epochs = plan_epoch(plan, plan->steps);
    status->epoch_steps = plan->epoch_steps;
    status->by_epochs = trainer->recipe.train.max_steps != plan->steps;
    status->examples = progress->examples;
    status->flops_per_example = trainer->own_work.matmul_flops / trainer->own_work.examples;
    status->train_seconds = progress->train_seconds;
    status->elapsed_seconds = progress->elapsed_seconds;
    status->loss = progress->loss;
    status->spark_count = progress_spark(progress, status->spark);
    status->best_step = progress->best_step;
    const Metric *headline = metrics_find(&progress->best, status->headline);
    status->best_headline = headline ? headline->value : NAN;
    status->group_count = trainer->groups.count;
    for (size_t i = 0; i < trainer->groups.count; i++) {
        const Group *group = &trainer->groups.items[i];
        GroupRate *rate = &status->groups[i];
        memcpy(rate->name, group->name, sizeof rate->name);
        rate->scheduled = trainer_scheduled_rate(trainer, group);
        rate->manual = group->manual;
        rate->lr = rate->scheduled * rate->manual;
    }
}

void trainer_publish(Trainer *trainer)
{
    RunStatus *status = &trainer->status;
    if (status->state != RUN_STARTING) {
        double now = machine_clock();
        if (status->state != RUN_PAUSED)
            trainer->progress.elapsed_seconds += now - trainer->ticked_at;
        trainer->ticked_at = now;
        if (state_is_live(status->state))
            status->state = trainer->steering.paused ? RUN_PAUSED : RUN_RUNNING;
        describe_progress(trainer);
    }
    host_publish(&trainer->host, status, &trainer->records);
}

void trainer_set_phase(Trainer *trainer, const char *phase)
{
    if (ranks_own(trainer->learner.ranks))
        return;
    text_printable(trainer->status.phase, sizeof trainer->status.phase, phase);
    trainer_publish(trainer);
}

bool trainer_flush(Trainer *trainer, Durability durability, Error *error)
{
    callbacks_notify(trainer, BEFORE_WAIT);
    trainer_publish(trainer);
    return host_flush(&trainer->host, durability, error);
}
