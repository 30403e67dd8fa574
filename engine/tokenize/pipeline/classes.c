/* Transformers takes a tokenizer.json whole only for its general class. Each model's own class
 * keeps the vocabulary and builds the other stages afresh, whatever the file says. */
#include <stdlib.h>

#include "engine/tokenize/pipeline/stages.h"

const char qwen2_pattern[] = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}|"
                             " ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

/* Each of these returns the parts that replace those of the file. */
typedef json_t *Rebuild(const json_t *root, const json_t *config);

static json_t *bpe_of(const json_t *root, bool byte_fallback)
{
    const json_t *model = json_object_get(root, "model");
    return json_pack("{ss sO? sO? sb}", "type", "BPE", "vocab", json_object_get(model, "vocab"),
                     "merges", json_object_get(model, "merges"), "byte_fallback", byte_fallback);
}

static json_t *byte_level(const json_t *config, bool use_regex)
{
    return json_pack("{ss sb sb}", "type", "ByteLevel", "add_prefix_space",
                     json_flag_at(config, "add_prefix_space", false), "use_regex", use_regex);
}

static json_t *metaspace(const char *scheme, bool split)
{
    return json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", SPACE_MARK,
                     "prepend_scheme", scheme, "split", split);
}

static json_t *gpt2(const json_t *root, const json_t *config)
{
    return json_pack("{so sn so s{ss}}", "model", bpe_of(root, false), "normalizer",
                     "pre_tokenizer", byte_level(config, true), "decoder", "type", "ByteLevel");
}

static json_t *qwen2(const json_t *root, const json_t *config)
{
    return json_pack("{so s{ss} s{ss s[{ss s{ss} ss} o]} s{ss}}", "model", bpe_of(root, false),
                     "normalizer", "type", "NFC", "pre_tokenizer", "type", "Sequence",
                     "pretokenizers", "type", "Split", "pattern", "Regex", qwen2_pattern,
                     "behavior", "Isolated", byte_level(config, false), "decoder", "type",
                     "ByteLevel");
}

static json_t *llama(const json_t *root, const json_t *config)
{
    bool prefix = json_flag_at(config, "add_prefix_space", true);
    const char *scheme = json_flag_at(config, "legacy", false) ? "always" : "first";
    json_t *decoders =
        json_pack("[{ss s{ss} ss} {ss} {ss} {ss ss si si}]", "type", "Replace", "pattern", "String",
                  SPACE_MARK, "content", " ", "type", "ByteFallback", "type", "Fuse", "type",
                  "Strip", "content", " ", "start", prefix, "stop", 0);
    return json_pack("{so sn so s{ss so}}", "model", bpe_of(root, true), "normalizer",
                     "pre_tokenizer", metaspace(prefix ? scheme : "never", false), "decoder",
                     "type", "Sequence", "decoders", decoders);
}

/* The first step of that type in a stage, or NULL. */
static json_t *find_step(json_t *stage, const char *list, const char *type)
{
    if (text_equal(json_text_at(stage, "type"), type))
        return stage;
    size_t index;
    json_t *step;
    json_array_foreach (json_object_get(stage, list), index, step)
        if (find_step(step, list, type))
            return find_step(step, list, type);
    return NULL;
}

static json_t *unigram_of(const json_t *root, int unknown, const char *scheme)
{
    json_t *map = find_step(json_object_get(root, "normalizer"), "normalizers", "Precompiled");
    return json_pack("{s{ss sO? si} sO? s{ss s[{ss} o]} so}", "model", "type", "Unigram", "vocab",
                     json_object_get(json_object_get(root, "model"), "vocab"), "unk_id", unknown,
                     "normalizer", map, "pre_tokenizer", "type", "Sequence", "pretokenizers",
                     "type", "WhitespaceSplit", metaspace(scheme, true), "decoder",
                     metaspace(scheme, true));
}

