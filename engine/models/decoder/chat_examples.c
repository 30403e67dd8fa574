#include "engine/models/decoder/chat_examples.h"

enum { ROWS_PER_REPORT = 4096 };

/* Parts of a row that a chat template may ignore. */
typedef enum Unused { UNUSED_REASONING, UNUSED_CALLS, UNUSED_TOOLS, UNUSED_KINDS } Unused;

typedef struct Tally {
    size_t count, first_line;
} Tally;

/* The state of reading one file, or one piece of it, into a split. */
typedef struct Reading {
    Source *source;
    const Sheet *sheet;
    Layout layout;
    bool labelled;
    Split *split;
    Encoded encoded;
    size_t tokens, learnt;
    Tally cut, unseen, unasked;
    Tally shortened, cut_system; /* prompts that lost whole turns, or some of the system prompt */
    Tally unused[UNUSED_KINDS];
    const char *reason; /* why the latest row was dropped */
    Error refusal;      /* the first error that the template raised */
} Reading;

static LanguageData *language_of(const Reading *r)
{
    return r->source->state;
}

static void tally_add(Tally *tally, size_t line, size_t more)
{
    tally->first_line = tally->count ? tally->first_line : line;
    tally->count += more;
}

static void tally_warn(const Reading *r, Tally tally, const char *what)
{
    if (tally.count)
        source_warn(r->source, "chat-rows", "%s: %zu row%s %s, first at line %zu",
                    path_name(r->sheet->path).text, tally.count, text_plural(tally.count), what,
                    tally.first_line);
}

static const char *first_question(const json_t *conversation)
{
    size_t i;
    const json_t *message;
    json_array_foreach (json_object_get(conversation, "messages"), i, message)
        if (text_equal(json_text_at(message, "role"), "user"))
            return json_text_at(message, "content");
    return "";
}

static void keep(Reading *r, const json_t *conversation, size_t line, size_t first, size_t count)
{
    Chat *chat = r->source->state;
    LanguageData *language = &chat->encoder.language;
    Split *split = r->split;
    const char *marks = r->encoded.learnt.data + first;
    Example *example = (Example *)split->records + split->rows;
    *example = (Example){ids_count(&language->ids), count, 0,
                         language_show(language, first_question(conversation), SIZE_MAX), count};
    if (r->layout.lists_replies)
        example->hashed = strnlen(marks, count);
    for (size_t i = 1; r->labelled && i < count; i++)
        example->learnt += (size_t)marks[i];
    buffer_append(&language->ids, ids_from(&r->encoded.ids, first), count * sizeof(int32_t));
    buffer_append(&chat->learnt, marks, count);
    tally_add(&r->unasked, line, !*first_question(conversation));
    if (r->labelled) {
        BatchShape *shape = &r->source->shape;
        shape->tokens = MAX(shape->tokens, count);
        shape->predicted = MAX(shape->predicted, count);
    }
    r->tokens += count;
    r->learnt += split->token_counts[split->rows] = (uint32_t)example->learnt;
    split->lines[split->rows++] = line;
}

/*
 * The number of tokens up to and including the last learnt one among the first `most`. Token 0 does
 * not count as learnt, since nothing precedes it.
 */
static size_t up_to_last_learnt(const Encoded *encoded, size_t most)
{
    size_t count = MIN(encoded->learnt.length, most);
    while (count > 1 && !encoded->learnt.data[count - 1])
        count--;
    return count > 1 ? count : 0;
}

static void drop(Reading *r, size_t line, const char *reason)
{
    source_drop(r->source, r->sheet->path, line, r->reason = reason);
}

/* Whether the rendering contains the first line of `text`, which survives any trimming. */
static bool was_written(const Encoded *encoded, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t length = strcspn(text, "\r\n");
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return !length || memmem(encoded->rendering.text, encoded->rendering.length, text, length);
}

static const char *first_function(const json_t *list)
{
    const json_t *first = json_array_get(list, 0), *function = json_object_get(first, "function");
    return json_text_at(function ? function : first, "name");
}

/*
 * Templates drop the reasoning of earlier turns on purpose, so a row is counted only if none of its
 * reasoning was written.
 */
