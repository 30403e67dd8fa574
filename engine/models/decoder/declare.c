/* A decoder's parameters. */
#include "engine/models/base_weights.h"
#include "engine/models/decoder/decoder.h"
#include "engine/nn/adapted.h"
#include "engine/nn/lora.h"

typedef struct Builder {
    Parameters *parameters;
    const DecoderConfig *config;
    Label prefix;
} Builder;

/* Projections into the residual stream start smaller in deeper models (Radford et al. 2019). */
static Linear linear(const Builder *b, const char *name, size_t inputs, size_t outputs, bool biased,
                     bool residual)
{
    Label whole = text_label("%s%s", b->prefix.text, name);
    Initializer weights = {INIT_NORMAL, b->config->deviation /
                                            (residual ? sqrt(2 * (double)b->config->layers) : 1)};
    Linear layer =
        biased ? linear_declare_from(b->parameters, whole.text, inputs, outputs, weights,
                                     (Initializer){INIT_CONSTANT, 0})
               : linear_declare_unbiased(b->parameters, whole.text, inputs, outputs, weights);
    if (layer.weight)
        layer.weight->is_transposed = b->config->architecture == GPT2;
    return layer;
}

static Norm norm(const Builder *b, const char *name, size_t width)
{
    Norm norm = norm_declare(b->parameters, text_label("%s%s", b->prefix.text, name).text,
                             b->config->architecture == GPT2 ? NORM_LAYER : NORM_RMS, width);
    norm.eps = (float)b->config->eps;
    return norm;
}

static void declare_llama_block(Block *block, Builder b, size_t index)
{
    const DecoderConfig *c = b.config;
    size_t queries = c->heads * c->head_width, keys = c->key_heads * c->head_width;
    b.prefix = text_label("model.layers.%zu.", index);
    block->attention_norm = norm(&b, "input_layernorm", c->width);
    block->query = linear(&b, "self_attn.q_proj", c->width, queries, c->input_biases, false);
    block->key = linear(&b, "self_attn.k_proj", c->width, keys, c->input_biases, false);
    block->value = linear(&b, "self_attn.v_proj", c->width, keys, c->input_biases, false);
    if (c->architecture == QWEN3) {
        block->query_norm = norm(&b, "self_attn.q_norm", c->head_width);
        block->key_norm = norm(&b, "self_attn.k_norm", c->head_width);
    }
    block->output = linear(&b, "self_attn.o_proj", queries, c->width, c->output_bias, true);
    block->feed_forward_norm = norm(&b, "post_attention_layernorm", c->width);
    block->gate =
        linear(&b, "mlp.gate_proj", c->width, c->feed_forward, c->feed_forward_biases, false);
    block->up = linear(&b, "mlp.up_proj", c->width, c->feed_forward, c->feed_forward_biases, false);
    block->down =
        linear(&b, "mlp.down_proj", c->feed_forward, c->width, c->feed_forward_biases, true);
    linears_join(b.parameters, (const Linear *const[]){&block->query, &block->key, &block->value},
                 3);
    linears_join(b.parameters, (const Linear *const[]){&block->gate, &block->up}, 2);
}

static void declare_gpt2_block(Block *block, Builder b, size_t index)
{
    const DecoderConfig *c = b.config;
    b.prefix = text_label("transformer.h.%zu.", index);
    block->attention_norm = norm(&b, "ln_1", c->width);
    block->query = linear(&b, "attn.c_attn", c->width, 3 * c->width, true, false);
    block->output = linear(&b, "attn.c_proj", c->width, c->width, true, true);
    block->feed_forward_norm = norm(&b, "ln_2", c->width);
    block->up = linear(&b, "mlp.c_fc", c->width, c->feed_forward, true, false);
    block->down = linear(&b, "mlp.c_proj", c->feed_forward, c->width, true, true);
}

static void declare_all(Decoder *d, Parameters *parameters)
{
    const DecoderConfig *c = &d->config;
    const Builder b = {parameters, .config = c};
    bool gpt2 = c->architecture == GPT2;
    parameters_begin_layer(parameters, "embeddings");
    d->words = embedding_declare(parameters, gpt2 ? "transformer.wte" : "model.embed_tokens",
                                 c->words, c->width, c->deviation);
    if (gpt2)
        d->positions =
            embedding_declare(parameters, "transformer.wpe", c->positions, c->width, c->deviation);
    for (size_t i = 0; i < c->layers; i++) {
        parameters_begin_layer(parameters, text_label("layer %zu", i + 1).text);
        (gpt2 ? declare_gpt2_block : declare_llama_block)(&d->blocks[i], b, i);
    }
    parameters_begin_layer(parameters, "output");
    d->norm = norm(&b, gpt2 ? "transformer.ln_f" : "model.norm", c->width);
    d->head = c->tied ? d->words
                      : embedding_declare(parameters, "lm_head", c->words, c->width, c->deviation);
}

bool decoder_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    Parameters *parameters = &model->parameters;
    Decoder *d = model->structure = arena_alloc(&parameters->arena, 1, sizeof *d);
    if (!d)
        return error_memory(error);
    const DecoderConfig *c = &d->config;
    d->recipe = recipe;
    if (!decoder_config_read(&d->config, source->config, error))
        return false;
    if (!(d->blocks = arena_alloc(&parameters->arena, c->layers, sizeof *d->blocks)) ||
        !(d->frequencies = arena_alloc(&parameters->arena, c->head_width / 2 + 1, sizeof(float))))
        return error_memory(error);
    for (size_t i = 0; c->architecture != GPT2 && i < c->head_width / 2; i++)
        d->frequencies[i] = rope_frequency(c, i);
    lora_begin(parameters, base_lora_config(recipe));
    declare_all(d, parameters);
    model->outputs = 0;
    model->parts[0].kind = PART_OF_TOKENS;
    model->summary = text_label("%s %zux%zu%s", architecture_names[c->architecture], c->layers,
                                c->width, base_summary(recipe).text);
    return base_end_lora(parameters, recipe, error);
}
