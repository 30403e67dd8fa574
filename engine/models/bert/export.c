/* Exports BERT as a folder that Transformers loads. */
#include <stdlib.h>

#include "engine/models/bert/bert.h"
#include "engine/nn/weights.h"

bool bert_rescale_head(const Model *model, double scale, double shift, Error *error)
{
    Backend *backend = model->parameters.backend;
    const Tensor *weight = &((const Bert *)model->structure)->classifier.weight->tensor;
    size_t count = weight->columns + 1; /* the bias follows the one row */
    float *values = memory_array(count, sizeof *values, error);
    if (!values)
        return false;
    backend->ops->download(backend, values, weight->data, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(scale * values[i] + (i + 1 == count ? shift : 0));
    backend->ops->upload(backend, weight->data, values, count * sizeof *values);
    free(values);
    return true;
}

static void name_labels(json_t *config, const Task *task)
{
    json_t *names = json_object(), *numbers = json_object();
    for (size_t i = 0; i < MAX(task_classes(task), 1); i++) {
        const char *name = task_classes(task) ? task->labels.words[i] : task->targets[0].name;
        json_object_set_new(names, text_label("%zu", i).text, json_from_text(name));
        json_object_set_new(numbers, name, json_integer((json_int_t)i));
    }
    json_object_update_new(
        config, json_pack("{so so ss}", "id2label", names, "label2id", numbers, "problem_type",
                          task_classes(task) ? "single_label_classification" : "regression"));
}

static json_t *make_config(const Bert *bert, const Source *source)
{
    static const char *const outdated[] = {
        "_name_or_path", "_num_labels", "num_labels",   "auto_map", "finetuning_task",
        "id2label",      "label2id",    "problem_type", "dtype",    "transformers_version"};
    static const char *const classes[][2] = {
        {"BertForSequenceClassification", "BertForPreTraining"},
        {"DistilBertForSequenceClassification", "DistilBertForMaskedLM"},
        {"RobertaForSequenceClassification"},
        {"XLMRobertaForSequenceClassification"}};
    const BertConfig now = bert_current_config(bert);
    json_t *config = json_deep_copy(source->config);
    for (size_t i = 0; i < COUNT_OF(outdated); i++)
        json_object_del(config, outdated[i]);
    json_object_update_new(
        config, json_pack("{ss s[s] ss sf sf}", "model_type", bert_config_type(&now),
                          "architectures", classes[now.variant][bert->pretrains], "torch_dtype",
                          "float32", now.distilled ? "dropout" : "hidden_dropout_prob", now.dropout,
                          now.distilled ? "attention_dropout" : "attention_probs_dropout_prob",
                          now.attention_dropout));
    if (!bert->pretrains)
        name_labels(config, &source->task);
    return config;
}

bool bert_export(Model *model, const Source *source, const char *folder, Error *error)
{
    const Target *target = &source->task.targets[0];
    json_t *config = make_config(model->structure, source);
    bool ok =
        (config || error_memory(error)) &&
        (model->classes || bert_rescale_head(model, target->deviation, target->mean, error)) &&
        weights_write_merged(&model->parameters, path_join(folder, "model.safetensors").text,
                             FLOAT_32, error) &&
        json_write_file(path_join(folder, "config.json").text, config, FILE_DURABLE, error);
    json_decref(config);
    return ok;
}
