/* The table of models: the stage that turns a word into ids. */
#include "engine/tokenize/pipeline/stages.h"

static const TokenModelKind *const kinds[] = {&bpe_model, &unigram_model, &wordpiece_model};

/* Files from early versions of the tokenizers library do not state the type. */
const char *token_model_type(const json_t *model)
{
    if (*json_text_at(model, "type"))
        return json_text_at(model, "type");
    if (json_has(model, "merges"))
        return bpe_model.type;
    if (json_is_array(json_object_get(model, "vocab")))
        return unigram_model.type;
    return json_has(model, "max_input_chars_per_word") ? wordpiece_model.type : "";
}

static bool read_model(Pipeline *pipeline, const json_t *model, Error *error)
{
    const char *type = token_model_type(model);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!text_equal(kinds[i]->type, type))
            continue;
        if (pipeline->byte_level && !kinds[i]->takes_bytes)
            return error_input(error, "a %s after ByteLevel is not supported", type);
        pipeline->model_kind = kinds[i];
        return kinds[i]->read(pipeline, model, error);
    }
    return error_input(error, "the type \"%s\" is not supported", text_excerpt(type).text);
}

bool token_model_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    return read_model(pipeline, json_object_get(root, "model"), error) ||
           error_within(error, "model");
}
