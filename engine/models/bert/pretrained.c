#include "engine/models/bert/pretrained.h"

#include "engine/formats/run_files.h"
#include "engine/hub/hub.h"
#include "engine/models/bert/bert.h"

enum { USUAL_POSITIONS = 512, FEWEST_POSITIONS = 5 };

/* A TensorFlow checkpoint goes by a prefix that is itself no file. */
static bool locate(const Source *source, bool with_weights, Path *path, Error *error)
{
    const char *name = source->recipe->model.pretrained;
    *path = path_format("%s", name);
    if (hub_is_name(name))
        return hub_fetch(name, with_weights, source->listener, path, error);
    return path_exists(name) || path_exists(path_format("%s.index", name).text) ||
           error_input(error,
                       "there is no %s; give a model's folder, a run, or a hub name such as "
                       "google-bert/bert-base-uncased",
                       name);
}

bool pretrained_find_weights(const Source *source, Path *path, Error *error)
{
    return locate(source, true, path, error) &&
           (!run_exists(path->text) || path_exists(path_join(path->text, RUN_MODEL).text) ||
            error_input(error,
                        "%s has not ended; stop it, or name what `stoker export` makes of it",
                        path->text));
}

static bool take_config(Source *source, json_t *json, Error *error)
{
    BertConfig config;
    source->config = json;
    return bert_config_read(&config, json, error);
}

static bool open_run(Source *source, const char *run, Error *error)
{
    Path path = path_join(run, RUN_ASSETS);
    json_t *assets = json_read_file(path.text, error);
    const json_t *saved =
        json_object_get(assets, json_object_get(assets, "text") ? "text" : "corpus");
    bool ok = assets && (saved || error_input(error, "%s is not a run of BERT", run)) &&
              (pretrained_restore(source, saved, error) || error_within(error, "%s", path.text));
    json_decref(assets);
    return ok;
}

static bool open_folder(Source *source, const char *folder, Error *error)
{
    TokenizedText *tokenized = source->state;
    const char *vocab = source->recipe->data.vocab, *name = source->recipe->model.pretrained;
    Path path = path_join(folder, "config.json");
    if (!path_exists(path.text))
        path = path_join(folder, "bert_config.json");
    if (!path_exists(path.text))
        return error_input(error,
                           "%s has no config.json; put the model's config.json (or "
                           "bert_config.json) and its vocab.txt beside the weights",
                           folder);
    json_t *json = json_read_file(path.text, error);
    return json &&
           (take_config(source, json, error) ||
            error_within(error, "%s", hub_is_name(name) ? name : path.text)) &&
           wordpiece_load(&tokenized->tokenizer, *vocab ? vocab : folder, error);
}

static bool open_new(Source *source, Error *error)
{
    TokenizedText *tokenized = source->state;
    const Recipe *recipe = source->recipe;
    const ModelSettings *model = &recipe->model;
    if (!wordpiece_load(&tokenized->tokenizer, recipe->data.vocab, error))
        return recipe_blame(recipe, "data.vocab", error);
    return take_config(
        source,
        json_pack("{ss sI sI sI sI sI sI si ss sf}", "model_type", "bert", "vocab_size",
                  (json_int_t)tokenized->tokenizer.size, "max_position_embeddings",
                  (json_int_t)MAX(USUAL_POSITIONS, recipe->data.max_tokens), "num_hidden_layers",
                  (json_int_t)model->layers, "hidden_size", (json_int_t)model->width,
                  "num_attention_heads", (json_int_t)model->heads, "intermediate_size",
                  (json_int_t)model->feed_forward, "type_vocab_size", 2, "hidden_act", "gelu",
                  "layer_norm_eps", 1e-12),
        error);
}

static bool fit_together(Source *source, Error *error)
{
    const TokenizedText *tokenized = source->state;
    BertConfig config;
    if (!bert_config_read(&config, source->config, error))
        return false;
    if (tokenized->tokenizer.size > config.words)
        return error_input(error, "the tokenizer has %zu tokens, but the model has vectors for %zu",
                           tokenized->tokenizer.size, config.words);
    source->shape =
        (BatchShape){.targets = 1,
                     .ids = config.words,
                     .tokens = MIN((size_t)source->recipe->data.max_tokens, config.positions)};
    return config.positions >= FEWEST_POSITIONS ||
           error_input(error, "the model has only %zu positions", config.positions);
}

bool pretrained_open(Source *source, Error *error)
{
    const Recipe *recipe = source->recipe;
    const json_t *earlier = json_object_get(source->earlier, source_name(source));
    if (earlier)
        return pretrained_restore(source, earlier, error) || error_within(error, "%s", RUN_ASSETS);
    if (!*recipe->model.pretrained)
        return open_new(source, error) && fit_together(source, error);
    Path path;
    bool ok = locate(source, false, &path, error);
    if (ok && !path_is_folder(path.text))
        path = path_folder(path.text);
    return (ok && (run_exists(path.text) ? open_run : open_folder)(source, path.text, error) &&
            bert_config_check_keys(source->config, source->kind == &corpus_source, error) &&
            fit_together(source, error)) ||
           recipe_blame(recipe, "model.pretrained", error);
}

bool pretrained_restore(Source *source, const json_t *saved, Error *error)
{
    TokenizedText *tokenized = source->state;
    return take_config(source, json_incref(json_object_get(saved, "config")), error) &&
           wordpiece_from_json(&tokenized->tokenizer, json_object_get(saved, "tokenizer"), error) &&
           fit_together(source, error);
}

json_t *pretrained_save(const Source *source)
{
    const TokenizedText *tokenized = source->state;
    return json_pack("{sO so}", "config", source->config, "tokenizer",
                     wordpiece_to_json(&tokenized->tokenizer));
}

bool pretrained_export(const Source *source, const char *folder, Error *error)
{
    const TokenizedText *tokenized = source->state;
    BertConfig config;
    return bert_config_read(&config, source->config, error) &&
           wordpiece_export(&tokenized->tokenizer, folder, bert_config_type(&config),
                            source->shape.tokens, error);
}

void pretrained_close(Source *source)
{
    TokenizedText *tokenized = source->state;
    wordpiece_free(&tokenized->tokenizer);
    buffer_free(&tokenized->ids);
}

void pretrained_fill(const Source *source, const int32_t *a, size_t a_count, const int32_t *b,
                     size_t b_count, Batch *batch, size_t row)
{
    const WordPiece *tokenizer = &((const TokenizedText *)source->state)->tokenizer;
    int32_t *tokens = batch_tokens(batch, row);
    size_t second = a_count + 2;
    tokens[0] = tokenizer->first;
    memcpy(tokens + 1, a, a_count * sizeof *a);
    tokens[second - 1] = tokenizer->separator;
    if (b) {
        memcpy(tokens + second, b, b_count * sizeof *b);
        tokens[second + b_count] = tokenizer->separator;
    }
    batch->lengths[row] = (TokenCounts){second, b ? b_count + 1 : 0, 0};
}
