/* Builds a Pipeline from its stages, and answers questions about its tokens. */
#include <malloc.h>
#include <stdlib.h>

#include "engine/tokenize/pipeline/files/files.h"

static bool add_steps(Steps *steps, const Stage *stage, json_t *json, Error *error)
{
    const char *type = json_text_at(json, "type");
    if (text_equal(type, "Sequence")) {
        const json_t *list = json_object_get(json, stage->list);
        if (!json_is_array(list))
            return error_input(error, "a Sequence has no list of %s", stage->list);
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!add_steps(steps, stage, json_array_get(list, i), error))
                return false;
        return true;
    }
    if (steps->count == MOST_STEPS)
        return error_input(error, "more than %d steps are not supported", MOST_STEPS);
    for (const StepKind *kind = stage->kinds; kind < stage->kinds + stage->kind_count; kind++) {
        if (!text_equal(kind->type, type))
            continue;
        Step *step = &steps->at[steps->count++];
        *step = (Step){.kind = kind, .json = json_incref(json), .mode = kind->mode};
        return !kind->read || kind->read(step, error) || error_within(error, "%s", type);
    }
    return error_input(error, "the type \"%s\" is not supported", text_excerpt(type).text);
}

bool steps_read(Steps *steps, const Stage *stage, const json_t *root, Error *error)
{
    return !json_has(root, stage->key) ||
           add_steps(steps, stage, json_object_get(root, stage->key), error) ||
           error_within(error, "%s", stage->key);
}

bool step_read_text(Step *step, const char *key, Error *error)
{
    step->text = json_string_value(json_object_get(step->json, key));
    return (step->text && strlen(step->text) <= LONGEST_INSERT) ||
           error_input(error, "%s must be text of at most %d bytes", key, LONGEST_INSERT);
}

static void steps_free(Steps *steps)
{
    for (Step *step = steps->at; step < steps->at + steps->count; step++) {
        json_decref(step->json);
        pattern_free(step->pattern);
        buffer_free(&step->table);
    }
}

/* The tokenizer.json as Transformers uses it. `config` gains the defaults of its class. */
static json_t *describe(const char *text, json_t *config, const char *model_type, Error *error)
{
    json_t *root = json_parse(text, strlen(text), 0, error);
    if (!root)
        return NULL;
    if (!json_is_object(json_object_get(root, "model")))
        error_set(error, ERROR_INPUT, "it is not a tokenizer: it has no \"model\"");
    else if (class_apply(root, config, model_type, error))
        return root;
    json_decref(root);
    return NULL;
}

json_t *pipeline_description(const Pipeline *pipeline, Error *error)
{
    json_t *config = json_deep_copy(pipeline->config);
    json_t *root =
        config || error_memory(error) ? describe(pipeline->source, config, "", error) : NULL;
    json_decref(config);
    return root;
}

static bool stages_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    return normalizers_read(pipeline, root, error) && pre_tokenizers_read(pipeline, root, error) &&
           token_model_read(pipeline, root, error) && added_read(pipeline, root, error) &&
           post_processor_read(pipeline, root, error) && decoders_read(pipeline, root, error);
}

Pipeline *pipeline_build(const char *text, const json_t *config, const char *model_type,
                         Error *error)
{
    Pipeline *pipeline = memory_array(1, sizeof *pipeline, error);
    if (!pipeline)
        return NULL;
    pipeline->source = strdup(text);
    pipeline->config = json_is_object(config) ? json_deep_copy(config) : json_object();
    bool ok = (pipeline->source && pipeline->config) || error_memory(error);
    json_t *root = ok ? describe(text, pipeline->config, model_type, error) : NULL;
    ok = root && stages_read(pipeline, root, error);
    json_decref(root);
#ifdef __GLIBC__
    malloc_trim(0); /* the parsed file was several times the size of all that is kept */
#endif
    if (ok)
        return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

Pipeline *pipeline_parse(const char *text, const json_t *config, Error *error)
{
    return pipeline_build(text, config, "", error);
}

void pipeline_free(Pipeline *pipeline)
{
    if (!pipeline)
        return;
    free(pipeline->source);
    json_decref(pipeline->config);
    vocabulary_free(&pipeline->vocabulary);
    vocabulary_free(&pipeline->added_texts);
    vocabulary_free(&pipeline->normalized_texts);
    free(pipeline->added);
    trie_free(&pipeline->raw_trie);
    trie_free(&pipeline->normalized_trie);
    steps_free(&pipeline->normalizers);
    steps_free(&pipeline->pre_tokenizers);
    steps_free(&pipeline->decoders);
    if (pipeline->model)
        pipeline->model_kind->release(pipeline->model);
    free(pipeline);
}

const json_t *pipeline_config(const Pipeline *pipeline)
{
    return pipeline->config;
}

size_t pipeline_size(const Pipeline *pipeline)
{
    return MAX(pipeline->vocabulary.size, pipeline->added_texts.size);
}

int32_t pipeline_find(const Pipeline *pipeline, const char *token)
{
    int32_t id = vocabulary_find(&pipeline->added_texts, token, strlen(token));
    return id >= 0 ? id : vocabulary_find(&pipeline->vocabulary, token, strlen(token));
}

int32_t pipeline_role(const Pipeline *pipeline, const char *role)
{
    return pipeline_find(pipeline, json_text_at(pipeline->config, role));
}

const char *pipeline_token(const Pipeline *pipeline, int32_t id)
{
    const char *added = vocabulary_token(&pipeline->added_texts, id);
    return *added ? added : vocabulary_token(&pipeline->vocabulary, id);
}

bool pipeline_is_special(const Pipeline *pipeline, int32_t id)
{
    const AddedToken *token = added_by_id(pipeline, id);
    return token && token->special;
}

PostProcessor pipeline_post_processor(const Pipeline *pipeline)
{
    return pipeline->post_processor;
}

bool pipeline_truncates_left(const Pipeline *pipeline)
{
    return text_equal(json_text_at(pipeline->config, "truncation_side"), "left");
}

void pipeline_truncate_pair(size_t *first, size_t *second, size_t room)
{
    if (*first + *second <= room)
        return;
    /* An odd token goes to the longer text, or to the second if they are equally long. */
    size_t *shorter = *first > *second ? second : first;
    size_t *longer = shorter == first ? second : first;
    *shorter = MIN(*shorter, room / 2);
    *longer = room - *shorter;
}
