/* The Precompiled normalizer: SentencePiece's table of replacements. The table has a size in four
 * bytes, then a double-array trie of that size, then the replacements, each ending in a NUL. */
#include <nettle/base64.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

enum { UNIT = 4, LONGEST_WHOLE_GRAPHEME = 5 };
#define HAS_LEAF 0x100U
#define WIDE_OFFSET 0x200U
#define IS_LEAF 0x80000000U

static uint32_t number_at(const Buffer *table, size_t index)
{
    const uint8_t *at = (const uint8_t *)table->data + UNIT * index;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

bool precompiled_read(Step *step, Error *error)
{
    const char *text = json_text_at(step->json, "precompiled_charsmap");
    Buffer *table = &step->table;
    size_t length = BASE64_DECODE_LENGTH(strlen(text));
    if (!buffer_extend(table, length))
        return error_memory(error);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    bool ok = base64_decode_update(&decoder, &length, (uint8_t *)table->data, strlen(text), text) &&
              base64_decode_final(&decoder) && length >= UNIT;
    size_t texts = ok ? UNIT + (size_t)number_at(table, 0) : 0;
    if (!ok || texts > length ||
        aligned_valid_length(table->data + texts, length - texts) < length - texts)
        return error_input(error, "precompiled_charsmap is damaged");
    buffer_truncate(table, length);
    return true;
}

/* A place outside the trie reads as a unit that matches no byte. */
static uint32_t unit_at(const Buffer *table, size_t place)
{
    return place < number_at(table, 0) / UNIT ? number_at(table, place + 1) : UINT32_MAX;
}

static uint32_t offset_of(uint32_t unit)
{
    return unit >> 10 << (unit & WIDE_OFFSET ? 8 : 0);
}

/* The replacement for the shortest start of `text` that has one, or NULL. */
static const char *look_up(const Buffer *table, AlignedText text)
{
    uint32_t place = offset_of(unit_at(table, 0));
    for (size_t i = 0; i < text.length && text.bytes[i]; i++) {
        place ^= (uint8_t)text.bytes[i];
        uint32_t unit = unit_at(table, place);
        if ((unit & (IS_LEAF | 0xFF)) != (uint8_t)text.bytes[i])
            return NULL;
        place ^= offset_of(unit);
        if (!(unit & HAS_LEAF))
            continue;
        size_t at = UNIT + (size_t)number_at(table, 0) + (unit_at(table, place) & ~IS_LEAF);
        bool sound = at < table->length && ((uint8_t)table->data[at] & 0xC0) != 0x80 &&
                     strnlen(table->data + at, LONGEST_INSERT + 1) <= LONGEST_INSERT;
        return sound ? table->data + at : NULL;
    }
    return NULL;
}

static size_t grapheme_end(AlignedText text, size_t at)
{
    int32_t state = 0, last = aligned_next(text, &at);
    for (size_t next = at; at < text.length; at = next) {
        int32_t character = aligned_next(text, &next);
        bool plain = last < 0x80 && character < 0x80 && last != '\r';
        if (plain || utf8proc_grapheme_break_stateful(last, character, &state))
            break;
        last = character;
    }
    return at;
}

/* As in the tokenizers library, a short grapheme is replaced whole if the table has it. Any other
 * grapheme is replaced a character at a time. */
bool precompiled_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    (void)encoding;
    size_t done = 0;
    for (size_t at = 0, next, end = 0; at < text.length; at = next) {
        const char *new = NULL;
        if (at == end) {
            next = end = grapheme_end(text, at);
            if (end - at <= LONGEST_WHOLE_GRAPHEME)
                new = look_up(&step->table, aligned_part(text, at, end));
        }
        if (!new) {
            next = at;
            aligned_next(text, &next);
            new = look_up(&step->table, aligned_part(text, at, next));
        }
        if (new) {
            draft_keep(out, aligned_part(text, done, at));
            draft_replace(out, aligned_part(text, at, next), new, strlen(new));
            done = next;
        }
    }
    draft_keep(out, aligned_part(text, done, text.length));
    return true;
}
