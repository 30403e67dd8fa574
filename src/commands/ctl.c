/* stoker ctl */
#include <inttypes.h>
#include <poll.h>

#include "engine/run/batches.h"
#include "engine/run/control/control.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "src/batch_output.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/remote.h"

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
static bool await_answer(const char *run, CommandKind kind, int connection, Buffer *answer,
                         Error *error)
{
    RunStatus status;
    for (int seconds = 1; poll(&(struct pollfd){connection, POLLIN, 0}, 1, 1000) == 0; seconds++) {
        if (!control_check_awake(run, error))
            return error_within(error, "the command has been sent, but not applied");
        if (!status_read(run, &status, &(Error){0}) || !state_is_live(status.state))
            continue;
        if (*status.refusals[kind])
            return error_failed(error, "%s", status.refusals[kind]);
        if (seconds == QUIET_SECONDS && kind != COMMAND_PROFILE)
            fprintf(stderr, "waiting for the run, which is %s\n",
                    *status.phase        ? status.phase
                    : kind == COMMAND_PY ? "in that code or an update"
                                         : "in an update");
    }
    if (control_receive(connection, answer))
        return true;
    /* What the code has printed comes before its exception. */
    char *last = answer->data ? strrchr(answer->data, '\n') : NULL;
    if (last)
        printf("%.*s\n", (int)(last - answer->data), answer->data);
    return error_failed(error, "%s", last ? last + 1 : answer->data ? answer->data : "");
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

/* A kept batch is only read. So is the newest of them, if the run has ended. */
static int64_t stored_batch_for(const char *run, const Command *command)
{
    RunStatus status;
    const KeptBatches kept = batches_list(run);
    if (command->count || !status_read(run, &status, &(Error){0}) || state_is_live(status.state))
        return command->count ? command->count : -1;
    return kept.count ? kept.steps[kept.count - 1] : BATCH_LATEST;
}

static bool print_batch(const char *run, int64_t step, bool as_json, Error *error)
{
    json_t *batch = batches_read(run, step, error);
    const KeptBatches kept = batches_list(run);
    if (!batch)
        return false;
    if (as_json)
        output_json(json_incref(batch));
    else
        output_batch(batch);
    for (size_t i = 0; !as_json && i < kept.count; i++)
        printf("%s%" PRId64 "%s",
               i ? ", " : "Kept at a spike or a non-finite value: ", kept.steps[i],
               i + 1 == kept.count ? "\n" : "");
    json_decref(batch);
    return true;
}

static bool print_answer(const char *run, CommandKind kind, Buffer *answer, bool as_json,
                         Error *error)
{
    const CommandSpec *spec = command_spec(kind);
    if (kind == COMMAND_BATCH)
        return print_batch(run, BATCH_LATEST, as_json, error);
    if (as_json && !spec->looks)
        return print_status(run, error);
    for (size_t i = 0; spec->answers_list && i < answer->length; i++)
        answer->data[i] = (char)(answer->data[i] == ' ' ? '\n' : answer->data[i]);
    if (as_json)
        output_json(
            json_pack("{so}", "answer", json_from_text(answer->length ? answer->data : "")));
    else if (answer->length)
        puts(answer->data);
    return true;
}

static bool send_command(const char *run, const char *text, CommandKind kind, Buffer *answer,
                         Error *error)
{
    int connection = control_check_awake(run, error) ? control_send(run, text, error) : -1;
    buffer_truncate(answer, 0);
    return connection >= 0 && await_answer(run, kind, connection, answer, error);
}

bool do_ctl(const Options *options, Error *error)
{
    const TextList *words = &options->arguments;
    Path run;
    if (!catalog_find(words->items[0], &run, error))
        return false;
    Command command;
    size_t next = 2;
    Path text = join_words(words, &next);
    if (text_equal(text.text, "status"))
        return print_status(run.text, error);
    if (text_equal(text.text, "wait"))
        return wait_for_end(&run, options, error);
    if (!command_parse(&command, text.text, error))
        return false;
    int64_t stored = command.kind == COMMAND_BATCH ? stored_batch_for(run.text, &command) : -1;
    if (stored >= 0)
        return print_batch(run.text, stored, options->json, error);
    if (remote_can_reach(run.text))
        return remote_run("ctl", options->json ? "--json" : NULL, run.text,
                          (TextList){words->items + 1, words->count - 1}, error);
    Buffer answer = {0};
    bool ok = send_command(run.text, text.text, command.kind, &answer, error);
    while (ok && next < words->count) {
        text = join_words(words, &next);
        ok = command_parse(&command, text.text, error) &&
             send_command(run.text, text.text, command.kind, &answer, error);
    }
    ok = ok && print_answer(run.text, command.kind, &answer, options->json, error);
    buffer_free(&answer);
    return ok;
}
