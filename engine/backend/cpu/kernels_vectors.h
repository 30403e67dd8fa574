/* Loading whole vectors from any dtype, and transposing them. */
#ifndef STOKER_BACKEND_CPU_KERNELS_VECTORS_H
#define STOKER_BACKEND_CPU_KERNELS_VECTORS_H

#include "engine/backend/cpu/kernels_private.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE float element(const void *b, size_t at, DType dtype)
{
    return dtype == FLOAT_32 ? ((const float *)b)[at]
                             : half_widen(((const uint16_t *)b)[at], dtype);
}

ALWAYS_INLINE Vector elements(const void *b, size_t at, DType dtype)
{
    const void *halves = (const uint16_t *)b + at;
    if (dtype == FLOAT_32)
        return *(const Vector *)((const float *)b + at);
#if defined __AVX512F__
    __m256i bits = _mm256_loadu_si256(halves);
    return dtype == FLOAT_F16 ? (Vector)_mm512_cvtph_ps(bits)
                              : (Vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16);
#elif defined __AVX2__
    __m128i bits = _mm_loadu_si128(halves);
    return dtype == FLOAT_F16 ? (Vector)_mm256_cvtph_ps(bits)
                              : (Vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16);
#else
    Vector values = {0};
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        values[i] = element(halves, i, dtype);
    return values;
#endif
}

/* Calls function(..., dtype) with the dtype as a constant. */
#define FOR_DTYPE(dtype, function, ...)                          \
    ((dtype) == FLOAT_32     ? function(__VA_ARGS__, FLOAT_32)   \
     : (dtype) == FLOAT_BF16 ? function(__VA_ARGS__, FLOAT_BF16) \
                             : function(__VA_ARGS__, FLOAT_F16))

ALWAYS_INLINE void widen_from(float *y, const void *b, size_t first, size_t count, DType dtype)
{
    size_t i = 0;
    for (; i + VECTOR_FLOATS <= count; i += VECTOR_FLOATS)
        *(Vector *)(y + i) = elements(b, first + i, dtype);
    for (; i < count; i++)
        y[i] = element(b, first + i, dtype);
}

/* Interleaving pairs of vectors log2(VECTOR_FLOATS) times transposes a square matrix. */
#if VECTOR_FLOATS == 16
#define FIRST_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define SECOND_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VECTOR_FLOATS == 8
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#endif
#if !defined __clang__ && __GNUC__ < 12
typedef int Order __attribute__((vector_size(sizeof(Vector))));
#define __builtin_shufflevector(a, b, ...) __builtin_shuffle(a, b, (Order){__VA_ARGS__})
#endif

#if VECTOR_FLOATS == 8
/* Transposes eight rows of four 32-bit words, `stride` bytes apart. The loads do the work that
 * would otherwise cross the vectors' halves, which is slow. */
ALWAYS_INLINE void transpose_words(__m256 columns[4], const void *first, size_t stride)
{
    __m256 rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        const char *row = (const char *)first + i * stride;
        rows[i] = _mm256_loadu2_m128((const void *)(row + 4 * stride), (const void *)row);
    }
    __m256 low = _mm256_unpacklo_ps(rows[0], rows[1]), high = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 next_low = _mm256_unpacklo_ps(rows[2], rows[3]),
           next_high = _mm256_unpackhi_ps(rows[2], rows[3]);
    columns[0] = _mm256_shuffle_ps(low, next_low, 0x44);
    columns[1] = _mm256_shuffle_ps(low, next_low, 0xEE);
    columns[2] = _mm256_shuffle_ps(high, next_high, 0x44);
    columns[3] = _mm256_shuffle_ps(high, next_high, 0xEE);
}

/* transpose_square for a whole square of fp32, or of bf16, which it moves two at a time. */
ALWAYS_INLINE void transpose_whole_square(float *to, size_t to_stride, const void *b, size_t first,
                                          size_t stride, DType dtype)
{
    __m256 words[4];
    size_t halves = dtype_bytes(dtype) / 2;
#pragma GCC unroll 2
    for (size_t half = 0; half < halves; half++) {
        transpose_words(words, float_at(b, first + 4 * half, dtype), stride * dtype_bytes(dtype));
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (dtype == FLOAT_32) {
                *(Vector *)(to + (4 * half + i) * to_stride) = words[i];
                continue;
            }
            *(Vector *)(to + 2 * i * to_stride) = (Vector)_mm256_slli_epi32((__m256i)words[i], 16);
            *(Vector *)(to + (2 * i + 1) * to_stride) =
                (Vector)((__m256i)words[i] & _mm256_set1_epi32(-65536));
        }
    }
}
#endif

/* Element (row, column) of the square goes to to[column * to_stride + row]. Rows from `count` on
 * are 0. */
ALWAYS_INLINE void transpose_square(float *to, size_t to_stride, const void *b, size_t first,
                                    size_t stride, size_t count, DType dtype)
{
#if VECTOR_FLOATS == 8
    if (count >= VECTOR_FLOATS && dtype != FLOAT_F16) {
        transpose_whole_square(to, to_stride, b, first, stride, dtype);
        return;
    }
#endif
    Vector rows[VECTOR_FLOATS], next[VECTOR_FLOATS];
#pragma GCC unroll 16
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        rows[i] = i < count ? elements(b, first + i * stride, dtype) : (Vector){0};
#pragma GCC unroll 4
    for (size_t round = 1; round < VECTOR_FLOATS; round *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < VECTOR_FLOATS / 2; i++) {
            next[2 * i] =
                __builtin_shufflevector(rows[i], rows[i + VECTOR_FLOATS / 2], FIRST_HALVES);
            next[2 * i + 1] =
                __builtin_shufflevector(rows[i], rows[i + VECTOR_FLOATS / 2], SECOND_HALVES);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < VECTOR_FLOATS; i++)
            rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < VECTOR_FLOATS; i++)
        *(Vector *)(to + i * to_stride) = rows[i];
}

#endif
