/* The limit on a conversation's length, and how a longer prompt is cut. */
#include "engine/base/machine.h"
#include "engine/models/decoder/chat_encoder.h"
#include "engine/models/decoder/config.h"
#include "engine/models/decoder/messages.h"

enum { FEWEST_TOKENS = 512, MOST_TOKENS = 1 << 16, MEMORY_PER_EXAMPLE = 4, ROOM_PER_QUESTION = 4 };

/* The approximate memory per token in training, with activation checkpointing. */
static double token_bytes(const Source *source)
{
    DecoderConfig c = {0};
    Error ignored; /* the config has been checked */
    decoder_config_read(&c, source->config, &ignored);
    return (double)((c.layers + 22) * c.width + 6 * c.feed_forward) * sizeof(float);
}

/* The limit is a power of two, so that small changes in free memory do not move it. */
size_t lengths_choose_limit(const Source *source, bool is_new)
{
    double affordable = machine_available_bytes() / MEMORY_PER_EXAMPLE / token_bytes(source);
    size_t limit = MOST_TOKENS;
    while (limit > FEWEST_TOKENS && (double)limit > affordable)
        limit /= 2;
    return is_new ? limit : MIN(limit, source->positions);
}

void lengths_size_new_model(Source *source)
{
    LanguageData *language = source->state;
    source->positions = language->context = MAX(source->positions, 2 * source->shape.tokens);
    language->most_tokens = MIN(language->most_tokens, source->positions);
    json_object_set_new(source->config, "max_position_embeddings",
                        json_integer((json_int_t)source->positions));
}

static size_t count_system_messages(const json_t *messages)
{
    size_t count = 0;
    while (messages_is_from(messages, count, "system") ||
           messages_is_from(messages, count, "developer"))
        count++;
    return count;
}

static size_t token_of(const Encoded *encoded, size_t message)
{
    return encoded_token_at(encoded, encoded->rendering.messages[message].start);
}

/*
 * How many messages from `first` on to drop in order to save `excess` tokens. The first message
 * left is one of the user's, and the user's last message always stays.
 */
static size_t count_to_drop(const json_t *messages, const Encoded *encoded, size_t first,
                            size_t excess)
{
    size_t count = 0;
    for (size_t i = first + 1; i < json_array_size(messages); i++) {
        if (!messages_is_from(messages, i, "user"))
            continue;
        count = i - first;
        if (token_of(encoded, i) >= token_of(encoded, first) + excess)
            break;
    }
    return count;
}

static void remove_items(Buffer *items, size_t first, size_t count, size_t size)
{
    memmove(items->data + first * size, items->data + (first + count) * size,
            items->length - (first + count) * size);
    buffer_truncate(items, items->length - count * size);
}

/*
 * Removes tokens after the first `head`. A long head is cut too, to leave a share of `room` for the
 * question.
 */
static void cut_after(Encoded *encoded, size_t head, size_t room, PromptCuts *cuts)
{
    size_t whole = ids_count(&encoded->ids);
    size_t kept = MIN(head, room - MIN(whole - head, CEIL_DIV(room, ROOM_PER_QUESTION)));
    cuts->tokens = whole - room;
    cuts->of_system = kept < head;
    remove_items(&encoded->ids, kept, cuts->tokens, sizeof(int32_t));
    remove_items(&encoded->learnt, kept, cuts->tokens, sizeof(bool));
}

bool lengths_fit_prompt(const Source *source, const json_t *conversation, size_t room,
                        Encoded *encoded, PromptCuts *cuts, Error *error)
{
    json_t *shorter = json_deep_copy(conversation),
           *messages = json_object_get(shorter, "messages");
    size_t first = count_system_messages(messages), count = 1;
    bool ok =
        shorter ? chat_encoder_encode(source, shorter, true, encoded, error) : error_memory(error);
    *cuts = (PromptCuts){0};
    while (ok && count && ids_count(&encoded->ids) > room) {
        count = count_to_drop(messages, encoded, first, ids_count(&encoded->ids) - room);
        for (size_t i = 0; i < count; i++)
            json_array_remove(messages, first);
        cuts->messages += count;
        ok = !count || chat_encoder_encode(source, shorter, true, encoded, error);
    }
    if (ok && ids_count(&encoded->ids) > room) {
        bool has_question =
            first < json_array_size(messages) && encoded->rendering.messages[first].end;
        cut_after(encoded, has_question ? token_of(encoded, first) : room / 2, room, cuts);
    }
    json_decref(shorter);
    return ok;
}