/* Tokens are named here, not numbered, since their ids are not settled yet. */
static json_t *wrapped(json_t *parts, const json_t *config, const char *first, const char *last)
{
    json_object_set_new(parts, "post_processor",
                        json_pack("{ss s[O?] s[O?]}", "type", "RobertaProcessing", "cls",
                                  json_object_get(config, first), "sep",
                                  json_object_get(config, last)));
    return parts;
}

static json_t *roberta(const json_t *root, const json_t *config)
{
    return wrapped(gpt2(root, config), config, "cls_token", "sep_token");
}

static json_t *xlm_roberta(const json_t *root, const json_t *config)
{
    const char *scheme = json_flag_at(config, "add_prefix_space", true) ? "always" : "never";
    return wrapped(unigram_of(root, 3, scheme), config, "bos_token", "eos_token");
}

static json_t *t5(const json_t *root, const json_t *config)
{
    json_t *parts = unigram_of(root, 2, "always");
    json_object_set_new(parts, "post_processor",
                        json_pack("{ss s[O?]}", "type", "BertProcessing", "sep",
                                  json_object_get(config, "eos_token")));
    return parts;
}

#define END_OF_TEXT "<|endoftext|>"
#define ROBERTA_ROLES                                            \
    {                                                            \
        "<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>" \
    }

enum { TOKEN_ROLES = 7 };

static const char *const token_roles[TOKEN_ROLES] = {
    "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"};

typedef struct Class {
    const char *name;
    const char *model_types; /* for which it is the default */
    Rebuild *rebuild;
    const char *roles[TOKEN_ROLES]; /* its defaults */
} Class;

static const Class classes[] = {
    {"GPT2Tokenizer", "gpt2", gpt2, {END_OF_TEXT, END_OF_TEXT, END_OF_TEXT}},
    {"LlamaTokenizer", "llama", llama, {"<s>", "</s>", "<unk>"}},
    {"Qwen2Tokenizer", "qwen2|qwen3", qwen2, {NULL, END_OF_TEXT, END_OF_TEXT, NULL, END_OF_TEXT}},
    {"RobertaTokenizer", "roberta", roberta, ROBERTA_ROLES},
    {"XLMRobertaTokenizer", "xlm-roberta", xlm_roberta, ROBERTA_ROLES},
    {"T5Tokenizer", "t5", t5, {NULL, "</s>", "<unk>", NULL, "<pad>"}},
};

/* AutoTokenizer's choice: NULL for the general class. It overrules some names that are known to be
 * wrong on the hub. */
static bool choose_class(const json_t *root, const char *name, const char *model_type,
                         const Class **chosen, Error *error)
{
    *chosen = NULL;
    if (text_equal(model_type, "qwen2"))
        name = "";
    if (text_equal(model_type, "mistral") ||
        text_among(name, GENERAL_CLASS "|PreTrainedTokenizer|TokenizersBackend|PythonBackend"))
        return true;
    for (const Class *own = classes; own < classes + COUNT_OF(classes); own++)
        if (*name ? text_equal(name, own->name) ||
                        text_equal(name, text_label("%sFast", own->name).text)
                  : text_among(model_type, own->model_types))
            *chosen = own;
    if (*name && !*chosen)
        return error_input(error, "the tokenizer_class \"%s\" is not supported",
                           text_excerpt(name).text);
    if (*chosen && (*chosen)->rebuild == llama &&
        (!*name ||
         find_step(json_object_get(root, "pre_tokenizer"), "pretokenizers", "ByteLevel") ||
         find_step(json_object_get(root, "decoder"), "decoders", "ByteLevel")))
        *chosen = NULL;
    return true;
}

/* Puts a token last in `tokens`, which is keyed by text, or over its earlier self. `token` is an
 * object of settings or a plain string. */
