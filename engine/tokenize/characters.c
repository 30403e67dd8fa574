/* The kinds come from a table and not from utf8proc, because the tokenizers library goes by a much
 * older Unicode, and because a run's ids must not change when the system's utf8proc does. */
#include "engine/tokenize/characters.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/text.h"

typedef struct Range {
    int32_t first, last;
    int32_t value;
} Range;

static const Range kinds[] = {
#include "engine/tokenize/characters.inc"
};

/* How far above them lie the small forms of capitals that came after Unicode 13. */
static const Range recent_capitals[] = {
    {0x1C89, 0x1C89, 1},
    {0x2C2F, 0x2C2F, 0x30},
    {0xA7C0, 0xA7C0, 1},
    {0xA7CB, 0xA7CB, 0x264 - 0xA7CB},
    {0xA7CC, 0xA7CC, 1},
    {0xA7CE, 0xA7CE, 1},
    {0xA7D0, 0xA7D0, 1},
    {0xA7D2, 0xA7D2, 1},
    {0xA7D4, 0xA7D4, 1},
    {0xA7D6, 0xA7D6, 1},
    {0xA7D8, 0xA7D8, 1},
    {0xA7DA, 0xA7DA, 1},
    {0xA7DC, 0xA7DC, 0x19B - 0xA7DC},
    {0x10D50, 0x10D65, 0x20},
    {0x16EA0, 0x16EB8, 0x1B},
};

/* Scripts whose letters the tokenizers library is too old to take apart. */
static const Range kept_whole[] = {
    {0x105C0, 0x105FF, true}, {0x11380, 0x113FF, true}, {0x11900, 0x1195F, true},
    {0x16100, 0x1613F, true}, {0x16D40, 0x16D7F, true},
};

enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307, MOST_PARTS = 8 };

static int compare_with_range(const void *key, const void *item)
{
    int32_t character = *(const int32_t *)key;
    const Range *range = item;
    return (character > range->last) - (character < range->first);
}

static int32_t look_up(int32_t character, const Range *ranges, size_t count)
{
    const Range *range = bsearch(&character, ranges, count, sizeof *ranges, compare_with_range);
    return range ? range->value : 0;
}

CharacterKind character_kind(int32_t character)
{
    return character < 0 ? CHARACTER_CONTROL
                         : (CharacterKind)look_up(character, kinds, COUNT_OF(kinds));
}

static void put(Buffer *out, int32_t character)
{
    utf8proc_uint8_t bytes[4];
    buffer_append(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
}

static void put_in_case(const Tidying *tidying, int32_t character, Buffer *out)
{
    if (!tidying->lower_case) {
        put(out, character);
        return;
    }
    int32_t shift = look_up(character, recent_capitals, COUNT_OF(recent_capitals));
    put(out, shift ? character + shift : utf8proc_tolower(character));
    if (character == DOTTED_CAPITAL_I) /* the one capital whose small form is two characters */
        put(out, DOT_ABOVE);
}

/* Marks are not put in canonical order: nearly all that the order would move are dropped here. */
static void put_letter(const Tidying *tidying, int32_t character, Buffer *out)
{
    if (!tidying->strip_accents || look_up(character, kept_whole, COUNT_OF(kept_whole))) {
        put_in_case(tidying, character, out);
        return;
    }
    int32_t parts[MOST_PARTS];
    ssize_t count = utf8proc_decompose_char(character, parts, MOST_PARTS, UTF8PROC_DECOMPOSE, NULL);
    for (ssize_t i = 0; i < MIN(count, MOST_PARTS); i++)
        if (character_kind(parts[i]) != CHARACTER_ACCENT)
            put_in_case(tidying, parts[i], out);
}

static void put_character(const Tidying *tidying, int32_t character, Buffer *out)
{
    CharacterKind kind = character_kind(character);
    if (kind == CHARACTER_SPACE) {
        put(out, ' ');
    } else if (kind == CHARACTER_IDEOGRAPH && tidying->split_ideographs) {
        put(out, ' ');
        put_letter(tidying, character, out);
        put(out, ' ');
    } else if (kind != CHARACTER_CONTROL) {
        put_letter(tidying, character, out);
    }
}

static void put_ascii(const Tidying *tidying, const char *text, size_t length, Buffer *out)
{
    char *to = buffer_extend(out, length);
    int shift = tidying->lower_case ? 'a' - 'A' : 0;
    for (size_t i = 0; to && i < length; i++)
        to[i] = (char)(text[i] + (text[i] >= 'A' && text[i] <= 'Z' ? shift : 0));
}

void characters_tidy(const Tidying *tidying, const char *start, const char *end, Buffer *out)
{
    for (const char *at = start; at < end;) {
        const char *run = at;
        while (at < end && *at >= ' ' && *at <= '~')
            at++;
        if (at > run)
            put_ascii(tidying, run, (size_t)(at - run), out);
        else
            put_character(tidying, text_next(&at), out);
    }
}
