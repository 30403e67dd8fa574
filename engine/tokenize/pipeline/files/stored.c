/* A Pipeline as a run stores it: {"tokenizer": the text of the tokenizer.json, "config": {...}}. */
#include "engine/tokenize/pipeline/files/files.h"

json_t *pipeline_to_json(const Pipeline *pipeline)
{
    return json_pack("{ss so}", "tokenizer", pipeline->source, "config",
                     json_deep_copy(pipeline->config));
}

/* Release 0.1.0 stored BERT's tokenizer as a single object, whose flags have the config's names:
 *
 *   {"do_lower_case": true, "strip_accents": true, "tokenize_chinese_chars": true,
 *    "split_special_tokens": false, "truncation_side": "left", "prefix": "##", "longest_word": 100,
 *    "vocab": {"[PAD]": 0, ...}, "roles": {"unk_token": "[UNK]", ...},
 *    "added": {"[UNK]": {"id": 100, "special": true, "normalized": false, "single_word": false}}}
 *
 * This fills `config` from that object. The added tokens are keyed by their order, which gives
 * them their stored ids again. That release extracted both of two tokens that share an id. */
static bool migrate_config(const json_t *stored, json_t *config)
{
    const char *key;
    json_t *table = json_object(), *value;
    bool ok = json_object_set_new(config, "added_tokens_decoder", table) == 0 &&
              json_object_set_new(config, KEEPS_DISPLACED, json_true()) == 0;
    json_object_foreach ((json_t *)stored, key, value)
        if (!text_among(key, "prefix|longest_word|vocab|roles|added"))
            ok = ok && json_object_set(config, key, value) == 0;
    for (size_t i = 0; ok && i < TOKEN_ROLES; i++) {
        json_t *text = json_object_get(json_object_get(stored, "roles"), token_roles[i]);
        ok = json_object_set(config, token_roles[i], text ? text : json_null()) == 0;
    }
    json_object_foreach (json_object_get(stored, "added"), key, value) {
        Label order = text_label("%zu", json_object_size(table));
        ok = ok && json_object_set_new(table, order.text, json_pack("{ss}", "content", key)) == 0 &&
             json_object_update(json_object_get(table, order.text), value) == 0;
    }
    return ok;
}

static Pipeline *migrate(const json_t *stored, Error *error)
{
    json_t *root = json_pack("{s{sO sO? sO?}}", "model", "vocab", json_object_get(stored, "vocab"),
                             "continuing_subword_prefix", json_object_get(stored, "prefix"),
                             "max_input_chars_per_word", json_object_get(stored, "longest_word"));
    json_t *config = json_object();
    bool ok = (root && migrate_config(stored, config)) || error_memory(error);
    Pipeline *pipeline = ok ? bert_pipeline_build(root, config, error) : NULL;
    json_decref(root);
    json_decref(config);
    return pipeline;
}

Pipeline *pipeline_from_json(const json_t *json, Error *error)
{
    Pipeline *pipeline = json_has(json, "vocab")
                             ? migrate(json, error)
                             : pipeline_parse(json_text_at(json, "tokenizer"),
                                              json_object_get(json, "config"), error);
    if (!pipeline)
        error_add_context(error, "the stored tokenizer");
    return pipeline;
}
