#include "engine/tokenize/pipeline/passage.h"

#include <utf8proc.h>

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

int32_t passage_next(Passage passage, size_t *at)
{
    const uint8_t *bytes = (const uint8_t *)passage.bytes + *at;
    int32_t character = *bytes;
    *at += character < 0x80
               ? 1
               : (size_t)utf8proc_iterate(bytes, (ssize_t)(passage.length - *at), &character);
    return character;
}

int32_t passage_previous(Passage passage, size_t *at)
{
    do
        --*at;
    while (continues_character(passage.bytes[*at]));
    return passage_next(passage, &(size_t){*at});
}

/* Unicode's White_Space. */
static bool is_space(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

size_t passage_after_spaces(Passage passage, size_t at)
{
    for (size_t next = at; at < passage.length && is_space(passage_next(passage, &next));)
        at = next;
    return at;
}

size_t passage_before_spaces(Passage passage, size_t at)
{
    for (size_t next = at; at > 0 && is_space(passage_previous(passage, &next));)
        at = next;
    return at;
}

TokenSpan passage_origin(Passage passage, size_t start, size_t end)
{
    if (passage.origins)
        return (TokenSpan){passage.origins[start].start, passage.origins[end - 1].end};
    while (continues_character(passage.bytes[start]))
        start--;
    while (end < passage.length && continues_character(passage.bytes[end]))
        end++;
    return (TokenSpan){(uint32_t)(passage.offset + start), (uint32_t)(passage.offset + end)};
}

size_t passage_valid_length(const char *bytes, size_t length)
{
    size_t at = 0;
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

void draft_begin(Draft *draft, Passage old, bool traced)
{
    buffer_truncate(&draft->bytes, 0);
    buffer_truncate(&draft->origins, 0);
    draft->traced = traced;
    draft->offset = old.offset;
}

/* NULL if none are kept. */
static TokenSpan *more_origins(Draft *draft, size_t count)
{
    return draft->traced ? (TokenSpan *)buffer_extend(&draft->origins, count * sizeof(TokenSpan))
                         : NULL;
}

void draft_keep(Draft *draft, Passage part)
{
    buffer_append(&draft->bytes, part.bytes, part.length);
    TokenSpan *origins = more_origins(draft, part.length);
    for (size_t i = 0; origins && i < part.length; i++)
        origins[i] = passage_origin(part, i, i + 1);
}

void draft_insert(Draft *draft, const char *text, size_t length, Passage old, size_t at)
{
    buffer_append(&draft->bytes, text, length);
    TokenSpan *origins = more_origins(draft, length);
    for (size_t i = 0; origins && i < length; i++)
        origins[i] = passage_origin(old, at, at + 1);
}

void draft_replace(Draft *draft, Passage old, const char *text, size_t length)
{
    Passage new = {.bytes = text, .length = length};
    for (size_t start = 0, end = 0, at = 0; start < length; start = end) {
        passage_next(new, &end);
        draft_insert(draft, text + start, end - start, old, MIN(at, old.length - 1));
        if (at < old.length)
            passage_next(old, &at);
    }
}

bool draft_finish(const Draft *draft, Passage *passage, Error *error)
{
    if (draft->bytes.failed || draft->origins.failed)
        return error_memory(error);
    if (draft->bytes.length > INT32_MAX)
        return error_input(error, "the tokenizer makes the text longer than 2 GiB");
    *passage = (Passage){draft->bytes.data ? draft->bytes.data : "", draft->bytes.length,
                         (const TokenSpan *)draft->origins.data, draft->offset};
    return true;
}

void draft_free(Draft *draft)
{
    buffer_free(&draft->bytes);
    buffer_free(&draft->origins);
}
