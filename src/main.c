#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/text.h"
#include "engine/train/ranks/follower.h"
#include "engine/train/ranks/leader.h"
#include "src/commands/commands.h"
#include "src/signals.h"
#include "src/sweep/worker.h"

#define NOTIFYING "notify|notify-command|"
#define HOSTING "device|threads|ranks|queue|tag|" NOTIFYING "detach|plain|json|glyphs"
#define ADJUSTING "set|lr|epochs|batch-size|"
#define CREATING "name|run-dir|"
#define DATA "target|text|pretrained|valid|"
#define ANY SIZE_MAX

typedef struct Subcommand {
    const char *name, *arguments, *help, *flags;
    size_t least, most; /* how many arguments it takes */
    bool (*run)(const Options *options, Error *error);
} Subcommand;

static const Subcommand subcommands[] = {
    {"menu", "", "past and live runs, and recipes to start (the default)", "glyphs", 0, 0, do_menu},
    {"demo", "", "train on simulated data for about a minute", ADJUSTING "seed|" CREATING HOSTING,
     0, 0, do_demo},
    {"train", "RECIPE|DATA", "train a recipe, or a table with --target COLUMN",
     DATA ADJUSTING "seed|folds|" CREATING HOSTING, 1, 1, do_train},
    {"sweep", "RECIPE|DATA",
     "train many times with --vary KEY=VALUES; for a script, end with -- COMMAND",
     "vary|trials|folds|jobs|no-prune|launcher|" DATA ADJUSTING "seed|" CREATING
     "device|threads|queue|tag|" NOTIFYING "detach|plain|json|glyphs",
     1, ANY, do_sweep},
    {SWEEP_WORKER, "SWEEP [TASK]", NULL, "device", 1, 2, worker_serve},
    {"run", "COMMAND...", "run your own training script under the dashboard",
     "command|set|" CREATING "retries|queue|tag|paused|" NOTIFYING "detach|plain|json|glyphs", 1,
     ANY, do_run},
    {"check", "COMMAND...", "look for mistakes in your script, in a few updates and one validation",
     "command|json", 1, ANY, do_check},
    {"resume", "RUN", "continue from the newest intact checkpoint",
     ADJUSTING "jobs|retries|trust|" HOSTING, 1, 1, do_resume},
    {"fork", "RUN", "start a new run from a checkpoint",
     "from|" ADJUSTING "paused|retries|trust|" CREATING HOSTING, 1, 1, do_fork},
    {"replay", "RUN", "repeat a run exactly, with every change at the same step",
     "set|trust|" CREATING HOSTING, 1, 1, do_replay},
    {"attach", "[RUN]", "open the dashboard of a live run", "glyphs", 0, 1, do_attach},
    {"view", "PATH...", "open the dashboard on runs or TensorBoard logs", "glyphs", 1, ANY,
     do_view},
    {"ctl", "RUN COMMAND", "steer a run: pause, lr, try-lr, set, finish, wait and more", "json", 2,
     ANY, do_ctl},
    {"why", "RUN", "diagnose a run or a log, and say how to fix it", "json", 1, 1, do_why},
    {"rows", "RUN", "list the training rows most likely mislabelled or broken, as CSV",
     "top|step|device|threads|json", 1, 1, do_rows},
    {"runs", "", "list the runs, with the settings in which they differ", "sort|where|tag|csv|json",
     0, 0, do_runs},
    {"show", "RUN", "say what made a run: its command, code, settings and scores", "json", 1, 1,
     do_show},
    {"diff", "RUN [RUN]", "show how two runs differ, or what has changed since one first started",
     "", 1, 2, do_diff},
    {"note", "RUN TEXT...", "add a note to a run", "", 2, ANY, do_note},
    {"report", "RUN...", "write one HTML file with the runs' curves, findings and settings",
     "output", 1, ANY, do_report},
    {"tag", "RUN TAG...", "add tags to a run", "remove", 2, ANY, do_tag},
    {"rm", "RUN...", "delete runs that have ended", "checkpoints", 1, ANY, do_rm},
    {"metrics", "PATH", "print the curves as CSV", "tag", 1, 1, do_metrics},
    {"inspect", "RECIPE|DATA", "show how the data is read, and the model's layers",
     "target|text|pretrained|valid|set|json", 1, 1, do_inspect},
    {"eval", "RUN [DATA]", "score a run's model", "importance|from|set|device|threads|json", 1, 2,
     do_eval},
    {"predict", "RUN [DATA]", "print a prediction for each row, as CSV, or translate",
     "keep|from|set|device|threads", 1, 2, do_predict},
    {"chat", "RUN", "talk with a language model", "from|set|device|threads", 1, 1, do_chat},
    {"export", "RUN PATH",
     "write the model for Transformers, llama.cpp or ONNX, or a script's weights",
     "format|dtype|model|from|set", 2, 2, do_export},
    {"devices", "", "list the CPU and the GPUs", "check", 0, 0, do_devices},
};

