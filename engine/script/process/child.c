#include "engine/script/process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/module.h"
#include "engine/base/process.h"
#include "engine/formats/run_files.h"

enum { SLICE_BYTES = 1 << 16, TURN_BYTES = 1 << 20 };
#define PROMPT_SECONDS 1.0

void child_add_agent_path(Buffer *variables)
{
    const char *inherited = getenv("PYTHONPATH");
    bool more = inherited && *inherited;
    buffer_printf(variables, "PYTHONPATH=%s%s%s%c", path_absolute(module_find("agent").text).text,
                  more ? ":" : "", more ? inherited : "", '\0');
}

static int start_relay(Child *child, const ChildSetup *setup, int link)
{
    const Invocation *invocation = setup->invocation;
    Path relay = module_find(RELAY_PROGRAM), run = path_absolute(setup->run);
    child_add_agent_path(setup->variables);
    size_t count = json_array_size(invocation->words);
    char **environment = process_environment(setup->variables);
    const char **words = (const char **)calloc(RELAY_COMMAND + count + 1, sizeof *words);
    int failure = ENOMEM;
    if (environment && words) {
        Label link_number = text_label("%d", link), counter = text_label("%d", setup->counter);
        Label listener = text_label("%d", setup->listener);
        Path stoker = path_of_program();
        words[0] = RELAY_PROGRAM;
        words[RELAY_LISTENER] = listener.text;
        words[RELAY_STOKER] = stoker.text;
        words[RELAY_MODE] = setup->mode;
        words[RELAY_LINK] = link_number.text;
        words[RELAY_COUNTER] = counter.text;
        words[RELAY_RUN] = run.text;
        words[RELAY_FOLDER] = setup->folder;
        for (size_t i = 0; i < count; i++)
            words[RELAY_COMMAND + i] = invocation_word(invocation, i);
        failure = process_start_sharing(&child->relay, relay.text, words, environment,
                                        (const int[]){link, setup->counter, setup->listener}, 3);
    }
    free((void *)words);
    free((void *)environment);
    return failure;
}

static bool cannot_run(const char *command, int failure, Error *error)
{
    if (failure == ENOENT && !path_exists(command))
        error_set(error, ERROR_NOT_FOUND, "%s: command not found", command);
    else if (failure == ENOENT && !strchr(command, '/'))
        error_set(error, ERROR_NOT_FOUND,
                  "%s: command not found; for the file here, give its interpreter first, as in "
                  "`stoker run python %s`",
                  command, command);
    else
        error_set(error, ERROR_CANNOT_RUN, "cannot run %s: %s", command, strerror(failure));
    return false;
}

bool child_start(Child *child, const ChildSetup *setup, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_failed(error, "cannot start a process: %s", strerror(errno));
    *child = (Child){.link = ends[0], .log = -1, .log_path = path_join(setup->run, RUN_OUTPUT)};
    int failure = start_relay(child, setup, ends[1]);
    close(ends[1]);
    RelayNotice first;
    if (failure || recv(child->link, &first, sizeof first, 0) != sizeof first)
        return error_failed(error, "cannot start %s: %s", module_find(RELAY_PROGRAM).text,
                            failure ? strerror(failure) : "it said nothing");
    if (first.kind == RELAY_FAILED)
        return cannot_run(invocation_word(setup->invocation, 0), first.value, error);
    child->group = first.value;
    child->offset = first.offset;
    child->log = open(child->log_path.text, O_RDONLY | O_CLOEXEC);
    return true;
}

bool child_take_over(Child *child, const char *run, uint64_t offset, Error *error)
{
    RelayNotice first;
    if (recv(TAKE_OVER_LINK, &first, sizeof first, 0) != sizeof first)
        return error_input(error, "%s is for " RELAY_PROGRAM " alone; unset it", RELAY_TAKE_OVER);
    *child = (Child){.group = first.value,
                     .link = TAKE_OVER_LINK,
                     .log_path = path_join(run, RUN_OUTPUT),
                     .generation = first.generation,
                     .offset = offset <= first.offset ? MAX(offset, first.start) : first.start};
    child->log = open(child->log_path.text, O_RDONLY | O_CLOEXEC);
    return true;
}

