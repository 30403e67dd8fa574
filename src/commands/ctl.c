/* stoker ctl */
#include <poll.h>

#include "engine/run/control/control.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "src/commands/commands.h"
#include "src/output.h"

enum { QUIET_SECONDS = 10, WAIT_MILLISECONDS = 50 };

static bool print_status(const char *run, Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, error))
        return false;
    output_json(status_report(run, &status));
    return true;
}

/* A command is applied between two updates, which may be minutes away. A command that the run has
 * published a refusal for need not wait so long. The host is asked first, because the status lags
 * behind it. */
static bool await_answer(const char *run, CommandKind kind, int connection, Error *error)
{
    RunStatus status;
    for (int seconds = 1; poll(&(struct pollfd){connection, POLLIN, 0}, 1, 1000) == 0; seconds++) {
        if (!control_check_awake(run, error))
            return error_within(error, "the command has been sent, but not applied");
        if (!status_read(run, &status, &(Error){0}) || !state_is_live(status.state))
            continue;
        if (*status.refusals[kind])
            return error_failed(error, "%s", status.refusals[kind]);
        if (seconds == QUIET_SECONDS)
            fprintf(stderr, "waiting for the run, which is %s\n",
                    *status.phase ? status.phase : "in an update");
    }
    return control_receive(connection, error);
}

/* A script's exit status is passed on, unless it was Stoker that ended it. */
static bool wait_for_end(Path *run, const Options *options, Error *error)
{
    RunStatus status;
    if (!status_read(run->text, &status, error))
        return false;
    for (int missed = 0; state_is_live(status.state) || run_is_locked(run->text);) {
        poll(NULL, 0, WAIT_MILLISECONDS);
        missed = catalog_follow(run, &status) ? 0 : missed + 1;
        if (missed * WAIT_MILLISECONDS > QUIET_SECONDS * 1000)
            return error_failed(error, "%s is gone", run->text);
    }
    output_report(run->text, &status, options->json);
    if (status.state == RUN_FINISHED || status.state == RUN_STOPPED)
        return true;
    bool passed_on = status.script.exit_status > 0 && status.script.exit_status <= ERROR_HIGHEST;
    error_set(error, passed_on ? (ErrorKind)status.script.exit_status : ERROR_FAILED, "%s",
              *status.trouble ? status.trouble : "the run's process is gone");
    return false;
}

/* Joins the words from `next` on into one command. If the command can be split and the words do not
 * fit, `next` is left at the rest. */
static Path join_words(const TextList *words, size_t *next)
{
    CommandKind kind = command_find(words->items[1]);
    bool splits = kind < COMMAND_KINDS && command_spec(kind)->splits;
    Path text = path_format("%s", words->items[1]);
    while (*next < words->count) {
        text_append(text.text, sizeof text.text, " %s", words->items[(*next)++]);
        if (splits && strlen(text.text) > COMMAND_BYTES - sizeof(Label))
            break;
    }
    return text;
}

static void print_command(const char *name, const char *usage, const char *help)
{
    printf("  %-30s %s\n", text_label("%s %s", name, usage).text, help);
}

void describe_ctl(const Options *options)
{
    Path run;
    RunStatus status;
    bool has_run = options->arguments.count &&
                   catalog_find(options->arguments.items[0], &run, &(Error){0}) &&
                   status_read(run.text, &status, &(Error){0});
    print_command("status", "", "print the run's status as JSON");
    print_command("wait", "", "return when the run has ended, with its exit status");
    char refused[COMMAND_KINDS * sizeof(Label) * 2] = "";
    for (CommandKind kind = 0; kind < COMMAND_KINDS; kind++) {
        const CommandSpec *spec = command_spec(kind);
        if (has_run && *status_refusal(&status, kind))
            text_append(refused, sizeof refused, "    %-12s %s\n", spec->name,
                        status_refusal(&status, kind));
        else
            print_command(spec->name, spec->usage, spec->help);
    }
    if (*refused)
        printf("\nThis run refuses:\n%s", refused);
    putchar('\n');
}

bool do_ctl(const Options *options, Error *error)
{
    const TextList *words = &options->arguments;
    Path run;
    if (!catalog_find(words->items[0], &run, error))
        return false;
    Command command;
    size_t next = 2;
    do {
        Path text = join_words(words, &next);
        if (text_equal(text.text, "status"))
            return print_status(run.text, error);
        if (text_equal(text.text, "wait"))
            return wait_for_end(&run, options, error);
        if (!command_parse(&command, text.text, error) || !control_check_awake(run.text, error))
            return false;
        int connection = control_send(run.text, text.text, error);
        if (connection < 0 || !await_answer(run.text, command.kind, connection, error))
            return false;
    } while (next < words->count);
    for (char *space = error->message;
         command_spec(command.kind)->answers_list && (space = strchr(space, ' '));)
        *space = '\n';
    return options->json ? print_status(run.text, error) : puts(error->message) >= 0;
}
