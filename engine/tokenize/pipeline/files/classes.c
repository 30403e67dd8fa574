/* Transformers follows a tokenizer.json as it is written only under its generic class. A model's
 * own class keeps the file's vocabulary, and builds the other stages itself, whatever the file
 * says. */
#include "engine/tokenize/pipeline/files/files.h"

const char qwen2_pattern[] = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}|"
                             " ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

/* A class's function of this type returns the parts that replace those of the tokenizer.json. */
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

/* Adds a post-processor that puts the tokens of two roles around a text. It names the tokens and
 * gives no ids, since those are not settled yet. */
static json_t *with_ends(json_t *parts, const char *type, const json_t *config, const char *first,
                         const char *last)
{
    json_object_set_new(parts, "post_processor",
                        json_pack("{ss s[O?] s[O?]}", "type", type, "cls",
                                  json_object_get(config, first), "sep",
                                  json_object_get(config, last)));
    return parts;
}

static json_t *roberta(const json_t *root, const json_t *config)
{
    return with_ends(gpt2(root, config), "RobertaProcessing", config, "cls_token", "sep_token");
}

static json_t *xlm_roberta(const json_t *root, const json_t *config)
{
    const char *scheme = json_flag_at(config, "add_prefix_space", true) ? "always" : "never";
    return with_ends(unigram_of(root, 3, scheme), "RobertaProcessing", config, "bos_token",
                     "eos_token");
}

static json_t *t5(const json_t *root, const json_t *config)
{
    json_t *parts = unigram_of(root, 2, "always");
    json_object_set_new(parts, "post_processor",
                        json_pack("{ss s[O?]}", "type", "BertProcessing", "sep",
                                  json_object_get(config, "eos_token")));
    return parts;
}

/* The config's flags decide the normalizer. The file's model keeps its prefix and longest word. */
static json_t *bert(const json_t *root, const json_t *config)
{
    const json_t *model = json_object_get(root, "model");
    const char *given = json_string_value(json_object_get(model, "continuing_subword_prefix"));
    const char *prefix = given ? given : WORDPIECE_USUAL_PREFIX;
    double longest = json_number_at(model, "max_input_chars_per_word");
    bool lower = json_flag_at(config, "do_lower_case", true);
    json_t *normalizer = json_pack(
        "{ss sb sb sb sb}", "type", "BertNormalizer", "clean_text", true, "handle_chinese_chars",
        json_flag_at(config, "tokenize_chinese_chars", true), "strip_accents",
        json_flag_at(config, "strip_accents", lower), "lowercase", lower);
    json_t *wordpiece = json_pack(
        "{ss ss ss si sO?}", "type", "WordPiece", "unk_token", json_text_at(config, "unk_token"),
        "continuing_subword_prefix", prefix, "max_input_chars_per_word",
        longest >= 0 ? (int)MIN(longest, INT32_MAX) : WORDPIECE_USUAL_LONGEST_WORD, "vocab",
        json_object_get(model, "vocab"));
    json_t *parts = json_pack("{so so s{ss} s{ss ss sb}}", "model", wordpiece, "normalizer",
                              normalizer, "pre_tokenizer", "type", "BertPreTokenizer", "decoder",
                              "type", "WordPiece", "prefix", prefix, "cleanup", true);
    return with_ends(parts, "BertProcessing", config, "cls_token", "sep_token");
}

#define END_OF_TEXT "<|endoftext|>"
#define ROBERTA_ROLES                                            \
    {                                                            \
        "<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>" \
    }

#define BERT_CLASSES                                                                             \
    BERT_CLASS "|DistilBertTokenizer|ElectraTokenizer|MobileBertTokenizer|SqueezeBertTokenizer|" \
               "ConvBertTokenizer|LayoutLMTokenizer"

typedef struct Class {
    const char *names;       /* of the classes that tokenize alike, as "a|b", without "Fast" */
    const char *model_types; /* the models whose default class it is */
    Rebuild *rebuild;
    const char *roles[TOKEN_ROLES]; /* its default for each of token_roles */
    NamedTokens named;
} Class;

