/* A decoder's config.json, as Transformers reads it. */
#ifndef STOKER_MODELS_DECODER_CONFIG_H
#define STOKER_MODELS_DECODER_CONFIG_H

#include "engine/backend/shapes.h"
#include "engine/base/json.h"

typedef enum Architecture { LLAMA, MISTRAL, QWEN2, QWEN3, GPT2, ARCHITECTURES } Architecture;
extern const char *const architecture_names[ARCHITECTURES];

typedef struct Rope {
    enum { ROPE_PLAIN, ROPE_LINEAR, ROPE_LLAMA3 } kind;
    double theta, factor;
    double low_factor, high_factor, original_positions; /* for Llama 3's scaling */
} Rope;

typedef struct DecoderConfig {
    Architecture architecture;
    size_t words; /* the vocabulary size */
    size_t positions, layers, width, feed_forward;
    size_t heads, key_heads, head_width;
    size_t window; /* the sliding window; 0 for none */
    bool tied;     /* the output layer shares the embedding matrix */
    bool input_biases, output_bias, feed_forward_biases; /* the first two are attention's */
    Activation activation;                               /* GPT-2's; the others have SwiGLU */
    Rope rope;
    double eps, deviation;
    double embedding_dropout, attention_dropout, dropout;
} DecoderConfig;

bool decoder_config_read(DecoderConfig *config, const json_t *json, Error *error);

/*
 * The rotary frequency of pair number `pair` of a head, in radians per position: without RoPE
 * scaling, and with it.
 */
float rope_plain_frequency(const DecoderConfig *config, size_t pair);
float rope_frequency(const DecoderConfig *config, size_t pair);

#endif
