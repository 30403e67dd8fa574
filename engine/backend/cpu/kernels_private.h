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

/* Replaces each of `count` values, which are at least -87, with its exponential. The relative error
 * is below 2e-7. It splits x into n ln 2 + r, and puts n into the exponent bits of a polynomial in
 * r. Unlike a call to the C library's, this vectorises on every processor. */
static inline void vector_exp(float *values, size_t count)
{
    const float rounder = 12582912.0F + 127; /* adding this leaves n + 127 in the lowest bits */
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float x = values[i] > 88 ? 88 : values[i], shifted = x * 1.44269504F + rounder,
              n = shifted - rounder;
        float r = x - n * 0.693359375F + n * 2.12194440e-4F, power;
        uint32_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        bits <<= 23;
        memcpy(&power, &bits, sizeof power);
        values[i] =
            power * (1 + r * (1 + r * (0.5F + r * (0.16666534F +
                                                   r * (0.041667238F + r * (0.0083674792F +
                                                                            r * 0.0013863765F))))));
    }
}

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
 * Clamps x to -80, below which the exponential is practically 0. NaN passes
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
