#include "engine/tokenize/pipeline/vocabulary.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/base/text.h"

typedef struct TokenHeader {
    uint32_t length;
    int32_t id;
} TokenHeader;

static TokenHeader header_before(const Vocabulary *vocabulary, uint32_t start)
{
    TokenHeader header;
    memcpy(&header, vocabulary->texts.data + start - sizeof header, sizeof header);
    return header;
}

/* The slot that holds the token, or the empty one where it belongs. */
static uint32_t *slot_for(const Vocabulary *vocabulary, const char *text, size_t length)
{
    for (size_t at = random_bits(crc32c(0, text, length), 0);; at++) {
        uint32_t *slot = &vocabulary->slots[at & (vocabulary->slot_count - 1)];
        if (!*slot || (header_before(vocabulary, *slot).length == length &&
                       memcmp(vocabulary->texts.data + *slot, text, length) == 0))
            return slot;
    }
}

static void enter(Vocabulary *vocabulary, uint32_t start)
{
    size_t length = header_before(vocabulary, start).length;
    *slot_for(vocabulary, vocabulary->texts.data + start, length) = start;
}

static bool double_slots(Vocabulary *vocabulary)
{
    Vocabulary larger = *vocabulary;
    larger.slot_count = MAX(64, 2 * vocabulary->slot_count);
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < vocabulary->slot_count; i++)
        if (vocabulary->slots[i])
            enter(&larger, vocabulary->slots[i]);
    free(vocabulary->slots);
    *vocabulary = larger;
    return true;
}

bool vocabulary_add(Vocabulary *vocabulary, const char *token, int64_t id, Error *error)
{
    size_t length = strlen(token);
    int most = vocabulary->is_lenient ? VOCABULARY_MOST_LENIENT : VOCABULARY_MOST_TOKENS;
    if (id < 0 || id >= most)
        return error_input(error, "the id of the token \"%s\" must be a whole number from 0 to %d",
                           text_excerpt(token).text, most - 1);
    if (!vocabulary->is_lenient && *vocabulary_token(vocabulary, (int32_t)id))
        return error_input(error, "two tokens have the id %d", (int)id);
    if (!vocabulary->is_lenient && (!length || length > VOCABULARY_LONGEST_TOKEN))
        return error_input(error, "token %d must be text of 1 to %d bytes", (int)id,
                           VOCABULARY_LONGEST_TOKEN);
    TokenHeader header = {(uint32_t)length, (int32_t)id};
    buffer_append(&vocabulary->texts, &header, sizeof header);
    uint32_t start = (uint32_t)vocabulary->texts.length;
    buffer_append(&vocabulary->texts, token, length + 1);
    vocabulary->count++;
    if (vocabulary->texts.failed ||
        !RESERVE(vocabulary->starts, vocabulary->capacity, (size_t)id + 1) ||
        (2 * vocabulary->count > vocabulary->slot_count && !double_slots(vocabulary)))
        return error_memory(error);
    for (; vocabulary->size <= (size_t)id; vocabulary->size++)
        vocabulary->starts[vocabulary->size] = 0;
    vocabulary->starts[id] = start;
    if (length)
        enter(vocabulary, start);
    return true;
}

void vocabulary_free(Vocabulary *vocabulary)
{
    buffer_free(&vocabulary->texts);
    free(vocabulary->starts);
    free(vocabulary->slots);
    *vocabulary = (Vocabulary){0};
}

int32_t vocabulary_find(const Vocabulary *vocabulary, const char *text, size_t length)
{
    uint32_t start = vocabulary->slots ? *slot_for(vocabulary, text, length) : 0;
    return start ? header_before(vocabulary, start).id : -1;
}

const char *vocabulary_token(const Vocabulary *vocabulary, int32_t id)
{
    if (id < 0 || (size_t)id >= vocabulary->size || !vocabulary->starts[id])
        return "";
    return vocabulary->texts.data + vocabulary->starts[id];
}

int32_t vocabulary_find_byte(const Vocabulary *vocabulary, uint8_t byte)
{
    static const char digits[] = "0123456789ABCDEF";
    const char token[] = {'<', '0', 'x', digits[byte >> 4], digits[byte & 15], '>'};
    return vocabulary_find(vocabulary, token, sizeof token);
}

/* Printable Latin-1 stands for itself. The other bytes take the characters from U+0100 on. */
enum {
    LOW_STAND_INS = 0x100,
    MIDDLE_STAND_INS = 0x121,
    SOFT_HYPHEN = 0xAD,
    HYPHEN_STAND_IN = 0x143
};

int32_t byte_to_character(uint8_t byte)
{
    if (byte <= ' ')
        return LOW_STAND_INS + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return MIDDLE_STAND_INS + byte - 0x7F;
    return byte == SOFT_HYPHEN ? HYPHEN_STAND_IN : byte;
}

int byte_from_character(int32_t character)
{
    if (character < 0 || character > HYPHEN_STAND_IN)
        return -1;
    if (character < LOW_STAND_INS)
        return byte_to_character((uint8_t)character) == character ? character : -1;
    if (character < MIDDLE_STAND_INS)
        return character - LOW_STAND_INS;
    return character == HYPHEN_STAND_IN ? SOFT_HYPHEN : character - MIDDLE_STAND_INS + 0x7F;
}
