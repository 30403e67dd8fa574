#include "engine/models/decoder/messages.h"

#include <ctype.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"

#define CALLERS "function_call|tool_call"
static const char SPACES[] = " \t\r\n", HUMAN[] = "\n\nHuman:", ASSISTANT[] = "\n\nAssistant:";

json_t *messages_parse_cell(const char *cell)
{
    char first = cell[strspn(cell, SPACES)];
    return first == '[' || first == '{' ? json_parse(cell, strlen(cell), 0, &(Error){0}) : NULL;
}

static const char *speaker_of(const json_t *message)
{
    return json_text_at(message,
                        json_is_string(json_object_get(message, "role")) ? "role" : "from");
}

static bool is_spoken_by(const json_t *message, const char *speakers)
{
    Label lower = text_excerpt(speaker_of(message));
    for (char *letter = lower.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text_among(text_trim(lower.text), speakers);
}

/* The standard role name for a message's speaker, or NULL. */
static const char *role_of(const json_t *message)
{
    static const char *const roles[][2] = {
        {"user", "user|human"},
        {"assistant", "assistant|gpt|chatgpt|bing|bard|bot|model|" CALLERS},
        {"system", "system"},
        {"developer", "developer"},
        {"tool", "tool|function|observation|ipython|function_response|tool_response"},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (is_spoken_by(message, roles[i][1]))
            return roles[i][0];
    return NULL;
}

static json_t *said_in(const json_t *message)
{
    bool has_role = json_is_string(json_object_get(message, "role"));
    json_t *said = json_object_get(message, has_role ? "content" : "value");
    return said ? said : json_object_get(message, has_role ? "value" : "content");
}

static const json_t *first_of(const json_t *value)
{
    return json_is_array(value) ? json_array_get(value, 0) : value;
}

bool messages_recognise(const json_t *value)
{
    const json_t *first = first_of(value);
    return role_of(first) && (said_in(first) || json_object_get(first, "tool_calls"));
}

bool messages_start_with_reply(const json_t *value)
{
    return messages_recognise(value) && text_equal(role_of(first_of(value)), "assistant");
}

bool messages_is_from(const json_t *messages, size_t index, const char *role)
{
    return text_equal(json_text_at(json_array_get(messages, index), "role"), role);
}

/* The text of a content part. Returns NULL for a part such as an image, whose "value" is a URL. */
static const char *text_of_part(const json_t *part)
{
    const json_t *text = json_is_string(part) ? part : json_object_get(part, "text");
    if (!json_is_string(text) && text_equal(json_text_at(part, "type"), "text"))
        text = said_in(part);
    return json_string_value(text);
}

/*
 * A message's content as one string. Returns NULL unless it is a string, or parts that are all
 * text.
 */
static json_t *content_of(json_t *content)
{
    if (!content || json_is_null(content))
        return json_string("");
    if (!json_is_array(content))
        return json_is_string(content) ? json_incref(content) : json_string(text_of_part(content));
    Buffer text = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < json_array_size(content); i++) {
        const char *part = text_of_part(json_array_get(content, i));
        if ((sound = part != NULL))
            buffer_add(&text, part);
    }
    json_t *joined = sound && !text.failed ? json_string(text.data ? text.data : "") : NULL;
    buffer_free(&text);
    return joined;
}

/* A function_call turn holds one call or a list of them as JSON. Any other content stays text. */
static void make_tool_calls(json_t *message)
{
    json_t *given = messages_parse_cell(json_text_at(message, "content")), *calls = json_array();
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    for (size_t i = 0; i < count; i++) {
        json_t *call = json_is_array(given) ? json_array_get(given, i) : given;
        if (*json_text_at(call, "name") && json_object_get(call, "arguments"))
            json_array_append_new(calls,
                                  json_pack("{ss sO}", "type", "function", "function", call));
    }
    if (count && json_array_size(calls) == count) {
        json_object_set(message, "tool_calls", calls);
        json_object_set_new(message, "content", json_string(""));
    }
    json_decref(calls);
    json_decref(given);
}

/*
 * Null keys are dropped: Parquet gives every message every key, and a template would see them as
 * present.
 */
static bool add_message(Transcript *transcript, json_t *given, Error *error)
{
    const char *speaker = speaker_of(given), *role = role_of(given), *key;
    json_t *said = said_in(given), *value;
    const json_t *weight = json_object_get(given, "weight");
    size_t number = json_array_size(transcript->messages) + 1;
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
        return error_input(error,
                           "the content of message %zu is not text, or a list of parts like "
                           "{\"type\": \"text\", \"text\": \"Hello\"}",
                           number);
    json_object_foreach (given, key, value)
        if (!json_is_null(value) && !text_among(key, "role|content|from|value"))
            json_object_set(message, key, value);
    if (transcript->takes_calls && is_spoken_by(given, CALLERS))
        make_tool_calls(message);
    json_array_append_new(transcript->messages, message);
    return true;
}

bool messages_add(Transcript *transcript, json_t *given, Error *error)
{
    bool ok = json_is_array(given) || add_message(transcript, given, error);
    for (size_t i = 0; ok && i < json_array_size(given); i++)
        ok = add_message(transcript, json_array_get(given, i), error);
    return ok;
}

bool messages_add_text(Transcript *transcript, const char *role, const char *text, size_t length,
                       Error *error)
{
    return !json_array_append_new(transcript->messages,
                                  json_pack("{ss ss%}", "role", role, "content", text, length)) ||
           error_input(error, "the text is not UTF-8");
}

bool messages_are_marked(const char *text)
{
    return text_starts_with(text + strspn(text, SPACES), HUMAN + 2) && strstr(text, ASSISTANT);
}

/* Where the next turn's mark begins, or else the end of the text. */
static const char *next_mark(const char *text)
{
    while (*text && !text_starts_with(text, HUMAN) && !text_starts_with(text, ASSISTANT))
        text++;
    return text;
}

bool messages_add_marked(Transcript *transcript, const char *text, Error *error)
{
    bool ok = true;
    for (const char *end; ok && *text; text = end) {
        text += strspn(text, SPACES);
        const char *role = text_starts_with(text, HUMAN + 2) ? "user" : "assistant";
        text += strcspn(text, ":") + 1;
        text += *text == ' ';
        end = next_mark(text);
        if (end > text || *end) /* a prompt ends with an empty "Assistant:" */
            ok = messages_add_text(transcript, role, text, (size_t)(end - text), error);
    }
    return ok;
}

void messages_make_context(json_t *messages, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        json_object_set_new(json_array_get(messages, i), "weight", json_integer(0));
}
