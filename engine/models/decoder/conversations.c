#include "engine/models/decoder/conversations.h"

#include <ctype.h>

/* In the order in which they are tried. */
static const struct {
    const char *name, *messages, *prompt, *input, *reply;
} forms[] = {
    {"messages", .messages = "messages"},
    {"ShareGPT", .messages = "conversations"},
    {"ShareGPT", .messages = "conversation"},
    {"Alpaca", NULL, "instruction", "input", "output"},
    {"prompt and completion", NULL, "prompt", NULL, "completion"},
};

bool conversations_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                          Error *error)
{
    const DataSettings *data = &source->recipe->data;
    const char **names = arena_alloc(arena, data->text.count + 1 + COUNT_OF(forms), sizeof *names);
    if (!names)
        return error_memory(error);
    for (size_t i = 0; i < data->text.count; i++)
        names[options->expected_count++] = data->text.items[i];
    if (*data->target)
        names[options->expected_count++] = data->target;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        names[options->expected_count++] = forms[i].messages ? forms[i].messages : forms[i].prompt;
    options->expected = names;
    options->sentences = true;
    options->or_lines = !labelled;
    return true;
}

static size_t column_named(const Sheet *sheet, const char *name)
{
    return name ? sheet_find(sheet, name) : SHEET_ABSENT;
}

static Layout layout_named(const char *name, const Sheet *sheet)
{
    Layout layout = {name,
                     SHEET_ABSENT,
                     {0},
                     SHEET_ABSENT,
                     sheet_find(sheet, "system"),
                     sheet_find(sheet, "tools")};
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++)
        layout.prompt[i] = SHEET_ABSENT;
    return layout;
}

static bool find_given(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                       Error *error)
{
    *layout = layout_named("data.text and data.target", sheet);
    layout->system = layout->tools = SHEET_ABSENT;
    if (!*data->target) {
        layout->name = "data.text";
        return sheet_need(sheet, data->text.items[0], &layout->messages, error);
    }
    if (labelled && !sheet_need(sheet, data->target, &layout->reply, error))
        return false;
    for (size_t i = 0; i < data->text.count; i++) {
        if (!sheet_need(sheet, data->text.items[i], &layout->prompt[i], error))
            return false;
        if (layout->prompt[i] == layout->reply)
            return error_input(error, "data.text and data.target name the same column");
    }
    return true;
}

bool layout_find(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                 bool strict, Error *error)
{
    Error lacking = {0};
    if (data->text.count && find_given(layout, data, sheet, labelled, &lacking))
        return true;
    for (size_t i = 0; !(lacking.kind && strict) && i < COUNT_OF(forms); i++) {
        *layout = layout_named(forms[i].name, sheet);
        layout->messages = column_named(sheet, forms[i].messages);
        layout->prompt[0] = column_named(sheet, forms[i].prompt);
        layout->prompt[1] = column_named(sheet, forms[i].input);
        layout->reply = column_named(sheet, forms[i].reply);
        if (layout->messages != SHEET_ABSENT ||
            (layout->prompt[0] != SHEET_ABSENT && (layout->reply != SHEET_ABSENT || !labelled)))
            return true;
    }
    if (!labelled && sheet->width == 1) {
        *layout = layout_named("one prompt a row", sheet);
        layout->prompt[0] = 0;
        layout->system = layout->tools = SHEET_ABSENT;
        return true;
    }
    if (lacking.kind) {
        *error = lacking;
        return false;
    }
    if (!labelled)
        return error_input(error,
                           "%s has no column called prompt, instruction, messages or conversations",
                           sheet->path);
    return error_input(error,
                       "%s has no messages, conversations, instruction and output, or prompt and "
                       "completion; name the columns with --text QUESTION --target ANSWER, or "
                       "learn one as prose with --text alone",
                       sheet->path);
}

static const char *use_of(const Layout *layout, size_t column)
{
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++)
        if (layout->prompt[i] == column)
            return "what the user says";
    return column == layout->messages ? "the conversation"
           : column == layout->reply  ? "the reply"
           : column == layout->system ? "the system's message"
           : column == layout->tools  ? "the tools, for the chat template"
                                      : NULL;
}

json_t *layout_report(const Layout *layout, const Sheet *sheet)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < sheet->width; i++) {
        const char *use = use_of(layout, i);
        json_array_append_new(
            columns, json_pack("{so ss ss ss ss}", "name", json_from_text(sheet->names.words[i]),
                               "type", "text", "role",
                               i == layout->reply ? "target"
                               : use              ? "input"
                                                  : "left out",
                               "reason", use ? use : "no part of the conversation", "setting",
                               i == layout->reply ? "data.target" : "data.text"));
    }
    return columns;
}

/* The role that templates know a speaker by, or NULL. */
static const char *role_of(const char *speaker)
{
    static const char *const roles[][2] = {
        {"user", "user|human"},
        {"assistant", "assistant|gpt|chatgpt|bing|bard|bot|model"},
        {"system", "system"},
        {"developer", "developer"},
        {"tool", "tool|function|observation|ipython"},
    };
    Label lower = text_excerpt(speaker);
    for (char *letter = lower.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (text_among(text_trim(lower.text), roles[i][1]))
            return roles[i][0];
    return NULL;
}

/* A string, from that or from a list of parts that are all text. NULL from anything else. */
static json_t *content_of(json_t *content)
{
    if (!content || json_is_null(content))
        return json_string("");
    if (!json_is_array(content))
        return json_is_string(content) ? json_incref(content) : NULL;
    Buffer text = {0};
    bool sound = true;
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_object_get(json_array_get(content, i), "text");
        sound &= json_is_string(part);
        buffer_add(&text, json_to_text(part));
    }
    json_t *joined = sound && !text.failed ? json_string(text.data ? text.data : "") : NULL;
    buffer_free(&text);
    return joined;
}

