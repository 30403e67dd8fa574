#include "engine/tokenize/wordpiece_added.h"

#include <stdlib.h>

#include "engine/base/text.h"

/* In the order that Transformers adds them. */
static const struct {
    const char *key, *usual;
} roles[] = {
    {"bos_token", ""},        {"eos_token", ""},      {"unk_token", "[UNK]"},
    {"sep_token", "[SEP]"},   {"pad_token", "[PAD]"}, {"cls_token", "[CLS]"},
    {"mask_token", "[MASK]"},
};

/* A token that a file gives an id to. */
typedef struct Listed {
    double id;
    size_t order;
    const char *text;
    const json_t *options;
} Listed;

typedef struct Adder {
    json_t *vocabulary, *added, *roles;
    json_t *settings; /* the config, and over it the map of special tokens where that counts */
    Listed *listed;
    size_t count, capacity;
    size_t next_id;
    bool failed;
} Adder;

/* A token is written as a string, or as an object with options. */
static const char *token_text(const json_t *token)
{
    return json_is_object(token) ? json_text_at(token, "content") : json_to_text(token);
}

static const json_t *extra_tokens(const Adder *adder)
{
    const json_t *extra = json_object_get(adder->settings, "extra_special_tokens");
    return json_array_size(extra) ? extra
                                  : json_object_get(adder->settings, "additional_special_tokens");
}

static const char *role_text(const Adder *adder, size_t role)
{
    const json_t *token = json_object_get(adder->settings, roles[role].key);
    return token ? token_text(token) : roles[role].usual;
}

static bool is_named_special(const Adder *adder, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (text_equal(role_text(adder, i), text))
            return true;
    const json_t *extra = extra_tokens(adder);
    for (size_t i = 0; i < json_array_size(extra); i++)
        if (text_equal(token_text(json_array_get(extra, i)), text))
            return true;
    return false;
}

/* As in Transformers, a new token takes the next free id whatever id its file states. */
static void add(Adder *adder, const char *text, const json_t *options, bool special)
{
    if (!*text || json_object_get(adder->added, text))
        return;
    json_t *known = json_object_get(adder->vocabulary, text);
    const json_t *normalized = json_object_get(options, "normalized");
    json_t *id = known ? json_incref(known) : json_integer((json_int_t)adder->next_id++);
    json_t *entry = json_pack("{so sb sb sb}", "id", id, "special", special, "normalized",
                              normalized ? json_is_true(normalized) : !special, "single_word",
                              json_is_true(json_object_get(options, "single_word")));
    adder->failed |= json_object_set_new(adder->added, text, entry) != 0;
}

static void list(Adder *adder, double id, const char *text, const json_t *options)
{
    if (!RESERVE(adder->listed, adder->capacity, adder->count + 1)) {
        adder->failed = true;
        return;
    }
    adder->listed[adder->count] = (Listed){id >= 0 ? id : 0, adder->count, text, options};
    adder->count++;
}

/* By id; of two with one id, the one listed later comes first and so wins. */
static int compare_listed(const void *left, const void *right)
{
    const Listed *a = left, *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return (a->order < b->order) - (a->order > b->order);
}

static void add_listed(Adder *adder)
{
    if (adder->count)
        qsort(adder->listed, adder->count, sizeof *adder->listed, compare_listed);
    for (size_t i = 0; i < adder->count; i++) {
        const Listed *token = &adder->listed[i];
        add(adder, token->text, token->options,
            json_is_true(json_object_get(token->options, "special")) ||
                is_named_special(adder, token->text));
    }
}

/* A config that lists the added tokens itself overrules the other three files. */
static void gather(Adder *adder, const TokenizerFiles *files)
{
    const char *key;
    json_t *token, *decoder = json_object_get(files->config, "added_tokens_decoder");
    json_object_foreach (decoder, key, token)
        list(adder, strtod(key, NULL), token_text(token), token);
    if (decoder)
        return;
    adder->failed |= files->special && json_object_update(adder->settings, files->special) != 0;
    json_object_foreach (files->added, key, token)
        list(adder, json_to_number(token), key, NULL);
    size_t i;
    json_array_foreach (json_object_get(files->whole, "added_tokens"), i, token)
        list(adder, json_number_at(token, "id"), token_text(token), token);
}

/* One of BERT's five that the vocabulary lacks is left out: the model has no embedding for it. */
static void add_roles(Adder *adder)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const char *text = role_text(adder, i);
        if (!*roles[i].usual || json_object_get(adder->vocabulary, text))
            add(adder, text, json_object_get(adder->settings, roles[i].key), true);
        if (*text)
            adder->failed |=
                json_object_set_new(adder->roles, roles[i].key, json_string(text)) != 0;
    }
}

static void add_extra(Adder *adder)
{
    const char *key;
    json_t *token;
    json_object_foreach (adder->settings, key, token)
        if (text_ends_with(key, "_token") && !json_object_get(adder->roles, key))
            add(adder, token_text(token), token, true);
    json_object_foreach (json_object_get(adder->settings, "extra_special_tokens"), key, token)
        add(adder, token_text(token), token, true);
    size_t i;
    json_array_foreach (extra_tokens(adder), i, token)
        add(adder, token_text(token), token, true);
}

bool wordpiece_describe_added(json_t *description, const TokenizerFiles *files)
{
    Adder adder = {
        .vocabulary = json_object_get(description, "vocab"),
        .added = json_object(),
        .roles = json_object(),
        .settings = files->config ? json_copy(files->config) : json_object(),
    };
    adder.next_id = json_object_size(adder.vocabulary);
    gather(&adder, files);
    add_listed(&adder);
    add_roles(&adder);
    add_extra(&adder);
    adder.failed |= !adder.settings;
    adder.failed |= json_object_set_new(description, "roles", adder.roles) != 0;
    adder.failed |= json_object_set_new(description, "added", adder.added) != 0;
    json_decref(adder.settings);
    free(adder.listed);
    return !adder.failed;
}
