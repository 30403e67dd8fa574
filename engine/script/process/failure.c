#include "engine/script/process/failure.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "engine/run/read/transcript.h"
#include "engine/script/process/traceback.h"

enum {
    MOST_LINES = 2000,    /* how many lines are read, from the end */
    FEW_LINES = 5,        /* that may be the rest of an exception's message */
    FAREWELL_LINES = 200, /* that exit handlers may print after a traceback */
    LONGEST_LINE = 400,
    SHELL_SIGNAL_BASE = 128
};

/* The exceptions with which torchrun and accelerate say that the script has failed. */
#define LAUNCHER_EXCEPTION "^[a-z_.]*(ChildFailedError|CalledProcessError)"
/* Lines that libraries and launchers print as a program ends, whatever ended it. */
#define CHATTER                                                                                   \
    "^[^[:alnum:]]*$|^wandb:|^\\[?[WEI][0-9]{4} |^:?\\[[WEI][0-9 ]|Warning: |^ +warnings\\.warn|" \
    "HYDRA_FULL_ERROR|^ +(full_key|object_type)|^The above exception|^Killed$"

typedef struct Output {
    OutputLine lines[MOST_LINES];
    size_t count;
    char texts[MOST_LINES][LONGEST_LINE];
} Output;

/* How a process ended. One of the two numbers is 0. */
typedef struct Ending {
    int status, signal;
    int rank;
} Ending;

static const struct {
    int number;
    const char *name, *meaning;
} signals[] = {
    {SIGKILL, "SIGKILL", "which may be from the kernel's out-of-memory killer"},
    {SIGTERM, "SIGTERM", "with which a job scheduler or `kill` ends a program"},
    {SIGINT, "SIGINT", "which is an interrupt"},
    {SIGHUP, "SIGHUP", "which is a hang-up"},
    {SIGSEGV, "SIGSEGV", "which is a crash in compiled code"},
    {SIGABRT, "SIGABRT", "with which compiled code gives up"},
    {SIGBUS, "SIGBUS", "which often means that /dev/shm is full"},
    {SIGILL, "SIGILL", "which means that a library was built for another processor"},
    {SIGFPE, "SIGFPE", "which is an arithmetic fault in compiled code"},
    {SIGPIPE, "SIGPIPE", "which means that the reader of its output had gone"},
    {SIGXCPU, "SIGXCPU", "which means that it had used up its processor time"},
    {SIGXFSZ, "SIGXFSZ", "which means that a file had reached its size limit"},
    {SIGQUIT, "SIGQUIT", "which is a request to quit"},
    {SIGUSR1, "SIGUSR1", "for which it has no handler"},
    {SIGUSR2, "SIGUSR2", "for which it has no handler"},
};

static OutputLine split_rank(const char *text)
{
    const char *start = text + (text_starts_with(text, "[rank") ? strlen("[rank") : 0);
    size_t digits = strspn(start, "0123456789");
    if (start == text || !digits || digits > 6 || !text_starts_with(start + digits, "]:"))
        return (OutputLine){text, NOT_OF_A_RANK};
    const char *rest = start + digits + strlen("]:");
    return (OutputLine){rest + (*rest == ' '), (int)strtol(start, NULL, 10)};
}

static void read_output(Output *output, const char *path, uint64_t start)
{
    struct stat about;
    Transcript transcript = {.file = stat(path, &about) == 0 ? about.st_ino : 0, .offset = start};
    Buffer text = {0};
    transcript_follow(&transcript, path);
    size_t length = transcript_length(&transcript);
    output->count = MIN(length, MOST_LINES);
    for (size_t i = 0; i < output->count; i++) {
        const TranscriptLine *line = transcript_line(&transcript, length - output->count + i);
        buffer_truncate(&text, 0);
        transcript_text(line->letters, line->count, &text);
        TEXT_COPY(output->texts[i], text.length ? text.data : "");
        output->lines[i] = split_rank(output->texts[i]);
    }
    buffer_free(&text);
    transcript_free(&transcript);
}

static int number_in(const Capture *capture)
{
    return (int)CLAMP(strtol(capture->text, NULL, 10), -ERROR_HIGHEST, INT32_MAX);
}

/* Reads how the script's own process ended from a launcher's exception. torchrun lists every rank,
 * and puts the one that failed first at the end. It ends the others with SIGTERM. */
static void read_launcher_report(const Output *output, size_t first, Ending *ending)
{
    Capture parts[MOST_CAPTURES];
    int rank = NOT_OF_A_RANK;
    for (size_t i = first; i < output->count; i++) {
        const char *line = output->lines[i].text;
        if (output_matches(line, "^ +rank +: ([0-9]+)", parts))
            rank = number_in(parts);
        else if (output_matches(line, "died with <Signals\\.[A-Z0-9]+: ([0-9]+)>", parts))
            *ending = (Ending){0, number_in(parts), rank};
        else if (output_matches(line, "(^ +exitcode +:|non-zero exit status) (-?[0-9]+)", parts) &&
                 (!ending->signal || ending->signal == SIGTERM))
            *ending = (Ending){MAX(number_in(parts + 1), 0), MAX(-number_in(parts + 1), 0), rank};
    }
}

static void append_signal(char *out, size_t size, int number)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (signals[i].number == number) {
            text_append(out, size, "%s, %s", signals[i].name, signals[i].meaning);
            return;
        }
    }
    text_append(out, size, "signal %d (%s)", number, strsignal(number));
}

static int signal_of(Ending ending)
{
    int beyond = ending.status - SHELL_SIGNAL_BASE;
    return beyond > 0 && beyond <= SIGSYS ? beyond : ending.signal;
}

