#include "engine/models/decoder/config.h"

#include "engine/formats/run_files.h"
#include "engine/hub/hub.h"
#include "engine/models/decoder/language.h"

enum { LARGEST_SIZE = 1 << 24, MOST_LAYERS = 1024 };

const char *const architecture_names[] = {"llama", "mistral", "qwen2", "qwen3", "gpt2"};

/* Reads a config's keys, and remembers the first invalid one and the first unsupported one. */
typedef struct Reader {
    const json_t *json;
    const char *invalid, *unsupported;
} Reader;

static double number_of(Reader *r, const json_t *object, const char *key, double otherwise,
                        double least, double most)
{
    const json_t *given = json_object_get(object, key);
    double value = given && !json_is_null(given) ? json_to_number(given) : otherwise;
    if (value >= least && value <= most)
        return value;
    r->invalid = r->invalid ? r->invalid : key;
    return least;
}

/* If `otherwise` is 0, the key is required. */
static size_t size_of(Reader *r, const char *key, size_t otherwise)
{
    return (size_t)number_of(r, r->json, key, (double)otherwise, 1, LARGEST_SIZE);
}

static double share_of(Reader *r, const char *key, double otherwise)
{
    return number_of(r, r->json, key, otherwise, 0, 0.999);
}

static bool flag_of(const Reader *r, const char *key, bool otherwise)
{
    const json_t *given = json_object_get(r->json, key);
    return json_is_boolean(given) ? json_is_true(given) : otherwise;
}

static void refuse_if(Reader *r, bool asked, const char *key)
{
    r->unsupported = asked && !r->unsupported ? key : r->unsupported;
}

/* Older files have rope_theta and rope_scaling; newer ones, both under rope_parameters. */
static void read_rope(Reader *r, Rope *rope)
{
    const char *key = json_object_size(json_object_get(r->json, "rope_scaling"))
                          ? "rope_scaling"
                          : "rope_parameters";
    const json_t *own = json_object_get(r->json, key);
    const char *kind = json_text_at(own, json_object_get(own, "rope_type") ? "rope_type" : "type");
    rope->theta = number_of(r, own, "rope_theta",
                            number_of(r, r->json, "rope_theta", 10000, 1, 1e15), 1, 1e15);
    rope->kind = text_equal(kind, "llama3")   ? ROPE_LLAMA3
                 : text_equal(kind, "linear") ? ROPE_LINEAR
                                              : ROPE_PLAIN;
    refuse_if(r, !text_among(kind, "|default|linear|llama3"), key);
    refuse_if(r,
              number_of(r, own, "partial_rotary_factor",
                        number_of(r, r->json, "partial_rotary_factor", 1, 0, 1), 0, 1) != 1,
              "partial_rotary_factor");
    if (rope->kind != ROPE_PLAIN)
        rope->factor = number_of(r, own, "factor", NAN, 1e-6, 1e6);
    if (rope->kind != ROPE_LLAMA3)
        return;
    rope->low_factor = number_of(r, own, "low_freq_factor", NAN, 1e-6, 1e6);
    rope->high_factor = number_of(r, own, "high_freq_factor", NAN, rope->low_factor + 1e-6, 1e7);
    rope->original_positions =
        number_of(r, own, "original_max_position_embeddings", NAN, 1, LARGEST_SIZE);
}

