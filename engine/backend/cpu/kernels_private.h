/* What the kernels_*.c files share. KERNEL_SET names the instruction set being compiled for. */
#ifndef STOKER_BACKEND_CPU_KERNELS_PRIVATE_H
#define STOKER_BACKEND_CPU_KERNELS_PRIVATE_H

#include "engine/backend/cpu/kernels.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"

#ifndef KERNEL_SET
#define KERNEL_SET portable
#endif
#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define KERNEL(name) JOIN(JOIN(kernel, KERNEL_SET), name)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define KERNEL_PROTOTYPE(type, name, parameters) type KERNEL(name) parameters;
KERNEL_LIST(KERNEL_PROTOTYPE)

#if defined __AVX512F__
#define VECTOR_FLOATS 16
#elif defined __AVX2__
#define VECTOR_FLOATS 8
#else
#define VECTOR_FLOATS 4
#endif
typedef float Vector __attribute__((vector_size(VECTOR_FLOATS * sizeof(float)), aligned(4)));

/* vector_exp replaces each of `count` values. With glibc's libmvec it works on whole vectors,
 * padding the last, so that a result never depends on its position. */
#if defined HAVE_LIBMVEC && defined __AVX512F__
#define LANES 16
#define VECTOR_ABI "_ZGVeN16v_"
#elif defined HAVE_LIBMVEC && defined __AVX2__
#define LANES 8
#define VECTOR_ABI "_ZGVdN8v_"
#endif

#ifdef LANES
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));
Lanes libmvec_exp(Lanes) __asm__(VECTOR_ABI "expf");

static inline void vector_exp(float *values, size_t count)
{
    Lanes lanes;
    for (; count >= LANES; values += LANES, count -= LANES) {
        memcpy(&lanes, values, sizeof lanes);
        lanes = libmvec_exp(lanes);
        memcpy(values, &lanes, sizeof lanes);
    }
    if (count) {
        lanes = (Lanes){0};
        memcpy(&lanes, values, count * sizeof(float));
        lanes = libmvec_exp(lanes);
        memcpy(values, &lanes, count * sizeof(float));
    }
}
#else
static inline void vector_exp(float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = expf(values[i]);
}
#endif

/*
 * Kernels compute in fp32. They use fp32 values in place, and convert other dtypes in `scratch`.
 * floats_of loads the values, floats_for only returns where to write results, and floats_keep
 * stores the results.
 */
static inline float *floats_for(float *scratch, const void *values, size_t first, DType dtype)
{
    return dtype == FLOAT_32 ? (float *)values + first : scratch;
}

static inline float *floats_of(float *scratch, const void *values, Range part, DType dtype)
{
    if (dtype != FLOAT_32)
        KERNEL(widen)(scratch, (const uint16_t *)values + part.offset, dtype, part.count);
    return floats_for(scratch, values, part.offset, dtype);
}

static inline void floats_keep(void *values, Range part, const float *floats, DType dtype)
{
    if (dtype != FLOAT_32)
        KERNEL(narrow)((uint16_t *)values + part.offset, floats, part.count);
}

/*
 * Clamps x to -80, below which vector_exp is slow and its result is practically 0. NaN passes
 * through.
 */
static inline float exponent_in_range(float x)
{
    return x < -80 ? -80 : x;
}

static inline void drop(float *values, size_t count, const Dropout *dropout, size_t position)
{
    if (dropout->rate == 0)
        return;
    uint64_t key = dropout->key;
    uint32_t first = (uint32_t)(dropout->first + position);
    uint32_t threshold = (uint32_t)MIN(dropout->rate * 0x1p32, UINT32_MAX);
    float scale = 1 / (1 - dropout->rate);
#pragma omp simd
    for (int i = 0; i < (int)count; i++)
        values[i] *= random_bits32(key, first + (uint32_t)i) < threshold ? 0 : scale;
}

#endif
