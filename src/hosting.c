#include "src/hosting.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/api/run.h"
#include "engine/run/control/control.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "engine/run/list/tags.h"
#include "engine/script/relay.h"
#include "src/companion.h"
#include "src/keeper.h"
#include "src/launcher.h"
#include "src/logout.h"
#include "src/output.h"
#include "src/plain.h"
#include "src/signals.h"
#include "src/sweep/host.h"
#include "src/terminal.h"
#include "src/workplace.h"
#include "ui/ui.h"

enum {
    LONGEST_NAME = 80,
    POLL_MILLISECONDS = 200,
    STARTING_MILLISECONDS = 20,
    WORKER_STACK_BYTES = 16 << 20
};

/* The signal thread posts to this queue until the process ends. */
static CommandQueue queue = QUEUE_INIT;

/* The run as a recipe's plugin libraries see it. They are never unloaded, so it is never freed. */
static StokerRun plugins;

typedef struct Hosting Hosting;

/* How the process is arranged around a job. */
typedef struct HostingStyle {
    /* Does the job, or follows it in other processes, on the worker thread. */
    bool (*run)(Hosting *hosting, Error *error);
    /* Prints how the run has ended. */
    void (*report)(Hosting *hosting);
    const char *if_killed; /* what the keeper says if this process is killed */
    bool shares_terminal;  /* the user's program prints there too, so Stoker prints little */
    bool is_silent;        /* it prints nothing while the run is live */
} HostingStyle;

struct Hosting {
    const HostingStyle *style;
    const Options *options;
    Job job;
    Launcher launcher;
    Companion companion;
    bool takes_over;
    Path run;
    RunStatus seen; /* the status that the main thread last read, by which it follows the folder */
    bool dashboard;
    sigset_t blocked;
    int notices;
    pthread_t worker;
    atomic_bool ended;
    bool ok; /* this, the error and the job belong to the worker until it has ended */
    Error error;
};

static void *work(void *context)
{
    Hosting *hosting = context;
    hosting->ok = hosting->style->run(hosting, &hosting->error);
    signals_take_along(0);
    bool began = hosting->job.began;
    hosting->ended = true;
    signals_notify(began ? NOTICE_ENDED : NOTICE_NOT_BEGUN);
    companion_finish(&hosting->companion);
    return NULL;
}

static bool start_worker(Hosting *hosting)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    bool started = pthread_create(&hosting->worker, &attributes, work, hosting) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void wait_for_notice(const Hosting *hosting, int milliseconds)
{
    char notices[64];
    if (poll(&(struct pollfd){hosting->notices, POLLIN, 0}, 1, milliseconds) > 0)
        while (read(hosting->notices, notices, sizeof notices) > 0)
            continue;
}

static void say_detached(const Hosting *hosting, const RunStatus *status)
{
    const char *run = hosting->run.text;
    const struct passwd *user = getpwuid(geteuid());
    if (hosting->options->json)
        output_json(status_report(run, status));
    fprintf(hosting->options->json ? stderr : stdout,
            "%s in the background. To watch it:\n  stoker attach %s\n",
            status->state == RUN_QUEUED ? "The run waits its turn" : "Training goes on",
            path_quoted(run).text);
    if (user && logout_kills_processes("", user->pw_name))
        fputs("warning: systemd here ends your processes when you log out (KillUserProcesses). The "
              "run will save and stop; "
              "to prevent that, `loginctl enable-linger` and start it under `systemd-run --user "
              "--scope`\n",
              stderr);
}

/* A run's outcome is already on disk, so a closed pipe or a hung-up terminal does not count as a
 * failure. */
