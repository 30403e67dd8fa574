#include "engine/tokenize/pipeline/aligned_text.h"

#include <utf8proc.h>

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

int32_t aligned_next(AlignedText text, size_t *at)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes + *at;
    int32_t character = *bytes;
    *at += character < 0x80
               ? 1
               : (size_t)utf8proc_iterate(bytes, (ssize_t)(text.length - *at), &character);
    return character;
}

int32_t aligned_previous(AlignedText text, size_t *at)
{
    do
        --*at;
    while (continues_character(text.bytes[*at]));
    return aligned_next(text, &(size_t){*at});
}

bool character_is_white_space(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

size_t aligned_after_spaces(AlignedText text, size_t at)
{
    for (size_t next = at; at < text.length && character_is_white_space(aligned_next(text, &next));)
        at = next;
    return at;
}

size_t aligned_before_spaces(AlignedText text, size_t at)
{
    for (size_t next = at; at > 0 && character_is_white_space(aligned_previous(text, &next));)
        at = next;
    return at;
}

TokenSpan aligned_origin(AlignedText text, size_t start, size_t end)
{
    if (text.origins)
        return (TokenSpan){text.origins[start].start, text.origins[end - 1].end};
    while (continues_character(text.bytes[start]))
        start--;
    while (end < text.length && continues_character(text.bytes[end]))
        end++;
    return (TokenSpan){(uint32_t)(text.offset + start), (uint32_t)(text.offset + end)};
}

size_t aligned_valid_length(const char *bytes, size_t length)
{
    unsigned char bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < length; i++)
        bits |= (unsigned char)bytes[i];
    size_t at = bits < 0x80 ? length : 0; /* ASCII needs no decoding */
    while (at < length) {
        const uint8_t *next = (const uint8_t *)bytes + at;
        int32_t character;
        ssize_t taken =
            *next < 0x80 ? 1 : utf8proc_iterate(next, (ssize_t)(length - at), &character);
        if (taken < 0)
            break;
        at += (size_t)taken;
    }
    return at;
}

void draft_begin(Draft *draft, AlignedText old, bool keeps_origins)
{
    buffer_truncate(&draft->bytes, 0);
    buffer_truncate(&draft->origins, 0);
    draft->keeps_origins = keeps_origins;
    draft->offset = old.offset;
}

/* Makes room for more origins. Returns NULL if the draft keeps none. */
static TokenSpan *more_origins(Draft *draft, size_t count)
{
    return draft->keeps_origins
               ? (TokenSpan *)buffer_extend(&draft->origins, count * sizeof(TokenSpan))
               : NULL;
}

void draft_keep(Draft *draft, AlignedText part)
{
    buffer_append(&draft->bytes, part.bytes, part.length);
    TokenSpan *origins = more_origins(draft, part.length);
    for (size_t i = 0; origins && i < part.length; i++)
        origins[i] = aligned_origin(part, i, i + 1);
}

void draft_insert(Draft *draft, const char *text, size_t length, AlignedText old, size_t at)
{
    buffer_append(&draft->bytes, text, length);
    TokenSpan *origins = more_origins(draft, length);
    for (size_t i = 0; origins && i < length; i++)
        origins[i] = aligned_origin(old, at, at + 1);
}

void draft_replace(Draft *draft, AlignedText old, const char *text, size_t length)
{
    AlignedText new = {.bytes = text, .length = length};
    for (size_t start = 0, end = 0, at = 0; start < length; start = end) {
        aligned_next(new, &end);
        draft_insert(draft, text + start, end - start, old, MIN(at, old.length - 1));
        if (at < old.length)
            aligned_next(old, &at);
    }
}

bool draft_finish(const Draft *draft, AlignedText *text, Error *error)
{
    if (draft->bytes.failed || draft->origins.failed)
        return error_memory(error);
    if (draft->bytes.length > INT32_MAX)
        return error_input(error, "the tokenizer makes the text longer than 2 GiB");
    *text = (AlignedText){draft->bytes.data ? draft->bytes.data : "", draft->bytes.length,
                          (const TokenSpan *)draft->origins.data, draft->offset};
    return true;
}

void draft_free(Draft *draft)
{
    buffer_free(&draft->bytes);
    buffer_free(&draft->origins);
}
