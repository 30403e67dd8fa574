/* Counter-based random numbers. A draw is a pure function of a key and an index, so there is no
 * generator state to save, and every back end and thread count draws the same values. */
#ifndef STOKER_BASE_RANDOM_H
#define STOKER_BASE_RANDOM_H

#include <stdint.h>

#include "engine/base/error.h"

/* Stored runs depend on these values: add at the end only. */
typedef enum RandomUse {
    RANDOM_WEIGHTS = 1,
    RANDOM_SHUFFLE,
    RANDOM_DROPOUT,
    RANDOM_HOLD_OUT,
    RANDOM_TRAIN_EXAMPLES,
    RANDOM_VALID_EXAMPLES,
    RANDOM_SWEEP,
    RANDOM_GENERATION,
} RandomUse;

/*
 * Returns 64 random bits for `index` under `key`. It also derives one key from another. The
 * constants are those of SplitMix64 (Steele, Lea and Flood 2014).
 */
static inline ANY_DEVICE uint64_t random_bits(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

static inline uint64_t random_key(uint64_t seed, RandomUse use, uint64_t counter)
{
    return random_bits(random_bits(random_bits(0, seed), use), counter);
}

/* Returns 32 random bits for dropout masks. It uses only 32-bit arithmetic, so it vectorises. */
static inline ANY_DEVICE uint32_t random_bits32(uint64_t key, uint32_t index)
{
    uint32_t x = index + (uint32_t)key;
    x = (x ^ (x >> 16)) * 0x85EBCA6BU;
    x = (x ^ (x >> 13) ^ (uint32_t)(key >> 32)) * 0xC2B2AE35U;
    x = (x ^ (x >> 16)) * 0x85EBCA6BU;
    return x ^ (x >> 15);
}

/* In [0, 1). */
static inline double random_uniform(uint64_t key, uint64_t index)
{
    return (double)(random_bits(key, index) >> 11) * 0x1p-53;
}

double random_normal(uint64_t key, uint64_t index);

/* Item `index` of a permutation of 0 to count - 1, in constant time and memory. */
uint64_t random_permuted(uint64_t key, uint64_t index, uint64_t count);

#endif
