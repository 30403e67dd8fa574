#include "engine/models/decoder/language_data.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "engine/base/random.h"
#include "engine/formats/run_files.h"

enum { USUAL_TOKENS = 512, SECONDS_PER_DAY = 86400, MOST_SHOWN = 200 };
enum { LONGEST_CONTEXT = 1 << 18, CONTEXT_PER_REPLY = 8 };
static const char GENERATION[] = "generation_config.json", STOPS[] = "eos_token_id";

const json_t *language_setting(const LanguageData *language, const char *key)
{
    const json_t *changed = json_object_get(language->changes, key);
    return changed ? changed : json_object_get(pipeline_config(language->pipeline), key);
}

bool language_stops_at(const Source *source, int32_t id)
{
    for (size_t i = 0; i < source->stop_count; i++)
        if (source->stops[i] == id)
            return true;
    return false;
}

static void add_stop(Source *source, json_int_t id)
{
    const LanguageData *language = source->state;
    if (id >= 0 && (size_t)id < pipeline_size(language->pipeline) &&
        source->stop_count < MOST_STOPS && !language_stops_at(source, (int32_t)id))
        source->stops[source->stop_count++] = (int32_t)id;
}

void language_put_stop(Source *source, int32_t id)
{
    int32_t others[MOST_STOPS];
    size_t count = source->stop_count;
    memcpy(others, source->stops, sizeof others);
    source->stop_count = 0;
    add_stop(source, id);
    for (size_t i = 0; i < count; i++)
        add_stop(source, others[i]);
}

/* A config has one id, or a list of them. */
static void add_stops(Source *source, const json_t *config)
{
    const json_t *given = json_object_get(config, STOPS);
    for (size_t i = 0; i < MAX(json_array_size(given), 1); i++) {
        const json_t *id = json_is_array(given) ? json_array_get(given, i) : given;
        add_stop(source, json_is_integer(id) ? json_integer_value(id) : -1);
    }
}

static json_t *generation_config(const Source *source)
{
    json_t *config = json_object(), *stops = json_array();
    json_object_update(config, ((const LanguageData *)source->state)->generation);
    for (size_t i = 0; i < source->stop_count; i++)
        json_array_append_new(stops, json_integer(source->stops[i]));
    json_object_del(config, "_from_model_config"); /* or config.json's ids might override these */
    if (source->stop_count)
        json_object_set(config, STOPS, stops);
    json_decref(stops);
    return config;
}

static bool fit_together(Source *source, Error *error)
{
    LanguageData *language = source->state;
    size_t words, positions, known = pipeline_size(language->pipeline);
    if (!language_check_config(source->config, &words, &positions, error))
        return false;
    if (known > words)
        return error_input(error,
                           "the tokenizer has %zu tokens, but the model has embeddings for %zu",
                           known, words);
    size_t tokens = MIN((size_t)source->recipe->data.max_tokens, positions);
    if (tokens < (size_t)source->recipe->data.max_tokens)
        source_note(source, "the model has %zu positions, so that is the most tokens of an example",
                    positions);
    source->task.kind = TASK_LANGUAGE;
    source->positions = positions;
    language->most_tokens = tokens;
    language->context = MIN(positions, LONGEST_CONTEXT);
    language->uses_tool_template = true;
    source->shape = (BatchShape){.ids = words, .tokens = tokens, .predicted = tokens};
    add_stops(source, language->generation);
    add_stops(source, source->config);
    return tokens > 1 || error_input(error, "the model has only one position");
}

size_t language_prompt_room(const Source *source)
{
    return source->positions -
           MIN((size_t)source->recipe->eval.reply_tokens, source->positions / CONTEXT_PER_REPLY);
}

/* Restores a run's tokenizer and configs, without the limits that it chose for its own data. */
static bool restore_model(Source *source, const json_t *saved, Error *error)
{
    LanguageData *language = source->state;
    const json_t *changes = json_object_get(saved, "changes");
    source->config = json_incref(json_object_get(saved, "config"));
    language->changes = json_is_object(changes) ? json_deep_copy(changes) : json_object();
    language->generation = json_incref(json_object_get(saved, "generation"));
    language->day = json_integer_value(json_object_get(saved, "day"));
    language->pipeline = pipeline_from_json(json_object_get(saved, "tokenizer"), error);
    return language->pipeline && fit_together(source, error);
}

static size_t stored_count(const json_t *saved, const char *key, size_t most)
{
    return (size_t)CLAMP(json_integer_value(json_object_get(saved, key)), 0, (json_int_t)most);
}

