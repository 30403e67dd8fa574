#include "engine/nn/weights.h"

#include <stdlib.h>

static bool fetch_from_device(void *context, void *to, const void *from, size_t bytes, Error *error)
{
    Backend *backend = context;
    backend->ops->download(backend, to, from, bytes);
    return backend->ops->check(backend, error);
}

void tensors_add(TensorSet *set, StoredTensor tensor)
{
    if (RESERVE(set->items, set->capacity, set->count + 1))
        set->items[set->count++] = tensor;
    else
        set->failed = true;
}

void tensors_add_flat(TensorSet *set, const Parameters *parameters, const char *prefix, float *flat,
                      FlatKind kind)
{
    for (size_t i = 0; i < parameters->count; i++) {
        const Parameter *parameter = parameters->items[i];
        const Tensor *tensor = &parameter->tensor;
        bool matrix =
            (parameter->average_of ? parameter->average_of : parameter)->role == ROLE_MATRIX;
        if (kind == FLAT_MOMENTS && parameter->role == ROLE_STATISTIC)
            continue;
        tensors_add(set, (StoredTensor){
                             .name = text_label("%s%s", prefix, parameter->name.text),
                             .type = ELEMENT_F32,
                             .rank = matrix ? 2 : 1,
                             .shape = {matrix ? tensor->rows : tensor->columns, tensor->columns},
                             .data = flat + parameter->offset,
                             .fetch = kind == FLAT_HOST_WEIGHTS ? NULL : fetch_from_device,
                             .context = parameters->backend,
                         });
    }
}

void tensors_free(TensorSet *set)
{
    free(set->items);
    *set = (TensorSet){0};
}

bool tensors_write(const TensorSet *set, const char *path, const json_t *metadata, Error *error)
{
    return set->failed ? error_memory(error)
                       : safetensors_write(path, set->items, set->count, metadata, error);
}

bool tensors_read(const TensorSet *set, const Safetensors *file, Error *error)
{
    if (set->failed)
        return error_memory(error);
    for (size_t i = 0; i < set->count; i++)
        if (!safetensors_data(file, &set->items[i], error))
            return false;
    for (size_t i = 0; i < set->count; i++) {
        const StoredTensor *tensor = &set->items[i];
        const void *stored = safetensors_data(file, tensor, error);
        Backend *backend = tensor->context;
        if (tensor->fetch)
            backend->ops->upload(backend, (void *)tensor->data, stored,
                                 stored_tensor_bytes(tensor));
        else
            memcpy((void *)tensor->data, stored, stored_tensor_bytes(tensor));
    }
    return true;
}

bool weights_read(Parameters *parameters, const Safetensors *file, const char *prefix, Error *error)
{
    TensorSet set = {0};
    tensors_add_flat(&set, parameters, prefix, parameters->weights, FLAT_WEIGHTS);
    bool ok = tensors_read(&set, file, error);
    tensors_free(&set);
    return ok;
}

bool weights_write(const Parameters *parameters, const char *path, Error *error)
{
    TensorSet set = {0};
    tensors_add_flat(&set, parameters, "", parameters->weights, FLAT_WEIGHTS);
    json_t *metadata = json_pack("{ss}", "format", "pt");
    bool ok = tensors_write(&set, path, metadata, error);
    json_decref(metadata);
    tensors_free(&set);
    return ok;
}