/* Parquet gives every message every key, as null, which a template would take as present. */
static bool add_message(json_t *messages, json_t *given, bool learnt, Error *error)
{
    bool shared = !json_is_string(json_object_get(given, "role"));
    const char *speaker = json_text_at(given, shared ? "from" : "role"), *role = role_of(speaker);
    json_t *said = json_object_get(given, shared ? "value" : "content"), *value;
    const json_t *weight = json_object_get(given, "weight");
    size_t number = json_array_size(messages) + 1;
    if (!*speaker || (!said && !json_object_get(given, "tool_calls")))
        return error_input(
            error, "message %zu needs a \"role\" and a \"content\", or a \"from\" and a \"value\"",
            number);
    if (!role)
        return error_input(error,
                           "message %zu is from \"%s\"; the roles are system, user, assistant "
                           "and tool",
                           number, text_excerpt(speaker).text);
    if (weight && !json_is_null(weight) && json_to_number(weight) != 0 &&
        json_to_number(weight) != 1)
        return error_input(error, "the weight of message %zu must be 0 or 1", number);
    json_t *message = json_pack("{ss so}", "role", role, "content", content_of(said));
    if (!message)
        return error_input(error, "the content of message %zu is not text", number);
    const char *key;
    json_object_foreach (given, key, value)
        if (!json_is_null(value) && !text_among(key, "role|content|from|value"))
            json_object_set(message, key, value);
    if (!learnt)
        json_object_set_new(message, "weight", json_integer(0));
    json_array_append_new(messages, message);
    return true;
}

static bool add_messages(json_t *messages, const char *cell, bool learnt, Error *error)
{
    json_t *list = *cell ? json_loads(cell, 0, NULL) : json_array();
    bool ok = json_is_array(list) ||
              error_input(error, "a conversation must be a JSON list, as in [{\"role\": \"user\", "
                                 "\"content\": \"Hello\"}]");
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = add_message(messages, json_array_get(list, i), learnt, error);
    json_decref(list);
    return ok;
}

/* A cell that is itself a list of messages gives those. Replies within a prompt are not learnt. */
static bool add_turn(json_t *messages, const char *role, const char *cell, Error *error)
{
    json_t *list = *cell == '[' ? json_loads(cell, 0, NULL) : NULL;
    const json_t *first = json_array_get(list, 0);
    bool is_list = role_of(json_text_at(first, "role")) && json_object_get(first, "content");
    json_decref(list);
    if (is_list)
        return add_messages(messages, cell, text_equal(role, "assistant"), error);
    return !json_array_append_new(messages, json_pack("{ss ss}", "role", role, "content", cell)) ||
           error_input(error, "the text is not UTF-8");
}

static const char *cell_of(const Sheet *sheet, size_t row, size_t column)
{
    return column == SHEET_ABSENT ? "" : sheet_cell(sheet, row, column);
}

static bool add_exchange(json_t *messages, const Layout *layout, const Sheet *sheet, size_t row,
                         bool labelled, Error *error)
{
    Buffer prompt = {0};
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++) {
        const char *cell = cell_of(sheet, row, layout->prompt[i]);
        buffer_printf(&prompt, "%s%s", prompt.length && *cell ? "\n\n" : "", cell);
    }
    bool ok =
        (!prompt.failed || error_memory(error)) && add_turn(messages, "user", prompt.data, error) &&
        (!labelled || add_turn(messages, "assistant", cell_of(sheet, row, layout->reply), error));
    buffer_free(&prompt);
    return ok;
}

static bool add_tools(json_t *conversation, const char *cell, Error *error)
{
    json_t *tools = *cell ? json_loads(cell, 0, NULL) : json_array();
    bool ok = json_is_array(tools) || error_input(error, "the tools must be a JSON list");
    if (json_array_size(tools))
        json_object_set(conversation, "tools", tools);
    json_decref(tools);
    return ok;
}

static bool is_from(const json_t *messages, size_t index, const char *role)
{
    return text_equal(json_text_at(json_array_get(messages, index), "role"), role);
}

json_t *conversation_read(const Layout *layout, const Sheet *sheet, size_t row, bool labelled,
                          Error *error)
{
    json_t *conversation = json_pack("{s[]}", "messages");
    json_t *messages = json_object_get(conversation, "messages");
    const char *system = cell_of(sheet, row, layout->system);
    bool ok = (layout->messages == SHEET_ABSENT
                   ? add_exchange(messages, layout, sheet, row, labelled, error)
                   : add_messages(messages, cell_of(sheet, row, layout->messages), true, error)) &&
              add_tools(conversation, cell_of(sheet, row, layout->tools), error);
    if (*system && !is_from(messages, 0, "system"))
        json_array_insert_new(messages, 0,
                              json_pack("{ss ss}", "role", "system", "content", system));
    while (!labelled && is_from(messages, json_array_size(messages) - 1, "assistant"))
        json_array_remove(messages, json_array_size(messages) - 1);
    if (ok)
        return conversation;
    error_add_context(error, "%s:%zu", sheet->path, sheet_line(sheet, row));
    json_decref(conversation);
    return NULL;
}
