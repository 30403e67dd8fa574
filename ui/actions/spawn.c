#include "ui/actions/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/process.h"
#include "engine/formats/run_files.h"
#include "ui/actions/steer.h"

enum { MOST_WORDS = 64 };

#define SETTINGS_HELP "Settings to change, such as train.epochs=20 optimizer.lr=1e-4, or none:"

typedef struct Words {
    const char *items[MOST_WORDS];
    size_t count;
} Words;

static int start_process(Spawn *spawn, const char *program, Words *words)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    int failure = process_start(&spawn->pid, program ? program : path_of_program().text,
                                words->items, environ, ends[1]);
    close(ends[1]);
    if (failure) {
        spawn->pid = 0;
        close(ends[0]);
        return failure;
    }
    spawn->pipe = ends[0];
    fcntl(spawn->pipe, F_SETFL, O_NONBLOCK);
    return 0;
}

static void add_pair(Words *words, const char *flag, const char *value)
{
    if (value && *value && words->count + 5 < MOST_WORDS) {
        words->items[words->count++] = flag;
        words->items[words->count++] = value;
    }
}

/* Starts `stoker` with these words. No shell sees them. */
static void launch(App *app, Words *words, const char *subject)
{
    if (subject) {
        words->items[words->count++] = "--";
        words->items[words->count++] = subject;
    }
    int failure = app->spawn.pid ? EBUSY : start_process(&app->spawn, app->options->program, words);
    if (failure)
        app_say(app, STYLE_BAD, "cannot start `stoker %s`: %s", words->items[1], strerror(failure));
    else
        app->spawn.lists_rows = text_equal(words->items[1], "rows");
}

/* `settings` are KEY=VALUE words. */
static void start(App *app, const char *command, const char *subject, const char *from,
                  const char *settings)
{
    Words words = {{"stoker", command, "--detach", "--json"}, 4};
    char copy[DIALOG_INPUT_BYTES];
    TEXT_COPY(copy, settings);
    add_pair(&words, "--from", from);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        add_pair(&words, "--set", word);
    launch(app, &words, subject);
}

void spawn_remedy(App *app, const char *run, const Remedy *remedy)
{
    bool retrains = remedy->kind == REMEDY_RETRAIN, forks = remedy->kind == REMEDY_FORK;
    Words words = {{"stoker",
                    retrains ? "train"
                    : forks  ? "fork"
                             : "resume",
                    "--detach", "--json"},
                   4};
    Label from = text_label("%" PRId64, remedy->from);
    add_pair(&words, "--from", forks ? from.text : NULL);
    for (size_t i = 0; i < REMEDY_WORDS; i++)
        add_pair(&words, "--set", remedy->words[i]);
    launch(app, &words, retrains ? path_join(run, RUN_RECIPE).text : run);
}

void spawn_rows(App *app, const char *run, int64_t step)
{
    Words words = {{"stoker", "rows", "--json", "--top=200", "--threads=1"}, 5};
    Label number = text_label("%" PRId64, step);
    add_pair(&words, "--step", step ? number.text : NULL);
    app->rows.step = app->spawn.pid ? app->rows.step : step;
    launch(app, &words, run);
}

void spawn_recipe(App *app, const char *path)
{
    start(app, path ? "train" : "demo", path, NULL, "");
}

static void resume_with(App *app, const Dialog *dialog)
{
    start(app, "resume", app->subject.text, NULL, dialog->input);
}

void spawn_resume(App *app, const char *run, const RunStatus *status)
{
    app->subject = path_format("%s", run);
    if (state_is_live(status->state)) {
        app_say(app, STYLE_PLAIN, "the run is already %s", state_name(status->state));
    } else if (*status_refusal(status, ABILITY_RESUME)) {
        app_say(app, STYLE_WARNING, "%s", status_refusal(status, ABILITY_RESUME));
    } else if (status_traits(status)->has_recipe &&
               (status->state == RUN_FINISHED || status->state == RUN_FAILED)) {
        Dialog *dialog = app_ask(app, "resume", SETTINGS_HELP, resume_with);
        dialog->typing = true;
        if (status->state == RUN_FINISHED)
            text_format(dialog->input, sizeof dialog->input, "train.%s=%" PRId64,
                        status->by_epochs ? "epochs" : "max_steps",
                        2 * (status->by_epochs ? status->epochs : status->steps));
    } else {
        start(app, "resume", run, NULL, "");
    }
}

static void fork_with(App *app, const Dialog *dialog)
{
    start(app, "fork", app->subject.text, text_label("%" PRId64, app->subject_step).text,
          dialog->input);
}

static void fork_from(App *app, const Dialog *dialog)
{
    app->subject_step = dialog->choices[dialog->chosen].value;
    app_ask(app, "fork", SETTINGS_HELP, fork_with)->typing = true;
}

void spawn_fork(App *app, const char *run, const RunStatus *status)
{
    app->subject = path_format("%s", run);
    if (*status_refusal(status, ABILITY_FORK))
        app_say(app, STYLE_WARNING, "%s", status_refusal(status, ABILITY_FORK));
    else
        steer_offer_checkpoints(
            app_ask(app, "fork", "A new run starts from this checkpoint.", fork_from), run, status);
}

static void finish(App *app, char *output)
{
    json_t *report = NULL;
    const char *complaint = "it said nothing";
    for (char *line; (line = strsep(&output, "\n"));) {
        if ((*line == '{' || *line == '[') && !report)
            report = json_loads(line, 0, NULL);
        else if (text_starts_with(line, "stoker: "))
            complaint = line + strlen("stoker: ");
    }
    const char *run = json_text_at(report, "run");
    if (*run) {
        app_open(app, &run, 1);
    } else if (json_is_array(report)) {
        json_decref(app->rows.rows);
        dictionary_free(&app->rows.dropped);
        app->rows = (RowList){json_incref(report), .step = app->rows.step};
        app->states[VIEW_ROWS] = (ViewState){0};
        app_show(app, app->view == VIEW_MENU ? VIEW_MENU : VIEW_ROWS);
    } else {
        app_ask(app, app->spawn.lists_rows ? "no rows" : "the run did not start", complaint, NULL);
    }
    json_decref(report);
}

void spawn_poll(App *app)
{
    Spawn *spawn = &app->spawn;
    if (!spawn->pid)
        return;
    char bytes[4096];
    ssize_t length;
    while ((length = read(spawn->pipe, bytes, sizeof bytes)) > 0)
        buffer_append(&spawn->output, bytes, (size_t)length);
    if (length < 0)
        return;
    close(spawn->pipe);
    waitpid(spawn->pid, NULL, 0);
    spawn->pid = 0;
    finish(app, spawn->output.data);
    buffer_free(&spawn->output);
}