static bool ask_relay(const Child *child, RelayRequest request, const char *text)
{
    Path packet = path_format("%c%s", request, text);
    return send(child->link, packet.text, strlen(packet.text), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void child_close(Child *child)
{
    if (child->link <= 0)
        return;
    if (child->ended)
        ask_relay(child, RELAY_DONE, "");
    close(child->link);
    if (child->log >= 0)
        close(child->log);
    if (child->relay > 0)
        waitpid(child->relay, NULL,
                WNOHANG); /* the relay stays while anything holds the script's output open */
}

static void end_line(Child *child, LineListener listener, void *context)
{
    child->line[child->line_length] = '\0';
    if (child->line_length)
        listener(context, child->line, child->notice.step);
    child->line_length = 0;
}

/* Only the start of a line that is too long is kept. */
static void take_bytes(Child *child, const char *bytes, size_t length, LineListener listener,
                       void *context)
{
    for (const char *at = bytes; at < bytes + length; at++) {
        if (*at == '\n' || *at == '\r') {
            end_line(child, listener, context);
            child->line_is_redrawn = *at == '\r';
        } else if (*at && child->line_length + 1 < sizeof child->line) {
            child->line[child->line_length++] = *at;
        }
    }
    child->line[child->line_length] = '\0';
    child->printed_at = machine_clock();
    /* A progress bar's line ends only when it is next drawn, which would give it a later step. So
     * it is passed on as soon as it looks complete. */
    if (child->line_is_redrawn && text_ends_with(child->line, "]"))
        end_line(child, listener, context);
}

static bool take_notice(Child *child)
{
    ssize_t length = recv(child->link, &child->notice, sizeof child->notice, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return false;
    if (length != sizeof child->notice) { /* the relay has been killed */
        child->notice.kind = RELAY_ENDED;
        child->notice.value = SIGKILL;
    }
    return child->has_notice = true;
}

/* Reads toward the position that the relay has announced. Returns the bytes read, or 0 once it is
 * there. */
static size_t read_slice(Child *child, LineListener listener, void *context)
{
    const RelayNotice *notice = &child->notice;
    char bytes[SLICE_BYTES];
    bool set_aside = notice->generation != child->generation;
    size_t wanted = set_aside
                        ? sizeof bytes
                        : MIN(sizeof bytes, MAX(notice->offset, child->offset) - child->offset);
    ssize_t length = pread(child->log, bytes, wanted, (off_t)child->offset);
    if (length > 0) {
        child->offset += (uint64_t)length;
        take_bytes(child, bytes, (size_t)length, listener, context);
        return (size_t)length;
    }
    if (!set_aside)
        return 0;
    close(child->log);
    child->log = open(child->log_path.text, O_RDONLY | O_CLOEXEC);
    child->generation = notice->generation;
    child->offset = notice->start;
    return 1;
}

bool child_read(Child *child, void (*before)(void *context), LineListener listener, void *context)
{
    for (size_t total = 0; total < TURN_BYTES; total += sizeof(RelayNotice)) {
        if (child->ended || (!child->has_notice && !take_notice(child)))
            return false;
        before(context);
        size_t length = read_slice(child, listener, context);
        total += length;
        if (length)
            continue;
        child->has_notice = false;
        child->is_catching_up &= child->notice.kind == RELAY_OUTPUT;
        if ((child->ended = child->notice.kind == RELAY_ENDED)) {
            child->status = child->notice.value;
            end_line(child, listener, context);
        }
    }
    return true;
}

bool child_is_prompting(const Child *child)
{
    size_t length = child->line_length;
    while (length && child->line[length - 1] == ' ')
        length--;
    return length && !child->line_is_redrawn && strchr(":?>])", child->line[length - 1]) &&
           machine_clock() - child->printed_at > PROMPT_SECONDS;
}

void child_ask_to_catch_up(Child *child)
{
    child->is_catching_up = !child->ended && ask_relay(child, RELAY_CATCH_UP, "");
}

void child_wait(const Child *child, double seconds)
{
    poll(&(struct pollfd){child->link, POLLIN, 0}, 1, (int)(1000 * seconds));
}

uint64_t child_lines_read(const Child *child)
{
    return child->offset - MIN(child->line_length, child->offset);
}

bool child_type(const Child *child, const char *text)
{
    return ask_relay(child, RELAY_TYPE, path_format("%s\n", text).text);
}

void child_print(const Child *child, const char *text)
{
    ask_relay(child, RELAY_PRINT, text);
}

void child_move_log(const Child *child, const char *run)
{
    ask_relay(child, RELAY_MOVE_LOG, path_absolute(run).text);
}

void child_signal(const Child *child, int signal)
{
    if (child->group > 0 && !child->ended)
        kill(-child->group, signal);
}
