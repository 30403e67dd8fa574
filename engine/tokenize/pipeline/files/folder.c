/* Loads a Pipeline from a model's folder, and exports it to one. */
#include <math.h>

#include "engine/base/text_file.h"
#include "engine/tokenize/pipeline/files/files.h"

/* Reads a file as it is written, line ends and all. Returns its text after any byte-order mark. */
static const char *read_text(const char *path, Buffer *text, Error *error)
{
    if (!file_read(path, JSON_MOST_TEXT, text, error))
        return NULL;
    const char *start = text->data ? text->data : "";
    if (strlen(start) < text->length || aligned_valid_length(start, text->length) < text->length) {
        error_set(error, ERROR_INPUT, "%s is not UTF-8 text", path);
        return NULL;
    }
    return start + (text_starts_with(start, "\xEF\xBB\xBF") ? 3 : 0);
}

/* Configs hold integers too large for Jansson, so all numbers are read as reals. This turns the
 * whole numbers that fit back into integers. It returns the value, or its replacement. */
static json_t *with_integers(json_t *value)
{
    const char *key;
    size_t index;
    json_t *item;
    json_object_foreach (value, key, item)
        json_object_set_new(value, key, with_integers(json_incref(item)));
    json_array_foreach (value, index, item)
        json_array_set_new(value, index, with_integers(json_incref(item)));
    double number = json_to_number(value);
    if (number != floor(number) || fabs(number) > 0x1p53)
        return value;
    json_decref(value);
    return json_integer((json_int_t)number);
}

json_t *tokenizer_file_read(const char *path, Error *error)
{
    Buffer text = {0};
    bool was_read = text_file_read(path, JSON_MOST_TEXT, &text, error);
    json_t *json = was_read ? json_parse_python(text.data, text.length, error) : NULL;
    buffer_free(&text);
    if (json_is_object(json))
        return with_integers(json);
    if (json)
        error_set(error, ERROR_INPUT, "it is not a JSON object");
    if (was_read)
        error_add_context(error, "%s", path);
    json_decref(json);
    return NULL;
}

json_t *tokenizer_settings_read(const char *folder, const char *name, Error *error)
{
    Path path = path_join(folder, name);
    return path_exists(path.text) ? tokenizer_file_read(path.text, error)
                                  : json_parse("{}", 2, 0, error);
}

/* Transformers ignores special_tokens_map.json if the config lists the added tokens itself. */
json_t *tokenizer_config_read(const char *folder, Error *error)
{
    json_t *config = tokenizer_settings_read(folder, "tokenizer_config.json", error);
    if (!config || json_object_get(config, "added_tokens_decoder"))
        return config;
    json_t *map = tokenizer_settings_read(folder, "special_tokens_map.json", error);
    if (map && (json_object_update_new(config, map) == 0 || error_memory(error)))
        return config;
    json_decref(config);
    return NULL;
}

static bool read_template(json_t *templates, const char *name, const char *path, Error *error)
{
    Buffer buffer = {0};
    const char *text = read_text(path, &buffer, error);
    json_t *one =
        text ? json_pack("{so ss}", "name", json_from_text(name), "template", text) : NULL;
    buffer_free(&buffer);
    return text && (json_array_append_new(templates, one) == 0 || error_memory(error));
}

/* As in Transformers, templates in files take the place of all those in the config. */
static bool add_template(json_t *config, const char *folder, Error *error)
{
    static const char ending[] = ".jinja";
    Path usual = path_join(folder, "chat_template.jinja");
    Path others = path_join(folder, "additional_chat_templates");
    Listing listing = folder_list(others.text);
    json_t *templates = json_array();
    bool ok = !path_exists(usual.text) || read_template(templates, "default", usual.text, error);
    for (size_t i = 0; ok && i < listing.count; i++) {
        const char *file = listing_name(&listing, i);
        if (text_ends_with(file, ending))
            ok = read_template(templates,
                               path_format("%.*s", (int)(strlen(file) - strlen(ending)), file).text,
                               path_join(others.text, file).text, error);
    }
    const json_t *first = json_array_get(templates, 0);
    bool is_alone =
        json_array_size(templates) == 1 && text_equal(json_text_at(first, "name"), "default");
    if (first)
        json_object_set(config, "chat_template",
                        is_alone ? json_object_get(first, "template") : templates);
    json_decref(templates);
    listing_free(&listing);
    return ok;
}

/* Refuses an added_tokens.json with a token that the tokenizer.json lacks, which Transformers would
 * add. */
static bool check_added_tokens(const Pipeline *pipeline, const json_t *config, const char *folder,
                               Error *error)
{
    if (json_object_get(config, "added_tokens_decoder"))
        return true;
    json_t *tokens = tokenizer_settings_read(folder, "added_tokens.json", error), *id;
    bool ok = tokens != NULL;
    const char *token;
    json_object_foreach (tokens, token, id)
        if (ok && vocabulary_find(&pipeline->added_texts, token, strlen(token)) < 0)
            ok = error_input(error,
                             "%s: added_tokens.json has \"%s\", which tokenizer.json lacks; "
                             "AutoTokenizer's save_pretrained writes them as one",
                             folder, text_excerpt(token).text);
    json_decref(tokens);
    return ok;
}

Pipeline *pipeline_load(const char *path, Error *error)
{
    bool is_folder = path_is_folder(path);
    Path folder = is_folder ? path_format("%s", path) : path_folder(path);
    Path file = is_folder ? path_join(path, "tokenizer.json") : path_format("%s", path);
    if (is_folder && !path_exists(file.text)) {
        error_set(error, ERROR_INPUT,
                  "%s has no tokenizer.json; AutoTokenizer's save_pretrained writes one", path);
        return NULL;
    }
    Buffer buffer = {0};
    const char *text = read_text(file.text, &buffer, error);
    json_t *model = text ? tokenizer_settings_read(folder.text, "config.json", error) : NULL;
    json_t *config = model ? tokenizer_config_read(folder.text, error) : NULL;
    Pipeline *pipeline = NULL;
    if (config && add_template(config, folder.text, error)) {
        if (!json_has(config, "tokenizer_class") && json_has(model, "tokenizer_class"))
            json_object_set(config, "tokenizer_class", json_object_get(model, "tokenizer_class"));
        pipeline = pipeline_build(text, config, json_text_at(model, "model_type"), error);
        if (!pipeline)
            error_add_context(error, "%s", file.text);
    }
    if (pipeline && !check_added_tokens(pipeline, config, folder.text, error)) {
        pipeline_free(pipeline);
        pipeline = NULL;
    }
    json_decref(model);
    json_decref(config);
    buffer_free(&buffer);
    return pipeline;
}

bool pipeline_export(const Pipeline *pipeline, const char *folder, const json_t *changes,
                     Error *error)
{
    json_t *config = json_deep_copy(pipeline->config), *changed = json_deep_copy(changes);
    bool ok = ((config && (!changes || json_object_update(config, changed) == 0)) ||
               error_memory(error)) &&
              folder_make(folder, error) &&
              file_replace(path_join(folder, "tokenizer.json").text, pipeline->source,
                           strlen(pipeline->source), FILE_DURABLE, error) &&
              json_write_file(path_join(folder, "tokenizer_config.json").text, config, FILE_DURABLE,
                              error);
    json_decref(config);
    json_decref(changed);
    return ok;
}
