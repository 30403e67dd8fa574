/*
 * Exports a decoder as a folder that Transformers or PEFT loads. The source has already written the
 * tokenizer.
 */
#include "engine/models/decoder/decoder.h"
#include "engine/nn/weights.h"

static bool write_json(const char *folder, const char *name, json_t *value, Error *error)
{
    bool ok = (value || error_memory(error)) &&
              json_write_file(path_join(folder, name).text, value, FILE_DURABLE, error);
    json_decref(value);
    return ok;
}

static json_t *merged_config(const Decoder *d, const Source *source, DType dtype)
{
    static const char *const classes[] = {"LlamaForCausalLM", "MistralForCausalLM",
                                          "Qwen2ForCausalLM", "Qwen3ForCausalLM",
                                          "GPT2LMHeadModel"};
    static const char *const types[] = {
        [FLOAT_32] = "float32", [FLOAT_BF16] = "bfloat16", [FLOAT_F16] = "float16"};
    static const char *const outdated[] = {"_name_or_path", "transformers_version",
                                           "transformers.js_config"};
    json_t *config = json_deep_copy(source->config);
    for (size_t i = 0; i < COUNT_OF(outdated); i++)
        json_object_del(config, outdated[i]);
    json_object_update_new(config, json_pack("{s[s] ss ss}", "architectures",
                                             classes[d->config.architecture], "dtype", types[dtype],
                                             "torch_dtype", types[dtype]));
    return config;
}

/* PEFT matches a target by the end of a layer's name, as lora.targets does. */
static json_t *adapted_layers(const Parameters *parameters, TextList given)
{
    Dictionary names = {0};
    bool all = !given.count;
    for (size_t i = 0; i < given.count; i++)
        all |= text_equal(given.items[i], "all-linear");
    for (size_t i = 0; !all && i < given.count; i++)
        dictionary_add(&names, given.items[i]);
    for (size_t i = 0; all && i < parameters->base_count; i++) {
        Label name = parameters->base[i]->name;
        *strrchr(name.text, '.') = '\0';
        if (parameters->base[i]->adapter.up)
            dictionary_add(&names, strrchr(name.text, '.') + 1);
    }
    json_t *list = json_from_words(&names);
    dictionary_free(&names);
    return list;
}

static bool export_adapters(Model *model, const char *folder, Error *error)
{
    const Decoder *d = model->structure;
    const Recipe *recipe = d->recipe;
    Parameters *parameters = &model->parameters;
    const char *revision = parameters->base_revision.text;
    TensorSet set = {0};
    tensors_add_flat(&set, parameters, "base_model.model.", parameters->weights, FLAT_WEIGHTS);
    json_t *metadata = json_pack("{ss}", "format", "pt");
    weights_name_base(parameters, metadata);
    bool ok =
        tensors_write(&set, path_join(folder, "adapter_model.safetensors").text, metadata, error);
    json_decref(metadata);
    tensors_free(&set);
    double alpha = recipe->lora.alpha > 0 ? recipe->lora.alpha : 2 * (double)recipe->lora.rank;
    return ok &&
           write_json(
               folder, "adapter_config.json",
               json_pack("{ss ss so ss? sI so sf so sb ss sb}", "peft_type", "LORA", "task_type",
                         "CAUSAL_LM", "base_model_name_or_path",
                         json_from_text(recipe->model.pretrained), "revision",
                         *revision ? revision : NULL, "r", (json_int_t)recipe->lora.rank,
                         "lora_alpha",
                         alpha == floor(alpha) ? json_integer((json_int_t)alpha) : json_real(alpha),
                         "lora_dropout", recipe->lora.dropout, "target_modules",
                         adapted_layers(parameters, recipe->lora.targets), "fan_in_fan_out",
                         d->config.architecture == GPT2, "bias", "none", "inference_mode", true),
               error);
}

bool decoder_export(Model *model, Source *source, const char *path, ExportFormat format,
                    DType dtype, Error *error)
{
    if (format == EXPORT_GGUF)
        return decoder_export_gguf(model, source, path, dtype, error);
    if (format == EXPORT_PEFT)
        return export_adapters(model, path, error);
    return weights_write_merged(&model->parameters, path_join(path, "model.safetensors").text,
                                dtype, error) &&
           write_json(path, "config.json", merged_config(model->structure, source, dtype), error);
}
