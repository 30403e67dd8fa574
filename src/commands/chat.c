/* stoker chat */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/learner/generation.h"
#include "src/commands/commands.h"
#include "src/loading.h"
#include "src/output.h"

typedef struct Chat {
    Learner *learner;
    json_t *messages;
    bool is_prose; /* each line is then a separate text to continue */
    uint64_t turn;
    size_t printed; /* bytes of the reply */
} Chat;

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
    (void)signal;
    interrupted = 1;
}

/*
 * Prints the reply's new text. A token may end inside a character, which is held back until the
 * next token.
 */
static bool print_more(const Generation *generation)
{
    Chat *chat = generation->context;
    const Buffer *text = &generation->texts[0];
    size_t end = text->length;
    while (end > chat->printed && (text->data[end - 1] & 0xC0) == 0x80)
        end--;
    end -= end > chat->printed && text->data[end - 1] & 0x80;
    if (end > chat->printed)
        output_lines(text->data + chat->printed, end - chat->printed);
    chat->printed = MAX(chat->printed, end);
    return fflush(stdout) == 0 && !interrupted;
}

static void add_message(Chat *chat, const char *role, const char *text)
{
    json_array_append_new(chat->messages,
                          json_pack("{ss so}", "role", role, "content", json_from_text(text)));
}

static void warn_of_limits(const Chat *chat, const Generation *generation)
{
    size_t positions = chat->learner->source.positions;
    if (generation_is_cut(generation, 0))
        fprintf(stderr, "warning: the reply was cut at %zu tokens; see eval.reply_tokens\n",
                generation->most_tokens);
    if (*generation->dropped.text)
        fprintf(stderr, "warning: the model reads %zu tokens, so it was not given %s\n", positions,
                generation->dropped.text);
    if (generation->prompts[0].length + generation->replies[0].length > positions * sizeof(int32_t))
        fprintf(stderr,
                "warning: the model reads %zu tokens, so by the end of this reply it could not "
                "see how the conversation began\n",
                positions);
}

/* Ctrl-C ends the reply, but not the conversation. */
static bool reply(Chat *chat, const char *line, Error *error)
{
    Generation generation = {.turn = chat->turn++, .on_text = print_more, .context = chat};
    struct sigaction before;
    add_message(chat, "user", line);
    chat->printed = 0;
    interrupted = 0;
    if (chat->is_prose)
        output_lines(line, strlen(line));
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
              &before);
    bool ok = generation_add_messages(&generation, &chat->learner->source, chat->messages, error) &&
              generation_run(&generation, chat->learner, error);
    sigaction(SIGINT, &before, NULL);
    if (ok) {
        const Buffer *text = &generation.texts[0];
        size_t printed = MIN(chat->printed, text->length);
        output_lines(text->data + printed, text->length - printed);
        putchar('\n');
        fflush(stdout);
        add_message(chat, "assistant", text->data);
    }
    if (ok && !chat->is_prose)
        warn_of_limits(chat, &generation);
    generation_free(&generation);
    return ok;
}

static bool converse(Chat *chat, Error *error)
{
    bool is_typed = isatty(STDIN_FILENO), ok = true;
    char *line = NULL;
    size_t room = 0;
    if (is_typed)
        fprintf(stderr, "%s Ctrl-C ends a reply, and Ctrl-D leaves.\n",
                chat->is_prose ? "The model continues each line." : "An empty line starts afresh.");
    while (ok) {
        fputs(is_typed ? "\n> " : "", stderr);
        if (getline(&line, &room, stdin) < 0)
            break;
        line[strcspn(line, "\r\n")] = '\0';
        if (chat->is_prose || !*line)
            json_array_clear(chat->messages);
        ok = (!chat->is_prose && !*line) || reply(chat, line, error);
    }
    fputs(is_typed ? "\n" : "", stderr);
    free(line);
    return ok;
}

bool do_chat(const Options *options, Error *error)
{
    Predictor predictor;
    Path run;
    Chat chat = {&predictor.learner, .messages = json_array()};
    bool ok =
        loading_open(&predictor, &run, options, (PredictorRequest){.without_data = true}, error) &&
        (predictor.learner.model.family->generate ||
         error_input(error, "%s is not a language model; `stoker predict` uses it", run.text));
    chat.is_prose = ok && text_equal(source_name(&predictor.learner.source), "prose");
    ok = ok && converse(&chat, error);
    json_decref(chat.messages);
    predictor_close(&predictor);
    return ok;
}
