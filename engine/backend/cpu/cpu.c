#include "engine/backend/cpu/cpu.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

#include "engine/backend/cpu/operations.h"
#include "engine/backend/plain_adapters.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum {
    ALIGNMENT = 64,
    COPY_BYTES = 1 << 16,
    LEAST_SCRATCH_BYTES = 1 << 20,
    CACHED_LOGITS = 1 << 22
};

/*
 * Idle Adam moments become denormal within a thousand steps, and denormal arithmetic is very slow.
 */
#if defined __x86_64__
enum { FLUSH_DENORMALS = 0x8040 };
#define GET_FLOAT_MODE() _mm_getcsr()
#define SET_FLOAT_MODE(mode) _mm_setcsr(mode)
#elif defined __aarch64__ && !defined __clang__
enum { FLUSH_DENORMALS = 1 << 24 };
#define GET_FLOAT_MODE() __builtin_aarch64_get_fpcr()
#define SET_FLOAT_MODE(mode) __builtin_aarch64_set_fpcr(mode)
#else
enum { FLUSH_DENORMALS = 0 };
#define GET_FLOAT_MODE() 0U
#define SET_FLOAT_MODE(mode) (void)(mode)
#endif

static void cpu_close(Backend *backend)
{
    SET_FLOAT_MODE(((Cpu *)backend)->float_mode);
    free(((Cpu *)backend)->scratch);
    free(backend);
}

static bool cpu_check(Backend *backend, Error *error)
{
    return !((Cpu *)backend)->failed ||
           error_failed(error, "an operation failed, most likely for lack of memory");
}

static double cpu_available_bytes(Backend *backend)
{
    (void)backend;
    return machine_available_bytes();
}

static void *cpu_allocate(Backend *backend, size_t bytes)
{
    (void)backend;
    size_t unit = bytes >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT, whole = (bytes / unit + 1) * unit;
    void *memory = aligned_alloc(unit, whole);
    memory_prefer_huge_pages(memory, whole);
    return memory;
}

void *cpu_scratch(Backend *backend, size_t bytes)
{
    Cpu *cpu = (Cpu *)backend;
    if (bytes > cpu->scratch_bytes || !cpu->scratch) {
        free(cpu->scratch);
        cpu->scratch =
            cpu_allocate(backend, cpu->scratch_bytes = MAX(2 * bytes, LEAST_SCRATCH_BYTES));
    }
    cpu->failed |= !cpu->scratch;
    return cpu->scratch;
}

static void cpu_release(Backend *backend, void *memory)
{
    (void)backend;
    free(memory);
}

static void cpu_copy(Backend *backend, void *to, const void *from, size_t bytes)
{
    (void)backend;
#pragma omp parallel for if (bytes > (size_t)2 * COPY_BYTES)
    for (size_t at = 0; at < bytes; at += COPY_BYTES)
        memcpy((char *)to + at, (const char *)from + at, MIN(COPY_BYTES, bytes - at));
}

static void cpu_wait(Backend *backend)
{
    (void)backend;
}

static void cpu_zero(Backend *backend, void *memory, size_t bytes)
{
    (void)backend;
#pragma omp parallel for if (bytes > (size_t)2 * COPY_BYTES)
    for (size_t at = 0; at < bytes; at += COPY_BYTES)
        memset((char *)memory + at, 0, MIN(COPY_BYTES, bytes - at));
}

static const BackendOps operations = {
    .close = cpu_close,
    .check = cpu_check,
    .available_bytes = cpu_available_bytes,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .upload = cpu_copy,
    .download = cpu_copy,
    .download_async = cpu_copy,
    .flush = cpu_wait,
    .wait = cpu_wait,
    .copy = cpu_copy,
    .zero = cpu_zero,
    .matmul = cpu_matmul,
    .convert = cpu_convert,
    .add = cpu_add,
    .add_scaled = cpu_add_scaled,
    .multiply = cpu_multiply,
    .pointwise_forward = cpu_pointwise_forward,
    .pointwise_backward = cpu_pointwise_backward,
    .adapters_forward = plain_adapters_forward,
    .adapters_backward = plain_adapters_backward,
    .gate_forward = cpu_gate_forward,
    .gate_backward = cpu_gate_backward,
    .rotate = cpu_rotate,
    .layer_norm_forward = cpu_layer_norm_forward,
    .layer_norm_backward = cpu_layer_norm_backward,
    .batch_norm_forward = cpu_batch_norm_forward,
    .batch_norm_backward = cpu_batch_norm_backward,
    .lookup_forward = cpu_lookup_forward,
    .lookup_backward = cpu_lookup_backward,
    .put_rows = cpu_put_rows,
    .copy_columns = cpu_copy_columns,
    .pairs_forward = cpu_pairs_forward,
    .pairs_backward = cpu_pairs_backward,
    .cross_forward = cpu_cross_forward,
    .cross_backward = cpu_cross_backward,
    .attention_forward = cpu_attention_forward,
    .attention_backward = cpu_attention_backward,
    .loss = cpu_loss,
    .top_k = cpu_top_k,
    .sum_squares = cpu_sum_squares,
    .histogram = cpu_histogram,
    .update = cpu_update,
};

static const Kernels *choose_kernels(Error *error)
{
    const Kernels *usable[3];
    size_t count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        usable[count++] = &kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &kernels_avx2;
#endif
    usable[count++] = &kernels_portable;

    const char *wanted = getenv("STOKER_KERNELS");
    for (size_t i = 0; i < count; i++)
        if (!wanted || !*wanted || text_equal(wanted, usable[i]->name))
            return usable[i];
    error_set(error, ERROR_INPUT, "STOKER_KERNELS=%s: this processor runs up to %s", wanted,
              usable[0]->name);
    return NULL;
}

static void *wait_at(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* OpenMP ends the process if it cannot start a thread, so first test that `threads` can start. */
static bool check_threads(int threads, Error *error)
{
    pthread_t *tried = memory_array((size_t)threads, sizeof *tried, error);
    if (!tried)
        return false;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    int started = 1, failure = 0;
    while (started < threads && !(failure = pthread_create(&tried[started], NULL, wait_at, &gate)))
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 1; i < started; i++)
        pthread_join(tried[i], NULL);
    free(tried);
    return !failure ||
           error_input(error,
                       "only %d of %d threads could start (%s); give --threads a lower number",
                       started, threads, strerror(failure));
}

Backend *cpu_open(int threads, Error *error)
{
    const Kernels *kernels = choose_kernels(error);
    Cpu *cpu =
        kernels && check_threads(threads, error) ? memory_array(1, sizeof *cpu, error) : NULL;
    if (!cpu)
        return NULL;
    *cpu = (Cpu){
        .backend = {&operations,
                    {"cpu"},
                    text_label("%s", kernels->name),
                    .threads = threads,
                    .logit_floats = CACHED_LOGITS},
        .kernels = kernels,
        .float_mode = GET_FLOAT_MODE(),
    };
    /* Both of these settings belong to the calling thread and its pool. */
    omp_set_dynamic(0);
    omp_set_num_threads(threads);
#pragma omp parallel
    SET_FLOAT_MODE(GET_FLOAT_MODE() | FLUSH_DENORMALS);
    return &cpu->backend;
}
