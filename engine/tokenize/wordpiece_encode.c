/* Text to ids: added tokens are picked out, the rest is tidied and cut into words at spaces and
 * punctuation, and each word is spelt with the longest pieces that fit. */
#include <utf8proc.h>

#include "engine/base/text.h"
#include "engine/tokenize/wordpiece.h"

typedef struct Span {
    const char *start, *end;
} Span;

typedef struct Encoder {
    const WordPiece *tokenizer;
    Buffer *ids;
    Buffer tidy;
} Encoder;

static void put_id(Encoder *encoder, int32_t id)
{
    buffer_append(encoder->ids, &id, sizeof id);
}

static bool continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

static bool is_too_long(Span word, size_t most)
{
    size_t characters = (size_t)(word.end - word.start);
    for (const char *at = word.start; at < word.end && characters > most; at++)
        characters -= continues_character(*at);
    return characters > most;
}

static bool decode(Encoder *encoder, Span word)
{
    const WordPiece *tokenizer = encoder->tokenizer;
    for (uint32_t node = TRIE_ROOT; word.start < word.end; node = tokenizer->continuation) {
        TrieMatch piece = trie_longest(&tokenizer->pieces, node, word.start, word.end);
        if (!piece.length)
            return false;
        put_id(encoder, piece.value);
        word.start += piece.length;
    }
    return true;
}

static void encode_word(Encoder *encoder, Span word)
{
    size_t before = encoder->ids->length;
    if (is_too_long(word, encoder->tokenizer->longest_word) || !decode(encoder, word)) {
        buffer_truncate(encoder->ids, before);
        put_id(encoder, encoder->tokenizer->unknown);
    }
}

/* Steps past a character of tidy text, whose ASCII is all printable. */
static CharacterKind next_kind(const char **at)
{
    if (**at & 0x80)
        return character_kind(text_next(at));
    char byte = *(*at)++;
    if (character_is_alphanumeric_ascii(byte))
        return CHARACTER_PLAIN;
    return byte == ' ' ? CHARACTER_SPACE : CHARACTER_PUNCTUATION;
}

static void encode_words(Encoder *encoder, Span text)
{
    const char *word = text.start;
    for (const char *at = text.start; at < text.end;) {
        const char *character = at;
        CharacterKind kind = next_kind(&at);
        if (kind != CHARACTER_SPACE && kind != CHARACTER_PUNCTUATION)
            continue;
        encode_word(encoder, (Span){word, character});
        if (kind == CHARACTER_PUNCTUATION)
            encode_word(encoder, (Span){character, at});
        word = at;
    }
    encode_word(encoder, (Span){word, text.end});
}

/* What \w matches in a regular expression. */
static bool is_word_character(const char *at)
{
    int32_t character = text_next(&at);
    utf8proc_category_t category = utf8proc_category(MAX(character, 0));
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || character == 0x200C || character == 0x200D;
}

static bool stands_alone(Span part, Span text)
{
    if (part.end < text.end && is_word_character(part.end))
        return false;
    if (part.start == text.start)
        return true;
    const char *before = part.start - 1;
    while (before > text.start && continues_character(*before))
        before--;
    return !is_word_character(before);
}

/* Takes the leftmost and then longest tokens of `added`, and hands on what lies between them. */
static void pick_out(Encoder *encoder, const Trie *added, Span text,
                     void (*encode_rest)(Encoder *, Span))
{
    const char *rest = text.start;
    for (const char *at = text.start; added->count && at < text.end;) {
        TrieMatch match = {0};
        if (added->starts[(unsigned char)*at])
            match = trie_longest(added, TRIE_ROOT, at, text.end);
        Span token = {at, at + match.length};
        at += MAX(match.length, 1);
        if (!match.length ||
            (encoder->tokenizer->tokens[match.value].single_word && !stands_alone(token, text)))
            continue;
        encode_rest(encoder, (Span){rest, token.start});
        put_id(encoder, match.value);
        rest = token.end;
    }
    encode_rest(encoder, (Span){rest, text.end});
}

static void encode_raw(Encoder *encoder, Span text)
{
    Buffer *tidy = &encoder->tidy;
    buffer_truncate(tidy, 0);
    characters_tidy(&encoder->tokenizer->tidying, text.start, text.end, tidy);
    if (tidy->length && !tidy->failed)
        pick_out(encoder, &encoder->tokenizer->tidy_added,
                 (Span){tidy->data, tidy->data + tidy->length}, encode_words);
}

void wordpiece_encode(const WordPiece *tokenizer, const char *text, Buffer *ids)
{
    Encoder encoder = {.tokenizer = tokenizer, .ids = ids};
    pick_out(&encoder, &tokenizer->raw_added, (Span){text, text + strlen(text)}, encode_raw);
    ids->failed |= encoder.tidy.failed;
    buffer_free(&encoder.tidy);
}