static void tally_unused(Reading *r, const json_t *conversation, size_t line)
{
    static const char *const reasoning[] = {"reasoning_content", "reasoning", "thinking"};
    size_t i, thoughts = 0, written = 0, lost_calls = 0;
    const json_t *message;
    json_array_foreach (json_object_get(conversation, "messages"), i, message) {
        for (size_t key = 0; key < COUNT_OF(reasoning); key++) {
            const char *thought = json_text_at(message, reasoning[key]);
            thoughts += *thought != '\0';
            written += *thought && was_written(&r->encoded, thought);
        }
        lost_calls +=
            json_array_size(json_object_get(message, "tool_calls")) &&
            !was_written(&r->encoded, first_function(json_object_get(message, "tool_calls")));
    }
    tally_add(&r->unused[UNUSED_REASONING], line, thoughts && !written);
    tally_add(&r->unused[UNUSED_CALLS], line, lost_calls > 0);
    tally_add(&r->unused[UNUSED_TOOLS], line,
              json_object_get(conversation, "tools") &&
                  !chat_encoder_template(r->source->state, true)->writes_tools);
}

static bool take_example(Reading *r, const json_t *conversation, size_t line, Error *error)
{
    Encoded *encoded = &r->encoded;
    Error failure;
    if (!json_array_size(json_object_get(conversation, "messages"))) {
        drop(r, line, "no messages");
        return true;
    }
    if (!chat_encoder_encode(r->source, conversation, false, encoded, &failure)) {
        error_add_context(&failure, "%s:%zu", r->sheet->path, line);
        if (!encoded->rendering.raised) {
            *error = failure;
            return false;
        }
        r->refusal = r->refusal.kind ? r->refusal : failure;
        drop(r, line, "the chat template refuses it");
        return true;
    }
    size_t whole = up_to_last_learnt(encoded, SIZE_MAX);
    size_t count = up_to_last_learnt(encoded, language_of(r)->most_tokens);
    if (!count) {
        drop(r, line,
             !whole                         ? "no reply to learn"
             : chat_sizes_itself(r->source) ? "a prompt too long for the model or for memory"
                                            : "a prompt that fills data.max_tokens");
        return true;
    }
    tally_add(&r->cut, line, count < whole);
    tally_add(&r->unseen, line, encoded->unseen > 0);
    tally_unused(r, conversation, line);
    keep(r, conversation, line, 0, count);
    return true;
}

/*
 * No prompt is dropped. If the run has no stored `context`, a prompt that is too long keeps its
 * end.
 */
static bool take_prompt(Reading *r, const json_t *conversation, size_t line, Error *error)
{
    const Source *source = r->source;
    size_t room = language_of(r)->context ? language_prompt_room(source) : SIZE_MAX;
    PromptCuts cuts;
    if (!lengths_fit_prompt(source, conversation, room, &r->encoded, &cuts, error))
        return error_within(error, "%s:%zu", r->sheet->path, line);
    size_t whole = ids_count(&r->encoded.ids), count = MIN(whole, source->shape.tokens);
    if (!count)
        return error_input(error, "%s:%zu: the prompt is empty", r->sheet->path, line);
    tally_add(&r->shortened, line, cuts.messages > 0);
    tally_add(&r->cut_system, line, cuts.of_system);
    tally_add(&r->cut, line, count < whole || (cuts.tokens && !cuts.of_system));
    keep(r, conversation, line, whole - count, count);
    return true;
}

static void warn_of_cuts(const Reading *r)
{
    const Source *source = r->source;
    size_t most = language_of(r)->most_tokens;
    if (r->labelled && chat_sizes_itself(source))
        tally_warn(r, r->cut,
                   text_label("cut to the first %zu tokens, the most that %s", most,
                              most < source->positions ? "memory holds" : "the model reads")
                       .text);
    else if (r->labelled || !language_of(r)->context)
        tally_warn(r, r->cut,
                   text_label("cut to the %s %zu tokens (see data.max_tokens)",
                              r->labelled ? "first" : "last", most)
                       .text);
    else
        tally_warn(r, r->cut, "too long for the model, which lost the start of the user's message");
    tally_warn(r, r->shortened, "too long for the model, which lost the earliest turns");
    tally_warn(r, r->cut_system, "too long for the model, which lost the end of the system prompt");
}