static bool check_report(Error *error)
{
    bool lost = (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && errno != EIO;
    clearerr(stdout);
    return !lost || error_failed(error, "cannot write the run's report: %s", strerror(errno));
}

/* Waits until the run has started, so that an error in its data can still be printed. Returns
 * whether the run has been detached. */
static bool detach(Hosting *hosting)
{
    RunStatus *status = &hosting->seen;
    while (!hosting->ended && (!catalog_follow(&hosting->run, status) ||
                               status->state == RUN_STARTING || !state_is_live(status->state)))
        wait_for_notice(hosting, STARTING_MILLISECONDS);
    if (hosting->ended)
        return false;
    say_detached(hosting, status);
    Error error;
    bool reported = check_report(&error);
    if (!reported)
        fprintf(stderr, "stoker: %s\n", error.message);
    keeper_release(path_join(hosting->run.text, RUN_LOG).text, reported ? 0 : ERROR_FAILED);
    return true;
}

/* While the dashboard is open, whatever a library prints goes to the log. */
static UiExit show_dashboard(Hosting *hosting)
{
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
        errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    keeper_redirect(path_join(hosting->run.text, RUN_LOG).text);
    const char *run = hosting->run.text;
    UiExit exit = ui_run(&(UiOptions){.paths = &run,
                                      .path_count = 1,
                                      .hosted = run,
                                      .output = output,
                                      .notices = hosting->notices,
                                      .glyphs = hosting->options->glyphs});
    terminal_forget();
    fflush(NULL);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    close(output);
    close(errors);
    return exit;
}

static void follow(Hosting *hosting, Plain *plain)
{
    while (!hosting->ended) {
        wait_for_notice(hosting, POLL_MILLISECONDS);
        plain_follow(plain);
    }
    plain->run = hosting->job.run;
    plain_follow(plain);
}

/* Returns whether the run has been detached. */
static bool attend(Hosting *hosting, Plain *plain, int watch)
{
    if (watch < 0) {
        if (hosting->options->detach)
            return detach(hosting);
        if (!hosting->style->is_silent)
            follow(hosting, plain);
        return false;
    }
    UiExit exit = show_dashboard(hosting);
    close(watch);
    if (exit == UI_DETACH)
        return detach(hosting);
    if (queue_post(&queue, &(Command){.kind = COMMAND_STOP, .reply = -1}) && !hosting->ended)
        fputs("Stopping...\n", stderr);
    return false;
}

/* Without a dashboard, a script's own findings have been printed already, as they came. */
static void report_finding(const Hosting *hosting)
{
    const char *run = hosting->job.run.text;
    Findings findings = {0};
    const Finding *cause = fflush(stdout) == 0 && findings_read(&findings, run, &(Error){0})
                               ? findings_first_cause(&findings)
                               : NULL;
    if (cause && (hosting->dashboard || !cause->is_from_script))
        output_finding(stderr, cause, run, run);
    findings_free(&findings);
}

static void report_run(Hosting *hosting)
{
    output_report(hosting->job.run.text, &hosting->job.status, hosting->options->json);
    if (!hosting->options->json)
        report_finding(hosting);
}

/* A script's output has been passed on, unless the dashboard was open. In that case the end of it
 * is printed now, to show why the script failed. Nothing is added to output that no person reads.
 */
static void report_script(Hosting *hosting)
{
    const char *run = hosting->job.run.text;
    const RunStatus *last = &hosting->job.status;
    if (hosting->options->json) {
        report_run(hosting);
        return;
    }
    if (hosting->dashboard && last->state == RUN_FAILED)
        output_script_end(run);
    if (isatty(STDERR_FILENO)) {
        output_summary(stderr, run, last);
        report_finding(hosting);
    }
    if (!hosting->dashboard && !hosting->options->detach &&
        (int)hosting->error.kind == last->script.exit_status)
        hosting->error.message[0] = '\0';
}

static bool run_here(Hosting *hosting, Error *error)
{
    return job_run(&hosting->job, error);
}

static bool run_on_ranks(Hosting *hosting, Error *error)
{
    return launcher_run(&hosting->launcher, &hosting->job, &queue, error);
}

#define RESUME_IF_KILLED "`stoker resume last` goes on from its newest checkpoint"

static const HostingStyle own_job = {run_here, report_run, RESUME_IF_KILLED,
                                     .shares_terminal = false};
static const HostingStyle job_on_ranks = {run_on_ranks, report_run, RESUME_IF_KILLED,
                                          .shares_terminal = false};
static const HostingStyle script_job = {run_here, report_script,
                                        "the script goes on, and `stoker attach` shows it",
                                        .shares_terminal = true};

static bool check_name(const char *name, Error *error)
{
    return !name || (*name != '.' && !strchr(name, '/') && strlen(name) <= LONGEST_NAME) ||
           error_input(error, "--name: give at most %d bytes, with no slash and no dot first",
                       LONGEST_NAME);
}

/* Blocks the signals that Stoker attends to, and returns in the process that is to do the work. */
static bool leave_keeper(Hosting *hosting, Error *error)
{
    const Options *options = hosting->options;
    if (!tags_check(options->tags, error) || !check_name(options->name, error) ||
        (!launcher_is_ours() && !hosting->style->is_silent && !hosting->takes_over &&
         !places_choose(&hosting->companion.places, options, error)))
        return false;
    hosting->dashboard = !options->plain && !options->json && !options->detach &&
                         !options->launched && ui_is_possible();
    hosting->blocked = signals_block(hosting->dashboard);
    if (hosting->style->shares_terminal && !hosting->dashboard && !options->detach)
        signals_share_suspension(&hosting->blocked);
    if (hosting->dashboard)
        terminal_remember();
    return !(hosting->dashboard || options->detach) || options->launched ||
           keeper_fork(&hosting->blocked, hosting->style->if_killed, error);
}

static bool start_signals(Hosting *hosting, Error *error)
{
    return (hosting->notices = signals_start(&hosting->blocked, &queue, error)) >= 0;
}

/* Runs a prepared job to its end, and reports on it. */
static bool host(Hosting *hosting, Error *error)
{
    const Path *run = &hosting->job.run;
    hosting->run = *run;
    if (!tags_change(run->text, hosting->options->tags, false, error))
        run_log(run->text, RUN_LOG_WARNING "%s", error->message);
    Plain plain = plain_start(run->text);
    hosting->seen = plain.status;
    plain.warnings_only = hosting->style->shares_terminal;
    if (hosting->launcher.first)
        plain.offset = hosting->launcher.logged;
    /* The run must know before its first update that it is watched, because that decides what
     * follows a non-finite loss. */
    int watch = hosting->dashboard ? control_send(run->text, CONTROL_WATCH, error) : -1;

    if (!hosting->style->is_silent)
        companion_start(&hosting->companion, run->text, hosting->takes_over);
    bool detached = false;
    if (start_worker(hosting)) {
        detached = attend(hosting, &plain, watch);
        pthread_join(hosting->worker, NULL);
    } else {
        work(hosting);
    }
    if (detached)
        return true; /* the log and the status have the outcome */
    if (hosting->job.began)
        hosting->style->report(hosting);
    if (hosting->ok)
        return check_report(error);
    *error = hosting->error;
    return false;
}

/* A run that Stoker spread over ranks is spread in the same way when it goes on. */
static int ranks_to_launch(const TrainRequest *request, const Options *options)
{
    RunStatus before;
    if (options->launched)
        return 1;
    if (!options->ranks && request->origin && status_read(request->origin, &before, &(Error){0}) &&
        before.own_ranks)
        return (int)MIN(before.ranks, MOST_THREADS);
    return options->ranks;
}

/* The dashboard reads its keys from standard input, so data that is piped in moves to another
 * descriptor. */
static void free_standard_input(DataSettings *data)
{
    static Label moved;
    const char **paths[] = {&data->train, &data->valid, &data->test};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!text_equal(*paths[i], "/dev/stdin") || isatty(STDIN_FILENO))
            continue;
        int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
        if (terminal < 0)
            return;
        moved = text_label("/dev/fd/%d", fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
        *paths[i] = moved.text;
        dup2(terminal, STDIN_FILENO);
        close(terminal);
    }
}

