#include "ui/actions/steer.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/run/control/control.h"
#include "engine/run/directory.h"
#include "ui/actions/advice.h"
#include "ui/actions/spawn.h"

void steer_send(App *app, const char *command)
{
    const Watched *run = app_run(app);
    Error error;
    if (!run || app->pending_count == MOST_PENDING)
        return;
    int connection = control_send(run->path, command, &error);
    if (connection < 0)
        app_say(app, STYLE_BAD, "%s", error.message);
    else
        app->pending[app->pending_count++] =
            (Pending){connection, command_find(command), text_label("%s", command)};
}

static void arguments_typed(App *app, const Dialog *dialog)
{
    steer_send(app, path_format("%s %s", command_name(app->subject_command), dialog->input).text);
}

/* An empty line cancels the command. */
static void needed_arguments_typed(App *app, const Dialog *dialog)
{
    if (*dialog->input)
        arguments_typed(app, dialog);
}

static void ask_arguments(App *app, CommandKind kind, const char *title, const char *prompt,
                          DialogAction accept)
{
    app->subject_command = kind;
    app_ask(app, title, prompt, accept)->typing = true;
}

static void show_answer(App *app, const Pending *pending, const char *answer)
{
    const Watched *run = app_run(app);
    if (pending->kind == COMMAND_TRY_LR && app->view != VIEW_MENU) {
        app->states[VIEW_RATES] = (ViewState){0};
        app->message_until = 0;
        app_show(app, VIEW_RATES);
    } else if (pending->kind == COMMAND_INPUT && !app->asking && run &&
               run->status.facts.is_language_model) {
        /* The box that shows the reply takes the next question. */
        const char *question = pending->command.text + strlen(command_name(COMMAND_INPUT));
        ask_arguments(app, COMMAND_INPUT, "ask", path_format(">%s\n\n%s", question, answer).text,
                      needed_arguments_typed);
    } else if (pending->kind == COMMAND_BATCH && app->view != VIEW_MENU) {
        batch_open(app, BATCH_LATEST);
    } else {
        app_say(app, STYLE_GOOD, "%s", answer);
    }
}

static void show_in_console(App *app, const Pending *pending, const char *answer)
{
    bool was_typed_there = app->view == VIEW_CONSOLE && pending->kind == COMMAND_PY &&
                           app->states[VIEW_CONSOLE].opened;
    if (!was_typed_there)
        console_add(app, text_label(": %s", pending->command.text).text);
    console_add(app, answer);
    if (!was_typed_there && app->view != VIEW_MENU)
        console_open(app, false);
}

void steer_poll(App *app)
{
    size_t kept = 0;
    for (size_t i = 0; i < app->pending_count; i++) {
        if (poll(&(struct pollfd){app->pending[i].connection, POLLIN, 0}, 1, 0) <= 0) {
            app->pending[kept++] = app->pending[i];
            continue;
        }
        const Pending *pending = &app->pending[i];
        Buffer answer = {0};
        bool ok = control_receive(pending->connection, &answer);
        const char *text = answer.data ? answer.data : "";
        if (pending->kind == COMMAND_PY ||
            (ok && command_spec(pending->kind)->looks && pending->kind != COMMAND_BATCH))
            show_in_console(app, pending, text);
        else if (ok)
            show_answer(app, pending, text);
        else
            app_say(app, STYLE_BAD, "%s", text);
        buffer_free(&answer);
    }
    app->pending_count = kept;
}

static void toggle_pause(App *app, const Watched *run)
{
    bool paused = run->status.state == RUN_PAUSED;
    for (size_t i = 0; i < app->pending_count; i++) {
        CommandKind kind = app->pending[i].kind;
        paused = kind == COMMAND_PAUSE || kind == COMMAND_ROLLBACK ||
                 (paused && kind != COMMAND_CONTINUE);
    }
    steer_send(app, command_name(paused ? COMMAND_CONTINUE : COMMAND_PAUSE));
}

