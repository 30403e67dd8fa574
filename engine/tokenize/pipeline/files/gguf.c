/* Describes a Pipeline as the keys of a GGUF file. llama.cpp reads no patterns from that file: it
 * has each family's rules built in, and the keys only name them. */
#include "engine/tokenize/pipeline/files/files.h"

#define KEY "tokenizer.ggml."

typedef enum TokenType {
    TYPE_NORMAL = 1,
    TYPE_UNKNOWN,
    TYPE_CONTROL,
    TYPE_USER_DEFINED,
    TYPE_UNUSED,
    TYPE_BYTE,
} TokenType;

static const char llama3_pattern[] =
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}|"
    " ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

static bool refuse(Error *error, const char *what)
{
    return error_input(
        error, "llama.cpp would cut text differently from this tokenizer, for its %s", what);
}

static bool is_type(const Step *step, const char *type)
{
    return text_equal(step->kind->type, type);
}

static const char *pattern_text(const Step *step, const char *key)
{
    return json_text_at(json_object_get(step->json, "pattern"), key);
}

/* llama.cpp's name for the pre-tokenizers of a byte-level tokenizer, or NULL if it has none. */
static const char *name_rules(const Steps *steps, bool ignores_merges)
{
    const Step *first = steps->at, *bytes = first + steps->count - 1;
    if (bytes->text || steps->count > 2)
        return NULL;
    if (bytes->splits && first == bytes)
        return ignores_merges ? NULL : "gpt-2";
    if (bytes->splits)
        return is_type(first, "Digits") && json_flag_at(first->json, "individual_digits", false) &&
                       !ignores_merges
                   ? "smollm"
                   : NULL;
    if (!is_type(first, "Split") || first->inverted ||
        !text_equal(json_text_at(first->json, "behavior"), "Isolated"))
        return NULL;
    if (text_equal(pattern_text(first, "Regex"), llama3_pattern))
        return ignores_merges ? "llama-bpe" : "smaug-bpe";
    return text_equal(pattern_text(first, "Regex"), qwen2_pattern) && !ignores_merges ? "qwen2"
                                                                                      : NULL;
}

static bool describe_bytes(const Pipeline *pipeline, const json_t *model, json_t *keys,
                           Error *error)
{
    const Steps *normalizers = &pipeline->normalizers;
    for (size_t i = 0; i < normalizers->count; i++)
        if (!is_type(&normalizers->at[i], "NFC"))
            return refuse(error, text_label("normalizer %s", normalizers->at[i].kind->type).text);
    bool ignores_merges = json_flag_at(model, "ignore_merges", false);
    const char *rules = name_rules(&pipeline->pre_tokenizers, ignores_merges);
    if (!rules)
        return refuse(error, ignores_merges ? "pre_tokenizer with ignore_merges" : "pre_tokenizer");
    json_t *merges = json_array(), *merge;
    size_t index;
    bool ok = true;
    json_array_foreach (json_object_get(model, "merges"), index, merge) {
        int32_t ids[3];
        bpe_read_merge(&pipeline->vocabulary, merge, ids);
        if (ids[2] >= 0)
            ok &= json_array_append_new(merges,
                                        json_sprintf("%s %s", pipeline_token(pipeline, ids[0]),
                                                     pipeline_token(pipeline, ids[1]))) == 0;
    }
    return (json_object_update_new(keys, json_pack("{ss ss so}", KEY "model", "gpt2", KEY "pre",
                                                   rules, KEY "merges", merges)) == 0 &&
            ok) ||
           error_memory(error);
}

/* Whether some token has a space inside it, so that splitting at spaces would keep it from
 * forming. */
static bool has_inner_space(const Pipeline *pipeline)
{
    for (int32_t id = 0; (size_t)id < pipeline_size(pipeline); id++)
        if (*pipeline_token(pipeline, id) && strstr(pipeline_token(pipeline, id) + 1, SPACE_MARK))
            return true;
    return false;
}

/* Whether the tokenizer leaves spaces unmarked, as a tokenizer of plain characters does. llama.cpp
 * marks them, so the token for a space must be renamed. */
static bool leaves_spaces(const Pipeline *pipeline)
{
    for (int32_t id = 0; !pipeline->pre_tokenizers.count && (size_t)id < pipeline_size(pipeline);
         id++)
        if (strstr(pipeline_token(pipeline, id), SPACE_MARK) ||
            (strchr(pipeline_token(pipeline, id), ' ') && pipeline_token(pipeline, id)[1]))
            return false;
    return !pipeline->pre_tokenizers.count && !pipeline->normalizers.count;
}

/* llama.cpp can put a space before every stretch of text between added tokens, or before none.
 * Metaspace does something between the two. With a chat template, most stretches follow a token. */
