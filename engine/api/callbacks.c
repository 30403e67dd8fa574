/* libstoker: callbacks of a program or of a recipe's libraries, and what they can see and do. */
#include <assert.h>
#include <dlfcn.h>

#include "engine/api/run.h"
#include "engine/train/trainer.h"

enum { LONGEST_TAG = 80 };

static_assert(STOKER_AFTER_CHECKPOINT == 1 << AFTER_CHECKPOINT &&
                  AFTER_CHECKPOINT + 1 == USER_EVENTS,
              "a StokerEvent is its TrainEvent's bit");

static void call_listeners(void *state, Trainer *trainer, TrainEvent event)
{
    StokerRun *run = *(StokerRun **)state;
    for (size_t i = 0; i < run->listener_count; i++) {
        Listener listener = run->listeners[i];
        if (!period_is_due(&listener.period, trainer, event))
            continue;
        run->trainer = trainer;
        run->event = event;
        listener.callback(listener.context, run, (StokerEvent)(1 << event));
        run->trainer = NULL;
    }
}

static const CallbackKind listeners_callback = {sizeof(StokerRun *), .on_event = call_listeners};

/* The library stays loaded: it may have threads or exit handlers of its own. */
static bool load_library(StokerRun *run, const CallbackSettings *settings, Error *error)
{
    void *library = dlopen(settings->library, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_input(error, "%s", dlerror());
    int (*plugin)(StokerRun *, const char *) =
        (int (*)(StokerRun *, const char *))dlsym(library, "stoker_plugin");
    if (!plugin)
        return error_input(error, "%s does not define stoker_plugin; see libstoker(3)",
                           settings->library);
    int status = plugin(run, settings->argument);
    return !status || error_input(error, "%s did not accept the argument \"%s\": it returned %d",
                                  settings->library, text_excerpt(settings->argument).text, status);
}

bool run_add_callbacks(void *context, Trainer *trainer, Error *error)
{
    StokerRun *run = context;
    const CallbackSettings *entries = trainer->recipe.callbacks.items;
    run->busy = true;
    if (!*run->folder.text)
        run->folder = path_absolute(trainer->run->path.text);
    for (size_t i = 0; i < trainer->recipe.callbacks.count; i++)
        if (*entries[i].library && !load_library(run, &entries[i], error))
            return recipe_blame(&trainer->recipe, "callbacks", error);
    StokerRun **state = callbacks_add(&trainer->callbacks, &listeners_callback, error);
    if (state)
        *state = run;
    return state;
}

int stoker_on(StokerRun *run, unsigned events, int64_t every, int64_t until,
              StokerCallback callback, void *context)
{
    if (!callback || !events || events >> USER_EVENTS || every < 0 || until < 0)
        return run_status(
            run,
            error_input(&run->error, "stoker_on needs events, a function, and no negative count"));
    if (!RESERVE(run->listeners, run->listener_capacity, run->listener_count + 1))
        return run_status(run, error_memory(&run->error));
    run->listeners[run->listener_count++] = (Listener){{events, every, until}, callback, context};
    return 0;
}

const char *stoker_phase(const StokerRun *run)
{
    if (!run->trainer)
        return state_name(run->status.state);
    if (run->event <= AFTER_FIT)
        return state_name(run->event == BEFORE_FIT ? RUN_STARTING : run->trainer->run->ending);
    return run->event >= BEFORE_CHECKPOINT   ? "saving"
           : run->event >= BEFORE_VALIDATION ? "validating"
                                             : "training";
}

int64_t stoker_step(const StokerRun *run)
{
    return run->trainer ? run->trainer->progress.step : run->status.step;
}

int64_t stoker_epoch(const StokerRun *run)
{
    return run->trainer
               ? plan_epoch(&run->trainer->updater.plan, event_update(run->trainer, run->event))
               : run->status.epoch;
}

static double metric_under(const char *tag, const char *start, const Metrics *metrics)
{
    const Metric *metric =
        text_starts_with(tag, start) ? metrics_find(metrics, tag + strlen(start)) : NULL;
    return metric ? metric->value : NAN;
}

static double training_metric(const Trainer *trainer, const char *name)
{
    const Learner *learner = &trainer->learner;
    if (text_equal(name, "loss"))
        return trainer->updater.gradient.loss;
    if (text_equal(name, "grad_norm"))
        return trainer->updater.gradient.norm;
    for (size_t i = 0; i < learner->model.part_count; i++)
        if (text_equal(name, learner->model.parts[i].name))
            return trainer->updater.gradient.parts[i];
    return NAN;
}

double stoker_metric(const StokerRun *run, const char *tag)
{
    const Trainer *trainer = run->trainer;
    const RunStatus *status = trainer ? &trainer->run->status : &run->status;
    if (text_starts_with(tag, "train/"))
        return trainer ? training_metric(trainer, tag + strlen("train/"))
               : text_equal(tag, "train/loss") && status->step ? status->loss
                                                               : NAN;
    if (trainer && text_starts_with(tag, "epoch/"))
        return metric_under(tag, "epoch/train_", &trainer->validator.epoch_metrics);
    return text_starts_with(tag, "test/") ? metric_under(tag, "test/", &status->test_metrics)
                                          : metric_under(tag, "valid/", &status->metrics);
}

static bool in_callback(const StokerRun *run, Error *error)
{
    return run->trainer || error_input(error, "this function can be called only within a callback");
}

static Group *group_named(const StokerRun *run, const char *name, Error *error)
{
    return !in_callback(run, error) ? NULL
           : name                   ? groups_find(&run->trainer->updater.groups, name, error)
                                    : run->trainer->updater.groups.items;
}

const char *stoker_group(const StokerRun *run, size_t index)
{
    return run->trainer && index < run->trainer->updater.groups.count
               ? run->trainer->updater.groups.items[index].name
               : NULL;
}

double stoker_rate(const StokerRun *run, const char *group)
{
    const Group *found = group_named(run, group, &(Error){0});
    return found ? trainer_scheduled_rate(run->trainer, found) * found->manual : NAN;
}

/*
 * This is not written to the journal: checkpoints hold the factor, and a replay calls the callback
 * again.
 */
int stoker_set_rate(StokerRun *run, const char *group, double rate)
{
    Group *found = group_named(run, group, &run->error);
    double factor = found ? rate / trainer_scheduled_rate(run->trainer, found) : NAN;
    if (!found || !(isfinite(factor) && factor >= 0))
        return run_status(
            run, found && error_input(&run->error, "a learning rate cannot be negative, and cannot "
                                                   "be set while the schedule is at 0"));
    found->manual = factor;
    return 0;
}

int stoker_log(StokerRun *run, const char *tag, double value)
{
    bool ok = in_callback(run, &run->error) && run_check_name(tag, LONGEST_TAG, &run->error);
    if (ok)
        trainer_log_scalars(run->trainer, &(Scalar){tag, value}, 1);
    return run_status(run, ok);
}

int stoker_say(StokerRun *run, const char *text)
{
    bool ok = in_callback(run, &run->error);
    if (ok)
        trainer_tell(run->trainer, TAG_NOTE, "%s", text);
    return run_status(run, ok);
}

int stoker_command(StokerRun *run, const char *command)
{
    Command parsed;
    if (!in_callback(run, &run->error) || !command_parse(&parsed, command, &run->error))
        return run_status(run, false);
    Callbacks *callbacks = &run->trainer->callbacks;
    if (run->event == AFTER_FIT || callbacks->command_count == MOST_CALLBACK_COMMANDS)
        return run_status(
            run, error_failed(&run->error, "the run has ended, or has too many commands waiting"));
    parsed.by = BY_PROGRAM;
    callbacks->commands[callbacks->command_count++] = parsed;
    return 0;
}
