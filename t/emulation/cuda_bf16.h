/* A test stand-in for CUDA's bf16 numbers. */
#pragma once

#include <cuda_runtime.h>

struct __nv_bfloat16 {
    uint16_t bits;

    float widened() const
    {
        uint32_t all = uint32_t{bits} << 16;
        float value;
        memcpy(&value, &all, sizeof value);
        return value;
    }
};

inline __nv_bfloat16 __float2bfloat16_rn(float value)
{
    uint32_t bits = __float_as_uint(value), dropped = bits & 0xFFFF, kept = bits >> 16;
    bool up = dropped > 0x8000 || (dropped == 0x8000 && kept % 2);
    return {static_cast<uint16_t>(isnan(value) ? 0x7FFF : kept + up)};
}

inline uint16_t __bfloat16_as_ushort(__nv_bfloat16 value)
{
    return value.bits;
}
