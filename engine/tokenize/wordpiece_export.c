/* A tokenizer as the files that Transformers and the tokenizers library load. */
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/tokenize/wordpiece.h"

static json_t *part(const WordPiece *tokenizer, const char *key)
{
    return json_object_get(tokenizer->description, key);
}

/* A line with no token of its own repeats a later one, which overrules it when the file is read. */
static bool write_vocabulary(const WordPiece *tokenizer, const char *folder, Error *error)
{
    const char **lines = memory_array(tokenizer->size, sizeof *lines, error), *token;
    if (!lines)
        return false;
    json_t *id;
    json_object_foreach (part(tokenizer, "vocab"), token, id)
        lines[(size_t)json_number_value(id)] = strpbrk(token, "\r\n") ? NULL : token;
    Buffer text = {0};
    for (size_t i = 0, written = 0; i < tokenizer->size; i++)
        for (; lines[i] && written <= i; written++)
            buffer_printf(&text, "%s\n", lines[i]);
    bool ok = (!text.failed || error_memory(error)) &&
              file_replace(path_join(folder, "vocab.txt").text, text.data, text.length,
                           FILE_DURABLE, error);
    buffer_free(&text);
    free(lines);
    return ok;
}

/* The added tokens, into tokenizer.json's list and into the config's table by id. */
static bool fill_added(const WordPiece *tokenizer, json_t *list, json_t *table)
{
    const char *text;
    json_t *entry;
    json_object_foreach (part(tokenizer, "added"), text, entry) {
        json_t *token = json_pack("{ss sb sb}", "content", text, "lstrip", false, "rstrip", false);
        bool ok = json_object_update(token, entry) == 0 &&
                  json_array_append_new(list, json_copy(token)) == 0 &&
                  json_object_del(token, "id") == 0 &&
                  json_object_set(table, text_label("%.0f", json_number_at(entry, "id")).text,
                                  token) == 0;
        json_decref(token);
        if (!ok)
            return false;
    }
    return true;
}

static json_t *describe_whole(const WordPiece *tokenizer)
{
    const Tidying *tidying = &tokenizer->tidying;
    const char *prefix = json_to_text(part(tokenizer, "prefix"));
    json_t *normalizer =
        json_pack("{ss sb sb sb sb}", "type", "BertNormalizer", "clean_text", true,
                  "handle_chinese_chars", tidying->split_ideographs, "strip_accents",
                  tidying->strip_accents, "lowercase", tidying->lower_case);
    json_t *frame =
        json_pack("{ss s[si] s[si]}", "type", "BertProcessing", "sep",
                  wordpiece_token(tokenizer, tokenizer->separator), tokenizer->separator, "cls",
                  wordpiece_token(tokenizer, tokenizer->first), tokenizer->first);
    json_t *decoder =
        json_pack("{ss ss sb}", "type", "WordPiece", "prefix", prefix, "cleanup", true);
    json_t *model = json_pack("{ss ss ss si sO}", "type", "WordPiece", "unk_token",
                              wordpiece_token(tokenizer, tokenizer->unknown),
                              "continuing_subword_prefix", prefix, "max_input_chars_per_word",
                              (int)tokenizer->longest_word, "vocab", part(tokenizer, "vocab"));
    return json_pack("{ss s[] so s{ss} so so so}", "version", "1.0", "added_tokens", "normalizer",
                     normalizer, "pre_tokenizer", "type", "BertPreTokenizer", "post_processor",
                     frame, "decoder", decoder, "model", model);
}

/* BERT's own classes have the prefix and the longest word built in. */
static const char *class_name(const WordPiece *tokenizer, bool distilled)
{
    if (tokenizer->longest_word != WORDPIECE_USUAL_LONGEST_WORD ||
        !text_equal(json_to_text(part(tokenizer, "prefix")), WORDPIECE_USUAL_PREFIX))
        return "PreTrainedTokenizerFast";
    return distilled ? "DistilBertTokenizer" : "BertTokenizer";
}

static json_t *role(const WordPiece *tokenizer, int32_t id)
{
    return id < 0 ? json_null() : json_string(wordpiece_token(tokenizer, id));
}

static json_t *describe_config(const WordPiece *tokenizer, bool distilled, size_t most_tokens)
{
    const Tidying *tidying = &tokenizer->tidying;
    return json_pack("{sO* ss sI s[ss*s] sb sb sb sb so so so so so s{}}", "truncation_side",
                     part(tokenizer, "truncation_side"), "tokenizer_class",
                     class_name(tokenizer, distilled), "model_max_length", (json_int_t)most_tokens,
                     "model_input_names", "input_ids", distilled ? NULL : "token_type_ids",
                     "attention_mask", "do_lower_case", tidying->lower_case, "strip_accents",
                     tidying->strip_accents, "tokenize_chinese_chars", tidying->split_ideographs,
                     "split_special_tokens", json_is_true(part(tokenizer, "split_special_tokens")),
                     "unk_token", role(tokenizer, tokenizer->unknown), "cls_token",
                     role(tokenizer, tokenizer->first), "sep_token",
                     role(tokenizer, tokenizer->separator), "mask_token",
                     role(tokenizer, tokenizer->mask), "pad_token", role(tokenizer, tokenizer->pad),
                     "added_tokens_decoder");
}

bool wordpiece_export(const WordPiece *tokenizer, const char *folder, const char *model_type,
                      size_t most_tokens, Error *error)
{
    json_t *whole = describe_whole(tokenizer);
    json_t *config = describe_config(tokenizer, text_equal(model_type, "distilbert"), most_tokens);
    bool described = whole && config &&
                     fill_added(tokenizer, json_object_get(whole, "added_tokens"),
                                json_object_get(config, "added_tokens_decoder"));
    bool ok =
        (described || error_memory(error)) && folder_make(folder, error) &&
        write_vocabulary(tokenizer, folder, error) &&
        json_write_file(path_join(folder, "tokenizer.json").text, whole, FILE_DURABLE, error) &&
        json_write_file(path_join(folder, "tokenizer_config.json").text, config, FILE_DURABLE,
                        error);
    json_decref(whole);
    json_decref(config);
    return ok;
}
