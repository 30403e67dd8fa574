/* Strings that remember where each of their bytes came from. */
#include <utf8proc.h>

#include "engine/template/value.h"

enum { FIRST_CAPACITY = 32, SCANNED_PER_STEP = 8 };

void writer_add(Writer *writer, Value string)
{
    size_t length = writer->length;
    if (!string.length)
        return;
    if (string.length >= writer->capacity - length) {
        size_t capacity = MAX(length + string.length + FIRST_CAPACITY, 2 * writer->capacity);
        char *text = context_alloc(writer->context, capacity, 1);
        Origin *origins = context_alloc(writer->context, capacity, sizeof *origins);
        if (length) {
            memcpy(text, writer->text, length);
            memcpy(origins, writer->origins, length * sizeof *origins);
        }
        *writer = (Writer){writer->context, text, origins, length, capacity};
    }
    memcpy(writer->text + length, string.text, string.length);
    if (string.origins)
        memcpy(writer->origins + length, string.origins, string.length * sizeof(Origin));
    writer->length += string.length;
}

void writer_put(Writer *writer, const char *text)
{
    writer_add(writer, value_string(text));
}

void writer_character(Writer *writer, int32_t character, Origin origin)
{
    uint8_t bytes[4];
    Origin origins[4] = {origin, origin, origin, origin};
    size_t length = (size_t)utf8proc_encode_char(character, bytes);
    writer_add(writer, (Value){VALUE_STRING, length, .text = (char *)bytes, .origins = origins});
}

Value writer_string(const Writer *writer)
{
    return (Value){VALUE_STRING, writer->length, .text = writer->text ? writer->text : "",
                   .origins = writer->origins};
}

Value string_part(Value string, size_t start, size_t end)
{
    return (Value){VALUE_STRING, end - start, .text = string.text + start,
                   .origins = string.origins ? string.origins + start : NULL,
                   .is_markup = string.is_markup};
}

int32_t string_next(Value string, size_t *at)
{
    int32_t character;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)string.text + *at,
                                               (utf8proc_ssize_t)(string.length - *at), &character);
    *at += (size_t)MAX(length, 1);
    return character;
}

size_t string_find(Context *context, Value string, Value part, size_t from)
{
    const char *found = memmem(string.text + from, string.length - from, part.text, part.length);
    size_t at = found ? (size_t)(found - string.text) : string.length;
    context_spend(context, 1 + (at - from + part.length) / SCANNED_PER_STEP);
    return found ? at : SIZE_MAX;
}

static bool continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t string_length(Context *context, Value string)
{
    size_t count = 0;
    context_spend(context, string.length / SCANNED_PER_STEP);
    for (size_t i = 0; i < string.length; i++)
        count += !continues(string.text[i]);
    return count;
}

bool character_is_space(int32_t character)
{
    const utf8proc_property_t *is = utf8proc_get_property(character);
    return is->category == UTF8PROC_CATEGORY_ZS || is->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           is->bidi_class == UTF8PROC_BIDI_CLASS_B || is->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

/* Whether the character at *at is one to strip. Steps past it. */
static bool strips(Context *context, Value string, Value characters, size_t *at)
{
    size_t start = *at;
    int32_t character = string_next(string, at);
    context_spend(context, 1);
    if (!value_is_given(characters))
        return character_is_space(character);
    return string_find(context, characters, string_part(string, start, *at), 0) != SIZE_MAX;
}

Value string_strip(Context *context, Value string, Value characters, Side side)
{
    size_t start = 0, end = string.length;
    if (value_is_given(characters))
        value_need_string(context, characters, "strip");
    for (size_t at = 0; side & SIDE_LEFT && at < end && strips(context, string, characters, &at);)
        start = at;
    while (side & SIDE_RIGHT && end > start) {
        size_t last = end - 1;
        while (last > start && continues(string.text[last]))
            last--;
        if (!strips(context, string, characters, &(size_t){last}))
            break;
        end = last;
    }
    return string_part(string, start, end);
}
