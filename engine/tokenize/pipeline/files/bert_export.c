/* Writes BERT's tokenizer as the three files that Transformers and the tokenizers library load. */
#include "engine/tokenize/pipeline/files/files.h"

/* An id with no token of its own gets the next token's line. Reading the file ignores that line,
 * because a later one repeats it. */
static bool write_vocab_txt(const Vocabulary *vocabulary, json_t *tokens, const char *folder,
                            Error *error)
{
    const json_t *blank = json_object_get(tokens, "");
    Buffer text = {0};
    for (size_t id = 0, written = 0; id < vocabulary->size; id++) {
        const char *token = vocabulary_token(vocabulary, (int32_t)id);
        bool has_line = *token ? !strpbrk(token, "\r\n") : json_to_number(blank) == (double)id;
        for (; has_line && written <= id; written++)
            buffer_printf(&text, "%s\n", token);
    }
    bool ok = (!text.failed || error_memory(error)) &&
              file_replace(path_join(folder, "vocab.txt").text, text.data, text.length,
                           FILE_DURABLE, error);
    buffer_free(&text);
    return ok;
}

static json_t *list_added(const Pipeline *pipeline)
{
    json_t *list = json_array();
    for (size_t i = 0; i < pipeline->added_count; i++) {
        json_t *token = json_pack("{si}", "id", pipeline->added[i].id);
        if (json_array_append_new(list, token) != 0 ||
            json_object_update(token, pipeline->added[i].settings) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *token_and_id(const Pipeline *pipeline, const char *role)
{
    return json_pack("[si]", json_text_at(pipeline->config, role), pipeline_role(pipeline, role));
}

/* The tokenizer.json. The library needs the ids of the added tokens spelt out in it. */
static json_t *describe_tokenizer(const Pipeline *pipeline, const json_t *root)
{
    return json_pack("{ss so sO sO s{ss so so} sO sO}", "version", "1.0", "added_tokens",
                     list_added(pipeline), "normalizer", json_object_get(root, "normalizer"),
                     "pre_tokenizer", json_object_get(root, "pre_tokenizer"), "post_processor",
                     "type", "BertProcessing", "sep", token_and_id(pipeline, "sep_token"), "cls",
                     token_and_id(pipeline, "cls_token"), "decoder",
                     json_object_get(root, "decoder"), "model", json_object_get(root, "model"));
}

/* BERT's own classes have the usual prefix and longest word built in. */
static const char *class_name(const json_t *model, bool distilled)
{
    if (json_number_at(model, "max_input_chars_per_word") != WORDPIECE_USUAL_LONGEST_WORD ||
        !text_equal(json_text_at(model, "continuing_subword_prefix"), WORDPIECE_USUAL_PREFIX))
        return GENERIC_CLASS;
    return distilled ? "DistilBertTokenizer" : BERT_CLASS;
}

static json_t *describe_config(const Pipeline *pipeline, const json_t *root, bool distilled,
                               size_t most_tokens)
{
    static const char *const copied[] = {"unk_token",  "cls_token", "sep_token",
                                         "mask_token", "pad_token", "added_tokens_decoder"};
    const json_t *normalizer = json_object_get(root, "normalizer");
    json_t *config =
        json_pack("{ss* ss sI s[ss*s] sO sO sO sb}", "truncation_side",
                  pipeline_truncates_left(pipeline) ? "left" : NULL, "tokenizer_class",
                  class_name(json_object_get(root, "model"), distilled), "model_max_length",
                  (json_int_t)most_tokens, "model_input_names", "input_ids",
                  distilled ? NULL : "token_type_ids", "attention_mask", "do_lower_case",
                  json_object_get(normalizer, "lowercase"), "strip_accents",
                  json_object_get(normalizer, "strip_accents"), "tokenize_chinese_chars",
                  json_object_get(normalizer, "handle_chinese_chars"), "split_special_tokens",
                  pipeline->splits_special);
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        if (json_object_set(config, copied[i], json_object_get(pipeline->config, copied[i])) != 0) {
            json_decref(config);
            return NULL;
        }
    }
    return config;
}

bool pipeline_export_bert(const Pipeline *pipeline, const char *folder, bool distilled,
                          size_t most_tokens, Error *error)
{
    json_t *root = pipeline_description(pipeline, error);
    if (!root)
        return false;
    json_t *tokenizer = describe_tokenizer(pipeline, root);
    json_t *config = describe_config(pipeline, root, distilled, most_tokens);
    json_t *tokens = json_object_get(json_object_get(root, "model"), "vocab");
    bool ok =
        ((tokenizer && config) || error_memory(error)) && folder_make(folder, error) &&
        write_vocab_txt(&pipeline->vocabulary, tokens, folder, error) &&
        json_write_file(path_join(folder, "tokenizer.json").text, tokenizer, FILE_DURABLE, error) &&
        json_write_file(path_join(folder, "tokenizer_config.json").text, config, FILE_DURABLE,
                        error);
    json_decref(root);
    json_decref(tokenizer);
    json_decref(config);
    return ok;
}
