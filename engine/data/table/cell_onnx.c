#include "engine/data/table/cell_onnx.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/number.h"
#include "engine/base/path.h"
#include "engine/data/values/cell.h"

enum { UNKNOWN = -1, NOT_EXACT = -2 };

OnnxNumber cell_onnx_number(Onnx *onnx, const char *name, const char *meaning,
                            const DataSettings *data, const Notation *notation, double replacement)
{
    OnnxValue x =
        onnx_input(onnx, name, ONNX_DOUBLE, path_format("%s; NaN if missing", meaning).text);
    OnnxValue missing =
        ONNX(onnx, "Not",
             ONNX(onnx, "Less", ONNX(onnx, "Abs", x), onnx_double(onnx, CELL_LARGEST_NUMBER)));
    double marker;
    for (size_t i = 0; i < data->missing.count; i++)
        if (number_parse(data->missing.items[i], &marker))
            missing = ONNX(onnx, "Or", missing, ONNX(onnx, "Equal", x, onnx_double(onnx, marker)));
    if (notation->has_marker)
        missing =
            ONNX(onnx, "Or", missing, ONNX(onnx, "Equal", x, onnx_double(onnx, notation->marker)));
    return (OnnxNumber){ONNX(onnx, "Where", missing, onnx_double(onnx, replacement), x), missing};
}

static OnnxValue string_constant(Onnx *onnx, const char *text)
{
    return onnx_constant(onnx, ONNX_STRING, 1, 1, &text);
}

static bool any_has(const Dictionary *words, const char *part)
{
    for (size_t i = 0; i < words->count; i++)
        if (strstr(words->words[i], part))
            return true;
    return false;
}

/* Does what text_plain_spaces and text_trim do. ONNX trims only plain spaces, so other white space
 * is first turned into those, unless it is part of a known word. */
static OnnxValue trimmed(Onnx *onnx, OnnxValue x, const Dictionary *words)
{
    static const char *const other_spaces[] = {"\xC2\xA0", "\t", "\n", "\r"};
    /* One more row, which is dropped at the end, makes sure that there is always a piece. */
    x = ONNX(onnx, "Concat", x, string_constant(onnx, "word"));
    onnx_set_integer(onnx, "axis", 0);
    OnnxValue space = string_constant(onnx, " "),
              empty = ONNX(onnx, "Expand", string_constant(onnx, ""), ONNX(onnx, "Shape", x));
    for (size_t i = 0; i < COUNT_OF(other_spaces); i++) {
        if (any_has(words, other_spaces[i]))
            continue;
        OnnxValue pieces = onnx_split_strings(onnx, x, other_spaces[i]);
        x = onnx_join_strings(onnx, empty, ONNX(onnx, "StringConcat", pieces, space));
    }
    /* With no delimiter and no cut, the only piece is the trimmed text. */
    x = onnx_split_strings(onnx, x, "");
    onnx_set_integer(onnx, "maxsplit", 0);
    return ONNX(onnx, "Slice", onnx_reshape(onnx, x, 1),
                onnx_constant(onnx, ONNX_INT64, 0, 1, &(int64_t){0}),
                onnx_constant(onnx, ONNX_INT64, 0, 1, &(int64_t){-1}));
}

/* ONNX can neither normalise Unicode nor parse, so a word's other spellings are listed with it. */
typedef struct Keys {
    Onnx *onnx;
    Dictionary texts;
    Buffer numbers; /* int64_t */
} Keys;

static void add_key(Keys *keys, const char *text, int64_t number)
{
    size_t known = keys->texts.count, at = dictionary_add(&keys->texts, text);
    if (at == known)
        buffer_append(&keys->numbers, &number, sizeof number);
    if (at == DICTIONARY_ABSENT || keys->numbers.failed)
        onnx_fail(keys->onnx);
}

static OnnxValue look_up(Keys *keys, OnnxValue x, int64_t otherwise)
{
    return onnx_look_up(keys->onnx, x, ONNX_STRING, keys->texts.words,
                        (const int64_t *)keys->numbers.data, keys->texts.count, otherwise);
}

typedef enum Capitals {
    CAPITALS_NONE,
    CAPITALS_FIRST,
    CAPITALS_OF_WORDS,
    CAPITALS_ALL,
    CAPITALS_KINDS
} Capitals;