static void append_ending(char *out, size_t size, Ending ending)
{
    if (ending.rank != NOT_OF_A_RANK)
        text_append(out, size, "rank %d of ", ending.rank);
    if (ending.signal)
        text_append(out, size, "the script was ended by ");
    else
        text_append(out, size, "the script exited with status %d%s", ending.status,
                    signal_of(ending) ? ", a shell's sign that its command was ended by " : "");
    if (signal_of(ending))
        append_signal(out, size, signal_of(ending));
}

/* Counts the script's own lines from `first` on, up to `most`, and finds the last of them. */
static size_t count_own_lines(const Output *output, size_t first, size_t most, const char **last)
{
    size_t count = 0;
    *last = "";
    for (size_t i = output->count; i-- > first && count < most;) {
        const OutputLine *line = &output->lines[i];
        if (line->rank == NOT_OF_A_RANK && !output_matches(line->text, CHATTER, NULL) && !count++)
            *last = line->text + strspn(line->text, " ");
    }
    return count;
}

/* A script may also print an exception that it has caught, and go on. Python exits with status 1
 * after an uncaught exception. With any other ending, the traceback counts only if it was printed
 * last. */
static bool append_exception(char *out, size_t size, const Output *output,
                             const Exception *exception, Ending ending)
{
    const char *last;
    size_t later = count_own_lines(output, exception->end, FAREWELL_LINES, &last);
    if (!*exception->text || later >= (ending.status == 1 ? FAREWELL_LINES : FEW_LINES))
        return false;
    text_append(out, size, ": %s", exception->text);
    if (*exception->place.text)
        text_append(out, size, " (%s)", exception->place.text);
    if (*exception->cause)
        text_append(out, size, ", after %s", exception->cause);
    if (later >= FEW_LINES)
        text_append(out, size, "; its last line was: %s", last);
    return true;
}

/* Typer draws a box around its message. */
static void append_boxed(char *out, size_t size, const Output *output, size_t first)
{
    Capture parts[MOST_CAPTURES];
    for (size_t i = first; i < output->count &&
                           output_matches(output->lines[i].text, "^[^ ]+ (.*[^ ]) +[^ ]+$", parts);
         i++)
        text_append(out, size, " %s", parts[0].text);
}

/* argparse, Click, Typer and Fire print a usage and an error. Abseil prints only the error. */
static bool append_usage_error(char *out, size_t size, const Output *output)
{
    enum { NEAR_THE_END = 20 };
    bool has_usage = false;
    for (size_t i = output->count; !has_usage && i-- > 0;)
        has_usage = output_matches(output->lines[i].text, "^usage: ", NULL);
    for (size_t i = output->count; i-- > output->count - MIN(output->count, NEAR_THE_END);) {
        Capture parts[MOST_CAPTURES];
        const char *line = output->lines[i].text;
        if (output_matches(line, has_usage ? "(^|: |parsing )error: (.+)" : "(parsing) error: (.+)",
                           parts) &&
            (has_usage || text_starts_with(line, "FATAL Flags"))) {
            text_append(out, size, ": usage error: %s", parts[1].text);
            return true;
        }
        if (has_usage && output_matches(line, "^[^[:alnum:] ]+ Error [^[:alnum:] ]+$", NULL)) {
            text_append(out, size, ": usage error:");
            append_boxed(out, size, output, i + 1);
            return true;
        }
    }
    return false;
}

/* What a script printed just before a signal from outside says nothing about that signal. */
static void append_last_line(char *out, size_t size, const Output *output, Ending ending)
{
    const char *last;
    if (count_own_lines(output, 0, 1, &last) &&
        (!signal_of(ending) || signal_of(ending) == SIGABRT))
        text_append(out, size, ": %s", last);
}

static TroubleKind describe(char *out, size_t size, Output *output, Ending ending)
{
    Exception exception = traceback_find(output->lines, output->count);
    if (!*exception.place.text && output_matches(exception.text, LAUNCHER_EXCEPTION, NULL)) {
        read_launcher_report(output, exception.first, &ending);
        output->count = exception.first;
        exception = traceback_find(output->lines, output->count);
        /* The rank that torchrun blames may only have been the first to notice that this one had
         * gone. */
        if (exception.rank != NOT_OF_A_RANK && exception.rank != ending.rank &&
            (!ending.signal || ending.signal == SIGTERM))
            ending = (Ending){1, 0, exception.rank};
    }
    append_ending(out, size, ending);
    if (signal_of(ending) == SIGKILL)
        return TROUBLE_OUT_OF_MEMORY;
    const char *scripts_words = out + strlen(out);
    if (!append_exception(out, size, output, &exception, ending)) {
        if (!signal_of(ending) && append_usage_error(out, size, output))
            return TROUBLE_USAGE;
        append_last_line(out, size, output, ending);
    }
    return output_matches(scripts_words, "out.of.memory", NULL) ? TROUBLE_OUT_OF_MEMORY
                                                                : TROUBLE_OTHER;
}

TroubleKind failure_describe(const char *path, uint64_t start, int wait_status, Error *error)
{
    Ending ending = {WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
                     WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0, NOT_OF_A_RANK};
    char text[sizeof error->message] = "";
    Output *output = calloc(1, sizeof *output);
    TroubleKind kind = TROUBLE_OTHER;
    if (output) {
        read_output(output, path, start);
        kind = describe(text, sizeof text, output, ending);
    } else {
        append_ending(text, sizeof text, ending);
    }
    free(output);
    error_set(error, ERROR_FAILED, "%s", text);
    return kind;
}
