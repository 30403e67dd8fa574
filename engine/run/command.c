#include "engine/run/command.h"

#include <inttypes.h>
#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/memory.h"
#include "engine/base/number.h"

enum { MOST_STEPS = 1000000000, COOLING_PART = 5 };

static bool parse_nothing(Command *command, char *rest)
{
    (void)command;
    return !*rest;
}

static bool parse_rate(Command *command, char *rest)
{
    static const char *const changes[] = {
        [RATE_UP] = "up", [RATE_DOWN] = "down", [RATE_UNDO] = "undo"};
    const char *value = strsep(&rest, " \t");
    command->group = text_label("%s", rest ? text_trim(rest) : "");
    for (command->change = RATE_UNDO; command->change > RATE_VALUE; command->change--)
        if (text_equal(value, changes[command->change]))
            return true;
    return number_parse(value, &command->rate) && command->rate > 0 && command->rate <= 1e30;
}

static bool parse_from(Command *command, char *rest)
{
    return command_parse_from(&command->count, *rest ? rest : NULL, &(Error){0});
}

static bool parse_count(Command *command, char *rest)
{
    return number_parse_integer(rest, &command->count) && command->count > 0;
}

static bool parse_text(Command *command, char *rest)
{
    TEXT_COPY(command->text, rest);
    return true;
}

static bool parse_any_count(Command *command, char *rest)
{
    return !*rest || (parse_count(command, rest) && command->count <= MOST_STEPS);
}

static bool parse_lines(Command *command, char *rest)
{
    int64_t line;
    for (char *word; (word = strsep(&rest, " \t,"));) {
        if (*word && !(number_parse_integer(word, &line) && line > 0))
            return false;
        if (*word)
            text_append(command->text, sizeof command->text, "%s%" PRId64,
                        *command->text ? " " : "", line);
    }
    return *command->text;
}

static bool parse_settings(Command *command, char *rest)
{
    return strchr(rest, '=') && *rest != '=' && parse_text(command, rest);
}

static const struct {
    const char *name, *arguments;
    bool (*parse)(Command *command, char *rest);
} kinds[COMMAND_KINDS] = {
    [COMMAND_PAUSE] = {"pause", "nothing more", parse_nothing},
    [COMMAND_CONTINUE] = {"continue", "nothing more", parse_nothing},
    [COMMAND_CHECKPOINT] = {"checkpoint", "nothing more", parse_nothing},
    [COMMAND_EVAL] = {"eval", "nothing more", parse_nothing},
    [COMMAND_STOP] = {"stop", "nothing more", parse_nothing},
    [COMMAND_LR] = {"lr", "a number above 0, or up, down or undo, and then perhaps a group",
                    parse_rate},
    [COMMAND_ROLLBACK] = {"rollback", "a checkpoint's step, best, or nothing", parse_from},
    [COMMAND_EPOCHS] = {"epochs", "a whole number above 0", parse_count},
    [COMMAND_STEPS] = {"steps", "a whole number above 0", parse_count},
    [COMMAND_INPUT] = {"input", "a line of text", parse_text},
    [COMMAND_TRY_LR] = {"try-lr", "a number of updates for each rate, or nothing", parse_any_count},
    [COMMAND_FINISH] = {"finish", "a number of updates to cool over, or nothing", parse_any_count},
    [COMMAND_DROP] = {"drop", "the numbers of lines in the training file", parse_lines},
    [COMMAND_SET] = {"set", "KEY=VALUE, once or more", parse_settings},
};

const char *command_name(CommandKind kind)
{
    return kinds[kind].name;
}

const char *command_arguments(CommandKind kind)
{
    return kinds[kind].arguments;
}

bool command_parse(Command *command, const char *text, Error *error)
{
    if (strlen(text) >= COMMAND_BYTES)
        return error_input(error, "a command can have at most %d bytes", COMMAND_BYTES - 1);
    char copy[COMMAND_BYTES], names[COMMAND_BYTES] = "";
    TEXT_COPY(copy, text);
    char *rest = text_trim(copy), *name = strsep(&rest, " \t");
    rest = rest ? text_trim(rest) : name + strlen(name);
    Nearest nearest = {.wanted = name};
    for (CommandKind kind = 0; kind < COMMAND_KINDS; kind++) {
        *command = (Command){.kind = kind, .reply = -1};
        if (text_equal(name, kinds[kind].name))
            return kinds[kind].parse(command, rest) ||
                   error_input(error, "\"%s\": %s takes %s", text_excerpt(text).text, name,
                               kinds[kind].arguments);
        nearest_offer(&nearest, kinds[kind].name);
        text_append(names, sizeof names, "%s%s", kind ? ", " : "", kinds[kind].name);
    }
    if (nearest.found)
        return error_input(error, "unknown command \"%s\"; did you mean %s?", name, nearest.found);
    return error_input(error, "unknown command \"%s\"; choose from %s", name, names);
}

bool command_parse_from(int64_t *from, const char *text, Error *error)
{
    *from = text ? FROM_BEST : FROM_NEWEST;
    return !text || text_equal(text, "best") || (number_parse_integer(text, from) && *from >= 0) ||
           error_input(error, "--from %s: give a checkpoint's step, or best",
                       text_excerpt(text).text);
}

int64_t command_cooling_steps(const Command *command, int64_t step, int64_t left)
{
    return command->count ? command->count : MAX(1, MIN(step / COOLING_PART, left));
}

void command_answer(const Command *command, bool ok, const char *message)
{
    if (command->reply < 0)
        return;
    char answer[sizeof(Error)];
    text_format(answer, sizeof answer, "%c%s", ok ? '+' : '-', message);
    send(command->reply, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
    close(command->reply);
}

bool queue_post(CommandQueue *queue, const Command *command)
{
    pthread_mutex_lock(&queue->mutex);
    const char *refusal = queue->closed                  ? "the run has ended"
                          : queue->count == QUEUE_LENGTH ? "too many commands are waiting"
                                                         : NULL;
    if (!refusal)
        queue->commands[(queue->first + queue->count++) % QUEUE_LENGTH] = *command;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->mutex);
    if (refusal)
        command_answer(command, false, refusal);
    return !refusal;
}

bool queue_take(CommandQueue *queue, Command *command, double seconds)
{
    pthread_mutex_lock(&queue->mutex);
    if (!queue->count && seconds > 0) {
        double until = machine_time() + seconds;
        struct timespec deadline = {(time_t)until, (long)((until - floor(until)) * 1e9)};
        pthread_cond_timedwait(&queue->filled, &queue->mutex, &deadline);
    }
    bool any = queue->count > 0;
    if (any) {
        *command = queue->commands[queue->first];
        queue->first = (queue->first + 1) % QUEUE_LENGTH;
        queue->count--;
    }
    pthread_mutex_unlock(&queue->mutex);
    return any;
}

bool queue_holds(CommandQueue *queue, CommandKind kind)
{
    bool found = false;
    pthread_mutex_lock(&queue->mutex);
    for (size_t i = 0; i < queue->count; i++)
        found |= queue->commands[(queue->first + i) % QUEUE_LENGTH].kind == kind;
    pthread_mutex_unlock(&queue->mutex);
    return found;
}

void queue_close(CommandQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_mutex_unlock(&queue->mutex);
}

void queue_reopen(CommandQueue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = false;
    pthread_mutex_unlock(&queue->mutex);
}
