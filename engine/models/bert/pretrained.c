#include "engine/models/bert/pretrained.h"

#include "engine/formats/run_files.h"
#include "engine/hub/hub.h"
#include "engine/models/base_weights.h"
#include "engine/models/bert/bert.h"

enum { USUAL_POSITIONS = 512, FEWEST_POSITIONS = 5, MOST_NEW_POSITIONS = 1 << 16 };
static const char POSITIONS[] = "max_position_embeddings";

/* A TensorFlow checkpoint is named by a prefix, which is not itself a file. */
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

static bool is_roberta(const Source *source)
{
    BertConfig config;
    return bert_config_read(&config, source->config, &(Error){0}) && config.roberta;
}

static const json_t *saved_in(const json_t *assets)
{
    return json_object_get(assets, json_object_get(assets, "text") ? "text" : "corpus");
}

static bool open_run(Source *source, const char *run, Error *error)
{
    Path path = path_join(run, RUN_ASSETS);
    json_t *assets = json_read_file(path.text, error);
    const json_t *saved = saved_in(assets);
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
    json_t *json = json_read_foreign_file(path.text, error);
    return json &&
           (take_config(source, json, error) ||
            error_within(error, "%s", hub_is_name(name) ? name : path.text)) &&
           (tokenized->pipeline = (is_roberta(source) ? pipeline_load : pipeline_load_bert)(
                *vocab ? vocab : folder, error));
}

/* The number of positions in the run that model.init names, or 0. The new model needs as many, for
 * that run's weights to fit it. */
static int64_t positions_of_init(const char *init)
{
    Path run = base_folder(init);
    json_t *assets =
        *init ? json_read_file(path_join(run.text, RUN_ASSETS).text, &(Error){0}) : NULL;
    const json_t *config = json_object_get(saved_in(assets), "config");
    int64_t positions = json_integer_value(json_object_get(config, POSITIONS));
    json_decref(assets);
    return positions;
}

static bool open_new(Source *source, Error *error)
{
    TokenizedText *tokenized = source->state;
    const Recipe *recipe = source->recipe;
    const ModelSettings *model = &recipe->model;
    int64_t most =
        recipe->data.max_tokens ? recipe->data.max_tokens : positions_of_init(model->init);
    tokenized->awaits_positions = !most;
    if (!(tokenized->pipeline = pipeline_load_bert(recipe->data.vocab, error)))
        return recipe_blame(recipe, "data.vocab", error);
    return take_config(
        source,
        json_pack("{ss sI sI sI sI sI sI si ss sf}", "model_type", "bert", "vocab_size",
                  (json_int_t)pipeline_size(tokenized->pipeline), POSITIONS,
                  (json_int_t)(most ? MAX(USUAL_POSITIONS, most) : MOST_NEW_POSITIONS),
                  "num_hidden_layers", (json_int_t)model->layers, "hidden_size",
                  (json_int_t)model->width, "num_attention_heads", (json_int_t)model->heads,
                  "intermediate_size", (json_int_t)model->feed_forward, "type_vocab_size", 2,
                  "hidden_act", "gelu", "layer_norm_eps", 1e-12),
        error);
}

