#include "engine/run/control/command.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/number.h"

enum { MOST_STEPS = 1000000000, DECAY_PART = 5, MOST_PROFILE_SECONDS = 600 };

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

static bool parse_seconds(Command *command, char *rest)
{
    return parse_any_count(command, rest) && command->count <= MOST_PROFILE_SECONDS;
}

static bool parse_code(Command *command, char *rest)
{
    return *rest && parse_text(command, rest);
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

/* clang-format off */
static const CommandSpec specs[COMMAND_KINDS] = {
    [COMMAND_PAUSE] = {"pause", "", "pause after the current update",
        .keys = {{" ", "space", "pause, continue"}}},
    [COMMAND_CONTINUE] = {"continue", "", "continue after a pause"},
    [COMMAND_CHECKPOINT] = {"checkpoint", "", "save a checkpoint, and keep it",
        .keys = {{"c", "c", "save a checkpoint"}}},
    [COMMAND_EVAL] = {"eval", "", "validate now",
        .keys = {{"e", "e", "validate now"}}},
    [COMMAND_STOP] = {"stop", "", "save, and end the run"},
    [COMMAND_LR] = {"lr", "RATE|up|down|undo [GROUP]", "change the learning rate",
        parse_rate, "a number above 0, or up, down or undo, and then perhaps a group",
        .keys = {{"+=", "+/-", "rate up, down by 1.25", "up"}, {"-", "-", NULL, "down"},
                 {"L", "L", "type a rate"}, {"u", "u", "undo a change of rate", "undo"}}},
    [COMMAND_ROLLBACK] = {"rollback", "[STEP|best]", "go back to a checkpoint, and pause",
        parse_from, "a checkpoint's step, best, or nothing",
        .keys = {{"r", "r", "roll back to a checkpoint"}}},
    [COMMAND_EPOCHS] = {"epochs", "N", "make the run N epochs long",
        parse_count, "a whole number above 0",
        .refusals[SCRIPT_RUN] = "a script sets its own length"},
    [COMMAND_STEPS] = {"steps", "N", "make the run N steps long",
        parse_count, "a whole number above 0",
        .keys = {{"E", "E", "change the run's length"}},
        .refusals[SCRIPT_RUN] = "a script sets its own length"},
    [COMMAND_INPUT] = {"input", "TEXT", "ask a language model, or type to a script",
        parse_text, "a line of text",
        .keys = {{"i", "i", "ask a model or a script"}}},
    [COMMAND_TRY_LR] = {"try-lr", "[UPDATES]", "try several learning rates, and print their losses",
        parse_any_count, "a number of updates for each rate, or nothing",
        .keys = {{"T", "T", "try several rates"}},
        .answers_list = true},
    [COMMAND_FINISH] = {"finish", "[UPDATES]", "decay the learning rate to 0, and end the run",
        parse_any_count, "a number of updates to decay the rate over, or nothing",
        .prompt = "The rate decays to 0, and the run ends. Over how many updates? The default is "
                  "a fifth of those made so far.",
        .keys = {{"F", "F", "decay the rate, and finish"}}},
    [COMMAND_DROP] = {"drop", "LINE...", "stop training on these lines of the training file",
        parse_lines, "the numbers of lines in the training file",
        .refusals[SCRIPT_RUN] = "a script reads its own data", .splits = true},
    [COMMAND_SET] = {"set", "KEY=VALUE...", "change settings",
        parse_settings, "KEY=VALUE, once or more",
        .refusals[SCRIPT_RUN] = "a script has its own settings",
        .instead = {COMMAND_LR, "`lr` changes its rate"}},
    [COMMAND_BATCH] = {"batch", "[STEP]", "print the latest batch, or one that was kept at a spike",
        parse_any_count, "the step of a kept batch, or nothing",
        .keys = {{"b", "b", "see the batch"}}, .looks = true},
    [COMMAND_PY] = {"py", "CODE", "run Python in the script's own frame",
        parse_code, "a Python expression or statement",
        .keys = {{">", ">", "a Python prompt in the script"}},
        .refusals[BUILT_IN_RUN] = "a built-in run has no Python", .looks = true},
    [COMMAND_STACK] = {"stack", "", "print the line at which each rank and worker stands",
        .refusals[BUILT_IN_RUN] = "a built-in run has no Python", .looks = true},
    [COMMAND_PROFILE] = {"profile", "[SECONDS]", "list the script's lines by time",
        parse_seconds, "a whole number of seconds up to 600, or nothing",
        .refusals[BUILT_IN_RUN] = "a built-in run has no Python; its status says where the time goes",
        .looks = true},
};
/* clang-format on */

const CommandSpec *command_spec(CommandKind kind)
{
    return &specs[kind];
}

CommandKind command_find(const char *text)
{
    Label name = text_label("%.*s", (int)strcspn(text, " \t"), text);
    CommandKind kind = 0;
    while (kind < COMMAND_KINDS && !text_equal(name.text, specs[kind].name))
        kind++;
    return kind;
}

static bool explain_unknown(const char *name, Error *error)
{
    char names[COMMAND_BYTES] = "";
    Nearest nearest = {.wanted = name};
    for (CommandKind kind = 0; kind < COMMAND_KINDS; kind++) {
        nearest_offer(&nearest, specs[kind].name);
        text_append(names, sizeof names, "%s%s", kind ? ", " : "", specs[kind].name);
    }
    if (nearest.found)
        return error_input(error, "unknown command \"%s\"; did you mean %s?", name, nearest.found);
    return error_input(error, "unknown command \"%s\"; choose from %s", name, names);
}

bool command_parse(Command *command, const char *text, Error *error)
{
    if (strlen(text) >= COMMAND_BYTES)
        return error_input(error, "a command can have at most %d bytes", COMMAND_BYTES - 1);
    char copy[COMMAND_BYTES];
    TEXT_COPY(copy, text);
    char *rest = text_trim(copy), *name = strsep(&rest, " \t");
    rest = rest ? text_trim(rest) : name + strlen(name);
    *command = (Command){.kind = command_find(name), .reply = -1};
    if (command->kind == COMMAND_KINDS)
        return explain_unknown(name, error);
    const CommandSpec *spec = &specs[command->kind];
    return (spec->parse ? spec->parse(command, rest) : !*rest) ||
           error_input(error, "\"%s\": %s takes %s", text_excerpt(text).text, name,
                       spec->parse ? spec->takes : "nothing more");
}

bool command_parse_from(int64_t *from, const char *text, Error *error)
{
    *from = text ? FROM_BEST : FROM_NEWEST;
    return !text || text_equal(text, "best") || (number_parse_integer(text, from) && *from >= 0) ||
           error_input(error, "--from %s: give a checkpoint's step, or best",
                       text_excerpt(text).text);
}

int64_t command_decay_steps(const Command *command, int64_t step, int64_t left)
{
    return command->count ? command->count : MAX(1, MIN(step / DECAY_PART, left));
}

bool command_is_abandoned(const Command *command)
{
    return command->reply >= 0 && poll(&(struct pollfd){command->reply, POLLRDHUP, 0}, 1, 0) > 0;
}

void command_answer(const Command *command, bool ok, const char *message)
{
    if (command->reply < 0)
        return;
    struct iovec parts[] = {{ok ? "+" : "-", 1},
                            {(char *)message, MIN(strlen(message), ANSWER_BYTES)}};
    sendmsg(command->reply, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)},
            MSG_NOSIGNAL | MSG_DONTWAIT);
    close(command->reply);
}
