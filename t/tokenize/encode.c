/* Shows what a Pipeline makes of texts, for t/oracle/pipeline.py to compare with Transformers.
 *
 * usage: encode FOLDER [EXPORT] <LINES
 *
 * Each line is a JSON string, and each answer is a line of JSON. The first answer is about the
 * tokenizer itself, with its GGUF keys or the reason that it has none. The tokenizer is stored and
 * restored before it is used. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/tokenize/pipeline.h"

static Error error;

static json_t *list_of(const void *numbers, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(((const int32_t *)numbers)[i]));
    return list;
}

static void print(json_t *answer)
{
    json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(answer);
}

static void describe(const Pipeline *pipeline)
{
    PostProcessor processor = pipeline_post_processor(pipeline);
    json_t *special = json_array();
    for (int32_t id = 0; (size_t)id < pipeline_size(pipeline); id++)
        if (pipeline_is_special(pipeline, id))
            json_array_append_new(special, json_integer(id));
    json_t *keys = pipeline_to_gguf(pipeline, pipeline_size(pipeline) + 3, &error);
    print(json_pack("{so si so so so so s[iii]}", "gguf", keys ? keys : json_string(error.message),
                    "size", (int)pipeline_size(pipeline), "before",
                    list_of(processor.before, processor.before_count), "between",
                    list_of(processor.between, processor.between_count), "after",
                    list_of(processor.after, processor.after_count), "special", special, "roles",
                    pipeline_role(pipeline, "bos_token"), pipeline_role(pipeline, "eos_token"),
                    pipeline_role(pipeline, "pad_token")));
}

static bool answer(const Pipeline *pipeline, const json_t *line)
{
    Buffer ids = {0}, again = {0}, spans = {0}, text = {0};
    const char *given = json_to_text(line);
    bool ok = pipeline_encode(pipeline, given, json_string_length(line), &ids, NULL, &error) &&
              pipeline_encode(pipeline, given, json_string_length(line), &again, &spans, &error);
    size_t count = ids.length / sizeof(int32_t);
    if (ok &&
        (ids.length != again.length || (count && memcmp(ids.data, again.data, ids.length) != 0)))
        ok = error_failed(&error, "asking for spans changes the ids");
    if (ok) {
        pipeline_decode(pipeline, (const int32_t *)ids.data, count, &text);
        print(json_pack("{so so so?}", "ids", list_of(ids.data, count), "spans",
                        list_of(spans.data, 2 * count), "text",
                        json_stringn(text.data, text.length)));
    }
    buffer_free(&ids);
    buffer_free(&again);
    buffer_free(&spans);
    buffer_free(&text);
    return ok;
}

int main(int count, char **arguments)
{
    Pipeline *loaded = pipeline_load(count > 1 ? arguments[1] : ".", &error);
    json_t *stored = loaded ? pipeline_to_json(loaded) : NULL;
    Pipeline *pipeline = stored ? pipeline_from_json(stored, &error) : NULL;
    bool ok = pipeline && (count < 3 || pipeline_export(pipeline, arguments[2], NULL, &error));
    if (ok)
        describe(pipeline);
    char *line = NULL;
    for (size_t size = 0; ok && getline(&line, &size, stdin) > 0;) {
        json_t *text = json_loads(line, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        ok = answer(pipeline, text);
        json_decref(text);
    }
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    free(line);
    json_decref(stored);
    pipeline_free(loaded);
    pipeline_free(pipeline);
    return !ok;
}