static void list_token(json_t *tokens, const json_t *token, bool special)
{
    const char *text = json_is_string(token) ? json_to_text(token) : json_text_at(token, "content");
    special = special || json_flag_at(token, "special", false);
    if (*text)
        json_object_set_new(tokens, text,
                            json_pack("{ss sb sb sb sb sb}", "content", text, "single_word",
                                      json_flag_at(token, "single_word", false), "lstrip",
                                      json_flag_at(token, "lstrip", false), "rstrip",
                                      json_flag_at(token, "rstrip", false), "normalized",
                                      json_flag_at(token, "normalized", !special), "special",
                                      special));
}

/* A token that the config gives a part to is added, unless it is there already. Returns its text.
 * Qwen2's class adds it in any case, and with no settings. */
static json_t *list_named(json_t *tokens, json_t *token, bool afresh)
{
    json_t *text = json_is_object(token) ? json_object_get(token, "content") : token;
    if (json_is_string(text) && (afresh || !json_object_get(tokens, json_to_text(text))))
        list_token(tokens, afresh ? text : token, true);
    return text;
}

static void list_role(json_t *tokens, json_t *config, const char *role, bool afresh)
{
    json_t *text = list_named(tokens, json_object_get(config, role), afresh);
    if (json_is_string(text))
        json_object_set(config, role, text);
}

static void list_roles(json_t *tokens, json_t *config, bool afresh)
{
    const char *key;
    size_t index;
    json_t *value;
    for (size_t i = 0; i < TOKEN_ROLES; i++)
        list_role(tokens, config, token_roles[i], afresh);
    json_object_foreach (config, key, value)
        if (text_ends_with(key, "_token"))
            list_role(tokens, config, key, afresh);
    json_t *extra = json_object_get(config, "extra_special_tokens");
    json_object_foreach (extra, key, value)
        list_named(tokens, value, afresh);
    if (!json_array_size(extra) && !json_object_size(extra))
        extra = json_object_get(config, "additional_special_tokens");
    json_array_foreach (extra, index, value)
        list_named(tokens, value, afresh);
}

static int compare_ids(const void *a, const void *b)
{
    long long first = strtoll(*(const char *const *)a, NULL, 10);
    long long second = strtoll(*(const char *const *)b, NULL, 10);
    return (first > second) - (first < second);
}

/* The config's own table is keyed by id, and counts in that order. */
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

/* Leaves "added_tokens" as an object by text, in the order in which they get their ids. */
static bool gather_added(json_t *root, json_t *config, const Class *own, Error *error)
{
    json_t *tokens = json_object(), *table = json_object_get(config, "added_tokens_decoder");
    const json_t *listed = own && table ? NULL : json_object_get(root, "added_tokens");
    for (size_t i = 0; i < json_array_size(listed); i++)
        list_token(tokens, json_array_get(listed, i), false);
    bool ok = list_by_id(tokens, table, error);
    list_roles(tokens, config, own && own->rebuild == qwen2);
    return (json_object_set_new(root, "added_tokens", tokens) == 0 || error_memory(error)) && ok;
}

bool class_apply(json_t *root, json_t *config, const char *model_type, Error *error)
{
    const Class *own;
    if (!choose_class(root, json_text_at(config, "tokenizer_class"), model_type, &own, error))
        return false;
    if (json_flag_at(config, "fix_mistral_regex", false))
        return error_input(error, "fix_mistral_regex in its config is not supported");
    json_object_set_new(config, "tokenizer_class", json_string(own ? own->name : GENERAL_CLASS));
    json_object_del(config, "auto_map"); /* it names code that an export would not have */
    for (size_t i = 0; own && i < TOKEN_ROLES; i++)
        if (own->roles[i] && !json_object_get(config, token_roles[i]))
            json_object_set_new(config, token_roles[i], json_string(own->roles[i]));
    json_t *cut = json_object_get(json_object_get(root, "truncation"), "direction");
    if (text_equal(json_to_text(cut), "Left") && !json_has(config, "truncation_side"))
        json_object_set_new(config, "truncation_side", json_string("left"));
    return gather_added(root, config, own, error) &&
           (!own || json_object_update_new(root, own->rebuild(root, config)) == 0 ||
            error_memory(error));
}