bool hosting_run(TrainRequest request, const Options *options, Error *error)
{
    request.run_dir = options->run_dir;
    request.name = options->name;
    request.queued = options->queue;
    request.device = options->device;
    request.threads = options->threads;
    request.trusted = options->trust;
    request.add_callbacks = run_add_callbacks;
    request.context = &plugins;
    request.ranks = options->launched;
    request.own_ranks = launcher_is_ours();
    if (options->launched && options->detach && !request.own_ranks)
        return error_input(
            error,
            "--detach cannot leave a launcher; use --ranks, or put the launcher in the background");
    int ranks = ranks_to_launch(&request, options);
    Hosting hosting = {ranks > 1 ? &job_on_ranks : &own_job, .options = options};
    if (ranks > 1)
        return leave_keeper(&hosting, error) &&
               launcher_prepare(&hosting.launcher, &hosting.job, ranks, options, error) &&
               start_signals(&hosting, error) && host(&hosting, error);
    if (request.recipe && isatty(STDOUT_FILENO))
        free_standard_input(&request.recipe->data);
    if (!leave_keeper(&hosting, error) || !start_signals(&hosting, error) ||
        !train_job_prepare(&hosting.job, &request, &queue, error))
        return false;
    if (request.own_ranks) {
        launcher_announce(hosting.job.run.text);
        bool ok = job_run(&hosting.job, error);
        launcher_announce(hosting.job.run.text); /* the folder may have moved */
        return ok;
    }
    return host(&hosting, error);
}

