#include "engine/nn/weights.h"
#include "engine/nn/lora.h"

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
                             .fetch = fetch_from_device,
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

bool tensors_check(const TensorSet *set, const Safetensors *file, Error *error)
{
    if (set->failed)
        return error_memory(error);
    for (size_t i = 0; i < set->count; i++)
        if (!safetensors_data(file, &set->items[i], error))
            return false;
    return true;
}

bool tensors_read(const TensorSet *set, const Safetensors *file, Error *error)
{
    if (!tensors_check(set, file, error))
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

void weights_name_base(const Parameters *parameters, json_t *metadata)
{
    if (parameters->base_count)
        json_object_update_new(metadata,
                               json_pack("{ss ss}", "base_revision", parameters->base_revision.text,
                                         "base_hash", parameters->base_hash.text));
}

bool weights_check_base(const Parameters *parameters, const Safetensors *file, Error *error)
{
    const char *hash = safetensors_metadata(file, "base_hash");
    return !*hash || text_equal(hash, parameters->base_hash.text) ||
           error_input(error,
                       "%s was trained on other frozen weights (revision \"%s\", hash %s) than "
                       "those of model.pretrained (hash %s)",
                       file->path.text,
                       text_excerpt(safetensors_metadata(file, "base_revision")).text,
                       text_excerpt(hash).text,
                       *parameters->base_hash.text ? parameters->base_hash.text : "none");
}

bool weights_read(Parameters *parameters, const Safetensors *file, const char *prefix, Error *error)
{
    TensorSet set = {0};
    tensors_add_flat(&set, parameters, prefix, parameters->weights, FLAT_WEIGHTS);
    bool ok = weights_check_base(parameters, file, error) && tensors_read(&set, file, error);
    tensors_free(&set);
    return ok;
}

bool weights_write(const Parameters *parameters, const char *path, Error *error)
{
    TensorSet set = {0};
    tensors_add_flat(&set, parameters, "", parameters->weights, FLAT_WEIGHTS);
    json_t *metadata = json_pack("{ss}", "format", "pt");
    weights_name_base(parameters, metadata);
    bool ok = tensors_write(&set, path, metadata, error);
    json_decref(metadata);
    tensors_free(&set);
    return ok;
}

float *weights_transposed(float *values, size_t rows, size_t columns, Error *error)
{
    enum { STRIP = 32 };
    float *transposed = values ? memory_array(rows, columns * sizeof *transposed, error) : NULL;
    for (size_t first = 0; transposed && first < rows; first += STRIP)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < MIN(first + STRIP, rows); row++)
                transposed[column * rows + row] = values[row * columns + column];
    free(values);
    return transposed;
}

/* The state of weights_write_merged, which holds one tensor in memory at a time. */
typedef struct Merging {
    const Parameters *parameters;
    DType dtype;
    size_t next; /* an index for parameters_any */
    float *values;
    size_t bytes, written;
} Merging;

static bool fetch_merged(void *context, void *to, const void *from, size_t bytes, Error *error)
{
    (void)from;
    Merging *m = context;
    while (m->written == m->bytes) {
        const Parameter *parameter = parameters_any(m->parameters, m->next++);
        const Tensor *tensor = &parameter->tensor;
        if (parameter->is_adapter)
            continue;
        free(m->values);
        m->values = lora_merged(m->parameters, parameter, error);
        if (!(m->values = parameter->is_transposed
                              ? weights_transposed(m->values, tensor->rows, tensor->columns, error)
                              : m->values))
            return false;
        halves_pack(m->values, tensor_count(tensor), m->dtype);
        m->bytes = tensor_count(tensor) * dtype_bytes(m->dtype);
        m->written = 0;
    }
    memcpy(to, (const char *)m->values + m->written, bytes);
    m->written += bytes;
    return true;
}

bool weights_write_merged(const Parameters *parameters, const char *path, DType dtype, Error *error)
{
    static const ElementType types[] = {
        [FLOAT_32] = ELEMENT_F32, [FLOAT_BF16] = ELEMENT_BF16, [FLOAT_F16] = ELEMENT_F16};
    Merging merging = {parameters, .dtype = dtype};
    TensorSet set = {0};
    for (size_t i = 0; i < parameters->base_count + parameters->count; i++) {
        const Parameter *p = parameters_any(parameters, i);
        bool matrix = p->role == ROLE_MATRIX;
        if (!p->is_adapter)
            tensors_add(&set, (StoredTensor){
                                  p->name,
                                  types[dtype],
                                  matrix ? 2 : 1,
                                  {matrix && !p->is_transposed ? p->tensor.rows : p->tensor.columns,
                                   p->is_transposed ? p->tensor.rows : p->tensor.columns},
                                  .fetch = fetch_merged,
                                  .context = &merging});
    }
    json_t *metadata = json_pack("{ss}", "format", "pt");
    bool ok = tensors_write(&set, path, metadata, error);
    json_decref(metadata);
    tensors_free(&set);
    free(merging.values);
    return ok;
}