static bool choose_prefix(const Pipeline *pipeline, bool *prefix, Error *error)
{
    const Steps *normalizers = &pipeline->normalizers, *pre_tokenizers = &pipeline->pre_tokenizers;
    const Step *step = pre_tokenizers->at;
    if (pre_tokenizers->count) {
        if (pre_tokenizers->count > 1 || !is_type(step, "Metaspace") ||
            (step->splits && has_inner_space(pipeline)) || !text_equal(step->text, SPACE_MARK))
            return refuse(error, "pre_tokenizer");
        *prefix = step->mode == PREPEND_ALWAYS ||
                  (step->mode == PREPEND_FIRST && !json_has(pipeline->config, "chat_template"));
        return !normalizers->count || refuse(error, "normalizer");
    }
    *prefix = false;
    if (leaves_spaces(pipeline))
        return true;
    step = normalizers->at;
    *prefix = normalizers->count && is_type(step, "Prepend") && text_equal(step->text, SPACE_MARK);
    step += *prefix;
    return (normalizers->count == 1U + *prefix && is_type(step, "Replace") &&
            text_equal(pattern_text(step, "String"), " ") && text_equal(step->text, SPACE_MARK)) ||
           refuse(error, normalizers->count ? "normalizer"
                                            : "vocabulary, which has " SPACE_MARK
                                              " or spaces within tokens");
}

/* llama.cpp has no list of merges for a BPE that is not byte-level. It joins any two tokens that
 * make a third, starting with the best score. So every such pair must be one of the merges. */
static bool score_token(const Pipeline *pipeline, int32_t id, json_t *scores, Error *error)
{
    const Vocabulary *vocabulary = &pipeline->vocabulary;
    const char *token = added_by_id(pipeline, id) ? "" : vocabulary_token(vocabulary, id);
    uint32_t best = 0;
    for (size_t at = 1, length = strlen(token); at < length; at++) {
        int32_t left = vocabulary_find(vocabulary, token, at);
        int32_t right = left < 0 ? -1 : vocabulary_find(vocabulary, token + at, length - at);
        if (right < 0)
            continue;
        uint32_t rank = bpe_rank(pipeline->model, left, right);
        if (!rank)
            return refuse(error, text_label("merges, which lack a way to make \"%s\"",
                                            text_excerpt(token).text)
                                     .text);
        best = best ? MIN(best, rank) : rank;
    }
    return json_array_append_new(scores, json_real(0.0 - best)) == 0 || error_memory(error);
}

static bool describe_pieces(const Pipeline *pipeline, const json_t *model, size_t rows,
                            json_t *keys, Error *error)
{
    bool prefix, falls_back = json_flag_at(model, "byte_fallback", false);
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        if (falls_back != (vocabulary_find_byte(&pipeline->vocabulary, (uint8_t)byte) >= 0))
            return refuse(error, "BPE, whose byte_fallback and byte tokens do not go together");
    if (json_flag_at(model, "ignore_merges", false))
        return refuse(error, "ignore_merges");
    if (!choose_prefix(pipeline, &prefix, error))
        return false;
    json_t *scores = json_array();
    bool ok = json_object_update_new(keys, json_pack("{ss ss sb so}", KEY "model", "llama",
                                                     KEY "pre", "default", KEY "add_space_prefix",
                                                     prefix, KEY "scores", scores)) == 0 ||
              error_memory(error);
    for (size_t id = 0; ok && id < rows; id++)
        ok = score_token(pipeline, (int32_t)id, scores, error);
    return ok;
}

static bool check_added(const Pipeline *pipeline, Error *error)
{
    for (size_t i = 0; i < pipeline->added_count; i++) {
        const AddedToken *token = &pipeline->added[i];
        bool rewritten = token->normalized && pipeline->normalizers.count && !pipeline->byte_level;
        const char *setting = token->lstrip        ? "lstrip"
                              : token->rstrip      ? "rstrip"
                              : token->single_word ? "single_word"
                              : rewritten          ? "normalized"
                                                   : NULL;
        if (setting)
            return refuse(error, text_label("%s on the token \"%s\"", setting,
                                            text_excerpt(pipeline_token(pipeline, token->id)).text)
                                     .text);
    }
    return !pipeline->splits_special || refuse(error, "split_special_tokens");
}

