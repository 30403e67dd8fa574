#include "engine/nn/tape.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/random.h"
#include "engine/nn/parameters.h"

enum {
    BLOCK_BYTES = 4 << 20,
    ALIGNMENT = 256,
    BYTES_WORTH_DISCARDING = 1 << 20,
    SMALLEST_BUCKET = 64
};

static void release_blocks(Tape *tape)
{
    for (; tape->block_count > 0; tape->block_count--)
        tape->backend->ops->release(tape->backend, tape->blocks[tape->block_count - 1].memory);
}

static DeviceBlock *add_block(Tape *tape, size_t bytes)
{
    if (!RESERVE(tape->blocks, tape->block_capacity, tape->block_count + 1))
        return NULL;
    DeviceBlock *block = &tape->blocks[tape->block_count];
    *block = (DeviceBlock){tape->backend->ops->allocate(tape->backend, bytes), .size = bytes};
    tape->block_count += block->memory != NULL;
    return block->memory ? block : NULL;
}

void tape_begin(Tape *tape, Pass pass)
{
    tape->pass = pass;
    tape->dropout_uses = tape->spare_count = tape->deferred.count = 0;
    tape->last = tape->of_deferred.memory = NULL;
    tape->input_error.text[0] = '\0';
    arena_reset(&tape->records);
    size_t used = 0;
    for (size_t i = 0; i < tape->block_count; i++) {
        used += tape->blocks[i].most_used;
        tape->blocks[i].used = tape->blocks[i].most_used = 0;
    }
    /*
     * Merge the blocks. Several blocks sized for one batch may not fit another batch, but one block
     * fits every smaller batch.
     */
    if (tape->block_count > 1) {
        release_blocks(tape);
        add_block(tape, used + used / 8);
    }
}

void tape_spare(Tape *tape, void *memory, size_t bytes)
{
    if (tape->spare_count == MOST_SPARES)
        memmove(tape->spares, tape->spares + 1, --tape->spare_count * sizeof(Spare));
    tape->spares[tape->spare_count++] = (Spare){memory, bytes};
}

/* On a GPU, another launch and another pass over memory would cost too much. */
void tape_discard(Tape *tape, Tensor *y)
{
    if (!y || tape->backend->asynchronous || tensor_bytes(y) < BYTES_WORTH_DISCARDING)
        return;
    const TapeStep *step = tape->last;
    while (step && step->output != y)
        step = step->previous;
    if (!step || !step->remake)
        return;
    tape_spare(tape, y->data, tensor_bytes(y));
    y->data = NULL;
    y->maker = step;
}

void *tape_data(Tape *tape, Tensor *tensor)
{
    if (!tensor->data && (tensor->data = tape_bytes(tape, tensor_bytes(tensor))))
        tensor->maker->remake(tape->backend, tensor->maker, tensor->data);
    return tensor->data;
}

void tape_backward_step(Tape *tape, const TapeStep *step)
{
    if (tape->failed_bytes || !step->output->has_gradient)
        return;
    tape->adopted = NULL;
    step->backward(tape, step);
    Tensor *y = step->output;
    if (tape->adopted != y->gradient)
        tape_spare(tape, y->gradient, tensor_bytes(y));
    if (y->maker && y->data) {
        tape_spare(tape, y->data, tensor_bytes(y));
        y->data = NULL;
    }
}

void tape_adapters_backward(Tape *tape, GradientSink dx, const void *dy, const Adapters *adapters)
{
    if (adapters->count || tape->deferred.count)
        tape->backend->ops->adapters_backward(tape->backend, dx, dy, adapters, &tape->deferred);
    if (tape->of_deferred.memory)
        tape_spare(tape, tape->of_deferred.memory, tape->of_deferred.bytes);
    tape->deferred.count = 0;
    tape->of_deferred.memory = NULL;
}

void tape_finish_deferred(Tape *tape)
{
    tape_adapters_backward(tape, (GradientSink){0}, NULL, &(Adapters){0});
}

void tape_backward(Tape *tape)
{
    for (const TapeStep *step = tape->last; step; step = step->previous)
        tape_backward_step(tape, step);
    tape_finish_deferred(tape);
}

