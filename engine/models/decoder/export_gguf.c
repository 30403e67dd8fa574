/* Exports a decoder as GGUF, with llama.cpp's tensor names and layout. */
#include <stdlib.h>

#include "engine/formats/gguf.h"
#include "engine/models/decoder/decoder.h"
#include "engine/models/decoder/language_data.h"
#include "engine/nn/lora.h"

enum { MOST_OF_BLOCK = 20, MOST_OTHERS = 8 };

typedef struct Entry {
    const Parameter *parameter; /* NULL for the rotary factors */
    bool is_paired;             /* its rows are reordered: see pair_rows */
} Entry;

typedef struct Exporter {
    const Model *model;
    const DecoderConfig *config;
    Label prefix;
    GgufTensor *tensors;
    Entry *entries;
    size_t count;
} Exporter;

static void add(Exporter *e, const char *name, const char *part, const Parameter *parameter,
                bool is_paired)
{
    if (!parameter)
        return;
    e->tensors[e->count] = (GgufTensor){text_label("%s%s.%s", e->prefix.text, name, part),
                                        parameter->role == ROLE_MATRIX ? parameter->tensor.rows : 0,
                                        parameter->tensor.columns};
    e->entries[e->count++] = (Entry){parameter, is_paired};
}

static void add_linear(Exporter *e, const char *name, const Linear *linear, bool is_paired)
{
    add(e, name, "weight", linear->weight, is_paired);
    add(e, name, "bias", linear->bias, is_paired);
}

static void add_norm(Exporter *e, const char *name, const Norm *norm)
{
    add(e, name, "weight", norm->gain, false);
    add(e, name, "bias", norm->shift, false);
}

static bool is_llama(const DecoderConfig *config)
{
    return config->architecture == LLAMA || config->architecture == MISTRAL;
}

static void list_tensors(Exporter *e, const Decoder *d)
{
    const DecoderConfig *c = e->config;
    add(e, "token_embd", "weight", d->words.table, false);
    add(e, "position_embd", "weight", d->positions.table, false);
    add_norm(e, "output_norm", &d->norm);
    add(e, "output", "weight", c->tied ? NULL : d->head.table, false);
    if (c->rope.kind == ROPE_LLAMA3)
        e->tensors[e->count++] = (GgufTensor){{"rope_freqs.weight"}, 0, c->head_width / 2};
    for (size_t i = 0; i < c->layers; i++) {
        const Block *block = &d->blocks[i];
        e->prefix = text_label("blk.%zu.", i);
        add_norm(e, "attn_norm", &block->attention_norm);
        add_linear(e, c->architecture == GPT2 ? "attn_qkv" : "attn_q", &block->query, is_llama(c));
        add_linear(e, "attn_k", &block->key, is_llama(c));
        add_linear(e, "attn_v", &block->value, false);
        add_norm(e, "attn_q_norm", &block->query_norm);
        add_norm(e, "attn_k_norm", &block->key_norm);
        add_linear(e, "attn_output", &block->output, false);
        add_norm(e, "ffn_norm", &block->feed_forward_norm);
        add_linear(e, "ffn_gate", &block->gate, false);
        add_linear(e, "ffn_up", &block->up, false);
        add_linear(e, "ffn_down", &block->down, false);
    }
}

/*
 * Transformers' RoPE pairs a head's first half with its second half, and llama.cpp's Llama pairs
 * neighbouring values. Returns the rows in llama.cpp's order, and frees `values`.
 */
static float *pair_rows(float *values, const GgufTensor *tensor, size_t head_width, Error *error)
{
    size_t rows = tensor->rows ? tensor->rows : tensor->columns,
           width = tensor->rows ? tensor->columns : 1;
    float *paired = values ? memory_array(rows, width * sizeof *paired, error) : NULL;
    for (size_t row = 0; paired && row < rows; row++) {
        size_t within = row % head_width,
               from = row - within + within % 2 * (head_width / 2) + within / 2;
        memcpy(paired + row * width, values + from * width, width * sizeof *paired);
    }
    free(values);
    return paired;
}

static float *values_of(const void *context, size_t index, Error *error)
{
    const Exporter *e = context;
    const Entry *entry = &e->entries[index];
    if (entry->parameter) {
        float *values = lora_merged(&e->model->parameters, entry->parameter, error);
        return entry->is_paired
                   ? pair_rows(values, &e->tensors[index], e->config->head_width, error)
                   : values;
    }
    float *factors = memory_array(e->config->head_width / 2, sizeof *factors, error);
    for (size_t i = 0; factors && i < e->config->head_width / 2; i++)
        factors[i] = rope_plain_frequency(e->config, i) / rope_frequency(e->config, i);
    return factors;
}