static Label usage(const Subcommand *command)
{
    return text_label("%s%s%s", command->name, *command->arguments ? " " : "", command->arguments);
}

/* This fits 24 lines of 80 columns. */
static void print_help(void)
{
    puts("Stoker shows neural networks training, live in the terminal.\n"
         "usage: stoker [COMMAND] [FLAGS]\n"
         "\nTrain\n"
         "  run COMMAND...       your own script, unedited; `check` looks for its mistakes\n"
         "  train RECIPE|DATA    Stoker's own engine; `demo` tries it, `inspect` previews\n"
         "  sweep                many times, with --vary KEY=VALUES\n"
         "Watch and steer\n"
         "  attach, view, menu   the dashboard: a live run, any logs, or all runs\n"
         "  ctl RUN COMMAND      pause, lr, checkpoint, stack, py and more\n"
         "  why, rows            what is going wrong; the rows most likely mislabelled\n"
         "  resume, fork, replay go on from a checkpoint, branch from one, or repeat\n"
         "Look back\n"
         "  runs, show, diff     list the runs; what made one; how two differ\n"
         "  report, metrics      the curves as one HTML file, or as CSV\n"
         "  note, tag, rm        keep the list in order\n"
         "Use a model\n"
         "  eval, predict, chat  score it, predict rows, or talk with it\n"
         "  export, devices      write it for other tools; list the CPU and GPUs\n"
         "\nRUN is a folder, a name under ./runs, or `last` for the newest run started here.\n"
         "See `stoker COMMAND --help`, stoker(1) and stoker.cfg(5).");
}

/* For the shells' completions. */
static void list_subcommands(void)
{
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (subcommands[i].help)
            printf("%s:%s\n", subcommands[i].name, subcommands[i].help);
}

static void print_subcommand_help(const Subcommand *command, const Options *options)
{
    if (text_among("command", command->flags)) /* any flag after the command is the command's own */
        printf("usage: stoker %s [FLAGS] %s\n", command->name, command->arguments);
    else
        printf("usage: stoker %s [FLAGS]\n", usage(command).text);
    printf("%s\n\n", command->help ? command->help : "For a sweep's own use.");
    if (command->run == do_ctl)
        describe_ctl(options);
    options_describe(stdout, command->flags);
}

static Ranks ranks;
static bool launched;

static bool run_subcommand(const Subcommand *command, int count, char **words, Error *error)
{
    Options options;
    bool ok = options_parse(&options, count, words, command->flags, error);
    bool may_join = text_among("ranks", command->flags) && options.ranks != 1;
    if (may_join && ranks_launched_count() > 1) {
        signals_block(false); /* before MPI starts threads. Only rank 0 will listen. */
        if (!(launched = ranks_start(&ranks, error)) || ranks.rank) {
            options_free(&options);
            return launched && follower_serve(&ranks, error);
        }
    } else if (ok && may_join && !options.ranks && ranks_slurm_tasks() > 1) {
        fprintf(
            stderr,
            "warning: this Slurm step has %d tasks but no MPI, so each trains a run of its own; "
            "`srun --mpi=pmix` joins them, and --ranks 1 silences this\n",
            ranks_slurm_tasks());
    }
    options.launched = launched ? &ranks : NULL;
    if (ok && options.help) {
        print_subcommand_help(command, &options);
    } else if (ok && (options.arguments.count < command->least ||
                      options.arguments.count > command->most)) {
        ok = error_input(error, "usage: stoker %s; see `stoker %s --help`", usage(command).text,
                         command->name);
    } else {
        ok = ok && command->run(&options, error);
    }
    options_free(&options);
    return ok;
}

