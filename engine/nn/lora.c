#include "engine/nn/lora.h"

#include <stdlib.h>

#include "engine/base/number.h"

enum { MOST_TARGETS = 64 };

void lora_begin(Parameters *parameters, LoraConfig lora)
{
    parameters->lora = lora;
}

const char *lora_end(Parameters *parameters)
{
    const LoraConfig was = parameters->lora;
    parameters->lora.rank = 0;
    if (!was.rank || parameters->failed)
        return NULL;
    if (parameters->layer_count > 1 && !parameters->layers[parameters->layer_count - 1].range.count)
        parameters->layer_count--;
    for (size_t i = 0; i < parameters->base_count; i++)
        parameters->base[i]->layer = MIN(parameters->base[i]->layer, parameters->layer_count - 1);
    for (size_t i = 0; i < was.target_count; i++)
        if (i >= MOST_TARGETS || !(was.matched >> i & 1))
            return was.targets[i];
    return NULL;
}

/* A target matches a whole layer name, or the end of one after a dot. */
static bool is_target(LoraConfig *lora, const char *name)
{
    uint64_t matched = 0;
    for (size_t i = 0; i < MIN(lora->target_count, MOST_TARGETS); i++)
        if (text_among(lora->targets[i], "all-linear") || text_equal(name, lora->targets[i]) ||
            text_ends_with(name, text_label(".%s", lora->targets[i]).text))
            matched |= (uint64_t)1 << i;
    lora->matched |= matched;
    return matched || !lora->target_count;
}

void lora_adapt(Parameters *parameters, Parameter *weight, const char *name)
{
    size_t rank = parameters->lora.rank;
    if (!rank || !weight || !is_target(&parameters->lora, name))
        return;
    Adapter adapter = parameters->lora.like;
    size_t inputs = weight->tensor.columns;
    parameters->lora.rank = 0;
    adapter.down =
        parameters_declare(parameters, text_label("%s.lora_A.weight", name).text, ROLE_MATRIX, rank,
                           inputs, (Initializer){INIT_UNIFORM, 1 / sqrt((double)inputs)});
    adapter.up =
        parameters_declare(parameters, text_label("%s.lora_B.weight", name).text, ROLE_MATRIX,
                           weight->tensor.rows, rank, (Initializer){INIT_CONSTANT, 0});
    parameters->lora.rank = rank;
    if (!adapter.down || !adapter.up)
        return;
    adapter.down->is_adapter = adapter.up->is_adapter = true;
    weight->adapter = adapter;
}

size_t lora_base_count(const Parameters *parameters)
{
    size_t count = 0;
    for (size_t i = 0; i < parameters->base_count; i++)
        count += tensor_count(&parameters->base[i]->tensor);
    return count;
}

double lora_base_bytes(const Parameters *parameters, DType dtype, bool mixed)
{
    bool copied = dtype != FLOAT_BF16 && mixed;
    return (double)lora_base_count(parameters) *
           (double)(dtype_bytes(dtype) + (copied ? sizeof(uint16_t) : 0));
}

static bool allocate_whole(Backend *backend, Tensor *whole, const Parameter *parameter,
                           Error *error)
{
    whole->dtype = parameter->tensor.dtype;
    size_t bytes = tensor_bytes(whole);
    if (backend_dtype(backend) == FLOAT_BF16 && parameter->role == ROLE_MATRIX &&
        whole->dtype != FLOAT_BF16 &&
        !(whole->working = backend_memory(backend, tensor_count(whole) * sizeof(uint16_t), error)))
        return false;
    if ((whole->data = backend->ops->allocate(backend, bytes)))
        return true;
    backend->ops->release(backend, whole->working);
    return error_failed(error, "out of memory on %s: %s more were needed for %s",
                        backend->device.text, number_bytes((double)bytes).text,
                        parameter->name.text);
}