static void tell_of_layout(const Reading *r)
{
    const Layout *layout = &r->layout;
    Path name = path_name(r->sheet->path);
    if (layout->chosen != SHEET_ABSENT)
        source_note(r->source,
                    "%s: the chosen reply of each pair is learnt; the rejected one is not used",
                    name.text);
    if (layout_may_list_replies(layout, r->sheet))
        source_warn(r->source, "replies-are-lists",
                    "%s: the replies look like lists, and are learnt brackets and all; to learn "
                    "each item, give it a row of its own",
                    name.text);
    if (layout->lists_replies)
        source_warn(r->source, "replies-are-lists",
                    "%s: \"%s\" holds lists, so each reply in a list is an example of its own; to "
                    "teach the model to write the lists, take replies from data.conventions",
                    name.text, text_excerpt(r->sheet->names.words[layout->reply]).text);
}

static bool conclude(const Reading *r, Error *error)
{
    Source *source = r->source;
    Path name = path_name(r->sheet->path);
    size_t rows = r->split->rows;
    if (!rows && r->refusal.kind) {
        *error = r->refusal;
        return false;
    }
    if (!rows)
        return error_input(error, "%s has no row to learn from: line %zu, for example, has %s",
                           r->sheet->path, sheet_line(r->sheet, r->sheet->rows - 1), r->reason);
    if (r->labelled)
        source_note(source, "%s: read by %s; about %zu tokens a row, of which %zu are learnt",
                    name.text, r->layout.name, CEIL_DIV(r->tokens, rows),
                    CEIL_DIV(r->learnt, rows));
    if (r->refusal.kind)
        source_warn(source, "template-refuses-rows", "%s", r->refusal.message);
    if (r->labelled)
        tell_of_layout(r);
    warn_of_cuts(r);
    tally_warn(r, r->unused[UNUSED_REASONING],
               "with reasoning_content or other reasoning, which the chat template does not use");
    tally_warn(r, r->unused[UNUSED_CALLS], "with tool_calls, which the chat template does not use");
    tally_warn(r, r->unused[UNUSED_TOOLS], "with tools, which the chat template does not use");
    tally_warn(r, r->unseen, "with a reply that is empty, or that the chat template leaves out");
    tally_warn(r, r->unasked, "in which the user starts by saying nothing");
    if (r->split == &source->train)
        source->shape.usual_tokens = CEIL_DIV(r->tokens, rows);
    return true;
}

static bool take_row(Reading *r, size_t row, Error *error)
{
    size_t line = sheet_line(r->sheet, row), count = conversation_count(&r->layout, r->sheet, row);
    const char *objection = layout_objection(&r->layout, r->sheet, row);
    if (objection) {
        drop(r, line, objection);
        return true;
    }
    bool ok = true;
    for (size_t which = 0; ok && which < count; which++) {
        json_t *conversation =
            conversation_read(&r->layout, r->sheet, row, which, r->labelled, error);
        ok = conversation &&
             (r->labelled ? take_example : take_prompt)(r, conversation, line, error);
        json_decref(conversation);
    }
    return ok;
}

static bool take_rows(Reading *r, Error *error)
{
    Chat *chat = r->source->state;
    LanguageData *language = &chat->encoder.language;
    const Sheet *sheet = r->sheet;
    size_t first = ids_count(&language->ids), most = 0;
    for (size_t row = 0; row < sheet->rows; row++)
        most += conversation_count(&r->layout, sheet, row);
    r->layout.takes_calls[0] = chat_encoder_template(&chat->encoder, false)->writes_calls;
    r->layout.takes_calls[1] = chat_encoder_template(&chat->encoder, true)->writes_calls;
    bool ok = split_init(r->split, most, sizeof(Example), error) &&
              (r->split->token_counts = memory_array(most, sizeof(uint32_t), error));
    r->split->rows = 0;
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        ok = take_row(r, row, error);
        if (row % ROWS_PER_REPORT == ROWS_PER_REPORT - 1)
            source_progress(r->source, sheet->path, (double)row / (double)sheet->rows, row);
    }
    encoded_free(&r->encoded);
    if (ok && (language->ids.failed || language->shown.failed || chat->learnt.failed))
        return error_memory(error);
    language_warn_of_unknown(r->source, sheet->path, first);
    return ok && conclude(r, error);
}

bool chat_take_rows(Source *source, const Sheet *sheet, const Layout *layout, bool labelled,
                    Split *split, Error *error)
{
    Reading reading = {source, sheet, *layout, labelled, .split = split};
    return take_rows(&reading, error);
}
