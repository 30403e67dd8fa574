/* Describes BERT's tokenizer from a model's files, which may be as little as a vocab.txt. The
 * result is a WordPiece model and a complete config. BERT's row in classes.c adds the steps. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/text_file.h"
#include "engine/tokenize/pipeline/files/files.h"

#define NEEDED "Stoker needs BERT's WordPiece tokenizer, in a vocab.txt or a tokenizer.json"

/* Files that show that a folder has another kind of tokenizer. */
static const struct {
    const char *name, *kind;
} other_kinds[] = {
    {"merges.txt", "BPE"},
    {"bpe.codes", "BPE"},
    {"spiece.model", "SentencePiece"},
    {"spm.model", "SentencePiece"},
    {"sentencepiece.bpe.model", "SentencePiece"},
    {"tokenizer.model", "SentencePiece"},
};

static const struct {
    const char *key, *usual;
    bool is_needed;
} roles[] = {
    {"unk_token", "[UNK]", true},    {"cls_token", "[CLS]", true},  {"sep_token", "[SEP]", true},
    {"mask_token", "[MASK]", false}, {"pad_token", "[PAD]", false},
};

typedef struct Loader {
    Path folder;
    Path source; /* the file with the vocabulary */
    bool is_json;
    json_t *root; /* the tokenizer.json; for a vocab.txt, it has only a model */
    json_t *config;
} Loader;

static bool find_source(Loader *loader, const char *path, Error *error)
{
    if (!path_is_folder(path)) {
        loader->folder = path_folder(path);
        loader->source = path_format("%s", path);
        return true;
    }
    loader->folder = path_format("%s", path);
    loader->source = path_join(path, "tokenizer.json");
    if (path_exists(loader->source.text))
        return true;
    for (size_t i = 0; i < COUNT_OF(other_kinds); i++)
        if (path_exists(path_join(path, other_kinds[i].name).text))
            return error_input(error, "%s has a %s tokenizer (%s); " NEEDED, path,
                               other_kinds[i].kind, other_kinds[i].name);
    loader->source = path_join(path, "vocab.txt");
    return path_exists(loader->source.text) ||
           error_input(error, "%s has no tokenizer; " NEEDED, path);
}

static void drop_last_spaces(char *line)
{
    const char *end = line;
    for (const char *at = line; *at;)
        if (bert_character_kind(text_next(&at)) != CHARACTER_SPACE)
            end = at;
    line[end - line] = '\0';
}

/* A token's id is its line's number, from 0. If two lines have the same token, the later counts. */
static bool read_vocab_txt(Loader *loader, Error *error)
{
    json_t *tokens = json_object();
    loader->root = json_pack("{s{so}}", "model", "vocab", tokens);
    Buffer text = {0};
    bool ok = (loader->root || error_memory(error)) &&
              text_file_read(loader->source.text, JSON_MOST_TEXT, &text, error);
    while (text.length && strchr(" \t\n", text.data[text.length - 1]))
        buffer_truncate(&text, text.length - 1); /* blank lines at the end are not tokens */
    char *rest = text.data, *line;
    for (json_int_t id = 0; ok && (line = strsep(&rest, "\n")); id++) {
        drop_last_spaces(line);
        ok = json_object_set_new(tokens, line, json_integer(id)) == 0 || error_memory(error);
    }
    buffer_free(&text);
    return ok;
}

static bool read_tokenizer_json(Loader *loader, Error *error)
{
    const char *path = loader->source.text;
    if (!(loader->root = tokenizer_file_read(path, error)))
        return false;
    const char *type = token_model_type(json_object_get(loader->root, "model"));
    if (!*type)
        return error_input(error, "%s does not describe a tokenizer; " NEEDED, path);
    return text_equal(type, wordpiece_model.type) ||
           error_input(error, "%s is a %s tokenizer; " NEEDED, path, text_excerpt(type).text);
}

/* Refuses a tokenizer_class that is neither BERT's nor the generic one. */
static bool check_class(const Loader *loader, bool *is_generic, Error *error)
{
    json_t *model = tokenizer_settings_read(loader->folder.text, "config.json", error);
    bool in_config = *json_text_at(loader->config, "tokenizer_class");
    const char *name = json_text_at(in_config ? loader->config : model, "tokenizer_class");
    Path file = path_join(loader->folder.text, in_config ? "tokenizer_config.json" : "config.json");
    *is_generic = class_is_generic(name);
    bool ok = model && (!*name || *is_generic || class_is_bert(name) ||
                        error_input(error, "%s names the tokenizer %s; " NEEDED, file.text,
                                    text_excerpt(name).text));
    json_decref(model);
    return ok;
}

/* Markers such as [UNK] and <S> do not count, since they have capitals in any vocabulary. */
static bool has_capitals(json_t *tokens)
{
    const char *text;
    json_t *id;
    json_object_foreach (tokens, text, id) {
        for (const char *at = text; *at && *text != '[' && *text != '<';) {
            int32_t character = text_next(&at);
            if (character > 0 && utf8proc_tolower(character) != character)
                return true;
        }
    }
    return false;
}