/* A parameter leaves those that it was joined with if it is placed again, or in another dtype. */
bool lora_place(Parameters *parameters, Parameter *parameter, DType dtype, Error *error)
{
    Tensor *tensor = &parameter->tensor;
    const BaseMemory *joined = parameter->memory;
    tensor->dtype = parameter->role == ROLE_MATRIX ? dtype : FLOAT_32;
    if (!joined || tensor->data || (joined->users && joined->whole.dtype != tensor->dtype)) {
        parameters_release_base(parameters, parameter);
        parameters_join_base(parameters, &parameter, 1);
    }
    if (!parameter->memory)
        return error_memory(error);
    Tensor *whole = &parameter->memory->whole;
    if (!parameter->memory->users && !allocate_whole(parameters->backend, whole, parameter, error))
        return false;
    parameter->memory->users++;
    tensor->data = float_at(whole->data, parameter->offset, whole->dtype);
    tensor->working = whole->working ? whole->working + parameter->offset : NULL;
    tensor->working_is_current = false;
    return true;
}

static float *download(Backend *backend, const Tensor *tensor, Error *error)
{
    size_t count = tensor_count(tensor);
    float *values = memory_array(count, sizeof *values, error);
    if (values)
        backend->ops->download(backend, values, tensor->data, count * dtype_bytes(tensor->dtype));
    for (size_t i = count; values && tensor->dtype != FLOAT_32 && i-- > 0;) {
        uint16_t half;
        memcpy(&half, (const char *)values + i * sizeof half, sizeof half);
        values[i] = half_widen(half, tensor->dtype);
    }
    return values;
}

static void add_product(float *values, const float *up, const float *down,
                        const Parameter *parameter)
{
    enum { STRIP = 256 };
    size_t columns = parameter->tensor.columns, rank = parameter->adapter.down->tensor.rows;
#pragma omp parallel for
    for (size_t row = 0; row < parameter->tensor.rows; row++) {
        for (size_t first = 0; first < columns; first += STRIP) {
            float sums[STRIP] = {0};
            size_t count = MIN(STRIP, columns - first);
            for (size_t r = 0; r < rank; r++)
#pragma omp simd
                for (size_t i = 0; i < count; i++)
                    sums[i] += up[row * rank + r] * down[r * columns + first + i];
            for (size_t i = 0; i < count; i++)
                values[row * columns + first + i] += parameter->adapter.scale * sums[i];
        }
    }
}

float *lora_merged(const Parameters *parameters, const Parameter *parameter, Error *error)
{
    Backend *backend = parameters->backend;
    const Adapter *adapter = &parameter->adapter;
    float *values = download(backend, &parameter->tensor, error);
    if (!values || !adapter->up)
        return values;
    float *up = download(backend, &adapter->up->tensor, error),
          *down = up ? download(backend, &adapter->down->tensor, error) : NULL;
    if (down)
        add_product(values, up, down, parameter);
    else
        free(values);
    free(up);
    values = down ? values : NULL;
    free(down);
    return values;
}

void lora_set(const Parameters *parameters, const Parameter *parameter, float *values)
{
    const Tensor *tensor = &parameter->tensor;
    halves_pack(values, tensor_count(tensor), tensor->dtype);
    parameters->backend->ops->upload(parameters->backend, tensor->data, values,
                                     tensor_bytes(tensor));
}

bool lora_merge_all(Parameters *parameters, DType dtype, Error *error)
{
    for (size_t i = 0; i < parameters->base_count + parameters->count; i++) {
        Parameter *parameter = parameters_any(parameters, i);
        if (parameter->is_adapter)
            continue;
        float *values = lora_merged(parameters, parameter, error);
        bool ok =
            values && (!parameter->is_base || lora_place(parameters, parameter, dtype, error));
        for (size_t at = 0; ok && dtype != FLOAT_32 && at < tensor_count(&parameter->tensor); at++)
            values[at] = half_widen(half_round(values[at], dtype), dtype);
        if (ok)
            lora_set(parameters, parameter, values);
        parameter->adapter = (Adapter){0};
        free(values);
        if (!ok)
            return false;
    }
    return true;
}
