/* BertNormalizer: it drops control codes, makes all spaces plain, and may also put spaces around
 * Chinese characters, strip accents and lower the case.
 *
 * The kinds of characters come from a table, and not from utf8proc. The tokenizers library goes by
 * a much older Unicode, and a run's ids must not change when the system's utf8proc does. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

/* The flags in the step's mode. */
enum { LOWERCASE = 1, STRIP_ACCENTS = 2, SPLIT_IDEOGRAPHS = 4 };

typedef struct Range {
    int32_t first, last;
    int32_t value;
} Range;

static const Range kinds[] = {
#include "engine/tokenize/pipeline/steps/bert_characters.inc"
};

/* The capitals that were added after Unicode 13, each with the distance to its lower case. */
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

/* Writing systems that are too new for the tokenizers library, which does not decompose their
 * letters. */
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

CharacterKind bert_character_kind(int32_t character)
{
    return (CharacterKind)look_up(character, kinds, COUNT_OF(kinds));
}

bool bert_normalizer_read(Step *step, Error *error)
{
    bool lower = json_flag_at(step->json, "lowercase", true);
    step->mode = (lower ? LOWERCASE : 0) |
                 (json_flag_at(step->json, "strip_accents", lower) ? STRIP_ACCENTS : 0) |
                 (json_flag_at(step->json, "handle_chinese_chars", true) ? SPLIT_IDEOGRAPHS : 0);
    return json_flag_at(step->json, "clean_text", true) ||
           error_input(error, "clean_text must be true");
}

/* The UTF-8 that one character becomes. There is room for two characters a part, and two spaces. */
typedef struct Replacement {
    uint8_t bytes[4 * (2 * MOST_PARTS + 2)];
    size_t length;
} Replacement;

static void put(Replacement *out, int32_t character)
{
    out->length += (size_t)utf8proc_encode_char(character, out->bytes + out->length);
}

static void put_in_case(int flags, int32_t character, Replacement *out)
{
    if (!(flags & LOWERCASE)) {
        put(out, character);
        return;
    }
    int32_t shift = look_up(character, recent_capitals, COUNT_OF(recent_capitals));
    put(out, shift ? character + shift : utf8proc_tolower(character));
    if (character == DOTTED_CAPITAL_I) /* the one capital whose small form is two characters */
        put(out, DOT_ABOVE);
}

/* Marks are not sorted into canonical order, because nearly all that would move are dropped
 * here. */
static void put_letter(int flags, int32_t character, Replacement *out)
{
    if (!(flags & STRIP_ACCENTS) || look_up(character, kept_whole, COUNT_OF(kept_whole))) {
        put_in_case(flags, character, out);
        return;
    }
    int32_t parts[MOST_PARTS];
    ssize_t count = utf8proc_decompose_char(character, parts, MOST_PARTS, UTF8PROC_DECOMPOSE, NULL);
    for (ssize_t i = 0; i < MIN(count, MOST_PARTS); i++)
        if (bert_character_kind(parts[i]) != CHARACTER_ACCENT)
            put_in_case(flags, parts[i], out);
}

static void put_character(int flags, int32_t character, Replacement *out)
{
    CharacterKind kind = bert_character_kind(character);
    if (kind == CHARACTER_SPACE) {
        put(out, ' ');
    } else if (kind == CHARACTER_IDEOGRAPH && flags & SPLIT_IDEOGRAPHS) {
        put(out, ' ');
        put_letter(flags, character, out);
        put(out, ' ');
    } else if (kind != CHARACTER_CONTROL) {
        put_letter(flags, character, out);
    }
}

static void keep_ascii(int flags, AlignedText run, Draft *out)
{
    size_t start = out->bytes.length;
    draft_keep(out, run);
    char *kept = out->bytes.data;
    for (size_t i = start, end = flags & LOWERCASE ? out->bytes.length : 0; i < end; i++)
        kept[i] = (char)(kept[i] + (kept[i] >= 'A' && kept[i] <= 'Z' ? 'a' - 'A' : 0));
}

bool bert_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    (void)encoding;
    for (size_t at = 0, end = 0; at < text.length; at = end) {
        while (end < text.length && text.bytes[end] >= ' ' && text.bytes[end] <= '~')
            end++;
        if (end > at) {
            keep_ascii(step->mode, aligned_part(text, at, end), out);
            continue;
        }
        Replacement new;
        new.length = 0;
        put_character(step->mode, aligned_next(text, &end), &new);
        draft_insert(out, (const char *)new.bytes, new.length, text, at);
    }
    return true;
}
