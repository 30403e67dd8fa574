#include "engine/script/watch/stacks.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/secrets.h"
#include "engine/script/process/traceback.h"
#include "engine/script/script.h"
#include "engine/script/watch/frames.h"

#define ANSWER_SECONDS 1.0
/* Names that tell of work that may rightly take long. */
#define LONG_WORK                                                                                 \
    "(^|[^a-z])(e?val([^u]|uat|$)|test|sav(e|ing)|checkpoint|compil|warm|export|upload|download|" \
    "generat|rollout|plot|dump)"
#define IF_RANK "^[ \t]*(el)?if .*(rank|master|is_main|main_process)"
#define COMPILING \
    "/torch/(_inductor|_dynamo/(convert_frame|symbolic_convert|output_graph))|/triton/"

enum { SETTLE_MILLISECONDS = 8, LONGEST_DUMP = 1 << 20, MOST_SHOWN_FRAMES = 6, MOST_STACKS = 512 };

typedef struct Sign {
    const char *pattern;
    Wait wait;
} Sign;

/* These are matched with "FILE FUNCTION" of the frames that the user's line has called. The first
 * row that any of them matches names the wait. */
static const Sign library_signs[] = {
    {"/stoker_agent/core/barrier.py _wait$", WAIT_HOST},
    {"/parallel/distributed.py _?(sync|pre_forward|distributed_broadcast)", WAIT_GRADIENTS},
    {"/torch/distributed/(distributed_c10d|rendezvous|utils).py", WAIT_COLLECTIVE},
    {"/dataloader.py (_try_get_data|_shutdown_workers)$", WAIT_LOADER},
    {"/(getpass|pdb|cmd|code).py|/matplotlib/.* (show|mainloop)$", WAIT_INPUT},
    {"/queues?.py ", WAIT_QUEUE},
    {"/subprocess.py ", WAIT_PROGRAM},
    {"/multiprocessing/(popen_[a-z_]+|connection|pool).py|/concurrent/futures/", WAIT_PROCESS},
    {"/(threading|synchronize).py (wait|acquire|join|__enter__|_shutdown|_wait_for)", WAIT_LOCK},
    {"/(socket|ssl|selectors).py ", WAIT_NETWORK},
    {"/torch/cuda/.* synchronize$", WAIT_DEVICE},
};

/* These are matched with the source of the innermost line, which has called C. */
static const Sign source_signs[] = {
    {"(^|[^a-z_.])input\\(|stdin|breakpoint\\(", WAIT_INPUT},
    {"sleep\\(", WAIT_SLEEP},
    {"\\.acquire\\(|^ *with .*(lock|mutex|semaphore)", WAIT_LOCK},
    {"\\.(recv[a-z_]*|accept|connect|sendall)\\(", WAIT_NETWORK},
    {"os\\.(system|waitpid)\\(", WAIT_PROGRAM},
};

/* The dump has no end mark, so it is complete once it has stopped growing. */
static void read_dump(pid_t id, Buffer *dump)
{
    Path file = signals_stack_file(id);
    if (truncate(file.text, 0) != 0 || !signals_send(id, SIGNAL_STACK))
        return;
    double deadline = machine_clock() + ANSWER_SECONDS;
    for (size_t before = SIZE_MAX;
         (dump->length != before || !text_ends_with(dump->data ? dump->data : "", "\n")) &&
         machine_clock() < deadline;) {
        before = dump->length;
        poll(NULL, 0, SETTLE_MILLISECONDS);
        file_read_from(file.text, dump->length, LONGEST_DUMP, dump, &(Error){0});
    }
}

static bool calls(const Thread *thread, const char *pattern, const Frame **outermost)
{
    const Frame *end = thread->users ? thread->users : thread->frames + thread->count;
    while (end > thread->frames) {
        *outermost = --end;
        if (output_matches(path_format("%s %s", end->file, end->function.text).text, pattern, NULL))
            return true;
    }
    return false;
}

