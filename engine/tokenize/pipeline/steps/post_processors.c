/* Post-processors: the special tokens that go around a text, or a pair of them. */
#include "engine/tokenize/pipeline/stages.h"

static bool add_id(const Pipeline *pipeline, int32_t *ids, size_t *count, json_int_t id,
                   Error *error)
{
    if (id < 0 || (size_t)id >= pipeline_size(pipeline))
        return error_input(error, "it adds a token that is not in the vocabulary");
    if (*count == POST_PROCESSOR_MOST_IDS)
        return error_input(error, "more than %d tokens in a row are not supported",
                           POST_PROCESSOR_MOST_IDS);
    ids[(*count)++] = (int32_t)id;
    return true;
}

/* Adds a token given as [text, id] or [text], if it is given. */
static bool add_named(const Pipeline *pipeline, int32_t *ids, size_t *count, const json_t *token,
                      Error *error)
{
    const json_t *id = json_array_get(token, 1);
    const char *text = json_to_text(json_array_get(token, 0));
    return !token || add_id(pipeline, ids, count,
                            id ? json_integer_value(id) : pipeline_find(pipeline, text), error);
}

static bool read_ends(Pipeline *pipeline, const json_t *json, int separators, Error *error)
{
    PostProcessor *out = &pipeline->post_processor;
    const json_t *first = json_object_get(json, "cls"), *last = json_object_get(json, "sep");
    bool ok = add_named(pipeline, out->before, &out->before_count, first, error) &&
              add_named(pipeline, out->after, &out->after_count, last, error);
    for (int i = 0; ok && i < separators; i++)
        ok = add_named(pipeline, out->between, &out->between_count, last, error);
    return ok;
}

/* Reads one of the two templates. `key` is "single" or "pair", and `texts` is "A" or "AB". */
static bool read_form(const Pipeline *pipeline, const json_t *json, const char *key,
                      const char *texts, PostProcessor *out, Error *error)
{
    const char *next = texts;
    size_t index, place;
    json_t *piece, *id;
    json_array_foreach (json_object_get(json, key), index, piece) {
        const json_t *text = json_object_get(piece, "Sequence");
        if (text && (!*next || *json_text_at(text, "id") != *next++))
            return error_input(error, "\"%s\" must have each text once, in order", key);
        const char *name = json_text_at(json_object_get(piece, "SpecialToken"), "id");
        const json_t *token = json_object_get(json_object_get(json, "special_tokens"), name);
        if (!text && !token)
            return error_input(error, "\"%s\" is not among its special_tokens",
                               text_excerpt(name).text);
        int32_t *ids = next == texts ? out->before : *next ? out->between : out->after;
        size_t *count = next == texts ? &out->before_count
                        : *next       ? &out->between_count
                                      : &out->after_count;
        json_array_foreach (json_object_get(token, "ids"), place, id)
            if (!add_id(pipeline, ids, count, json_integer_value(id), error))
                return false;
    }
    return !*next || error_input(error, "\"%s\" must have each text once, in order", key);
}

static bool read_template(Pipeline *pipeline, const json_t *json, Error *error)
{
    PostProcessor pair = {0}, *out = &pipeline->post_processor;
    if (!read_form(pipeline, json, "single", "A", out, error) ||
        !read_form(pipeline, json, "pair", "AB", &pair, error))
        return false;
    memcpy(out->between, pair.between, sizeof pair.between);
    out->between_count = pair.between_count;
    return true;
}

static bool read_processor(Pipeline *pipeline, const json_t *json, Error *error)
{
    const char *type = json_text_at(json, "type");
    const PostProcessor *so_far = &pipeline->post_processor;
    if (text_equal(type, "ByteLevel")) /* it only trims spans */
        return true;
    if (text_equal(type, "Sequence")) {
        const json_t *list = json_object_get(json, "processors");
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!read_processor(pipeline, json_array_get(list, i), error))
                return false;
        return true;
    }
    if (so_far->before_count + so_far->between_count + so_far->after_count)
        return error_input(error, "a second step that adds tokens is not supported");
    if (text_equal(type, "TemplateProcessing"))
        return read_template(pipeline, json, error);
    if (text_among(type, "BertProcessing|RobertaProcessing"))
        return read_ends(pipeline, json, text_equal(type, "BertProcessing") ? 1 : 2, error);
    return error_input(error, "the type \"%s\" is not supported", text_excerpt(type).text);
}

bool post_processor_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    return !json_has(root, "post_processor") ||
           read_processor(pipeline, json_object_get(root, "post_processor"), error) ||
           error_within(error, "post_processor");
}
