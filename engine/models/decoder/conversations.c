#include "engine/models/decoder/conversations.h"

#include "engine/models/decoder/messages.h"

/* The state of reading one row as a conversation. */
typedef struct Row {
    const Layout *layout;
    const Sheet *sheet;
    size_t number;
    json_t *conversation;
    Transcript transcript;
} Row;

bool conversation_cell_is_blank(const char *cell)
{
    return !cell[strspn(cell, " \t\r\n")];
}

/* "" for a column that the file lacks, and for a blank cell. */
static const char *cell_of(const Row *row, size_t column)
{
    const char *cell = column == SHEET_ABSENT ? "" : sheet_cell(row->sheet, row->number, column);
    return conversation_cell_is_blank(cell) ? "" : cell;
}

static size_t count_of(const Row *row)
{
    return json_array_size(row->transcript.messages);
}

static bool add_text(Row *row, const char *role, const char *text, Error *error)
{
    return messages_add_text(&row->transcript, role, text, strlen(text), error);
}

static void set_tools(Row *row, json_t *tools)
{
    if (json_array_size(tools))
        json_object_set(row->conversation, "tools", tools);
    row->transcript.takes_calls =
        row->layout->takes_calls[json_object_get(row->conversation, "tools") != NULL];
}

static bool add_tools(Row *row, Error *error)
{
    const char *cell = cell_of(row, row->layout->tools);
    json_t *tools = messages_parse_cell(cell);
    bool ok = !*cell || json_is_array(tools) || error_input(error, "the tools must be a JSON list");
    set_tools(row, tools);
    json_decref(tools);
    return ok;
}

static bool add_conversation(Row *row, Error *error)
{
    const char *cell = cell_of(row, row->layout->messages);
    json_t *list = messages_parse_cell(cell);
    bool ok =
        !*cell || (json_is_array(list)
                       ? messages_add(&row->transcript, list, error)
                       : error_input(error, "a conversation must be a JSON list, as in "
                                            "[{\"role\": \"user\", \"content\": \"Hello\"}]"));
    json_decref(list);
    return ok;
}

/*
 * A list of messages with "role" and "content" always counts. Other spellings count only in a
 * preference pair, or under the "replies" convention.
 */
static bool holds_messages(const Row *row, const json_t *value)
{
    const json_t *first = json_array_get(value, 0);
    return messages_recognise(value) &&
           (row->layout->opens_cells || row->layout->chosen != SHEET_ABSENT ||
            (*json_text_at(first, "role") && json_object_get(first, "content")));
}

/* Adds the messages that `cell` holds, or else its text as one message from `role`. */
static bool add_turn(Row *row, const char *role, const char *cell, Error *error)
{
    json_t *value = messages_parse_cell(cell);
    bool ok = holds_messages(row, value) ? messages_add(&row->transcript, value, error)
                                         : add_text(row, role, cell, error);
    json_decref(value);
    return ok;
}

/* An item of the history is either a pair [user's message, reply] or a message. */
static bool add_earlier(Row *row, json_t *item, Error *error)
{
    const char *asked = json_string_value(json_array_get(item, 0));
    const char *answered = json_string_value(json_array_get(item, 1));
    if (messages_recognise(item))
        return messages_add(&row->transcript, item, error);
    if (!asked || !answered || json_array_size(item) != 2)
        return error_input(error, "the history must be a JSON list of pairs, as in [[\"Hello\", "
                                  "\"Hi\"]]; to leave it out, take history from data.conventions");
    return (!*asked && !*answered) ||
           (add_text(row, "user", asked, error) && add_text(row, "assistant", answered, error));
}

static bool add_history(Row *row, Error *error)
{
    const char *cell = cell_of(row, row->layout->history);
    json_t *history = messages_parse_cell(cell);
    bool ok = !*cell || json_is_array(history) || add_earlier(row, history, error);
    for (size_t i = 0; ok && i < json_array_size(history); i++)
        ok = add_earlier(row, json_array_get(history, i), error);
    json_decref(history);
    return ok;
}

/* The prompt of a preference pair may be marked text, or an object with messages and tools. */
static bool add_question(Row *row, const char *text, Error *error)
{
    if (row->layout->chosen == SHEET_ABSENT)
        return add_turn(row, "user", text, error);
    if (messages_are_marked(text))
        return messages_add_marked(&row->transcript, text, error);
    json_t *request = messages_parse_cell(text), *messages = json_object_get(request, "messages");
    set_tools(row, messages ? json_object_get(request, "tools") : NULL);
    bool ok = messages ? messages_add(&row->transcript, messages, error)
                       : add_turn(row, "user", text, error);
    json_decref(request);
    return ok;
}

