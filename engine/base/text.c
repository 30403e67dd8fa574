#include "engine/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <utf8proc.h>

#include "engine/base/memory.h"

enum { LONGEST_COMPARED = 63, EXCERPT_BYTES = 60 };

static void drop_split_character(char *text, size_t length)
{
    size_t start = length;
    while (start > 0 && ((unsigned char)text[start - 1] & 0xC0) == 0x80)
        start--;
    if (start > 0 && length - start + 1 < (size_t)utf8proc_utf8class[(uint8_t)text[start - 1]])
        text[start - 1] = '\0';
}

void text_vformat(char *out, size_t size, const char *format, va_list arguments)
{
    int length = vsnprintf(out, size, format, arguments);
    if (size > 0 && length > 0 && (size_t)length >= size)
        drop_split_character(out, size - 1);
}

void text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(out, size, format, arguments);
    va_end(arguments);
}

void text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(out + used, size - used, format, arguments);
    va_end(arguments);
}

Label text_label(const char *format, ...)
{
    Label label;
    va_list arguments;
    va_start(arguments, format);
    text_vformat(label.text, sizeof label.text, format, arguments);
    va_end(arguments);
    return label;
}

int32_t text_next(const char **text)
{
    const uint8_t *bytes = (const uint8_t *)*text;
    int32_t character;
    utf8proc_ssize_t length = utf8proc_iterate(bytes, (ssize_t)strnlen(*text, 4), &character);
    *text += MAX(length, 1);
    return length > 0 ? character : -(int32_t)bytes[0];
}

bool text_is_control(int32_t character)
{
    bool reorders = (character >= 0x2028 && character <= 0x202E) ||
                    (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7F && character < 0xA0) || reorders;
}

void text_printable(char *out, size_t size, const char *text)
{
    size_t used = 0;
    while (*text) {
        const char *piece = text;
        int32_t character = text_next(&text);
        size_t length = (size_t)(text - piece);
        Label escape;
        if (text_is_control(character)) {
            unsigned code = (unsigned)(character < 0 ? -character : character);
            escape = code == '\n'  ? text_label("\\n")
                     : code > 0xFF ? text_label("\\u%04x", code)
                                   : text_label("\\x%02x", code);
            piece = escape.text;
            length = strlen(piece);
        }
        if (used + length >= size)
            break;
        memcpy(out + used, piece, length);
        used += length;
    }
    out[used] = '\0';
}

Label text_excerpt(const char *text)
{
    Label label;
    text_format(label.text, EXCERPT_BYTES + 1, "%s", text);
    if (strnlen(text, EXCERPT_BYTES + 1) > EXCERPT_BYTES)
        text_append(label.text, sizeof label.text, "...");
    return label;
}

char *text_trim(char *text)
{
    static const char no_break_space[] = "\xC2\xA0";
    while (isspace((unsigned char)*text) || text_starts_with(text, no_break_space))
        text += *text == no_break_space[0] ? 2 : 1;
    for (size_t length = strlen(text); length > 0; text[length] = '\0') {
        if (isspace((unsigned char)text[length - 1]))
            length--;
        else if (length >= 2 && text_equal(text + length - 2, no_break_space))
            length -= 2;
        else
            break;
    }
    return text;
}

void text_plain_spaces(char *text)
{
    for (const char *from = text; (*text = *from++); text++) {
        if (*text == '\xC2' && *from == '\xA0') {
            *text = ' ';
            from++;
        }
    }
}

static bool is_space(int32_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= 0x1F) || c == 0x85 ||
           c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 ||
           c == 0x202F || c == 0x205F || c == 0x3000;
}

const char *text_word(const char **text, size_t *length)
{
    const char *word = *text;
    for (*length = 0; **text;) {
        if (!is_space(text_next(text)))
            *length = (size_t)(*text - word);
        else if (*length)
            break;
        else
            word = *text;
    }
    return *length ? word : NULL;
}

const char *text_line(const char **text, int *length)
{
    const char *line = *text;
    if (!line || !*line)
        return NULL;
    const char *end = strchrnul(line, '\n');
    *length = (int)(end - line);
    *text = end + (*end == '\n');
    return line;
}

bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && text_equal(text + length - end_length, end);
}

bool text_among(const char *word, const char *choices)
{
    size_t wanted = strlen(word);
    for (;;) {
        size_t length = strcspn(choices, "|");
        if (length == wanted && strncmp(choices, word, length) == 0)
            return true;
        if (!choices[length])
            return false;
        choices += length + 1;
    }
}

/* The edit distance between two names, ignoring case. Swapping neighbours counts as one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
                best = MIN(cost[i - 1][j - 1] + differ, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(Nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->wanted, candidate);
    size_t length = strlen(nearest->wanted);
    bool close = distance <= MAX(1, length / 3) && distance < length;
    bool part = length >= 3 && strcasestr(candidate, nearest->wanted);
    if ((close || part) && (!nearest->found || distance < nearest->distance)) {
        nearest->found = candidate;
        nearest->distance = distance;
    }
}
