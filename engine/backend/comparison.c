#include "engine/backend/comparison.h"

#include <stdlib.h>

#include "engine/backend/cpu/cpu.h"
#include "engine/backend/op_check.h"
#include "engine/base/random.h"

enum { QUICK_SIZES = 4, COARSE_STEPS = 8 };
#define ROOMY_BYTES 2e9
#define TOLERANCE 3e-4
#define TF32_TOLERANCE 1e-2
#define LEAST_BF16_SCALE 0.1 /* for an output whose terms cancel */

static void *draw_in(OpCheck *t, size_t count, Draw draw, size_t limit, DType dtype)
{
    float *host = malloc(count * sizeof *host);
    void *device = t->held[t->held_count++] =
        t->backend->ops->allocate(t->backend, count * dtype_bytes(dtype));
    t->results.failed |= !host || !device;
    for (size_t i = 0; host && i < count; i++) {
        double uniform = random_uniform(t->held_count, i);
        host[i] = (float)(draw == DRAW_NORMAL     ? random_normal(t->held_count, i)
                          : draw == DRAW_POSITIVE ? 0.5 + uniform
                                                  : floor(uniform * (double)limit));
        if (draw == DRAW_NORMAL && t->coarse)
            host[i] = roundf(host[i] * COARSE_STEPS) / COARSE_STEPS;
        if (draw == DRAW_IDS)
            memcpy(&host[i], &(int32_t){(int32_t)host[i] + (int32_t)(i % FIELDS * limit)},
                   sizeof *host);
    }
    if (host)
        halves_pack(host, count, dtype);
    DO(t, upload, device, host, count * dtype_bytes(dtype));
    free(host);
    return device;
}

void *op_check_draw(OpCheck *t, size_t count, Draw draw, size_t limit)
{
    return draw_in(t, count, draw, limit, FLOAT_32);
}

void *op_check_draw_activations(OpCheck *t, size_t count)
{
    return draw_in(t, count, DRAW_NORMAL, 0, t->dtype);
}

void op_check_keep_number(OpCheck *t, double value)
{
    buffer_append(&t->results, &(Result){value, fmax(1, fabs(value))}, sizeof(Result));
}

static double value_at(const void *values, size_t index, DType dtype)
{
    return dtype == FLOAT_32 ? ((const float *)values)[index]
                             : half_widen(((const uint16_t *)values)[index], dtype);
}

static void keep_in(OpCheck *t, const void *device, size_t count, DType dtype)
{
    void *host = calloc(count + 1, dtype_bytes(dtype));
    double largest = 1, squares = 0;
    t->results.failed |= !host;
    DO(t, download, host, device, count * dtype_bytes(dtype));
    for (size_t i = 0; host && i < count; i++) {
        double value = value_at(host, i, dtype);
        largest = fmax(largest, fabs(value));
        squares += value * value;
    }
    double usual = fmax(sqrt(squares / (double)MAX(count, 1)), LEAST_BF16_SCALE);
    for (size_t i = 0; host && i < count; i++) {
        double value = value_at(host, i, dtype);
        buffer_append(&t->results, &(Result){value, t->coarse ? fabs(value) + usual : largest},
                      sizeof(Result));
    }
    free(host);
}

void op_check_keep(OpCheck *t, const float *device, size_t count)
{
    keep_in(t, device, count, FLOAT_32);
}

void op_check_keep_activations(OpCheck *t, const void *device, size_t count)
{
    keep_in(t, device, count, t->dtype);
}

static bool run_check(OpCheck *t, size_t index, Error *error)
{
    t->count = t->rows * t->columns;
    checked_operations[index].run(t);
    while (t->held_count > 0)
        t->backend->ops->release(t->backend, t->held[--t->held_count]);
    return t->backend->ops->check(t->backend, error) &&
           (!t->results.failed ||
            error_failed(error, "out of memory while checking %s", t->backend->device.text));
}

static void compare(const OpCheck *wanted, const OpCheck *got, Agreement *agreement)
{
    const Result *reference = (const Result *)wanted->results.data,
                 *other = (const Result *)got->results.data;
    for (size_t i = 0; i < wanted->results.length / sizeof(Result); i++) {
        double difference = fabs(other[i].value - reference[i].value) / reference[i].scale;
        if (!(difference <= agreement->worst)) {
            agreement->worst = isnan(difference) ? INFINITY : difference;
            agreement->rows = got->rows;
            agreement->columns = got->columns;
        }
    }
}

bool comparison_applies(size_t index, DType dtype)
{
    return dtype == FLOAT_32 || checked_operations[index].bf16_tolerance > 0;
}

static double tolerance_for(const CheckedOperation *operation, const Backend *backend, DType dtype)
{
    if (dtype != FLOAT_32)
        return operation->bf16_tolerance;
    if (!text_among(operation->name, "matmul|layer matmul|adapters|replays"))
        return TOLERANCE;
    return backend->precision == PRECISION_FP32 ? TOLERANCE / 10 : TF32_TOLERANCE;
}

bool comparison_run(size_t index, Backend *backend, DType dtype, bool quick, Agreement *agreement,
                    Error *error)
{
    /*
     * Column counts that are multiples of 8 take the fast paths. The last size has more rows than a
     * CUDA grid can have.
     */
    static const size_t sizes[][2] = {{97, 33},  {19, 1032}, {140, 64}, {35, 24},   {150, 120},
                                      {3, 1025}, {1, 1},     {33, 31},  {1025, 31}, {65537, 2}};
    const CheckedOperation *operation = &checked_operations[index];
    *agreement = (Agreement){operation->name, .tolerance = tolerance_for(operation, backend, dtype),
                             .fast_path = operation->fast_path};
    Backend *cpu = cpu_open(1, error);
    bool ok = cpu != NULL;
    bool is_roomy = backend->asynchronous && backend->ops->available_bytes(backend) > ROOMY_BYTES;
    size_t count = operation->has_own_size ? 1 : quick ? QUICK_SIZES : COUNT_OF(sizes);
    for (size_t i = 0; ok && i < count; i++) {
        OpCheck wanted = {cpu, sizes[i][0], sizes[i][1], .coarse = dtype != FLOAT_32,
                          .is_roomy = is_roomy},
                got = wanted;
        got.backend = backend;
        got.dtype = dtype;
        if ((ok = run_check(&wanted, index, error) && run_check(&got, index, error)))
            compare(&wanted, &got, agreement);
        buffer_free(&wanted.results);
        buffer_free(&got.results);
    }
    backend_close(cpu);
    agreement->holds = ok && agreement->worst <= agreement->tolerance;
    return ok;
}