bool language_restore(Source *source, const json_t *saved, Error *error)
{
    LanguageData *language = source->state;
    if (!restore_model(source, saved, error))
        return false;
    size_t chosen = stored_count(saved, "most_tokens", language->context);
    if (chosen > 1 && !recipe_given(source->recipe, "data.max_tokens"))
        language->most_tokens = chosen;
    language->context = stored_count(saved, "context", language->context);
    language->uses_tool_template = json_is_true(json_object_get(saved, "tool_template"));
    source->shape.usual_tokens = MAX(stored_count(saved, "usual", language->most_tokens), 1);
    if (source->restored) /* batches are allocated before the prompts are read */
        source->shape.tokens = MAX(source->shape.tokens, language->context);
    return true;
}

json_t *language_save(const Source *source)
{
    const LanguageData *language = source->state;
    return json_pack("{sO sO so sI sI sI sI sb so}", "config", source->config, "changes",
                     language->changes, "generation", generation_config(source), "day",
                     (json_int_t)language->day, "usual", (json_int_t)source->shape.usual_tokens,
                     "most_tokens", (json_int_t)language->most_tokens, "context",
                     (json_int_t)language->context, "tool_template", language->uses_tool_template,
                     "tokenizer", pipeline_to_json(language->pipeline));
}

static bool open_run(Source *source, const char *run, Error *error)
{
    Path path = path_join(run, RUN_ASSETS);
    json_t *assets = json_read_file(path.text, error);
    const json_t *chat = json_object_get(assets, "chat");
    const json_t *saved = chat ? chat : json_object_get(assets, "prose");
    bool ok = assets && (saved || error_input(error, "%s is not a run of a decoder", run)) &&
              (restore_model(source, saved, error) || error_within(error, "%s", path.text));
    json_decref(assets);
    return ok;
}

static bool open_folder(Source *source, const char *folder, Error *error)
{
    LanguageData *language = source->state;
    Path config = path_join(folder, "config.json"), generation = path_join(folder, GENERATION);
    size_t words, positions;
    if (!path_exists(config.text))
        return error_input(error, "%s has no config.json", folder);
    language->changes = json_object();
    return (source->config = json_read_foreign_file(config.text, error)) &&
           (language_check_config(source->config, &words, &positions, error) ||
            error_within(error, "%s", source->recipe->model.pretrained)) &&
           (!path_exists(generation.text) ||
            (language->generation = json_read_foreign_file(generation.text, error))) &&
           (language->pipeline = pipeline_load(folder, error)) && fit_together(source, error);
}

static bool open_new(Source *source, const char *text, Error *error)
{
    LanguageData *language = source->state;
    const Recipe *recipe = source->recipe;
    source_set_phase(source, "learning a tokenizer");
    language->changes = json_object();
    language->pipeline =
        new_tokenizer(&recipe->data, text, language_trained_part(source, strlen(text)), error);
    if (!language->pipeline)
        return false;
    size_t words = pipeline_size(language->pipeline);
    source_note(source, "a new tokenizer of %zu tokens (%s)", words, recipe->data.tokenizer);
    source->config = language_new_config(recipe, words);
    json_object_set_new(source->config, STOPS,
                        json_integer(pipeline_role(language->pipeline, "eos_token")));
    return fit_together(source, error);
}

bool language_is_new(const Source *source)
{
    return !*source->recipe->model.pretrained &&
           !json_object_get(source->earlier, source_name(source));
}

bool language_open(Source *source, const char *text, Error *error)
{
    const json_t *earlier = json_object_get(source->earlier, source_name(source));
    if (earlier)
        return language_restore(source, earlier, error) || error_within(error, "%s", RUN_ASSETS);
    struct tm today = {0};
    localtime_r(&(time_t){time(NULL)}, &today);
    ((LanguageData *)source->state)->day = timegm(&today) / SECONDS_PER_DAY * SECONDS_PER_DAY;
    if (language_is_new(source))
        return open_new(source, text, error);
    Path folder;
    return (language_locate(source->recipe->model.pretrained, source->listener, &folder, error) &&
            (run_exists(folder.text) ? open_run : open_folder)(source, folder.text, error)) ||
           recipe_blame(source->recipe, "model.pretrained", error);
}

bool language_export(const Source *source, const char *folder, Error *error)
{
    const LanguageData *language = source->state;
    json_t *generation = generation_config(source);
    bool ok = pipeline_export(language->pipeline, folder, language->changes, error) &&
              json_write_file(path_join(folder, GENERATION).text, generation, FILE_DURABLE, error);
    json_decref(generation);
    return ok;
}

void language_decode(const Source *source, const int32_t *ids, size_t count, Buffer *text)
{
    buffer_extend(text, 0);
    pipeline_decode(((const LanguageData *)source->state)->pipeline, ids, count, text);
}