/* Copies the settings of the tokenizer.json's normalizer into the config. */
static bool follow_normalizer(const Loader *loader, Error *error)
{
    const json_t *normalizer = json_object_get(loader->root, "normalizer");
    const json_t *pre_tokenizer = json_object_get(loader->root, "pre_tokenizer");
    if (!text_equal(json_text_at(normalizer, "type"), "BertNormalizer") ||
        !json_flag_at(normalizer, "clean_text", true) ||
        !text_equal(json_text_at(pre_tokenizer, "type"), "BertPreTokenizer"))
        return error_input(error,
                           "%s does not prepare text as BERT does; Stoker needs a BertNormalizer "
                           "with clean_text, and a BertPreTokenizer",
                           loader->source.text);
    json_t *settings =
        json_pack("{sO? sO? sO?}", "do_lower_case", json_object_get(normalizer, "lowercase"),
                  "strip_accents", json_object_get(normalizer, "strip_accents"),
                  "tokenize_chinese_chars", json_object_get(normalizer, "handle_chinese_chars"));
    return json_object_update_new(loader->config, settings) == 0 || error_memory(error);
}

/* Under BERT's own class, Transformers goes by the config and ignores the file's normalizer. With
 * any other class, or no config, the normalizer decides, or else the vocabulary's capitals do. */
static bool settle_normalizer(const Loader *loader, Error *error)
{
    bool is_generic;
    if (!check_class(loader, &is_generic, error))
        return false;
    if (!is_generic && path_exists(path_join(loader->folder.text, "tokenizer_config.json").text))
        return true;
    if (loader->is_json)
        return follow_normalizer(loader, error);
    json_t *tokens = json_object_get(json_object_get(loader->root, "model"), "vocab");
    bool lower = json_flag_at(loader->config, "do_lower_case", !has_capitals(tokens));
    return json_object_set_new(loader->config, "do_lower_case", json_boolean(lower)) == 0 ||
           error_memory(error);
}

static bool put_by_id(json_t *table, const json_t *id, json_t *token, Error *error)
{
    return json_object_set_new(table, text_label("%.0f", json_number_value(id)).text, token) == 0 ||
           error_memory(error);
}

/* A config with no added_tokens_decoder gets one, from added_tokens.json and the tokenizer.json. */
static bool settle_added(const Loader *loader, Error *error)
{
    if (json_object_get(loader->config, "added_tokens_decoder"))
        return true;
    json_t *table = json_object(), *value;
    if (json_object_set_new(loader->config, "added_tokens_decoder", table) != 0)
        return error_memory(error);
    json_t *ids = tokenizer_settings_read(loader->folder.text, "added_tokens.json", error);
    bool ok = ids != NULL;
    const char *text;
    size_t index;
    json_object_foreach (ids, text, value)
        ok = ok && put_by_id(table, value, json_string(text), error);
    json_array_foreach (json_object_get(loader->root, "added_tokens"), index, value)
        ok = ok && put_by_id(table, json_object_get(value, "id"), json_incref(value), error);
    json_decref(ids);
    return ok;
}

static bool is_added(const json_t *config, const char *text)
{
    const char *id;
    json_t *token;
    json_object_foreach (json_object_get(config, "added_tokens_decoder"), id, token)
        if (text_equal(added_list_text(token), text))
            return true;
    return false;
}

/* Transformers would add a role's token that the files lack. Here the role is left empty, because
 * the model has no embedding for such a token. */
static bool settle_roles(const json_t *tokens, json_t *config, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const json_t *token = json_object_get(config, roles[i].key);
        const char *text = token ? added_list_text(token) : roles[i].usual;
        if (*text && (json_object_get(tokens, text) || is_added(config, text)))
            continue;
        if (roles[i].is_needed)
            return error_input(error,
                               "the vocabulary lacks \"%s\", the %s that a BERT tokenizer needs",
                               text_excerpt(text).text, roles[i].key);
        if (json_object_set_new(config, roles[i].key, json_null()) != 0)
            return error_memory(error);
    }
    return true;
}

Pipeline *bert_pipeline_build(const json_t *root, json_t *config, Error *error)
{
    json_t *model = json_object_get(root, "model");
    json_t *kept =
        json_pack("{sO sO*}", "model", model, "truncation", json_object_get(root, "truncation"));
    char *text = json_dumps(kept, JSON_COMPACT);
    bool ok =
        ((text && json_object_set_new(config, "tokenizer_class", json_string(BERT_CLASS)) == 0) ||
         error_memory(error)) &&
        settle_roles(json_object_get(model, "vocab"), config, error);
    Pipeline *pipeline = ok ? pipeline_parse(text, config, error) : NULL;
    free(text);
    json_decref(kept);
    return pipeline;
}

Pipeline *pipeline_load_bert(const char *path, Error *error)
{
    Loader loader = {0};
    if (!find_source(&loader, path, error))
        return NULL;
    loader.is_json = text_ends_with(loader.source.text, ".json");
    bool ok = (loader.is_json ? read_tokenizer_json : read_vocab_txt)(&loader, error) &&
              (loader.config = tokenizer_config_read(loader.folder.text, error)) &&
              settle_normalizer(&loader, error) && settle_added(&loader, error);
    Pipeline *pipeline = ok ? bert_pipeline_build(loader.root, loader.config, error) : NULL;
    if (ok && !pipeline)
        error_add_context(error, "%s", loader.source.text);
    json_decref(loader.root);
    json_decref(loader.config);
    return pipeline;
}
