#include "engine/nn/parameters.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"

enum { INITIALIZED_AT_ONCE = 1 << 16, AVERAGE_POWER = 8 };

void parameters_begin_layer(Parameters *parameters, const char *name)
{
    if (parameters->base_count && !parameters->layers[parameters->layer_count - 1].range.count)
        parameters->layer_count--;
    if (!RESERVE(parameters->layers, parameters->layer_capacity, parameters->layer_count + 1)) {
        parameters->failed = true;
        return;
    }
    parameters->layers[parameters->layer_count++] =
        (Layer){text_label("%s", name), .range.offset = parameters->trained};
}

Parameter *parameters_declare(Parameters *parameters, const char *name, ParameterRole role,
                              size_t rows, size_t columns, Initializer initializer)
{
    Parameter *parameter = arena_alloc(&parameters->arena, 1, sizeof *parameter);
    if (parameters->failed || !parameter ||
        !memory_reserve(&parameters->items, &parameters->capacity, parameters->count + 1,
                        sizeof(Parameter *)) ||
        !memory_reserve(&parameters->base, &parameters->base_capacity, parameters->base_count + 1,
                        sizeof(Parameter *))) {
        parameters->failed = true;
        return NULL;
    }
    assert(parameters->layer_count > 0);
    bool trained = role != ROLE_STATISTIC;
    size_t *used = trained ? &parameters->trained : &parameters->statistics;
    *parameter = (Parameter){
        .tensor = {.rows = rows, .columns = columns, .wants_gradient = trained},
        .name = text_label("%s", name),
        .role = role,
        .initializer = initializer,
        .layer = parameters->layer_count - 1,
        .offset = *used,
    };
    if (parameters->lora.rank) {
        parameter->is_base = true;
        parameter->tensor.wants_gradient = false;
        return parameters->base[parameters->base_count++] = parameter;
    }
    *used += rows * columns;
    if (trained)
        parameters->layers[parameter->layer].range.count += rows * columns;
    parameters->items[parameters->count++] = parameter;
    return parameter;
}

void parameters_declare_averages(Parameters *parameters)
{
    for (size_t i = 0, count = parameters->count; i < count; i++) {
        Parameter *own = parameters->items[i];
        if (own->role == ROLE_STATISTIC || own->is_sparse)
            continue;
        Parameter *average = parameters_declare(
            parameters, text_label("%s.average", own->name.text).text, ROLE_STATISTIC,
            own->tensor.rows, own->tensor.columns, own->initializer);
        if (!average)
            return;
        average->average_of = own;
        average->layer = own->layer;
    }
}

void parameters_join_base(Parameters *parameters, Parameter *const *parts, size_t count)
{
    BaseMemory *memory = arena_alloc(&parameters->arena, 1, sizeof *memory);
    parameters->failed |= !memory;
    for (size_t i = 0; memory && i < count; i++) {
        Tensor *whole = &memory->whole;
        parts[i]->memory = memory;
        parts[i]->offset = tensor_count(whole);
        whole->columns = parts[i]->role == ROLE_MATRIX ? parts[i]->tensor.columns : 1;
        whole->rows += tensor_count(&parts[i]->tensor) / whole->columns;
    }
}

void parameters_release_base(const Parameters *parameters, Parameter *parameter)
{
    Backend *backend = parameters->backend;
    BaseMemory *memory = parameter->memory;
    if (parameter->tensor.data && !--memory->users) {
        backend->ops->release(backend, memory->whole.data);
        backend->ops->release(backend, memory->whole.working);
    }
    parameter->tensor.data = parameter->tensor.working = NULL;
    parameter->memory = NULL;
}

bool parameters_allocate(Parameters *parameters, Backend *backend, Error *error)
{
    if (parameters->failed)
        return error_memory(error);
    parameters->backend = backend;
    if (!(parameters->weights = backend_floats(backend, parameters_size(parameters), error)) ||
        !(parameters->gradients = backend_floats(backend, parameters->trained, error)) ||
        !(parameters->staged = backend_floats(backend, parameters->statistics, error)))
        return false;
    /*
     * The working copy is left uninitialised, so that on a CPU the parts that no matmul reads take
     * no memory.
     */
    size_t halves = backend_dtype(backend) == FLOAT_BF16 ? parameters->trained : 0;
    if (halves &&
        !(parameters->working = backend_memory(backend, halves * sizeof(uint16_t), error)))
        return false;
    for (size_t i = 0; i < parameters->count; i++) {
        Parameter *parameter = parameters->items[i];
        if (parameter->role == ROLE_STATISTIC) {
            parameter->staged = parameters->staged + parameter->offset;
            parameter->offset += parameters->trained;
        } else {
            parameter->tensor.gradient = parameters->gradients + parameter->offset;
            parameter->tensor.working = halves ? parameters->working + parameter->offset : NULL;
        }
        parameter->tensor.data = parameters->weights + parameter->offset;
    }
    return true;
}

