/* Declares BERT's parameters, under Transformers' names. */
#include "engine/models/base_weights.h"
#include "engine/models/bert/bert.h"
#include "engine/nn/lora.h"

typedef struct Names {
    const char *layers; /* the prefix of the layers' names, within the encoder */
    const char *query, *key, *value, *output, *attention_norm, *expand, *project, *output_norm;
    const char *pooler, *transform, *transform_norm, *word_bias;
} Names;

static const Names names_of[] = {
    {"encoder.layer", "attention.self.query", "attention.self.key", "attention.self.value",
     "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense",
     "output.LayerNorm", "bert.pooler.dense", "cls.predictions.transform.dense",
     "cls.predictions.transform.LayerNorm", "cls.predictions.bias"},
    {"transformer.layer", "attention.q_lin", "attention.k_lin", "attention.v_lin",
     "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm",
     "pre_classifier", "vocab_transform", "vocab_layer_norm", "vocab_projector.bias"},
};

typedef struct Builder {
    Parameters *parameters;
    const BertConfig *config;
    Label prefix;
} Builder;

static Linear linear(const Builder *b, const char *name, size_t inputs, size_t outputs)
{
    return linear_declare_from(b->parameters, text_label("%s%s", b->prefix.text, name).text, inputs,
                               outputs, (Initializer){INIT_NORMAL, b->config->deviation},
                               (Initializer){INIT_CONSTANT, 0});
}

static Norm norm(const Builder *b, const char *name)
{
    Norm norm = norm_declare(b->parameters, text_label("%s%s", b->prefix.text, name).text,
                             NORM_LAYER, b->config->width);
    norm.eps = (float)b->config->eps;
    return norm;
}

static Embedding table(const Builder *b, const char *name, size_t ids)
{
    return embedding_declare(b->parameters, text_label("%s%s", b->prefix.text, name).text, ids,
                             b->config->width, b->config->deviation);
}

static const char *encoder_name(const BertConfig *config)
{
    return config->roberta ? "roberta" : bert_config_type(config);
}

static void declare_embeddings(Bert *bert, Builder b)
{
    const BertConfig *config = b.config;
    b.prefix = text_label("%s.embeddings.", encoder_name(config));
    parameters_begin_layer(b.parameters, "embeddings");
    bert->words = table(&b, "word_embeddings", config->words);
    if (bert->words.table)
        bert->words.table->is_sparse = !bert->pretrains && !bert->words.table->is_base;
    bert->positions = table(&b, "position_embeddings", config->positions);
    if (config->segments)
        bert->segments = table(&b, "token_type_embeddings", config->segments);
    bert->embedding_norm = norm(&b, "LayerNorm");
}

static void declare_layer(EncoderLayer *layer, Builder b, const Names *names, size_t index)
{
    size_t width = b.config->width, wide = b.config->feed_forward;
    b.prefix = text_label("%s.%s.%zu.", encoder_name(b.config), names->layers, index);
    parameters_begin_layer(b.parameters, text_label("layer %zu", index + 1).text);
    const Label inputs[] = {text_label("%s%s", b.prefix.text, names->query),
                            text_label("%s%s", b.prefix.text, names->key),
                            text_label("%s%s", b.prefix.text, names->value)};
    attention_declare_inputs(&layer->attention, b.parameters, inputs, width,
                             (Initializer){INIT_NORMAL, b.config->deviation});
    layer->attention.output = linear(&b, names->output, width, width);
    layer->attention.norm = norm(&b, names->attention_norm);
    layer->feed_forward.expand = linear(&b, names->expand, width, wide);
    layer->feed_forward.project = linear(&b, names->project, wide, width);
    layer->feed_forward.norm = norm(&b, names->output_norm);
}

static void declare_heads(Model *model, Bert *bert, Builder b, const Names *names)
{
    size_t width = b.config->width;
    bert->head_layer = b.parameters->layer_count;
    parameters_begin_layer(b.parameters, "pooler");
    bert->pooler = linear(&b, b.config->roberta ? "classifier.dense" : names->pooler, width, width);
    parameters_begin_layer(b.parameters, "classifier");
    const char *last = b.config->roberta ? "classifier.out_proj" : "classifier";
    bert->classifier =
        linear(&b, bert->pretrains ? "cls.seq_relationship" : last, width, model->outputs);
    if (!bert->pretrains)
        return;
    parameters_begin_layer(b.parameters, "decoder");
    bert->transform = linear(&b, names->transform, width, width);
    bert->transform_norm = norm(&b, names->transform_norm);
    bert->word_bias = parameters_declare(b.parameters, names->word_bias, ROLE_VECTOR, 1,
                                         b.config->words, (Initializer){INIT_CONSTANT, 0});
    model->parts[0] = (LossPart){"nsp_loss", 1, PART_OF_EXAMPLES};
    model->parts[1] = (LossPart){"mlm_loss", 1, PART_OF_TOKENS};
    model->part_count = 2;
}

bool bert_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    Parameters *parameters = &model->parameters;
    Bert *bert = model->structure = arena_alloc(&parameters->arena, 1, sizeof *bert);
    if (!bert)
        return error_memory(error);
    *bert = (Bert){.recipe = recipe, .pretrains = source->task.kind == TASK_PRETRAINING};
    const BertConfig *config = &bert->config;
    if (!bert_config_read(&bert->config, source->config, error))
        return false;
    if (!(bert->layers = arena_alloc(&parameters->arena, config->layers, sizeof *bert->layers)))
        return error_memory(error);
    /* Transformers has a logit for each class, also when there are two. */
    if (text_equal(recipe->loss.kind, "binary_cross_entropy")) {
        error_set(error, ERROR_INPUT, "BERT has a logit for each class; use cross_entropy");
        return recipe_blame(recipe, "loss.kind", error);
    }
    if (model->classes) {
        model->criterion.kind = LOSS_CROSS_ENTROPY;
        model->outputs = model->classes;
    }
    Builder builder = {parameters, .config = config};
    const Names *names = &names_of[config->distilled];
    lora_begin(parameters, base_lora_config(recipe));
    declare_embeddings(bert, builder);
    for (size_t i = 0; i < config->layers; i++)
        declare_layer(&bert->layers[i], builder, names, i);
    if (!base_end_lora(parameters, recipe, error))
        return false;
    declare_heads(model, bert, builder, names);
    model->summary = text_label("%s %zux%zu%s", bert_config_type(config), config->layers,
                                config->width, base_summary(recipe).text);
    return true;
}
