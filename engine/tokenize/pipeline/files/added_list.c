/* Gathers a tokenizer's added tokens into one list, as Transformers does. They come from the
 * tokenizer.json, from the config's added_tokens_decoder, and from the config's keys that name
 * special tokens. added_tokens.c then gives them their ids. */
#include <stdlib.h>

#include "engine/tokenize/pipeline/files/files.h"

const char *const token_roles[TOKEN_ROLES] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                              "pad_token", "cls_token", "mask_token"};

const char *added_list_text(const json_t *token)
{
    return json_is_object(token) ? json_text_at(token, "content") : json_to_text(token);
}

/* Adds a token at the end of `tokens`. A token that is there already keeps its place, and takes the
 * new settings. "normalized" is null if the token does not state it. */
static void list_token(json_t *tokens, const json_t *token, bool special)
{
    const char *text = added_list_text(token);
    json_t *normalized = json_object_get(token, "normalized");
    if (*text)
        json_object_set_new(tokens, text,
                            json_pack("{ss sb sb sb sO? sb}", "content", text, "single_word",
                                      json_flag_at(token, "single_word", false), "lstrip",
                                      json_flag_at(token, "lstrip", false), "rstrip",
                                      json_flag_at(token, "rstrip", false), "normalized",
                                      json_is_boolean(normalized) ? normalized : NULL, "special",
                                      special || json_flag_at(token, "special", false)));
}

/* Lists a token that the config names as special. Returns the token's text, if it has one. */
static json_t *list_named(json_t *tokens, json_t *token, NamedTokens named)
{
    json_t *text = json_is_object(token) ? json_object_get(token, "content") : token;
    if (!json_is_string(text))
        return NULL;
    json_t *known = json_object_get(tokens, json_to_text(text));
    if (!known || named == NAMED_REPLACED)
        list_token(tokens, named == NAMED_REPLACED ? text : token, true);
    else if (named == NAMED_MADE_SPECIAL)
        json_object_set_new(known, "special", json_true());
    return text;
}

static void list_role(json_t *tokens, json_t *config, const char *role, NamedTokens named)
{
    json_t *text = list_named(tokens, json_object_get(config, role), named);
    if (text)
        json_object_set(config, role, text);
}

static void list_all_named(json_t *tokens, json_t *config, NamedTokens named)
{
    const char *key;
    size_t index;
    json_t *value;
    for (size_t i = 0; i < TOKEN_ROLES; i++)
        list_role(tokens, config, token_roles[i], named);
    json_object_foreach (config, key, value)
        if (text_ends_with(key, "_token"))
            list_role(tokens, config, key, named);
    json_t *extra = json_object_get(config, "extra_special_tokens");
    json_object_foreach (extra, key, value)
        list_named(tokens, value, named);
    if (!json_array_size(extra) && !json_object_size(extra))
        extra = json_object_get(config, "additional_special_tokens");
    json_array_foreach (extra, index, value)
        list_named(tokens, value, named);
}

static int compare_ids(const void *a, const void *b)
{
    long long first = strtoll(*(const char *const *)a, NULL, 10);
    long long second = strtoll(*(const char *const *)b, NULL, 10);
    return (first > second) - (first < second);
}

/* Lists the tokens of an added_tokens_decoder in the order of its keys, which are ids. */
static bool list_by_id(json_t *tokens, json_t *table, Error *error)
{
    const char **ids = memory_array(json_object_size(table), sizeof *ids, error), *key;
    if (!ids)
        return false;
    size_t count = 0;
    json_t *value;
    json_object_foreach (table, key, value)
        ids[count++] = key;
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++)
        list_token(tokens, json_object_get(table, ids[i]), false);
    free(ids);
    return true;
}

/* By default, special tokens are matched in the raw text, and others in the normalized text. */
static void fill_normalized(json_t *tokens)
{
    const char *text;
    json_t *token;
    json_object_foreach (tokens, text, token)
        if (!json_has(token, "normalized"))
            json_object_set_new(token, "normalized",
                                json_boolean(!json_flag_at(token, "special", false)));
}

json_t *added_list_gather(const json_t *listed, json_t *config, NamedTokens named, Error *error)
{
    json_t *tokens = json_object();
    for (size_t i = 0; i < json_array_size(listed); i++)
        list_token(tokens, json_array_get(listed, i), false);
    if (!(tokens || error_memory(error)) ||
        !list_by_id(tokens, json_object_get(config, "added_tokens_decoder"), error)) {
        json_decref(tokens);
        return NULL;
    }
    list_all_named(tokens, config, named);
    fill_normalized(tokens);
    return tokens;
}