static void send_rate(App *app, const char *change)
{
    steer_send(app,
               text_label("lr %s%s%s", change, *app->group.text ? " " : "", app->group.text).text);
}

static void rate_typed(App *app, const Dialog *dialog)
{
    Label value = text_label("%s", dialog->input);
    char *comma = strchr(value.text, ',');
    if (comma)
        *comma = '.'; /* as a decimal-comma keypad types it */
    if (*value.text)
        send_rate(app, text_trim(value.text));
}

static void ask_rate(App *app, const Watched *run)
{
    const GroupRate *group = run->status.groups;
    for (size_t i = 0; i < run->status.group_count; i++)
        group = text_equal(run->status.groups[i].name, app->group.text) ? &run->status.groups[i]
                                                                        : group;
    char text[256];
    text_format(text, sizeof text, "Now %s%s%s. The schedule keeps its shape from the new rate.",
                number_rate(group->lr).text, run->status.group_count > 1 ? " for " : "",
                run->status.group_count > 1 ? group->name : "");
    app_ask(app, "learning rate", text, rate_typed)->typing = true;
}

static void group_chosen(App *app, const Dialog *dialog)
{
    const char *line = dialog->choices[dialog->chosen].text.text;
    app->group = text_label("%.*s", dialog->chosen ? (int)strcspn(line, " ") : 0, line);
    app_say(app, STYLE_PLAIN, "the rate keys act on %s",
            dialog->chosen ? app->group.text : "all groups");
}

static void ask_group(App *app, const Watched *run)
{
    const RunStatus *status = &run->status;
    if (status->group_count < 2) {
        app_say(app, STYLE_PLAIN, "%s", status_traits(status)->one_group);
        return;
    }
    Dialog *dialog = app_ask(app, "parameter group", "The rate keys act on:", group_chosen);
    dialog_add_choice(dialog, 0, 0, "all groups");
    for (size_t i = 0; i < status->group_count; i++) {
        dialog_add_choice(
            dialog, 0, 0,
            text_label("%-16s %s", status->groups[i].name, number_rate(status->groups[i].lr).text)
                .text);
        dialog->chosen =
            text_equal(status->groups[i].name, app->group.text) ? i + 1 : dialog->chosen;
    }
}

static void ask_length(App *app, const Watched *run)
{
    const RunStatus *status = &run->status;
    CommandKind kind = status->epochs ? COMMAND_EPOCHS : COMMAND_STEPS;
    const char *unit = command_name(kind);
    Label text = text_label("The run is %" PRId64 " %s long. Make it:",
                            status->epochs ? status->epochs : status->steps, unit);
    ask_arguments(app, kind, unit, text.text, needed_arguments_typed);
}

void steer_offer_checkpoints(Dialog *dialog, const char *run, const RunStatus *status)
{
    CheckpointList list = run_checkpoints(run);
    for (size_t i = list.count; i-- > 0 && dialog->choice_count + 1 < DIALOG_CHOICES;) {
        int64_t step = list.steps[i];
        if (step > 0)
            dialog_add_choice(
                dialog, 0, step,
                text_label("step %" PRId64 "%s", step,
                           *status->monitor && step == status->best_step ? "  best" : "")
                    .text);
    }
    dialog_add_choice(dialog, 0, 0, "step 0  the start");
    free(list.steps);
}

static void checkpoint_chosen(App *app, const Dialog *dialog)
{
    int64_t step = dialog->choices[dialog->chosen].value;
    const Remedy *advised = app_run(app) ? advice_rollback(app_run(app)) : NULL;
    steer_send(app, text_label("rollback %" PRId64, step).text);
    /* The checkpoint may hold the very rate that did the damage. */
    if (advised && advised->from == step && command_find(advised->words[1]) == COMMAND_LR)
        steer_send(app, advised->words[1]);
}