bool tape_check(Tape *tape, Error *error)
{
    if (*tape->input_error.text)
        return error_failed(error, "%s", tape->input_error.text);
    if (!tape->failed_bytes)
        return tape->backend->ops->check(tape->backend, error);
    return error_failed(error,
                        "out of memory on %s: activations needed %s more; lower train.batch_size "
                        "and raise train.accumulate",
                        tape->backend->device.text, number_bytes((double)tape->failed_bytes).text);
}

static bool is_finite(Backend *backend, const Tensor *tensor)
{
    size_t count = tensor_count(tensor);
    bool wide = tensor->dtype == FLOAT_32;
    float *floats = wide ? tensor->data : backend->ops->allocate(backend, count * sizeof *floats);
    Histogram histogram = {0};
    if (floats && !wide)
        backend->ops->convert(backend, floats, FLOAT_32, tensor->data, tensor->dtype, count);
    if (floats)
        backend->ops->histogram(backend, &histogram, floats, count);
    if (!wide)
        backend->ops->release(backend, floats);
    return !histogram.nonfinite;
}

static bool output_is_finite(Backend *backend, const TapeStep *step)
{
    Tensor y = *step->output;
    if (y.data || !(y.data = backend->ops->allocate(backend, tensor_bytes(&y))))
        return !y.data || is_finite(backend, &y);
    step->remake(backend, step, y.data);
    bool finite = is_finite(backend, &y);
    backend->ops->release(backend, y.data);
    return finite;
}

const struct Parameter *tape_first_nonfinite(const Tape *tape)
{
    const struct Parameter *first = NULL;
    for (const TapeStep *step = tape->last; step; step = step->previous)
        if (step->owner && !output_is_finite(tape->backend, step))
            first = step->owner;
    return first;
}

void tape_free(Tape *tape)
{
    release_blocks(tape);
    free(tape->blocks);
    arena_free(&tape->records);
    *tape = (Tape){0};
}

/* Blocks grow with the pass, since each wastes some memory at its end. */
static DeviceBlock *block_with_room(Tape *tape, size_t bytes)
{
    size_t total = 0;
    for (size_t i = 0; i < tape->block_count; total += tape->blocks[i++].size)
        if (tape->blocks[i].size - tape->blocks[i].used >= bytes)
            return &tape->blocks[i];
    return add_block(tape, MAX(bytes, MAX(BLOCK_BYTES, total / 8)));
}

static void *take_device(Tape *tape, size_t bytes)
{
    bytes = CEIL_DIV(bytes, ALIGNMENT) * ALIGNMENT;
    DeviceBlock *block = tape->failed_bytes ? NULL : block_with_room(tape, bytes);
    if (!block) {
        tape->failed_bytes = MAX(tape->failed_bytes, bytes);
        return NULL;
    }
    block->used += bytes;
    block->most_used = MAX(block->most_used, block->used);
    return block->memory + block->used - bytes;
}

void *tape_host(Tape *tape, size_t count, size_t size)
{
    void *memory = arena_alloc(&tape->records, count, size);
    if (!memory)
        tape->failed_bytes = MAX(tape->failed_bytes, count * size);
    return memory;
}

void *tape_bytes(Tape *tape, size_t bytes)
{
    for (size_t i = tape->spare_count; i-- > 0;) {
        if (tape->spares[i].bytes != bytes)
            continue;
        void *memory = tape->spares[i].memory;
        memmove(tape->spares + i, tape->spares + i + 1, (--tape->spare_count - i) * sizeof(Spare));
        return memory;
    }
    return take_device(tape, bytes);
}

float *tape_floats(Tape *tape, size_t count)
{
    return tape_bytes(tape, count * sizeof(float));
}

/* Buckets are a sixteenth to an eighth of the count apart, so padding adds about 5%. */
size_t tape_token_rows(const Tape *tape, size_t count)
{
    size_t step = SMALLEST_BUCKET;
    while (step * 16 <= count)
        step *= 2;
    return tape->pass.training && tape->backend->asynchronous ? CEIL_DIV(count, step) * step
                                                              : count;
}

void *tape_upload(Tape *tape, const void *host, size_t bytes)
{
    void *memory = take_device(tape, bytes);
    if (memory)
        tape->backend->ops->upload(tape->backend, memory, host, bytes);
    return memory;
}

Tensor *tape_tensor_in(Tape *tape, size_t rows, size_t columns, DType dtype)
{
    void *data = tape_bytes(tape, rows * columns * dtype_bytes(dtype));
    Tensor *tensor = data ? tape_host(tape, 1, sizeof *tensor) : NULL;
    if (tensor)
        *tensor = (Tensor){data, NULL, rows, columns, tape->pass.first_row, .dtype = dtype};
    return tensor;
}

