#include "engine/learner/generation.h"

#include "engine/base/random.h"

typedef struct Stream {
    Generation *generation;
    const Source *source;
} Stream;

bool generation_add_messages(Generation *generation, const Source *source, const json_t *messages,
                             Error *error)
{
    return source->kind->prompt(source, messages, &generation->prompts[generation->count++],
                                &generation->dropped, error);
}

bool generation_add_question(Generation *generation, const Source *source, const char *text,
                             Error *error)
{
    json_t *messages = json_pack("[{ss so}]", "role", "user", "content", json_from_text(text));
    bool ok = messages ? generation_add_messages(generation, source, messages, error)
                       : error_memory(error);
    json_decref(messages);
    return ok;
}

void generation_add_tokens(Generation *generation, const int32_t *ids, size_t count)
{
    buffer_append(&generation->prompts[generation->count++], ids, count * sizeof *ids);
}

static void decode(const Source *source, const Buffer *ids, Buffer *text)
{
    buffer_truncate(text, 0);
    source->kind->decode(source, (const int32_t *)ids->data, ids->length / sizeof(int32_t), text);
}

/*
 * Decodes each prompt with and without its reply, and takes the difference. Decoding the reply
 * alone could lose its leading space.
 */
static bool write_texts(const Stream *stream)
{
    Generation *generation = stream->generation;
    Buffer ids = {0}, whole = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < generation->count; i++) {
        buffer_truncate(&ids, 0);
        buffer_append(&ids, generation->prompts[i].data, generation->prompts[i].length);
        decode(stream->source, &ids, &whole);
        size_t known = whole.length;
        if (generation->replies[i].length)
            buffer_append(&ids, generation->replies[i].data, generation->replies[i].length);
        decode(stream->source, &ids, &whole);
        buffer_truncate(&generation->texts[i], 0);
        buffer_add(&generation->texts[i],
                   whole.failed ? "" : whole.data + MIN(known, whole.length));
        ok = !(generation->prompts[i].failed || ids.failed || whole.failed ||
               generation->texts[i].failed);
    }
    buffer_free(&ids);
    buffer_free(&whole);
    return ok;
}

static bool tell_listener(void *context)
{
    const Stream *stream = context;
    return write_texts(stream) && stream->generation->on_text(stream->generation);
}

bool generation_run(Generation *generation, Learner *learner, Error *error)
{
    const Recipe *recipe = learner->source.recipe;
    Stream stream = {generation, &learner->source};
    if (!generation->most_tokens)
        generation->most_tokens = (size_t)recipe->eval.reply_tokens;
    const GenerationRequest request = {
        generation->count,
        generation->prompts,
        generation->replies,
        generation->most_tokens,
        recipe->eval.temperature,
        random_key((uint64_t)recipe->seed, RANDOM_GENERATION, generation->turn),
        generation->on_text ? tell_listener : NULL,
        &stream};
    return learner->model.family->generate(&learner->model, &learner->tape, &learner->source,
                                           &request, error) &&
           (write_texts(&stream) || error_memory(error));
}

bool generation_is_cut(const Generation *generation, size_t index)
{
    return generation->replies[index].length == generation->most_tokens * sizeof(int32_t);
}

void generation_free(Generation *generation)
{
    for (size_t i = 0; i < generation->count; i++) {
        buffer_free(&generation->prompts[i]);
        buffer_free(&generation->replies[i]);
        buffer_free(&generation->texts[i]);
    }
    generation->count = 0;
}