static Wait wait_of(Stack *stack, const Thread *thread, const Script *script)
{
    const Frame *frame;
    for (size_t i = 0; i < COUNT_OF(library_signs); i++) {
        if (!calls(thread, library_signs[i].pattern, &frame))
            continue;
        stack->collective = frame->function;
        return library_signs[i].wait;
    }
    Path source = thread->count ? frames_source(thread->frames) : (Path){""};
    for (size_t i = 0; i < COUNT_OF(source_signs); i++)
        if (output_matches(source.text, source_signs[i].pattern, NULL))
            return source_signs[i].wait;
    bool is_on_gpu = text_starts_with(script->run->status.device, "cuda");
    if (is_on_gpu && output_matches(source.text, READS_DEVICE, NULL))
        return WAIT_DEVICE;
    if (stack->process.state == 'R')
        return WAIT_NONE;
    bool is_in_backward = calls(thread, "/torch/autograd/", &frame);
    return stack->process.state == 'D'  ? WAIT_DISK
           : !is_in_backward            ? WAIT_UNKNOWN
           : script->training.ranks > 1 ? WAIT_GRADIENTS
                                        : WAIT_NONE;
}

static const char *shown_file(const Frame *frame, const Script *script)
{
    const char *folder = script->workplace.folder.text, *file = frame->file;
    const char *package = strstr(file, "-packages/");
    if (frame->owner != FRAME_OF_USER)
        return package              ? package + strlen("-packages/")
               : strrchr(file, '/') ? strrchr(file, '/') + 1
                                    : file;
    return text_starts_with(file, folder) && file[strlen(folder)] == '/' ? file + strlen(folder) + 1
                                                                         : file;
}

/* Shows the user's own frames, and of a library's only the innermost. */
static void write_frames(Buffer *text, const Thread *thread, const Script *script)
{
    size_t shown = 0;
    for (const Frame *frame = thread->frames;
         frame < thread->frames + thread->count && shown < MOST_SHOWN_FRAMES; frame++) {
        if (frame->owner == FRAME_OF_AGENT || (frame->owner == FRAME_OF_LIBRARY && shown))
            continue;
        Path source = frame->owner == FRAME_OF_USER ? frames_source(frame) : (Path){""};
        if (strpbrk(source.text, "\"'#"))
            secrets_mask_line(source.text, sizeof source.text);
        Path line =
            path_format("  %s:%" PRId64 " in %s%s%.200s", shown_file(frame, script), frame->line,
                        frame->function.text, *source.text ? ":  " : "", text_trim(source.text));
        Path printable;
        text_printable(printable.text, sizeof printable.text, line.text);
        buffer_printf(text, "%s\n", printable.text);
        shown++;
    }
}

static void read_signs(Stack *stack, const Thread *thread)
{
    const Frame *frame;
    Capture parts[MOST_CAPTURES];
    stack->is_idle &= !thread->users;
    stack->may_take_long |= calls(thread, COMPILING "| _?(evaluat|save_|on_validation)", &frame);
    for (frame = thread->frames; frame < thread->frames + thread->count; frame++) {
        if (frame->owner != FRAME_OF_USER)
            continue;
        Path source = frames_source(frame);
        stack->may_take_long |=
            output_matches(path_format("%s %.*s", frame->function.text,
                                       (int)strcspn(source.text, "#"), source.text)
                               .text,
                           LONG_WORK, NULL);
        if (frame != thread->frames || !strstr(source.text, "sleep("))
            continue;
        bool is_number = output_matches(source.text, "sleep\\(([0-9.e]+)\\)", parts);
        double seconds = is_number ? strtod(parts[0].text, NULL) : NAN;
        stack->sleep_seconds = stack->sleep_seconds > seconds ? stack->sleep_seconds : seconds;
    }
}

static void stand_at(Stack *stack, const Thread *thread, const Script *script)
{
    const Frame *frame = thread->users;
    stack->wait = wait_of(stack, thread, script);
    json_decref(stack->place);
    stack->place = frame
                       ? json_pack("{so sI so}", "file", json_from_text(shown_file(frame, script)),
                                   "line", (json_int_t)frame->line, "source",
                                   json_from_text(frames_source(frame).text))
                       : NULL;
    stack->is_looping = frame == thread->frames && frames_is_within(frame, "^[ \t]*while ", 1);
    stack->depends_on_rank = false;
    for (; frame && frame < thread->frames + thread->count; frame++)
        stack->depends_on_rank |=
            frame->owner == FRAME_OF_USER && frames_is_within(frame, IF_RANK, INT16_MAX);
}