/* Replies within the prompt are not learnt. Replies in the history before it are. */
static bool add_prompt(Row *row, Error *error)
{
    Buffer prompt = {0};
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++) {
        const char *cell = cell_of(row, row->layout->prompt[i]);
        buffer_printf(&prompt, "%s%s", prompt.length && *cell ? "\n\n" : "", cell);
    }
    bool ok = (!prompt.failed || error_memory(error)) && add_history(row, error);
    size_t earlier = count_of(row);
    ok = ok && add_question(row, prompt.data, error);
    messages_make_context(row->transcript.messages, earlier, count_of(row));
    buffer_free(&prompt);
    return ok;
}

/*
 * If a preference pair has no prompt, the words that both of its texts start with are the prompt.
 */
static bool add_shared_start(Row *row, const char *chosen, Error *error)
{
    const char *rejected = cell_of(row, row->layout->rejected);
    size_t shared = 0;
    for (size_t i = 0; chosen[i] && chosen[i] == rejected[i]; i++)
        if (chosen[i] == ' ' || chosen[i] == '\n')
            shared = i;
    return messages_add_text(&row->transcript, "user", chosen, shared, error) &&
           add_text(row, "assistant", chosen + shared + (shared > 0), error);
}

/*
 * The chosen cell holds either the reply alone, or the whole conversation with that reply. Only
 * what follows the user's last message was preferred, so only that is learnt.
 */
static bool add_chosen(Row *row, Error *error)
{
    const char *cell = cell_of(row, row->layout->chosen);
    json_t *value = messages_parse_cell(cell), *messages = row->transcript.messages;
    bool is_marked = messages_are_marked(cell), has_messages = messages_recognise(value);
    if (is_marked || (has_messages && !messages_start_with_reply(value)))
        json_array_clear(messages);
    json_decref(value);
    size_t context = count_of(row);
    bool ok = is_marked                 ? messages_add_marked(&row->transcript, cell, error)
              : context || has_messages ? add_turn(row, "assistant", cell, error)
                                        : add_shared_start(row, cell, error);
    for (size_t i = context; i < count_of(row); i++)
        context = messages_is_from(messages, i, "user") ? i : context;
    messages_make_context(messages, 0, context);
    return ok;
}

json_t *conversation_replies(const char *cell)
{
    json_t *value = messages_parse_cell(cell), *replies = json_array(), *reply;
    const json_t *list =
        json_object_get(value, "answer_start") ? json_object_get(value, "text") : value;
    bool sound = json_is_array(list);
    size_t i;
    json_array_foreach (list, i, reply) {
        bool is_new = (sound = sound && json_is_string(reply));
        for (size_t before = 0; is_new && before < i; before++)
            is_new = !json_equal(reply, json_array_get(list, before));
        if (is_new)
            json_array_append(replies, reply);
    }
    json_decref(value);
    if (!sound)
        json_decref(replies);
    return sound ? replies : NULL;
}

static json_t *replies_of(const Layout *layout, const Sheet *sheet, size_t row)
{
    return layout->lists_replies ? conversation_replies(sheet_cell(sheet, row, layout->reply))
                                 : NULL;
}

size_t conversation_count(const Layout *layout, const Sheet *sheet, size_t row)
{
    json_t *replies = replies_of(layout, sheet, row);
    size_t count = MAX(json_array_size(replies), 1);
    json_decref(replies);
    return count;
}

static bool add_reply(Row *row, size_t which, Error *error)
{
    json_t *replies = replies_of(row->layout, row->sheet, row->number);
    bool ok = replies
                  ? add_text(row, "assistant", json_to_text(json_array_get(replies, which)), error)
                  : add_turn(row, "assistant", cell_of(row, row->layout->reply), error);
    json_decref(replies);
    return ok;
}

static bool add_turns(Row *row, size_t which, bool labelled, Error *error)
{
    const Layout *layout = row->layout;
    bool is_whole = layout->messages != SHEET_ABSENT;
    if (is_whole ? !add_conversation(row, error)
                 : layout->prompt[0] != SHEET_ABSENT && !add_prompt(row, error))
        return false;
    if (*cell_of(row, layout->chosen))
        return add_chosen(row, error);
    return is_whole || !labelled || add_reply(row, which, error);
}

json_t *conversation_read(const Layout *layout, const Sheet *sheet, size_t number, size_t which,
                          bool labelled, Error *error)
{
    json_t *conversation = json_pack("{s[]}", "messages");
    json_t *messages = json_object_get(conversation, "messages");
    Row row = {layout, sheet, number, conversation, {messages, false}};
    const char *system = cell_of(&row, layout->system);
    bool ok = add_tools(&row, error) && add_turns(&row, which, labelled, error);
    if (*system && !messages_is_from(messages, 0, "system"))
        json_array_insert_new(messages, 0,
                              json_pack("{ss ss}", "role", "system", "content", system));
    while (!labelled && messages_is_from(messages, count_of(&row) - 1, "assistant"))
        json_array_remove(messages, count_of(&row) - 1);
    if (ok)
        return conversation;
    error_add_context(error, "%s:%zu", sheet->path, sheet_line(sheet, number));
    json_decref(conversation);
    return NULL;
}