static const Class classes[] = {
    {BERT_CLASSES,
     "bert|distilbert",
     bert,
     {NULL, NULL, "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"},
     NAMED_MADE_SPECIAL},
    {"GPT2Tokenizer", "gpt2", gpt2, {END_OF_TEXT, END_OF_TEXT, END_OF_TEXT}, NAMED_KEPT},
    {"LlamaTokenizer", "llama", llama, {"<s>", "</s>", "<unk>"}, NAMED_KEPT},
    {"Qwen2Tokenizer",
     "qwen2|qwen3",
     qwen2,
     {NULL, END_OF_TEXT, END_OF_TEXT, NULL, END_OF_TEXT},
     NAMED_REPLACED},
    {"RobertaTokenizer", "roberta", roberta, ROBERTA_ROLES, NAMED_KEPT},
    {"XLMRobertaTokenizer", "xlm-roberta", xlm_roberta, ROBERTA_ROLES, NAMED_KEPT},
    {"T5Tokenizer", "t5", t5, {NULL, "</s>", "<unk>", NULL, "<pad>"}, NAMED_KEPT},
};

/* Whether a class's name, with or without "Fast" at its end, is one of `names`. */
static bool is_named(const char *name, const char *names)
{
    size_t length = strlen(name) - (text_ends_with(name, "Fast") ? strlen("Fast") : 0);
    return length && text_among(text_label("%.*s", (int)length, name).text, names);
}

bool class_is_generic(const char *name)
{
    return is_named(name, "PreTrainedTokenizer|TokenizersBackend|PythonBackend");
}

bool class_is_bert(const char *name)
{
    return is_named(name, BERT_CLASSES);
}

/* Chooses the class as AutoTokenizer does; NULL is the generic class. AutoTokenizer overrules some
 * names that are known to be wrong on the hub. */
static bool choose_class(const json_t *root, const char *name, const char *model_type,
                         const Class **chosen, Error *error)
{
    *chosen = NULL;
    if (text_equal(model_type, "qwen2"))
        name = "";
    if (text_equal(model_type, "mistral") || class_is_generic(name))
        return true;
    for (const Class *own = classes; own < classes + COUNT_OF(classes); own++)
        if (*name ? is_named(name, own->names) : text_among(model_type, own->model_types))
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

/* Replaces the file's "added_tokens" with the gathered list. A model's own class ignores the file's
 * tokens if the config has a table of them. */
static bool gather_added(json_t *root, json_t *config, const Class *own, Error *error)
{
    bool ignores_file = own && json_object_get(config, "added_tokens_decoder");
    json_t *tokens = added_list_gather(ignores_file ? NULL : json_object_get(root, "added_tokens"),
                                       config, own ? own->named : NAMED_KEPT, error);
    return tokens &&
           (json_object_set_new(root, "added_tokens", tokens) == 0 || error_memory(error));
}

bool class_apply(json_t *root, json_t *config, const char *model_type, Error *error)
{
    const Class *own;
    if (!choose_class(root, json_text_at(config, "tokenizer_class"), model_type, &own, error))
        return false;
    if (json_flag_at(config, "fix_mistral_regex", false))
        return error_input(error, "fix_mistral_regex in its config is not supported");
    const char *names = own ? own->names : GENERIC_CLASS;
    json_object_set_new(config, "tokenizer_class", json_stringn(names, strcspn(names, "|")));
    json_object_del(config, "auto_map"); /* it names code that an export would not have */
    for (size_t i = 0; own && i < TOKEN_ROLES; i++)
        if (own->roles[i] && !json_object_get(config, token_roles[i]))
            json_object_set_new(config, token_roles[i], json_string(own->roles[i]));
    json_t *side = json_object_get(json_object_get(root, "truncation"), "direction");
    if (text_equal(json_to_text(side), "Left") && !json_has(config, "truncation_side"))
        json_object_set_new(config, "truncation_side", json_string("left"));
    return gather_added(root, config, own, error) &&
           (!own || json_object_update_new(root, own->rebuild(root, config)) == 0 ||
            error_memory(error));
}
