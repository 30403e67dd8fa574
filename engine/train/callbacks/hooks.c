/* A recipe's shell commands, run on events. The line goes to the shell as it was written, and all
 * values go in the environment. Training never waits for a command. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/process.h"
#include "engine/run/directory.h"
#include "engine/train/callbacks/built_in.h"

enum { MOST_AT_ONCE = 8 };

/* The threads that wait for the commands share this, and the last holder frees it. */
typedef struct Shell {
    atomic_int holders;
    atomic_bool failed_before;
    int run; /* the run's folder, held open because a command may outlast the run */
    char line[];
} Shell;

typedef struct Child {
    Shell *shell;
    pid_t pid;
} Child;

typedef struct Hook {
    Period period;
    Shell *shell;
    bool skipped_before;
    Buffer last_values; /* for after_fit, whose command waits until the run is unlocked */
} Hook;

static void let_go(Shell *shell)
{
    if (shell && atomic_fetch_sub(&shell->holders, 1) == 1) {
        close(shell->run);
        free(shell);
    }
}

static void *await_child(void *context)
{
    Child *child = context;
    Shell *shell = child->shell;
    int status = 0;
    if (waitpid(child->pid, &status, 0) > 0 && status &&
        !atomic_exchange(&shell->failed_before, true))
        run_log(path_of_descriptor(shell->run).text,
                RUN_LOG_WARNING "the command \"%s\" ended with status %d",
                text_excerpt(shell->line).text,
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    let_go(shell);
    free(child);
    return NULL;
}

static bool spawn_shell(Child *child, char **environment)
{
    int log = open(path_join(path_of_descriptor(child->shell->run).text, RUN_LOG).text,
                   O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (log < 0)
        return false;
    int failure =
        process_start(&child->pid, "/bin/sh",
                      (const char *[]){"sh", "-c", child->shell->line, NULL}, environment, log);
    close(log);
    return !failure;
}

static void start(Shell *shell, const Buffer *values)
{
    char **environment = process_environment(values);
    Child *child = malloc(sizeof *child);
    pthread_t thread;
    shell->holders++;
    if (child)
        child->shell = shell;
    if (environment && child && spawn_shell(child, environment) &&
        pthread_create(&thread, NULL, await_child, child) == 0) {
        pthread_detach(thread);
    } else {
        run_log(path_of_descriptor(shell->run).text,
                RUN_LOG_WARNING "cannot run the command \"%s\"", text_excerpt(shell->line).text);
        shell->holders--;
        free(child);
    }
    free(environment);
}

static void add_value(Buffer *values, const char *name, const char *value)
{
    size_t start = values->length;
    buffer_printf(values, "STOKER_%s=%s%c", name, value, '\0');
    for (char *letter = values->failed ? "=" : values->data + start; *letter != '='; letter++)
        *letter = (char)toupper((unsigned char)*letter);
}

static void describe(Buffer *values, const Trainer *trainer, TrainEvent event)
{
    const Metrics *metrics = &trainer->run->status.metrics;
    const Group *first = trainer->updater.groups.items;
    add_value(values, "event", event_name(event));
    add_value(values, "run", path_absolute(trainer->run->path.text).text);
    add_value(values, "state",
              state_name(event == AFTER_FIT ? trainer->run->ending : trainer->run->status.state));
    add_value(values, "trouble",
              trainer->run->ending == RUN_FAILED ? trainer->run->failure.message : "");
    add_value(values, "step", text_label("%" PRId64, trainer->progress.step).text);
    add_value(
        values, "epoch",
        text_label("%" PRId64, plan_epoch(&trainer->updater.plan, event_update(trainer, event)))
            .text);
    add_value(values, "loss", number_exact_float((float)trainer->progress.loss).text);
    add_value(
        values, "lr",
        number_exact_float((float)(trainer_scheduled_rate(trainer, first) * first->manual)).text);
    for (const Metric *metric = metrics->items; metric < metrics->items + metrics->count; metric++)
        add_value(values, text_label("valid_%s", metric->name).text,
                  number_exact_float((float)metric->value).text);
}

static void on_event(void *state, Trainer *trainer, TrainEvent event)
{
    Hook *hook = state;
    if (event == AFTER_FILES_LOST)
        dup3(trainer->run->host.folder.descriptor, hook->shell->run, O_CLOEXEC);
    if (!period_is_due(&hook->period, trainer, event))
        return;
    if (event == AFTER_FIT) {
        describe(&hook->last_values, trainer, event);
    } else if (hook->shell->holders <= MOST_AT_ONCE) {
        Buffer values = {0};
        describe(&values, trainer, event);
        start(hook->shell, &values);
        buffer_free(&values);
    } else if (!hook->skipped_before) {
        hook->skipped_before = true;
        trainer_warn(trainer, "hook-backlog", "\"%s\" is not started while %d of it are running",
                     text_excerpt(hook->shell->line).text, MOST_AT_ONCE);
    }
}

static void close_hook(void *state)
{
    Hook *hook = state;
    if (hook->last_values.length)
        start(hook->shell, &hook->last_values);
    buffer_free(&hook->last_values);
    let_go(hook->shell);
}

static const CallbackKind hook_callback = {sizeof(Hook), on_event, .close = close_hook};

static bool read_events(TextList names, unsigned *events, Error *error)
{
    for (size_t i = 0; i < names.count; i++) {
        TrainEvent event = 0;
        while (event < USER_EVENTS && !text_equal(event_name(event), names.items[i]))
            event++;
        if (event == USER_EVENTS)
            return error_input(error,
                               "\"%s\" is not an event; write before_ or after_, and fit, epoch, "
                               "batch, loss, update, validation or checkpoint",
                               text_excerpt(names.items[i]).text);
        *events |= 1U << event;
    }
    return names.count || error_input(error, "a command needs `on`, such as on = \"after_fit\"");
}

static bool add_hook(Trainer *trainer, const CallbackSettings *settings, Error *error)
{
    if (!*settings->command == !*settings->library)
        return error_input(error, "each entry needs either a library or a command");
    if (*settings->library)
        return !(settings->on.count || settings->every || settings->until) ||
               error_input(error, "a library chooses its own events; give it an argument alone");
    Hook *hook = callbacks_add(&trainer->callbacks, &hook_callback, error);
    size_t bytes = strlen(settings->command) + 1;
    if (!hook || !(hook->shell = memory_array(1, sizeof(Shell) + bytes, error)))
        return false;
    hook->shell->holders = 1;
    hook->shell->run = open(trainer->run->path.text, O_PATH | O_CLOEXEC);
    memcpy(hook->shell->line, settings->command, bytes);
    hook->period = (Period){0, settings->every, settings->until};
    return read_events(settings->on, &hook->period.events, error);
}

bool hooks_add(Trainer *trainer, Error *error)
{
    const CallbackSettings *entries = trainer->recipe.callbacks.items;
    for (size_t i = 0; i < trainer->recipe.callbacks.count; i++)
        if (!add_hook(trainer, &entries[i], error))
            return recipe_blame(&trainer->recipe, "callbacks", error);
    return true;
}