/* A process stands where its main thread does, unless that is only waiting for another to end. */
static void read_threads(Stack *stack, const char *dump, const Script *script, Thread *thread)
{
    Buffer others = {0};
    while (frames_read_thread(thread, &dump)) {
        bool is_main = !dump || !*dump;
        const Frame *frame;
        read_signs(stack, thread);
        if (is_main ? !stack->place || !calls(thread, "/threading.py (join|_shutdown)$", &frame)
                    : thread->users != NULL)
            stand_at(stack, thread, script);
        if (!is_main && thread->users)
            buffer_add(&others, " another thread:\n");
        if (is_main || thread->users)
            write_frames(is_main ? &stack->text : &others, thread, script);
        stack->is_loader |= is_main && calls(thread, "/_utils/worker.py _worker_loop$", &frame);
    }
    stack->is_idle &= !stack->is_loader || stack->wait == WAIT_QUEUE;
    buffer_append(&stack->text, others.data, others.length);
    buffer_free(&others);
}

Stacks stacks_take(const Script *script)
{
    Processes processes = process_tree_list(script->child.group);
    Stacks stacks = {.items = calloc(MIN(processes.count, MOST_STACKS) + 1, sizeof(Stack))};
    Thread *thread = malloc(sizeof *thread);
    for (size_t i = 0; stacks.items && thread && i < MIN(processes.count, MOST_STACKS); i++) {
        const Process *process = &processes.items[i];
        Stack *stack = &stacks.items[stacks.count++];
        Buffer dump = {0};
        *stack = (Stack){*process, role_of(script, &processes, process->id),
                         .is_python = *signals_stack_file(process->id).text,
                         .wait = strchr("Tt", process->state) ? WAIT_SIGNAL
                                 : process->state == 'Z'      ? WAIT_ENDED
                                 : process->state == 'D'      ? WAIT_DISK
                                 : process->state == 'R'      ? WAIT_NONE
                                                              : WAIT_UNKNOWN};
        if (stack->is_python && stack->wait < WAIT_SIGNAL)
            read_dump(process->id, &dump);
        stack->is_idle = dump.length;
        read_threads(stack, dump.data, script, thread);
        buffer_free(&dump);
    }
    free(thread);
    free(processes.items);
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++) {
        json_decref(stacks->items[i].place);
        buffer_free(&stacks->items[i].text);
    }
    free(stacks->items);
}

Label stack_activity(const Stack *stack)
{
    static const char *const activities[] = {
        [WAIT_NONE] = "computing",
        [WAIT_SLEEP] = "sleeping",
        [WAIT_NETWORK] = "waiting for the network",
        [WAIT_PROGRAM] = "waiting for another program",
        [WAIT_DISK] = "waiting for a disk",
        [WAIT_UNKNOWN] = "waiting",
        [WAIT_INPUT] = "waiting for input",
        [WAIT_QUEUE] = "waiting on a queue",
        [WAIT_LOCK] = "waiting for a lock or a thread",
        [WAIT_PROCESS] = "waiting for another process",
        [WAIT_LOADER] = "waiting for its DataLoader's workers",
        [WAIT_DEVICE] = "waiting for the GPU",
        [WAIT_GRADIENTS] = "waiting for the other ranks",
        [WAIT_HOST] = "waiting for Stoker",
        [WAIT_SIGNAL] = "stopped by a signal",
    };
    int status = stack->process.exit_status;
    if (stack->wait == WAIT_COLLECTIVE)
        return text_label("waiting in %s()", text_excerpt(stack->collective.text).text);
    if (stack->wait == WAIT_ENDED)
        return WIFSIGNALED(status) ? text_label("ended by signal %d", WTERMSIG(status))
                                   : text_label("ended with status %d", WEXITSTATUS(status));
    return text_label("%s", stack->is_idle && stack->is_loader ? "waiting for work"
                                                               : activities[stack->wait]);
}

bool stack_is_listed(const Stack *stack)
{
    bool is_rank = stack->role.rank != NO_RANK && !stack->role.is_worker;
    return is_rank || stack->is_loader || (!stack->role.is_launcher && !stack->is_idle);
}

void stacks_describe(const Stacks *stacks, const Script *script, Buffer *text)
{
    for (const Stack *stack = stacks->items; stack < stacks->items + stacks->count; stack++) {
        if (!stack_is_listed(stack))
            continue;
        bool is_foreign = !stack->is_python && stack->wait != WAIT_ENDED;
        buffer_printf(text, "%s (process %d%s%s): %s\n", role_name(script, stack->role).text,
                      stack->process.id, is_foreign ? ", " : "",
                      is_foreign ? stack->process.name : "", stack_activity(stack).text);
        if (!stack->is_idle || !stack->is_loader)
            buffer_append(text, stack->text.data, stack->text.length);
    }
}