bool hosting_run_script(ScriptRequest request, const Options *options, Error *error)
{
    options_unset_own_variables();
    Hosting hosting = {&script_job, .options = options, .takes_over = request.takes_over};
    if (!leave_keeper(&hosting, error) || !start_signals(&hosting, error))
        return false;
    request.overrides = options->overrides;
    request.run_dir = options->run_dir;
    request.name = options->name;
    request.queued = options->queue;
    request.on_start = signals_take_along;
    request.enter = workplace_enter;
    request.leave = workplace_leave;
    request.retries = options->retries;
    request.requeues = true;
    request.paused = options->paused;
    request.trusted = options->trust;
    request.mode = request.takes_over                     ? request.mode
                   : hosting.dashboard || options->detach ? RELAY_TERMINAL
                   : options->json                        ? RELAY_TO_ERRORS
                                                          : RELAY_PASS_ON;
    return script_job_prepare(&hosting.job, &request, &queue, error) && host(&hosting, error);
}

/* The caller prints the findings, so they are left out of the warnings. */
static void report_warnings(Hosting *hosting)
{
    History history = {.reader.folder = hosting->job.run};
    while (history_poll(&history))
        continue;
    for (size_t i = 0; i < history.note_count; i++)
        if (text_equal(history.notes[i].tag, TAG_WARNING) &&
            text_among(note_id(&history.notes[i]),
                       "check-cut-short|old-pytorch|agent-part-retired|agent-failed|agent-shut-out|"
                       "files-not-gathered"))
            fprintf(stderr, "warning: %s\n", history.notes[i].text);
    history_free(&history);
}

bool hosting_check_script(TextList command, const char *run, const Options *options, Error *error)
{
    static const HostingStyle check = {run_here, report_warnings, "", true, .is_silent = true};
    Options plain = *options;
    plain.plain = true;
    const ScriptRequest request = {command,
                                   .run_dir = run,
                                   .mode = RELAY_TO_ERRORS,
                                   .checks = true,
                                   .enter = workplace_enter_mirror,
                                   .leave = workplace_leave,
                                   .on_start = signals_take_along};
    options_unset_own_variables();
    Hosting hosting = {&check, .options = &plain};
    if (!leave_keeper(&hosting, error) || !start_signals(&hosting, error) ||
        !script_job_prepare(&hosting.job, &request, &queue, error))
        return false;
    return host(&hosting, error) || hosting.job.began;
}

bool hosting_run_sweep(const char *origin, json_t *plan, const Options *options, Error *error)
{
    const SweepRequest request = {origin, plan, options};
    Hosting hosting = {&own_job, .options = options};
    return leave_keeper(&hosting, error) && start_signals(&hosting, error) &&
           sweep_job_prepare(&hosting.job, &request, &queue, error) && host(&hosting, error);
}