static float initial_value(Initializer initializer, uint64_t key, size_t index)
{
    if (initializer.kind == INIT_UNIFORM)
        return (float)(initializer.scale * (2 * random_uniform(key, index) - 1));
    if (initializer.kind == INIT_NORMAL)
        return (float)(initializer.scale * random_normal(key, index));
    return (float)initializer.scale;
}

bool parameters_initialize_one(Parameters *parameters, const Parameter *parameter, uint64_t seed,
                               Error *error)
{
    Backend *backend = parameters->backend;
    size_t count = tensor_count(&parameter->tensor);
    float *host = memory_array(MIN(count, INITIALIZED_AT_ONCE), sizeof *host, error);
    if (!host)
        return false;
    /* Keyed by name, so that adding a layer does not change the other layers' initial values. */
    const char *name = (parameter->average_of ? parameter->average_of : parameter)->name.text;
    uint64_t key = random_key(seed, RANDOM_WEIGHTS, crc32c(0, name, strlen(name)));
    for (size_t start = 0; start < count; start += INITIALIZED_AT_ONCE) {
        size_t length = MIN(INITIALIZED_AT_ONCE, count - start);
#pragma omp parallel for
        for (size_t i = 0; i < length; i++)
            host[i] = initial_value(parameter->initializer, key, start + i);
        backend->ops->upload(backend, (float *)parameter->tensor.data + start, host,
                             length * sizeof *host);
    }
    free(host);
    return true;
}

bool parameters_initialize(Parameters *parameters, uint64_t seed, Error *error)
{
    for (size_t i = 0; i < parameters->count; i++)
        if (!parameters_initialize_one(parameters, parameters->items[i], seed, error))
            return false;
    return true;
}

void parameters_free(Parameters *parameters)
{
    Backend *backend = parameters->backend;
    if (backend) {
        backend->ops->release(backend, parameters->weights);
        backend->ops->release(backend, parameters->gradients);
        backend->ops->release(backend, parameters->staged);
        backend->ops->release(backend, parameters->working);
    }
    for (size_t i = 0; backend && i < parameters->base_count; i++)
        parameters_release_base(parameters, parameters->base[i]);
    free(parameters->base);
    free(parameters->items);
    free(parameters->layers);
    arena_free(&parameters->arena);
    *parameters = (Parameters){0};
}

void parameters_note_change(Parameters *parameters)
{
    for (size_t i = 0; i < parameters->count; i++)
        parameters->items[i]->tensor.working_is_current = false;
}

void parameters_begin_gradient(Parameters *parameters, bool repeated)
{
    Backend *backend = parameters->backend;
    for (size_t i = 0; i < parameters->count; i++)
        if (!repeated || parameters->items[i]->tensor.wants_gradient)
            parameters->items[i]->tensor.has_gradient = parameters->items[i]->is_sparse;
    if (!repeated)
        backend->ops->copy(backend, parameters->staged, parameters->weights + parameters->trained,
                           parameters->statistics * sizeof(float));
}

void parameters_end_one(const Parameters *parameters, Parameter *parameter)
{
    Tensor *tensor = &parameter->tensor;
    if (tensor->gradient && !tensor->has_gradient)
        parameters->backend->ops->zero(parameters->backend, tensor->gradient,
                                       tensor_count(tensor) * sizeof(float));
    tensor->has_gradient = true;
}

void parameters_end_gradient(Parameters *parameters)
{
    for (size_t i = 0; i < parameters->count; i++)
        parameters_end_one(parameters, parameters->items[i]);
}

void parameters_commit_statistics(Parameters *parameters)
{
    Backend *backend = parameters->backend;
    backend->ops->copy(backend, parameters->weights + parameters->trained, parameters->staged,
                       parameters->statistics * sizeof(float));
}

/* Polynomial-decay averaging (Shamir and Zhang 2013). `staged` still has the earlier average. */
void parameters_update_averages(Parameters *parameters, int64_t count)
{
    Backend *backend = parameters->backend;
    float rate = (AVERAGE_POWER + 1) / (float)(count + AVERAGE_POWER);
    for (size_t i = 0; i < parameters->count; i++) {
        const Parameter *average = parameters->items[i], *own = average->average_of;
        if (!own)
            continue;
        size_t floats = tensor_count(&own->tensor);
        backend->ops->add_scaled(backend, average->tensor.data, average->staged, -rate, floats);
        backend->ops->add_scaled(backend, average->tensor.data, own->tensor.data, rate, floats);
    }
}

void parameters_use_averages(Parameters *parameters, bool averaged)
{
    for (size_t i = 0; i < parameters->count; i++) {
        const Parameter *average = parameters->items[i];
        Parameter *own = average->average_of;
        if (own)
            own->tensor.data = parameters->weights + (averaged ? average : own)->offset;
    }
}