/* llama.cpp's Llama has no sliding window, so the context ends where the window would begin. */
static json_t *describe_shape(const DecoderConfig *c)
{
    json_t *keys = json_pack(
        "{si si si si si si si si}", "vocab_size", (int)c->words, "context_length",
        (int)(c->window ? MIN(c->window, c->positions) : c->positions), "block_count",
        (int)c->layers, "embedding_length", (int)c->width, "feed_forward_length",
        (int)c->feed_forward, "attention.head_count", (int)c->heads, "attention.head_count_kv",
        (int)c->key_heads, "attention.key_length", (int)c->head_width);
    json_object_update_new(
        keys, c->architecture == GPT2
                  ? json_pack("{sf}", "attention.layer_norm_epsilon", c->eps)
                  : json_pack("{si si sf sf}", "attention.value_length", (int)c->head_width,
                              "rope.dimension_count", (int)c->head_width, "rope.freq_base",
                              c->rope.theta, "attention.layer_norm_rms_epsilon", c->eps));
    if (c->rope.kind == ROPE_LINEAR)
        json_object_update_new(keys, json_pack("{ss sf}", "rope.scaling.type", "linear",
                                               "rope.scaling.factor", c->rope.factor));
    return keys;
}

static void describe_generation(json_t *keys, const Source *source)
{
    static const char *const stops[] = {"tokenizer.ggml.eos_token_id",
                                        "tokenizer.ggml.eot_token_id",
                                        "tokenizer.ggml.eom_token_id"};
    for (size_t i = 0; i < MIN(source->stop_count, COUNT_OF(stops)); i++)
        json_object_set_new(keys, stops[i], json_integer(source->stops[i]));
    const json_t *template = language_setting(source->state, "chat_template");
    if (json_is_string(template))
        json_object_set(keys, "tokenizer.chat_template", (json_t *)template);
    for (size_t i = 0; i < json_array_size(template); i++) {
        const json_t *one = json_array_get(template, i);
        if (text_equal(json_text_at(one, "name"), "default"))
            json_object_set(keys, "tokenizer.chat_template", json_object_get(one, "template"));
        if (text_equal(json_text_at(one, "name"), "tool_use"))
            json_object_set(keys, "tokenizer.chat_template.tool_use",
                            json_object_get(one, "template"));
    }
}

static json_t *describe(const DecoderConfig *c, const Source *source, DType dtype, Error *error)
{
    static const int file_types[] = {[FLOAT_32] = 0, [FLOAT_F16] = 1, [FLOAT_BF16] = 32};
    const char *architecture = architecture_names[is_llama(c) ? LLAMA : c->architecture], *key;
    json_t *keys =
        pipeline_to_gguf(((const LanguageData *)source->state)->pipeline, c->words, error);
    if (!keys)
        return NULL;
    json_t *shape = describe_shape(c), *value;
    json_object_update_new(keys, json_pack("{ss so si}", "general.architecture", architecture,
                                           "general.name", json_from_text(source->recipe->name),
                                           "general.file_type", file_types[dtype]));
    json_object_foreach (shape, key, value)
        json_object_set(keys, text_label("%s.%s", architecture, key).text, value);
    json_decref(shape);
    describe_generation(keys, source);
    return keys;
}

static const char *find_lack(const DecoderConfig *c)
{
    return c->architecture == GPT2 && c->activation != ACTIVATION_GELU_TANH ? "activation_function"
           : c->architecture == QWEN3 && c->input_biases                    ? "attention_bias"
           : c->architecture == QWEN2 && c->heads * c->head_width != c->width ? "head_dim"
           : !is_llama(c) && c->rope.kind == ROPE_LLAMA3                      ? "rope_scaling"
                                                                              : NULL;
}

bool decoder_export_gguf(const Model *model, Source *source, const char *path, DType dtype,
                         Error *error)
{
    const Decoder *d = model->structure;
    const DecoderConfig *c = &d->config;
    if (find_lack(c))
        return error_input(error, "llama.cpp's %s cannot follow this model's %s",
                           architecture_names[c->architecture], find_lack(c));
    size_t most = c->layers * MOST_OF_BLOCK + MOST_OTHERS;
    Exporter e = {model, c, .tensors = memory_array(most, sizeof(GgufTensor), error),
                  .entries = memory_array(most, sizeof(Entry), error)};
    json_t *keys = e.tensors && e.entries ? describe(c, source, dtype, error) : NULL;
    if (keys)
        list_tensors(&e, d);
    bool ok =
        keys && gguf_write(&(Gguf){keys, e.tensors, e.count, dtype, values_of, &e}, path, error);
    const char *caveat =
        ok ? pipeline_gguf_caveat(((const LanguageData *)source->state)->pipeline) : NULL;
    if (caveat)
        source_warn(source, "export-differs", "%s", caveat);
    if (ok && c->window && c->window < c->positions)
        source_warn(source, "export-differs",
                    "llama.cpp has no sliding window for it, so its context is %zu tokens",
                    c->window);
    json_decref(keys);
    free(e.tensors);
    free(e.entries);
    return ok;
}
