/* The floating-point dtypes, and conversions between float and the two 16-bit ones. */
#ifndef STOKER_BASE_HALF_H
#define STOKER_BASE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "engine/base/error.h"

typedef enum DType { FLOAT_32, FLOAT_BF16, FLOAT_F16 } DType;

static inline ANY_DEVICE size_t dtype_bytes(DType dtype)
{
    return dtype == FLOAT_32 ? 4 : 2;
}

/* The address of element `index`. */
static inline ANY_DEVICE void *float_at(const void *values, size_t index, DType dtype)
{
    return (char *)values + index * dtype_bytes(dtype);
}

static inline ANY_DEVICE float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline ANY_DEVICE uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/*
 * Converts a finite 16-bit number to float. There is no branch, and no intermediate is a subnormal
 * float, which would be flushed to zero.
 */
static inline ANY_DEVICE float half_widen(uint16_t half, DType dtype)
{
    uint32_t bits = half, size = bits & 0x7FFF;
    if (dtype == FLOAT_BF16)
        return float_from_bits(bits << 16);
    uint32_t tiny = float_bits((float)(int32_t)size * 0x1p-24F),
             is_tiny = -(uint32_t)(size < 0x400);
    return float_from_bits((bits & 0x8000) << 16 | (tiny & is_tiny) |
                           (((size << 13) + (112U << 23)) & ~is_tiny));
}

/* Rounds to nearest, ties to even. NaN stays NaN. */
static inline uint16_t bf16_round(float value)
{
    uint32_t bits = float_bits(value);
    return (uint16_t)((value == value ? bits + 0x7FFF + (bits >> 16 & 1) : 0x7FC00000) >> 16);
}

/* Rounds a float to either 16-bit dtype. A value too large for f16 becomes its largest number. */
static inline uint16_t half_round(float value, DType dtype)
{
    uint32_t bits = float_bits(value), size = bits & 0x7FFFFFFF, sign = bits >> 16 & 0x8000;
    if (dtype == FLOAT_BF16)
        return bf16_round(value);
    if (size < 113U << 23)
        return (uint16_t)(sign | (uint32_t)lrintf(fabsf(value) * 0x1p24F));
    uint32_t rounded = (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    return (uint16_t)(sign | (rounded < 0x7BFF ? rounded : 0x7BFF));
}

/* Converts floats to `dtype` in place. The results are packed at the start of `values`. */
static inline void halves_pack(float *values, size_t count, DType dtype)
{
    for (size_t i = 0; dtype != FLOAT_32 && i < count; i++) {
        uint16_t half = half_round(values[i], dtype);
        memcpy((char *)values + i * sizeof half, &half, sizeof half);
    }
}

#endif
