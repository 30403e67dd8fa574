#include "engine/data/sheet/workbook/strings.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/text.h"

enum { ESCAPE_BYTES = sizeof "_x000D_" - 1 };

/* The character that an escape at `text` stands for, or 0. */
static int32_t escaped(const char *text)
{
    if (!text_starts_with(text, "_x") || strspn(text + 2, "0123456789ABCDEFabcdef") != 4 ||
        text[ESCAPE_BYTES - 1] != '_')
        return 0;
    int32_t character = (int32_t)strtol(text + 2, NULL, 16);
    return utf8proc_codepoint_valid(character) ? character : 0;
}

void strings_add(Strings *strings, const char *text)
{
    while (*text) {
        uint8_t bytes[4];
        int32_t character = escaped(text);
        size_t length = character ? ESCAPE_BYTES : 1 + strcspn(text + 1, "_");
        if (character)
            buffer_append(&strings->text, bytes, (size_t)utf8proc_encode_char(character, bytes));
        else
            buffer_append(&strings->text, text, length);
        text += length;
    }
}

void strings_start_tag(Strings *strings, const char *name)
{
    strings->in_phonetic |= text_equal(name, "rPh");
}

void strings_end_tag(Strings *strings, const char *name, const char *text)
{
    strings->in_phonetic &= !text_equal(name, "rPh");
    if (!strings->in_phonetic && text_equal(name, "t"))
        strings_add(strings, text);
}

size_t strings_finish(Strings *strings)
{
    size_t start = strings->open;
    buffer_append(&strings->text, "", 1);
    strings->open = strings->text.length;
    return start;
}

static bool start(void *context, const char *name, const char **attributes, Error *error)
{
    (void)attributes, (void)error;
    strings_start_tag(context, name);
    return true;
}

static bool end(void *context, const char *name, const char *text, Error *error)
{
    Strings *strings = context;
    strings_end_tag(strings, name, text);
    if (!text_equal(name, "si"))
        return true;
    if (!RESERVE(strings->starts, strings->capacity, strings->count + 1))
        return error_memory(error);
    strings->starts[strings->count++] = strings_finish(strings);
    return !strings->text.failed || error_memory(error);
}

bool strings_read_shared(Strings *strings, Package *package, const char *member, Error *error)
{
    return xml_walk(package, member, (XmlVisitor){start, end, strings}, error);
}

void strings_free(Strings *strings)
{
    buffer_free(&strings->text);
    free(strings->starts);
}
