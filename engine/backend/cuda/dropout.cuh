/* A dropout mask, which is recomputed wherever it is needed. */
#pragma once

#include "engine/backend/cuda/device.cuh"

struct Mask {
    uint64_t key;
    uint32_t first, threshold;
    float scale;

    __device__ float at(size_t index) const
    {
        return threshold && random_bits32(key, first + static_cast<uint32_t>(index)) < threshold
                   ? 0
                   : scale;
    }
};

static Mask mask_for(const Dropout &dropout)
{
    return {dropout.key, static_cast<uint32_t>(dropout.first),
            static_cast<uint32_t>(fmin(dropout.rate * 4294967296.0, 4294967295.0)),
            1 / (1 - dropout.rate)};
}