static bool fit_together(Source *source, Error *error)
{
    TokenizedText *tokenized = source->state;
    BertConfig config;
    if (!bert_config_read(&config, source->config, error))
        return false;
    if (config.roberta && source->kind == &corpus_source)
        return error_input(error,
                           "Stoker cannot pre-train %s on plain text; fine-tune it with --text and "
                           "--target, or pre-train a BERT",
                           bert_config_type(&config));
    tokenized->post_processor = pipeline_post_processor(tokenized->pipeline);
    tokenized->mask = pipeline_role(tokenized->pipeline, "mask_token");
    size_t size = pipeline_size(tokenized->pipeline);
    size_t positions = config.positions - config.first_position;
    if (size > config.words)
        return error_input(error, "the tokenizer has %zu tokens, but the model has vectors for %zu",
                           size, config.words);
    if (!tokenized->post_processor.before_count)
        return error_input(error,
                           "the tokenizer puts no token before a text, for the head to read");
    size_t most = (size_t)source->recipe->data.max_tokens;
    source->positions = positions;
    source->shape = (BatchShape){
        .targets = 1, .ids = config.words, .tokens = most ? MIN(most, positions) : positions};
    if (positions < FEWEST_POSITIONS)
        return error_input(error, "the model has only %zu positions", positions);
    return source->shape.tokens > tokenized_special_count(tokenized, 2) ||
           error_input(error, "%zu tokens leave no room for text; see data.max_tokens",
                       source->shape.tokens);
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

bool pretrained_fit_positions(Source *source, size_t longest, Error *error)
{
    if (!((const TokenizedText *)source->state)->awaits_positions)
        return true;
    size_t positions = USUAL_POSITIONS * MAX(CEIL_DIV(longest, USUAL_POSITIONS), 1);
    source->shape.tokens = source->positions = positions;
    source_note(source, "the new model has %zu positions", positions);
    return json_object_set_new(source->config, POSITIONS, json_integer((json_int_t)positions)) ==
               0 ||
           error_memory(error);
}

bool pretrained_restore(Source *source, const json_t *saved, Error *error)
{
    TokenizedText *tokenized = source->state;
    const json_t *tokenizer = json_object_get(saved, "tokenizer");
    return take_config(source, json_incref(json_object_get(saved, "config")), error) &&
           (tokenized->pipeline = pipeline_from_json(tokenizer, error)) &&
           fit_together(source, error);
}

json_t *pretrained_save(const Source *source)
{
    const TokenizedText *tokenized = source->state;
    return json_pack("{sO so}", "config", source->config, "tokenizer",
                     pipeline_to_json(tokenized->pipeline));
}

bool pretrained_export(const Source *source, const char *folder, Error *error)
{
    const TokenizedText *tokenized = source->state;
    BertConfig config;
    if (!bert_config_read(&config, source->config, error))
        return false;
    if (!config.roberta)
        return pipeline_export_bert(tokenized->pipeline, folder,
                                    text_equal(bert_config_type(&config), "distilbert"),
                                    source->shape.tokens, error);
    json_t *limit = json_pack("{sI}", "model_max_length", (json_int_t)source->shape.tokens);
    bool ok = (limit || error_memory(error)) &&
              pipeline_export(tokenized->pipeline, folder, limit, error);
    json_decref(limit);
    return ok;
}

void pretrained_close(Source *source)
{
    TokenizedText *tokenized = source->state;
    pipeline_free(tokenized->pipeline);
    buffer_free(&tokenized->ids);
}

void pretrained_decode(const Source *source, const int32_t *ids, size_t count, Buffer *text)
{
    pipeline_decode(((const TokenizedText *)source->state)->pipeline, ids, count, text);
}

bool tokenized_add(TokenizedText *tokenized, const char *text, Error *error)
{
    return pipeline_encode(tokenized->pipeline, text, strlen(text), &tokenized->ids, NULL, error);
}

static int32_t *put(int32_t *to, const int32_t *ids, size_t count)
{
    return mempcpy(to, ids, count * sizeof *ids);
}

void pretrained_fill(const Source *source, const int32_t *a, size_t a_count, const int32_t *b,
                     size_t b_count, Batch *batch, size_t row)
{
    const PostProcessor *processor = &((const TokenizedText *)source->state)->post_processor;
    int32_t *tokens = batch_tokens(batch, row);
    int32_t *end = put(put(tokens, processor->before, processor->before_count), a, a_count);
    int32_t *second = b ? put(end, processor->between, processor->between_count) : NULL;
    end = put(b ? put(second, b, b_count) : end, processor->after, processor->after_count);
    size_t first = (size_t)((b ? second : end) - tokens);
    batch->lengths[row] = (TokenCounts){first, (size_t)(end - tokens) - first, 0};
}