static void read_llama(Reader *r, DecoderConfig *c)
{
    Architecture is = c->architecture;
    c->positions = size_of(r, "max_position_embeddings",
                           is == LLAMA     ? 2048
                           : is == MISTRAL ? 131072
                                           : 32768);
    c->layers = size_of(r, "num_hidden_layers", 0);
    c->width = size_of(r, "hidden_size", 0);
    c->feed_forward = size_of(r, "intermediate_size", 0);
    c->heads = size_of(r, "num_attention_heads", 0);
    bool stated = json_object_get(r->json, "num_key_value_heads");
    c->key_heads = size_of(r, "num_key_value_heads",
                           stated || is == LLAMA ? c->heads
                           : is == MISTRAL       ? 8
                                                 : 32);
    c->head_width = size_of(r, "head_dim", is == QWEN3 ? 128 : c->width / c->heads);
    c->tied = flag_of(r, "tie_word_embeddings", false);
    c->output_bias = (is == LLAMA || is == QWEN3) && flag_of(r, "attention_bias", false);
    c->input_biases = is == QWEN2 || c->output_bias;
    c->feed_forward_biases = is == LLAMA && flag_of(r, "mlp_bias", false);
    c->eps = number_of(r, r->json, "rms_norm_eps", 1e-6, 0, 1);
    c->attention_dropout = share_of(r, "attention_dropout", 0);
    if (is == MISTRAL && !json_is_null(json_object_get(r->json, "sliding_window")))
        c->window = size_of(r, "sliding_window", 4096);
    refuse_if(r, is != MISTRAL && flag_of(r, "use_sliding_window", false), "use_sliding_window");
    const json_t *kinds = json_object_get(r->json, "layer_types");
    for (size_t i = 0; i < json_array_size(kinds); i++)
        refuse_if(r,
                  !text_equal(json_to_text(json_array_get(kinds, i)),
                              c->window ? "sliding_attention" : "full_attention"),
                  "layer_types");
    refuse_if(r, !text_among(json_text_at(r->json, "hidden_act"), "|silu|swish"), "hidden_act");
    read_rope(r, &c->rope);
    if (!r->invalid && (c->heads % c->key_heads || c->head_width % 2))
        r->invalid = c->head_width % 2 ? "head_dim" : "num_key_value_heads";
}

static void read_gpt2(Reader *r, DecoderConfig *c)
{
    c->positions = size_of(r, "n_positions", 1024);
    c->layers = size_of(r, "n_layer", 12);
    c->width = size_of(r, "n_embd", 768);
    c->feed_forward = size_of(r, "n_inner", 4 * c->width);
    c->heads = c->key_heads = size_of(r, "n_head", 12);
    c->head_width = c->width / c->heads;
    c->tied = flag_of(r, "tie_word_embeddings", true);
    c->input_biases = c->output_bias = c->feed_forward_biases = true;
    c->eps = number_of(r, r->json, "layer_norm_epsilon", 1e-5, 0, 1);
    c->embedding_dropout = share_of(r, "embd_pdrop", 0.1);
    c->attention_dropout = share_of(r, "attn_pdrop", 0.1);
    c->dropout = share_of(r, "resid_pdrop", 0.1);
    const char *activation = json_text_at(r->json, "activation_function");
    c->activation = text_equal(activation, "gelu")   ? ACTIVATION_GELU
                    : text_equal(activation, "relu") ? ACTIVATION_RELU
                                                     : ACTIVATION_GELU_TANH;
    refuse_if(r, !text_among(activation, "|gelu|relu|gelu_new|gelu_pytorch_tanh|gelu_fast"),
              "activation_function");
    refuse_if(r, !flag_of(r, "scale_attn_weights", true), "scale_attn_weights");
    refuse_if(r, flag_of(r, "scale_attn_by_inverse_layer_idx", false),
              "scale_attn_by_inverse_layer_idx");
    if (!r->invalid && c->width % c->heads)
        r->invalid = "n_head";
}

static Architecture architecture_of(const json_t *json)
{
    Architecture architecture = 0;
    while (architecture < ARCHITECTURES &&
           !text_equal(json_text_at(json, "model_type"), architecture_names[architecture]))
        architecture++;
    return architecture;
}

bool decoder_config_read(DecoderConfig *config, const json_t *json, Error *error)
{
    *config = (DecoderConfig){.architecture = architecture_of(json)};
    if (config->architecture == ARCHITECTURES)
        return error_input(error,
                           "its model_type is \"%s\"; the decoders that Stoker has are llama, "
                           "mistral, qwen2, qwen3 and gpt2",
                           text_excerpt(json_text_at(json, "model_type")).text);
    Reader r = {.json = json};
    config->words = size_of(&r, "vocab_size", config->architecture == GPT2 ? 50257 : 0);
    config->deviation = number_of(&r, json, "initializer_range", 0.02, 0, 1e3);
    (config->architecture == GPT2 ? read_gpt2 : read_llama)(&r, config);
    static const char *const objects[] = {"quantization_config", "auto_map", "pruned_heads"};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        refuse_if(&r, json_object_size(json_object_get(json, objects[i])), objects[i]);
    refuse_if(&r, flag_of(&r, "add_cross_attention", false), "add_cross_attention");
    refuse_if(&r, !flag_of(&r, "is_causal", true), "is_causal");
    if (r.unsupported)
        return error_input(error, "its %s asks for a computation that Stoker lacks", r.unsupported);
    if (r.invalid)
        return error_input(error, "its %s is missing, or is inconsistent with its other settings",
                           r.invalid);
    return (config->layers <= MOST_LAYERS && config->heads * config->head_width <= LARGEST_SIZE) ||
           error_input(error, "it has too many layers or heads");
}

