/* The WordPiece model. It spells a word from the left, each time with the longest token that fits.
 * Every token after the first must have the prefix "##". A word that cannot be spelt in this way
 * becomes one unknown token. */
#include <stdlib.h>

#include "engine/tokenize/pipeline/stages.h"

typedef struct WordPiece {
    Trie tokens;
    uint32_t after_prefix; /* the node in `tokens` that the prefix leads to */
    size_t longest_word;   /* in characters; a longer word is unknown */
    int32_t unknown;       /* -1 if the unknown token is not the model's own, but an added one */
    char *unknown_text;
} WordPiece;

static bool read_tokens(Pipeline *pipeline, Trie *trie, json_t *tokens, Error *error)
{
    if (!json_object_size(tokens))
        return error_input(error, "a WordPiece's vocab must be an object of tokens and their ids");
    pipeline->vocabulary.is_lenient = true;
    const char *token;
    json_t *value;
    json_object_foreach (tokens, token, value) {
        int64_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (!vocabulary_add(&pipeline->vocabulary, token, id, error))
            return false;
        if (!trie_add(trie, token, (int32_t)id))
            return error_memory(error);
    }
    return true;
}

static bool wordpiece_read(Pipeline *pipeline, const json_t *json, Error *error)
{
    WordPiece *model = pipeline->model = memory_array(1, sizeof *model, error);
    if (!model || !read_tokens(pipeline, &model->tokens, json_object_get(json, "vocab"), error))
        return false;
    const char *prefix = json_string_value(json_object_get(json, "continuing_subword_prefix"));
    double longest = json_number_at(json, "max_input_chars_per_word");
    model->after_prefix = trie_node(&model->tokens, prefix ? prefix : WORDPIECE_USUAL_PREFIX);
    model->longest_word =
        longest >= 0 ? (size_t)MIN(longest, INT32_MAX) : WORDPIECE_USUAL_LONGEST_WORD;
    const char *unknown = json_text_at(json, "unk_token");
    model->unknown = vocabulary_find(&pipeline->vocabulary, unknown, strlen(unknown));
    return (model->unknown_text = strdup(unknown)) || error_memory(error);
}

static void wordpiece_release(void *state)
{
    WordPiece *model = state;
    trie_free(&model->tokens);
    free(model->unknown_text);
    free(model);
}

static bool is_longer_than(AlignedText word, size_t most)
{
    size_t characters = 0;
    for (size_t at = 0; word.length > most && at < word.length && characters <= most; characters++)
        aligned_next(word, &at);
    return characters > most;
}

/* Adds the word's tokens. If the word cannot be spelt, it takes them back and returns false. */
static bool spell(const WordPiece *model, Encoding *encoding, AlignedText word)
{
    /* Most words are one token, which a hash finds with fewer cache misses than the trie does. */
    int32_t whole = vocabulary_find(&encoding->pipeline->vocabulary, word.bytes, word.length);
    if (whole >= 0) {
        encoding_add(encoding, whole, word, 0, word.length);
        return true;
    }
    size_t ids_before = encoding->ids->length;
    size_t spans_before = encoding->spans ? encoding->spans->length : 0;
    for (size_t at = 0; at < word.length;) {
        TrieMatch token = trie_longest(&model->tokens, at ? model->after_prefix : TRIE_ROOT,
                                       word.bytes + at, word.bytes + word.length);
        if (!token.length) {
            buffer_truncate(encoding->ids, ids_before);
            if (encoding->spans)
                buffer_truncate(encoding->spans, spans_before);
            return false;
        }
        encoding_add(encoding, token.value, word, at, at + token.length);
        at += token.length;
    }
    return true;
}

static bool wordpiece_encode(Encoding *encoding, AlignedText word)
{
    const WordPiece *model = encoding->pipeline->model;
    if (!is_longer_than(word, model->longest_word) && spell(model, encoding, word))
        return true;
    int32_t unknown = model->unknown >= 0 ? model->unknown
                                          : pipeline_find(encoding->pipeline, model->unknown_text);
    if (unknown < 0)
        return error_input(encoding->error, "the tokenizer's unk_token \"%s\" is not in its vocab",
                           text_excerpt(model->unknown_text).text);
    encoding_add(encoding, unknown, word, 0, word.length);
    return true;
}

const TokenModelKind wordpiece_model = {"WordPiece", wordpiece_read, wordpiece_encode,
                                        wordpiece_release, .takes_bytes = false};