static TokenType type_of(const Pipeline *pipeline, int32_t id)
{
    const char *token = pipeline_token(pipeline, id);
    const AddedToken *added = added_by_id(pipeline, id);
    if (!pipeline->byte_level && id == pipeline_role(pipeline, "unk_token"))
        return TYPE_UNKNOWN;
    if (added)
        return added->special ? TYPE_CONTROL : TYPE_USER_DEFINED;
    if (!pipeline->byte_level && text_starts_with(token, "<0x") &&
        id == vocabulary_find_byte(&pipeline->vocabulary, (uint8_t)strtol(token + 3, NULL, 16)))
        return TYPE_BYTE;
    return *token ? TYPE_NORMAL : TYPE_UNUSED;
}

static bool list_tokens(const Pipeline *pipeline, size_t rows, json_t *keys, Error *error)
{
    json_t *tokens = json_array(), *types = json_array();
    bool ok = json_object_update_new(
                  keys, json_pack("{so so}", KEY "tokens", tokens, KEY "token_type", types)) == 0;
    for (int32_t id = 0; ok && (size_t)id < rows; id++) {
        const char *token = pipeline_token(pipeline, id);
        token = text_equal(token, " ") && leaves_spaces(pipeline) ? SPACE_MARK : token;
        ok = json_array_append_new(tokens, *token ? json_string(token)
                                                  : json_sprintf("[PAD%d]", id)) == 0 &&
             json_array_append_new(types, json_integer(type_of(pipeline, id))) == 0;
    }
    return ok || error_memory(error);
}

/* The start and end tokens are always given, because llama.cpp would otherwise use ordinary
 * tokens. */
static bool name_roles(const Pipeline *pipeline, json_t *keys, Error *error)
{
    const PostProcessor *processor = &pipeline->post_processor;
    int32_t end = pipeline_role(pipeline, "eos_token");
    int32_t start =
        processor->before_count ? processor->before[0] : pipeline_role(pipeline, "bos_token");
    if (end < 0)
        return error_input(error,
                           "llama.cpp needs an end token, and the tokenizer has no eos_token");
    if (processor->before_count > 1 || processor->after_count > 1 ||
        (processor->after_count && processor->after[0] != end))
        return refuse(error, "post_processor");
    int32_t unknown = pipeline_role(pipeline, "unk_token"),
            pad = pipeline_role(pipeline, "pad_token");
    json_t *roles = json_pack(
        "{si si so* so* sb sb}", KEY "bos_token_id", start < 0 ? end : start, KEY "eos_token_id",
        end, KEY "unknown_token_id", unknown < 0 ? NULL : json_integer(unknown),
        KEY "padding_token_id", pad < 0 ? NULL : json_integer(pad), KEY "add_bos_token",
        processor->before_count > 0, KEY "add_eos_token", processor->after_count > 0);
    return json_object_update_new(keys, roles) == 0 || error_memory(error);
}

json_t *pipeline_to_gguf(const Pipeline *pipeline, size_t vocabulary_rows, Error *error)
{
    size_t rows = vocabulary_rows;
    bool ok = (pipeline->model_kind == &bpe_model ||
               refuse(error, text_label("%s model", pipeline->model_kind->type).text)) &&
              ((rows >= pipeline_size(pipeline) && rows <= VOCABULARY_MOST_TOKENS) ||
               error_input(error, "the tokenizer has %zu tokens, but the model has vectors for %zu",
                           pipeline_size(pipeline), rows)) &&
              check_added(pipeline, error);
    json_t *keys = json_object();
    json_t *root = ok ? pipeline_description(pipeline, error) : NULL;
    const json_t *model = json_object_get(root, "model");
    ok = root &&
         (pipeline->byte_level ? describe_bytes(pipeline, model, keys, error)
                               : describe_pieces(pipeline, model, rows, keys, error)) &&
         list_tokens(pipeline, rows, keys, error) && name_roles(pipeline, keys, error);
    json_decref(root);
    if (ok)
        return keys;
    json_decref(keys);
    return NULL;
}

const char *pipeline_gguf_caveat(const Pipeline *pipeline)
{
    const Step *step = pipeline->pre_tokenizers.at;
    if (pipeline->byte_level)
        return pipeline->normalizers.count
                   ? "llama.cpp does not normalize text, so it gives other ids for text not in NFC"
                   : NULL;
    if (vocabulary_find_byte(&pipeline->vocabulary, 0) < 0)
        return "llama.cpp fails on a character that this tokenizer does not know";
    if (!pipeline->pre_tokenizers.count || step->mode == PREPEND_NEVER)
        return NULL;
    if (step->mode == PREPEND_ALWAYS)
        return "llama.cpp adds a space before one that starts a text or follows an added token";
    return json_has(pipeline->config, "chat_template")
               ? "llama.cpp leaves out the space that this tokenizer puts before a text that "
                 "starts with neither a space nor an added token"
               : "llama.cpp adds a space after each added token, and before a text that starts "
                 "with a space, where this tokenizer does not";
}