Tensor *tape_tensor(Tape *tape, size_t rows, size_t columns)
{
    return tape_tensor_in(tape, rows, columns, FLOAT_32);
}

Tensor *tape_tensor_like(Tape *tape, const Tensor *like, size_t columns)
{
    Tensor *tensor = like ? tape_tensor_in(tape, like->rows, columns, like->dtype) : NULL;
    if (tensor)
        tensor->first_row = like->first_row;
    return tensor;
}

Tensor *tape_alias(Tape *tape, const Tensor *of)
{
    Tensor *tensor = of ? tape_host(tape, 1, sizeof *tensor) : NULL;
    if (tensor)
        *tensor =
            (Tensor){of->data, NULL, of->rows, of->columns, of->first_row, .dtype = of->dtype};
    return tensor;
}

Tensor *tape_input(Tape *tape, const float *host, size_t rows, size_t columns)
{
    Tensor *tensor = tape_tensor(tape, rows, columns);
    if (tensor)
        tape->backend->ops->upload(tape->backend, tensor->data, host,
                                   rows * columns * sizeof *host);
    return tensor;
}

Dropout tape_dropout(Tape *tape, double rate, const Tensor *of)
{
    if (!tape->pass.training || rate == 0)
        return (Dropout){0};
    return (Dropout){(float)rate, random_bits(tape->pass.dropout_key, tape->dropout_uses++),
                     of->first_row * of->columns};
}

Tensor *tape_record(Tape *tape, const TapeStep *step, size_t size, bool input_wants_gradient)
{
    if (!tape->pass.training)
        return step->output;
    TapeStep *copy = tape_host(tape, 1, size);
    if (!copy)
        return NULL;
    memcpy(copy, step, size);
    copy->previous = tape->last;
    copy->output->wants_gradient =
        input_wants_gradient || (step->owner && step->owner->tensor.wants_gradient);
    tape->last = copy;
    return copy->output;
}

GradientSink tape_sink(Tape *tape, Tensor *tensor)
{
    if (!tensor || !tensor->wants_gradient)
        return (GradientSink){0};
    if (!tensor->gradient)
        tensor->gradient = tape_bytes(tape, tensor_bytes(tensor));
    GradientSink sink = {tensor->gradient, tensor->has_gradient};
    tensor->has_gradient = sink.values != NULL;
    return sink;
}

void *tape_accumulator(Tape *tape, Tensor *tensor)
{
    GradientSink sink = tape_sink(tape, tensor);
    if (sink.values && !sink.accumulate)
        tape->backend->ops->zero(tape->backend, sink.values, tensor_bytes(tensor));
    return sink.values;
}

void tape_add_gradient(Tape *tape, Tensor *tensor, void *gradient)
{
    if (tensor->wants_gradient && !tensor->gradient)
        tape->adopted = tensor->gradient = gradient;
    Backend *backend = tape->backend;
    GradientSink sink = tape_sink(tape, tensor);
    if (sink.accumulate)
        backend->ops->add(backend, sink.values, sink.values, gradient, tensor_count(tensor),
                          tensor->dtype);
    else if (sink.values && sink.values != gradient)
        backend->ops->copy(backend, sink.values, gradient, tensor_bytes(tensor));
}

TapeMark tape_mark(Tape *tape)
{
    TapeMark mark = {tape->last, tape_host(tape, tape->block_count + 1, sizeof(size_t)),
                     tape->block_count, .spare_count = tape->spare_count};
    for (size_t i = 0; mark.used && i < tape->block_count; i++)
        mark.used[i] = tape->blocks[i].used;
    memcpy(mark.spares, tape->spares, sizeof mark.spares);
    tape->last = NULL;
    tape->spare_count = 0;
    return mark;
}

void tape_rewind(Tape *tape, const TapeMark *mark)
{
    for (size_t i = 0; mark->used && i < tape->block_count; i++)
        tape->blocks[i].used = i < mark->block_count ? mark->used[i] : 0;
    memcpy(tape->spares, mark->spares, sizeof tape->spares);
    tape->spare_count = mark->spare_count;
    tape->last = mark->last;
    tape->adopted = NULL;
}