static Path capitalised(const char *word, Capitals capitals)
{
    Path spelt = {""};
    size_t length = 0;
    for (int32_t before = 0; *word && length + 5 < sizeof spelt.text;) {
        int32_t c = text_next(&word);
        bool capital = capitals == CAPITALS_ALL || (capitals && !before) ||
                       (capitals == CAPITALS_OF_WORDS && (before == ' ' || before == '-'));
        int32_t shown = c < 0 ? '?' : capital ? utf8proc_toupper(c) : c;
        length += (size_t)utf8proc_encode_char(shown, (uint8_t *)spelt.text + length);
        before = c;
    }
    return spelt;
}

/* Adds a text with its ASCII letters in lower case, which is how the graph will look it up. */
static void add_lowered(Keys *lower, const char *text, int64_t number)
{
    Path spelt = path_format("%s", text);
    for (char *c = spelt.text; *c; c++)
        *c = (char)((unsigned char)*c < 0x80 ? tolower(*c) : *c);
    add_key(lower, spelt.text, number);
}

/* Adds a spelling with its accents composed (NFC), and with them decomposed (NFD). */
static void add_both_forms(Keys *lower, const char *spelling, int64_t number)
{
    uint8_t *forms[] = {utf8proc_NFC((const uint8_t *)spelling),
                        utf8proc_NFD((const uint8_t *)spelling)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        add_lowered(lower, forms[i] ? (const char *)forms[i] : spelling, number);
        free(forms[i]);
    }
}

static int64_t number_among(const Dictionary *words, const char *word)
{
    size_t number = dictionary_find(words, word);
    return number == DICTIONARY_ABSENT ? UNKNOWN : (int64_t)number;
}

static void add_word(Keys *exact, Keys *lower, const char *word, int64_t number)
{
    size_t length = strlen(word), sign = *word == '-';
    bool folds = lower && length > 1 && length < sizeof(Label), ascii = true;
    for (size_t i = 0; i < length; i++)
        ascii &= (unsigned char)word[i] < 0x80;
    for (Capitals capitals = 0; folds && capitals < (ascii ? 1 : CAPITALS_KINDS); capitals++)
        add_both_forms(lower, capitalised(word, capitals).text, number);
    if (!folds)
        add_key(exact, word, number);
    if (length > sign && length < 20 && !word[sign + strspn(word + sign, "0123456789")])
        add_key(exact, text_label("%s.0", word).text, number);
}

OnnxValue cell_onnx_word(Onnx *onnx, const char *name, const DataSettings *data, OnnxWords known)
{
    OnnxValue x =
        trimmed(onnx, onnx_input(onnx, name, ONNX_STRING, "a category, as text; \"\" if missing"),
                known.words);
    bool folded = known.spellings;
    Keys exact = {.onnx = onnx}, lower = exact;
    int64_t of_missing = number_among(known.words, "");
    add_key(&exact, "", of_missing);
    for (size_t i = 0; i < data->missing.count; i++)
        add_word(&exact, NULL, data->missing.items[i], of_missing);
    for (const char *const *word = cell_missing_words; folded && *word; word++)
        if (dictionary_find(known.words, cell_folded(*word, &(Label){""})) == DICTIONARY_ABSENT)
            add_lowered(&lower, *word, of_missing);
    for (size_t i = 0; i < known.words->count; i++)
        add_word(&exact, folded ? &lower : NULL, known.words->words[i], (int64_t)i);
    for (size_t i = 0; folded && i < known.spellings->count; i++) {
        const char *spelling = known.spellings->words[i];
        Label spare;
        const char *word = cell_folded(spelling, &spare);
        add_key(&exact, spelling, number_among(known.words, word));
        if (word != spelling) /* otherwise it is too short or too long to be folded */
            add_both_forms(&lower, spelling, number_among(known.words, word));
    }
    OnnxValue number = look_up(&exact, x, folded ? NOT_EXACT : UNKNOWN);
    if (folded) {
        OnnxValue small = ONNX(onnx, "StringNormalizer", onnx_reshape(onnx, x, 0));
        onnx_set_text(onnx, "case_change_action", "LOWER");
        onnx_set_text(onnx, "locale", "C");
        number = ONNX(onnx, "Where", ONNX(onnx, "Equal", number, onnx_integer(onnx, NOT_EXACT)),
                      look_up(&lower, onnx_reshape(onnx, small, 1), UNKNOWN), number);
    }
    for (Keys *keys = &exact; keys; keys = keys == &exact ? &lower : NULL) {
        dictionary_free(&keys->texts);
        buffer_free(&keys->numbers);
    }
    return number;
}
