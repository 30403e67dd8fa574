#include "engine/data/source_cache.h"

#include "engine/recipe/value.h"

/* A source of text also fixes the size of the model that reads it. */
#define MODEL_SHAPES_TEXT "model.pretrained|model.layers|model.width|model.heads|model.feed_forward"

static void write_key(const Recipe *recipe, Buffer *key)
{
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        if (text_starts_with(setting->name, "data.") ||
            text_among(setting->name, "seed|train.shuffle_rows|" MODEL_SHAPES_TEXT)) {
            value_write(recipe, setting, key);
            buffer_add(key, ";");
        }
    }
}

static bool fill(SourceCache *cache, const Recipe *recipe, const json_t *earlier,
                 PhaseListener listener, Error *error)
{
    Buffer text = {0};
    recipe_write(recipe, &text);
    bool ok = (!text.failed || error_memory(error)) &&
              recipe_init(&cache->recipe, recipe->registry, error) &&
              recipe_parse(&cache->recipe, text.data, "/the trial's recipe", error) &&
              recipe_finish(&cache->recipe, error) &&
              source_open(&cache->source, &cache->recipe, NULL, earlier, listener, error);
    buffer_free(&text);
    if (ok)
        write_key(recipe, &cache->key);
    return ok;
}

bool source_cache_lend(SourceCache *cache, Source *source, const Recipe *recipe,
                       const json_t *earlier, PhaseListener listener, Error *error)
{
    Buffer key = {0};
    write_key(recipe, &key);
    bool holds = !key.failed && !cache->key.failed && cache->key.data && key.data &&
                 text_equal(key.data, cache->key.data);
    buffer_free(&key);
    if (!holds)
        source_cache_free(cache);
    if (!holds && !fill(cache, recipe, earlier, listener, error))
        return false;
    *source = cache->source;
    source->is_lent = true;
    source->base = json_incref(json_object_get(earlier, "base"));
    source->recipe = recipe;
    source->listener = listener;
    source->notes = (Buffer){0};
    buffer_append(&source->notes, cache->source.notes.data, cache->source.notes.length);
    source->warnings = warnings_copy(&cache->source.warnings);
    return true;
}

void source_cache_free(SourceCache *cache)
{
    source_close(&cache->source);
    recipe_free(&cache->recipe);
    buffer_free(&cache->key);
    *cache = (SourceCache){0};
}