static bool dispatch(int count, char **words, Error *error)
{
    if (count > 1 && text_among(words[1], "help|--help|-h")) {
        if (count > 2 && words[2][0] != '-' && !text_equal(words[2], "help"))
            return dispatch(3, (char *[]){words[0], words[2], "--help", NULL}, error);
        (count > 2 && text_equal(words[2], "--commands") ? list_subcommands : print_help)();
        return true;
    }
    if (count > 1 && text_among(words[1], "version|--version"))
        return puts("stoker " PACKAGE_VERSION) >= 0;
    if (count < 2 || words[1][0] == '-') {
        words[0] = "menu";
        return run_subcommand(&subcommands[0], count, words, error);
    }
    Nearest nearest = {.wanted = words[1]};
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (text_equal(words[1], subcommands[i].name))
            return run_subcommand(&subcommands[i], count - 1, words + 1, error);
        nearest_offer(&nearest, subcommands[i].name);
    }
    if (nearest.found)
        return error_input(error, "unknown command %s; did you mean %s?", words[1], nearest.found);
    return error_input(error, "unknown command %s; `stoker --help` lists them", words[1]);
}

/* OpenMP's threads spin for milliseconds before they sleep, so two runs that share cores would each
 * get a tenth of their speed. The runtime reads its settings before main, so the program sets them
 * and restarts itself. */
static void shorten_spinning(char **words)
{
    if (getenv("GOMP_SPINCOUNT") || getenv("OMP_WAIT_POLICY"))
        return;
    setenv(SPIN_MARK, getenv("KMP_BLOCKTIME") ? "GOMP_SPINCOUNT" : "GOMP_SPINCOUNT KMP_BLOCKTIME",
           1);
    setenv("GOMP_SPINCOUNT", "2500", 0);
    setenv("KMP_BLOCKTIME", "1", 0);
    execv(path_of_program().text, words);
}

/* The ncurses in a wheel looks for terminfo only in the folder where it was built. */
static void find_system_terminfo(void)
{
    if (getenv("TERMINFO_DIRS"))
        return;
    setenv(SPIN_MARK,
           text_label("%s TERMINFO_DIRS", getenv(SPIN_MARK) ? getenv(SPIN_MARK) : "").text, 1);
    setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 1);
}

int main(int count, char **words)
{
    machine_unbind();
    if (count > 1 &&
        text_among(words[1], "demo|train|resume|fork|replay|eval|predict|" SWEEP_WORKER))
        shorten_spinning(words);
    find_system_terminfo();
    /* A standard stream that was closed must not become one of a run's files. */
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return ERROR_FAILED;
    /* Only for characters, so that numbers keep their point in every locale. */
    setlocale(LC_CTYPE, "");

    Error error = {0};
    bool ok = dispatch(count, words, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && ok)
        ok = error_failed(&error, "cannot write the output: %s", strerror(errno));
    int status = ok ? 0 : (int)MAX(error.kind, ERROR_FAILED);
    if (!ok && !ranks.rank && *error.message)
        fprintf(stderr, "stoker: %s\n", error.message);
    if (launched && !ranks.rank)
        leader_dismiss(&ranks);
    if (launched)
        ranks_finish(&ranks, status);
    if (!ok && ranks.rank) /* rank 0 is not there to say it */
        fprintf(stderr, "stoker: %s\n", error.message);
    return status;
}