/* Computed in single precision, as in Transformers: the last bit matters at far positions. */
float rope_plain_frequency(const DecoderConfig *config, size_t pair)
{
    return 1 / powf((float)config->rope.theta, (float)(2 * pair) / (float)config->head_width);
}

/* Llama 3 scales down the low frequencies, keeps the high ones, and interpolates in between. */
float rope_frequency(const DecoderConfig *config, size_t pair)
{
    const Rope *rope = &config->rope;
    float plain = rope_plain_frequency(config, pair);
    if (rope->kind != ROPE_LLAMA3)
        return rope->kind == ROPE_LINEAR ? plain / (float)rope->factor : plain;
    double waves = rope->original_positions * plain / (2 * M_PI);
    double kept = CLAMP((waves - rope->low_factor) / (rope->high_factor - rope->low_factor), 0, 1);
    return (float)(plain * (kept + (1 - kept) / rope->factor));
}

bool language_locate(const char *pretrained, PhaseListener listener, Path *folder, Error *error)
{
    if (hub_is_name(pretrained))
        return hub_fetch(pretrained, false, listener, folder, error);
    *folder = path_is_folder(pretrained) ? path_format("%s", pretrained) : path_folder(pretrained);
    return path_exists(pretrained) ||
           error_input(error,
                       "there is no %s; give a model's folder, a run, or a hub name such as "
                       "HuggingFaceTB/SmolLM2-135M-Instruct",
                       pretrained);
}

bool language_is_decoder(const char *pretrained, bool *is_decoder, Error *error)
{
    Path folder;
    bool named = !path_exists(pretrained) && hub_is_name(pretrained);
    *is_decoder = false;
    if (!named && !path_exists(pretrained))
        return true;
    if (!language_locate(named ? pretrained : path_absolute(pretrained).text, (PhaseListener){0},
                         &folder, error))
        return false;
    json_t *json = json_read_foreign_file(
        path_join(folder.text, run_exists(folder.text) ? RUN_ASSETS : "config.json").text,
        &(Error){0});
    const char *class = json_to_text(json_array_get(json_object_get(json, "architectures"), 0));
    *is_decoder = architecture_of(json) != ARCHITECTURES || text_ends_with(class, "ForCausalLM") ||
                  json_is_true(json_object_get(json_object_get(json, "task"), "language"));
    json_decref(json);
    return true;
}

json_t *language_new_config(const Recipe *recipe, size_t words)
{
    const ModelSettings *model = &recipe->model;
    return json_pack(
        "{ss s[s] sI sI sI sI sI sI sI ss sf sf sb sn sn}", "model_type", "llama", "architectures",
        "LlamaForCausalLM", "vocab_size", (json_int_t)words, "max_position_embeddings",
        (json_int_t)recipe->data.max_tokens, "num_hidden_layers", (json_int_t)model->layers,
        "hidden_size", (json_int_t)model->width, "num_attention_heads", (json_int_t)model->heads,
        "num_key_value_heads", (json_int_t)model->heads, "intermediate_size",
        (json_int_t)model->feed_forward, "hidden_act", "silu", "rms_norm_eps", 1e-5, "rope_theta",
        10000.0, "tie_word_embeddings", true, "bos_token_id", "eos_token_id");
}

bool language_check_config(const json_t *config, size_t *words, size_t *positions, Error *error)
{
    DecoderConfig read;
    bool ok = decoder_config_read(&read, config, error);
    *words = read.words;
    *positions = read.positions;
    return ok;
}
