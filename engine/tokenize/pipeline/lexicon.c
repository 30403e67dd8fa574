#include "engine/tokenize/pipeline/lexicon.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/base/text.h"

typedef struct LexiconEntry {
    uint32_t start, length; /* in `texts`; the length is 0 for an id with no token */
} LexiconEntry;

/* The slot that holds the token, or the empty one where it belongs. */
static uint32_t *slot_for(const Lexicon *lexicon, const char *text, size_t length)
{
    for (size_t at = random_bits(crc32c(0, text, length), 0);; at++) {
        uint32_t *slot = &lexicon->slots[at & (lexicon->slot_count - 1)];
        if (!*slot)
            return slot;
        LexiconEntry entry = lexicon->entries[*slot - 1];
        if (entry.length == length && memcmp(lexicon->texts.data + entry.start, text, length) == 0)
            return slot;
    }
}

static void enter(Lexicon *lexicon, uint32_t id)
{
    LexiconEntry entry = lexicon->entries[id];
    *slot_for(lexicon, lexicon->texts.data + entry.start, entry.length) = id + 1;
}

static bool double_slots(Lexicon *lexicon)
{
    Lexicon larger = *lexicon;
    larger.slot_count = MAX(64, 2 * lexicon->slot_count);
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < lexicon->slot_count; i++)
        if (lexicon->slots[i])
            enter(&larger, lexicon->slots[i] - 1);
    free(lexicon->slots);
    *lexicon = larger;
    return true;
}

bool lexicon_add(Lexicon *lexicon, const char *token, int64_t id, Error *error)
{
    size_t length = strlen(token);
    if (id < 0 || id >= LEXICON_MOST_TOKENS)
        return error_input(error, "the id of the token \"%s\" must be a whole number from 0 to %d",
                           text_excerpt(token).text, LEXICON_MOST_TOKENS - 1);
    if (!length || length > LEXICON_LONGEST_TOKEN)
        return error_input(error, "token %d must be text of 1 to %d bytes", (int)id,
                           LEXICON_LONGEST_TOKEN);
    if (*lexicon_token(lexicon, (int32_t)id))
        return error_input(error, "two tokens have the id %d", (int)id);
    if ((2 * lexicon->count >= lexicon->slot_count && !double_slots(lexicon)) ||
        !RESERVE(lexicon->entries, lexicon->capacity, (size_t)id + 1))
        return error_memory(error);
    for (; lexicon->size <= (size_t)id; lexicon->size++)
        lexicon->entries[lexicon->size] = (LexiconEntry){0};
    size_t start = lexicon->texts.length;
    buffer_append(&lexicon->texts, token, length + 1);
    if (lexicon->texts.failed)
        return error_memory(error);
    lexicon->entries[id] = (LexiconEntry){(uint32_t)start, (uint32_t)length};
    enter(lexicon, (uint32_t)id);
    lexicon->count++;
    return true;
}

void lexicon_free(Lexicon *lexicon)
{
    buffer_free(&lexicon->texts);
    free(lexicon->entries);
    free(lexicon->slots);
    *lexicon = (Lexicon){0};
}

int32_t lexicon_find(const Lexicon *lexicon, const char *text, size_t length)
{
    if (!lexicon->slots || length > LEXICON_LONGEST_TOKEN)
        return -1;
    return (int32_t)*slot_for(lexicon, text, length) - 1;
}

const char *lexicon_token(const Lexicon *lexicon, int32_t id)
{
    if (id < 0 || (size_t)id >= lexicon->size || !lexicon->entries[id].length)
        return "";
    return lexicon->texts.data + lexicon->entries[id].start;
}

int32_t lexicon_find_byte(const Lexicon *lexicon, uint8_t byte)
{
    static const char digits[] = "0123456789ABCDEF";
    const char token[] = {'<', '0', 'x', digits[byte >> 4], digits[byte & 15], '>'};
    return lexicon_find(lexicon, token, sizeof token);
}

/* Printable Latin-1 stands for itself. The other bytes take the characters from U+0100 on. */
enum { LOW_LETTERS = 0x100, MIDDLE_LETTERS = 0x121, SOFT_HYPHEN = 0xAD, HYPHEN_LETTER = 0x143 };

int32_t byte_to_letter(uint8_t byte)
{
    if (byte <= ' ')
        return LOW_LETTERS + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return MIDDLE_LETTERS + byte - 0x7F;
    return byte == SOFT_HYPHEN ? HYPHEN_LETTER : byte;
}

int byte_from_letter(int32_t letter)
{
    if (letter < 0 || letter > HYPHEN_LETTER)
        return -1;
    if (letter < LOW_LETTERS)
        return byte_to_letter((uint8_t)letter) == letter ? letter : -1;
    if (letter < MIDDLE_LETTERS)
        return letter - LOW_LETTERS;
    return letter == HYPHEN_LETTER ? SOFT_HYPHEN : letter - MIDDLE_LETTERS + 0x7F;
}
