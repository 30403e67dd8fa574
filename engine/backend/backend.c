#include "engine/backend/backend.h"

#include <omp.h>
#include <stdlib.h>

#include "engine/backend/cpu/cpu.h"
#include "engine/backend/gpu.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"
#include "engine/base/number.h"

const char *const precision_names[] = {"fp32", "tf32", "bf16"};

Precision precision_named(const char *name)
{
    return text_equal(name, "bf16")   ? PRECISION_BF16
           : text_equal(name, "tf32") ? PRECISION_TF32
                                      : PRECISION_FP32;
}

int backend_usual_threads(void)
{
    const char *wanted = getenv("OMP_NUM_THREADS");
    long count = wanted ? strtol(wanted, NULL, 10) : 0;
    return count >= 1 && count <= MOST_THREADS ? (int)count : machine_processors();
}

/* With a GPU, the host's threads prepare batches. */
static Backend *open_gpu(int index, Precision precision, int threads, Error *error)
{
    Backend *backend = gpu_open(index, precision, error);
    if (backend)
        omp_set_num_threads(backend->threads = threads);
    return backend;
}

static Backend *open_cpu(Precision precision, int threads, Error *error)
{
    Backend *backend = cpu_open(threads, error);
    if (!backend)
        return NULL;
    const char *lack = precision == PRECISION_TF32   ? "is for GPUs"
                       : precision == PRECISION_BF16 ? cpu_lacks_bf16(backend)
                                                     : NULL;
    backend->precision = lack || precision == PRECISION_SUITED ? PRECISION_FP32 : precision;
    if (lack)
        text_format(backend->remark, sizeof backend->remark,
                    "precision %s %s; the CPU computes in fp32", precision_names[precision], lack);
    return backend;
}

Backend *backend_open(const char *device, Precision precision, int threads, Error *error)
{
    int64_t index = 0;
    threads = threads > 0 ? threads : backend_usual_threads();
    if (text_equal(device, "cpu") || (text_equal(device, "auto") && !gpu_is_present()))
        return open_cpu(precision, threads, error);
    if (!text_among(device, "auto|cuda") &&
        !(text_starts_with(device, "cuda:") &&
          number_parse_integer(device + strlen("cuda:"), &index) && index >= 0 &&
          index < INT16_MAX)) {
        error_set(error, ERROR_INPUT, "--device %s: choose from auto, cpu, cuda and cuda:N",
                  device);
        return NULL;
    }
    Error failure;
    Backend *backend = open_gpu((int)index, precision, threads, &failure);
    if (!backend && text_equal(device, "auto"))
        error_set(error, ERROR_INPUT,
                  "this machine's GPU cannot be used: %s; --device cpu goes on without it",
                  failure.message);
    else if (!backend)
        error_set(error, ERROR_INPUT, "--device %s: %s", device, failure.message);
    return backend;
}

void backend_set_serial(Backend *backend, bool serial)
{
    backend->serial = serial;
    omp_set_num_threads(serial ? 1 : backend->threads);
}

void backend_close(Backend *backend)
{
    if (backend)
        backend->ops->close(backend);
}

void *backend_memory(Backend *backend, size_t bytes, Error *error)
{
    void *memory = bytes < SIZE_MAX / 2 ? backend->ops->allocate(backend, bytes) : NULL;
    if (!memory)
        error_set(error, ERROR_FAILED, "out of memory on %s: %s more were needed",
                  backend->device.text, number_bytes((double)bytes).text);
    return memory;
}

float *backend_floats(Backend *backend, size_t count, Error *error)
{
    size_t bytes = MIN(count, SIZE_MAX / sizeof(float)) * sizeof(float);
    float *floats = backend_memory(backend, bytes, error);
    if (floats)
        backend->ops->zero(backend, floats, bytes);
    return floats;
}

double backend_sum_squares(Backend *backend, const float *values, Range range)
{
    double squares = 0;
    backend->ops->sum_squares(backend, &squares, values, &range, 1);
    backend->ops->wait(backend);
    return squares;
}
