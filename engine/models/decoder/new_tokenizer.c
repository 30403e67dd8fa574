/*
 * A tokenizer for a model trained from scratch. It is a BPE model in tokenizer.json's format; for
 * characters, it has no merges. An unknown character falls back to a token for each byte.
 */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/models/decoder/language_data.h"
#include "engine/tokenize/tokenizer.h"

enum { CHARACTERS = 0x110000, USUAL_PIECES = 8000, SPECIALS = 2 };
static const char *const specials[SPECIALS] = {"<unk>", "</s>"};
#define SPACE_MARK "\xE2\x96\x81" /* SentencePiece's spelling of a space */

static void add_token(json_t *vocab, const char *token)
{
    if (!json_object_get(vocab, token))
        json_object_set_new(vocab, token, json_integer((json_int_t)json_object_size(vocab)));
}

static bool add_characters(json_t *vocab, const char *text, bool marks_spaces, Error *error)
{
    bool *seen = memory_array(CHARACTERS, sizeof *seen, error);
    if (!seen)
        return false;
    while (*text) {
        int32_t character = text_next(&text);
        seen[MAX(character, 0)] = true;
    }
    seen['\n'] = seen[' '] = true;
    for (int32_t character = 1; character < CHARACTERS; character++) {
        if (!seen[character])
            continue;
        char spelt[5] = "";
        utf8proc_encode_char(character, (uint8_t *)spelt);
        add_token(vocab, character == ' ' && marks_spaces ? SPACE_MARK : spelt);
    }
    free(seen);
    return true;
}

/*
 * SentencePiece joins any two neighbours that form a piece, earliest piece first. So a piece gets a
 * merge for each way of splitting it into two tokens.
 */
static json_t *find_merges(json_t *vocab)
{
    json_t *merges = json_array(), *id;
    const char *piece;
    json_object_foreach (vocab, piece, id) {
        for (const char *cut = piece;
             json_integer_value(id) >= SPECIALS && text_next(&cut) && *cut;) {
            Label left = text_label("%.*s", (int)(cut - piece), piece);
            if (json_object_get(vocab, left.text) && json_object_get(vocab, cut))
                json_array_append_new(merges, json_pack("[ss]", left.text, cut));
        }
    }
    return merges;
}

static bool add_pieces(json_t *vocab, int64_t size, const char *text, size_t length, Error *error)
{
    size = size ? size : USUAL_PIECES;
    if ((size_t)size <= json_object_size(vocab))
        return error_input(error, "data.vocab_size: the text's characters alone take %zu tokens",
                           json_object_size(vocab));
    Buffer pieces = {0};
    bool ok = tokenizer_learn_pieces(text, length, size + 1, &pieces, error);
    for (size_t at = 0; ok && at < pieces.length && json_object_size(vocab) < (size_t)size;
         at += strlen(pieces.data + at) + 1)
        add_token(vocab, pieces.data + at);
    buffer_free(&pieces);
    return ok;
}

/* Call this after find_merges, since no merge makes a byte's token. */
static void add_bytes(json_t *vocab)
{
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        add_token(vocab, text_label("<0x%02X>", (unsigned)byte).text);
}

static json_t *describe_decoder(bool has_pieces)
{
    json_t *steps = json_pack("[{ss} {ss}]", "type", "ByteFallback", "type", "Fuse");
    if (has_pieces)
        json_array_insert_new(steps, 0,
                              json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", "String",
                                        SPACE_MARK, "content", " "));
    return json_pack("{ss so}", "type", "Sequence", "decoders", steps);
}

static json_t *describe(json_t *vocab, bool has_pieces)
{
    json_t *added = json_array(), *merges = find_merges(vocab);
    add_bytes(vocab);
    for (int i = 0; i < SPECIALS; i++)
        json_array_append_new(added,
                              json_pack("{si ss sb sb sb sb sb}", "id", i, "content", specials[i],
                                        "single_word", false, "lstrip", false, "rstrip", false,
                                        "normalized", false, "special", true));
    json_t *spaces = has_pieces ? json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement",
                                            SPACE_MARK, "prepend_scheme", "never", "split", true)
                                : NULL;
    return json_pack("{ss so sn so? sn so s{ss ss sb sb sO so}}", "version", "1.0", "added_tokens",
                     added, "normalizer", "pre_tokenizer", spaces, "post_processor", "decoder",
                     describe_decoder(has_pieces), "model", "type", "BPE", "unk_token", specials[0],
                     "fuse_unk", false, "byte_fallback", true, "vocab", vocab, "merges", merges);
}

Pipeline *new_tokenizer(const DataSettings *data, const char *text, size_t trained, Error *error)
{
    bool has_pieces = text_equal(data->tokenizer, "sentencepiece");
    json_t *vocab = json_object();
    for (size_t i = 0; i < SPECIALS; i++)
        add_token(vocab, specials[i]);
    bool ok = add_characters(vocab, text, has_pieces, error) &&
              (!has_pieces || add_pieces(vocab, data->vocab_size, text, trained, error));
    json_t *all = ok ? describe(vocab, has_pieces) : NULL;
    json_t *config =
        json_pack("{ss ss ss sb}", "tokenizer_class", "PreTrainedTokenizerFast", "unk_token",
                  specials[0], "eos_token", specials[1], "clean_up_tokenization_spaces", false);
    char *file = json_dumps(all, JSON_INDENT(1));
    Pipeline *pipeline =
        ok && (file || error_memory(error)) ? pipeline_parse(file, config, error) : NULL;
    free(file);
    json_decref(config);
    json_decref(all);
    json_decref(vocab);
    return pipeline;
}