static void ask_rollback(App *app, const Watched *run)
{
    Dialog *dialog = app_ask(
        app, "roll back", "The run and its rate go back to this checkpoint, and it pauses there.",
        checkpoint_chosen);
    steer_offer_checkpoints(dialog, run->path, &run->status);
    app->asking = dialog->choice_count;
    /* After a divergence, the checkpoint of this very step holds the bad weights, so the one before
     * it is chosen. */
    dialog->chosen = status_has_diverged(&run->status) && dialog->choice_count > 1 &&
                     dialog->choices[0].value == run->status.step;
    const Remedy *advised = advice_rollback(app_run(app));
    for (size_t i = 0; advised && i < dialog->choice_count; i++)
        dialog->chosen = dialog->choices[i].value == advised->from ? i : dialog->chosen;
}

static void ask_input(App *app, const Watched *run)
{
    bool generates = run->status.facts.is_language_model;
    ask_arguments(app, COMMAND_INPUT, generates ? "ask" : "input",
                  generates
                      ? "A question for the model as it is now, or a text for it to go on from:"
                      : "A line for the script to read:",
                  arguments_typed);
}

static void open_prompt(App *app, const Watched *run)
{
    (void)run;
    console_open(app, true);
}

/* Commands whose key depends on the state of the run. Any other needs only its row's prompt. */
static void (*const own_dialogs[COMMAND_KINDS])(App *app, const Watched *run) = {
    [COMMAND_PAUSE] = toggle_pause, [COMMAND_LR] = ask_rate,     [COMMAND_ROLLBACK] = ask_rollback,
    [COMMAND_STEPS] = ask_length,   [COMMAND_INPUT] = ask_input, [COMMAND_PY] = open_prompt,
};

static void press(App *app, const Watched *run, CommandKind kind, const CommandKey *key)
{
    const CommandSpec *spec = command_spec(kind);
    if (key->arguments && kind == COMMAND_LR)
        send_rate(app, key->arguments);
    else if (key->arguments)
        steer_send(app, path_format("%s %s", spec->name, key->arguments).text);
    else if (own_dialogs[kind])
        own_dialogs[kind](app, run);
    else if (spec->prompt)
        ask_arguments(app, kind, spec->name, spec->prompt, arguments_typed);
    else
        steer_send(app, spec->name);
}

/* Returns ABILITIES for a request that asks nothing of the run. */
static int ability_for(Request request)
{
    return request == DO_RESUME        ? ABILITY_RESUME
           : request == DO_FORK        ? ABILITY_FORK
           : request == DO_GROUP       ? COMMAND_LR
           : keys_command_key(request) ? (int)keys_command(request)
                                       : ABILITIES;
}

const char *steer_refusal(const RunStatus *status, Request request)
{
    return ability_for(request) < ABILITIES ? status_refusal(status, ability_for(request)) : "";
}

bool steer_handle(App *app, Request request)
{
    const Watched *run = app_run(app);
    if (!run || ability_for(request) == ABILITIES)
        return false;
    const RunStatus *status = &run->status;
    if (!run->ours)
        app_say(app, STYLE_PLAIN, "another tool's log is read-only");
    else if (request == DO_FORK || request == DO_RESUME)
        (request == DO_FORK ? spawn_fork : spawn_resume)(app, run->path, status);
    else if (keys_command(request) == COMMAND_BATCH)
        batch_ask(app);
    else if (!watched_is_live(run))
        app_say(app, STYLE_PLAIN, "the run is %s%s", state_name(status->state),
                *status_refusal(status, ABILITY_RESUME) ? "" : "; R resumes it");
    else if (*steer_refusal(status, request))
        app_say(app, STYLE_WARNING, "%s", steer_refusal(status, request));
    else if (request == DO_GROUP)
        ask_group(app, run);
    else
        press(app, run, keys_command(request), keys_command_key(request));
    return true;
}