void language_close(Source *source)
{
    LanguageData *language = source->state;
    pipeline_free(language->pipeline);
    json_decref(language->changes);
    json_decref(language->generation);
    buffer_free(&language->ids);
    buffer_free(&language->shown);
}

void language_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "data.max_tokens", USUAL_TOKENS);
    if (!recipe_given(recipe, "data.tokenizer"))
        recipe->data.tokenizer = "characters";
}

bool language_check_recipe(const Recipe *recipe, Error *error)
{
    const char *own = recipe_first_given(
        recipe, (const char *const[]){"data.tokenizer", "data.vocab_size", NULL});
    const SettingRule rules[] = {
        {own && *recipe->model.pretrained, own, "the tokenizer is that of model.pretrained"},
        {text_equal(recipe->data.tokenizer, "words"), "data.tokenizer",
         "a language model takes characters or sentencepiece"},
        {recipe->data.vocab_size && text_equal(recipe->data.tokenizer, "characters"),
         "data.vocab_size", "is for data.tokenizer \"sentencepiece\""},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

size_t language_show(LanguageData *language, const char *text, size_t most)
{
    char shown[MOST_SHOWN + 1];
    size_t place = language->shown.length;
    text_format(shown, MIN(most, MOST_SHOWN) + 1, "%.*s", MOST_SHOWN + 1, text);
    buffer_append(&language->shown, shown, strlen(shown) + 1);
    return place;
}

/* Texts never match by chance, so a `mixed` hash is simply one that matches no real example. */
uint64_t language_hash(const Source *source, size_t first, size_t count, bool mixed)
{
    const int32_t *ids = ids_from(&((const LanguageData *)source->state)->ids, first);
    uint64_t hash = mixed;
    for (size_t i = 0; i < count; i++)
        hash = random_bits(hash, (uint64_t)ids[i]);
    return hash;
}

void language_warn_of_unknown(Source *source, const char *path, size_t first)
{
    const LanguageData *language = source->state;
    int32_t unknown = pipeline_role(language->pipeline, "unk_token");
    size_t count = 0;
    for (size_t i = first; i < ids_count(&language->ids); i++)
        count += *ids_from(&language->ids, i) == unknown;
    /*
     * A byte-level tokenizer has no unknown tokens, and names some other special token as its
     * unk_token.
     */
    if (count && text_equal(pipeline_token(language->pipeline, unknown), "<unk>"))
        source_warn(source, "unknown-tokens",
                    "%s: what the tokenizer does not know is read as <unk>: %zu token%s",
                    path_name(path).text, count, text_plural(count));
}

size_t language_trained_part(const Source *source, size_t count)
{
    /* The epsilon keeps 0.9 of 10 from rounding down to 8. */
    double kept = floor((double)count * (1 - source_hold_out_plan(source).share) + 1e-6);
    return MIN(MAX((size_t)kept, 1), count);
}

/*
 * `ids` ends with the last answer. Each part's text is found by decoding up to its end and removing
 * the earlier text, since decoding a part alone could lose its leading space.
 */
static json_t *describe_parts(const Source *source, const int32_t *ids, const bool *learnt,
                              size_t count)
{
    json_t *parts = json_array();
    Buffer text = {0};
    for (size_t end = 1, shown = 0; end <= count; end++) {
        if (end < count && learnt[end] == learnt[end - 1])
            continue;
        buffer_truncate(&text, 0);
        language_decode(source, ids, end, &text);
        const char *added = text.failed ? "" : text.data + MIN(shown, text.length);
        json_array_append_new(
            parts, json_pack("{so sb}", "text", json_from_text(added), "learnt", learnt[end - 1]));
        shown = text.length;
    }
    buffer_free(&text);
    return parts;
}

json_t *language_report_example(const Source *source, const Split *split, Error *error)
{
    BatchShape shape = source->shape;
    Batch batch;
    bool *learnt = NULL;
    json_t *report = NULL;
    shape.tokens++;
    if (batch_init(&batch, shape, 1, error) &&
        (learnt = memory_array(shape.tokens, sizeof *learnt, error))) {
        source->kind->fill(source, split, 0, &batch, 0);
        size_t count = batch.lengths->first + 1;
        json_t *ids = json_array(), *marks = json_array();
        for (size_t i = 0; i < batch.lengths->predicted; i++) {
            batch.tokens[batch.places[i] + 1] = (int32_t)batch.answers[i];
            learnt[batch.places[i] + 1] = true;
        }
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(ids, json_integer(batch.tokens[i]));
            json_array_append_new(marks, json_boolean(learnt[i]));
        }
        report = json_pack("{sI so so so}", "line", (json_int_t)split->lines[0], "parts",
                           describe_parts(source, batch.tokens, learnt, count), "ids", ids,
                           "learnt", marks);
    }
    free(learnt);
    batch_free(&batch);
    return report;
}
