/* The loss mask: which of a rendered conversation's tokens are learnt. */
#include <ctype.h>

#include "engine/models/decoder/chat_encoder.h"

static const TokenSpan *span_of(const Encoded *encoded, size_t token)
{
    return (const TokenSpan *)encoded->spans.data + token;
}

size_t encoded_token_at(const Encoded *encoded, size_t byte)
{
    size_t low = 0;
    for (size_t high = ids_count(&encoded->ids); low < high;) {
        size_t middle = (low + high) / 2;
        if (span_of(encoded, middle)->end > byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t encoded_skip_space(const Encoded *encoded, size_t token)
{
    for (; token < ids_count(&encoded->ids); token++)
        for (size_t at = span_of(encoded, token)->start; at < span_of(encoded, token)->end; at++)
            if (!isspace((unsigned char)encoded->rendering.text[at]))
                return token;
    return token;
}

/* One past the last token that starts before `byte`. */
static size_t token_after(const Encoded *encoded, size_t byte)
{
    size_t token = encoded_token_at(encoded, byte);
    while (token < ids_count(&encoded->ids) && span_of(encoded, token)->start < byte)
        token++;
    return token;
}

static void insert(Buffer *items, size_t at, const void *item, size_t size)
{
    if (!buffer_extend(items, size))
        return;
    memmove(items->data + (at + 1) * size, items->data + at * size,
            items->length - (at + 1) * size);
    memcpy(items->data + at * size, item, size);
}

static bool has_failed(const Encoded *encoded)
{
    return encoded->ids.failed || encoded->spans.failed || encoded->learnt.failed;
}

/*
 * Marks the tokens that overlap `reply`, and its end token, which must come before the byte
 * `limit`.
 */
static void mark(const Source *source, Encoded *encoded, TextSpan reply, size_t limit, bool learnt)
{
    const ChatEncoder *encoder = source->state;
    size_t first = encoded_token_at(encoded, reply.start), end = token_after(encoded, reply.end);
    size_t last = token_after(encoded, limit), stop = MAX(end, first + 1) - 1;
    while (stop < last && !language_stops_at(source, *ids_from(&encoded->ids, stop)))
        stop++;
    if (stop < last) {
        end = stop + 1;
    } else if (encoder->adds_end && end > first) {
        uint32_t byte = span_of(encoded, end - 1)->end;
        insert(&encoded->ids, end, &encoder->end, sizeof encoder->end);
        insert(&encoded->spans, end, &(TokenSpan){byte, byte}, sizeof(TokenSpan));
        insert(&encoded->learnt, end++, &learnt, sizeof learnt);
    }
    for (size_t i = first; i < end && !has_failed(encoded); i++)
        ((bool *)encoded->learnt.data)[i] = learnt;
}

/* The span around `own` that reaches to the neighbouring messages. */
static TextSpan room_around(const Rendering *rendering, size_t count, TextSpan own)
{
    TextSpan room = {0, rendering->length};
    for (const TextSpan *other = rendering->messages; other < rendering->messages + count;
         other++) {
        if (other->end <= own.start)
            room.start = MAX(room.start, other->end);
        else if (other->start >= own.end)
            room.end = MIN(room.end, other->start);
    }
    return room;
}

/*
 * The position just after the last `opening` before the reply's own text, or `own` if there is
 * none.
 */
static size_t start_of(const Buffer *opening, const char *text, size_t from, size_t own)
{
    size_t length = opening->length;
    for (size_t end = own; length && end >= from + length; end--)
        if (memcmp(text + end - length, opening->data, length) == 0)
            return end;
    return own;
}

/*
 * The span that a {% generation %} block around the message wrote, without trailing white space;
 * {0} if there is none.
 */
static TextSpan block_around(const Rendering *rendering, TextSpan own)
{
    for (size_t i = 0; i < rendering->generated_count; i++) {
        TextSpan block = rendering->generated[i];
        if (block.start >= own.end || block.end <= own.start)
            continue;
        while (block.end > own.end && isspace((unsigned char)rendering->text[block.end - 1]))
            block.end--;
        return block;
    }
    return (TextSpan){0};
}

static void mark_reply(const Source *source, Encoded *encoded, const json_t *conversation,
                       size_t index)
{
    const json_t *messages = json_object_get(conversation, "messages");
    const ChatTemplate *template =
        chat_encoder_template(source->state, json_object_get(conversation, "tools"));
    const Rendering *rendering = &encoded->rendering;
    const json_t *weight = json_object_get(json_array_get(messages, index), "weight");
    TextSpan own = rendering->messages[index], block = block_around(rendering, own);
    bool learnt = json_to_number(weight) != 0 && (block.end || !rendering->generated_count);
    if (!own.end) {
        encoded->unseen++;
        return;
    }
    TextSpan room = room_around(rendering, json_array_size(messages), own);
    own.start = start_of(&template->opening, rendering->text, room.start, own.start);
    mark(source, encoded, block.end ? block : own, room.end, learnt);
}

bool chat_encoder_encode(const Source *source, const json_t *conversation, bool as_prompt,
                         Encoded *encoded, Error *error)
{
    const json_t *messages = json_object_get(conversation, "messages");
    if (!chat_encoder_render(source->state, conversation, as_prompt, encoded, error))
        return false;
    encoded->unseen = 0;
    buffer_truncate(&encoded->learnt, 0);
    if (buffer_extend(&encoded->learnt, ids_count(&encoded->ids)))
        memset(encoded->learnt.data, 0, encoded->learnt.length);
    for (size_t i = 0; i < json_array_size(messages) && !has_failed(encoded); i++)
        if (text_equal(json_text_at(json_array_get(messages, i), "role"), "assistant"))
            mark_reply(source, encoded, conversation, i);
    return !has_failed(encoded) || error_memory(error);
}
