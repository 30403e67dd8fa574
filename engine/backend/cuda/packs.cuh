/*
 * Vectorised memory access. A thread takes a pack of N neighbouring elements at a time, and
 * computes in fp32 whatever their dtype. Each kernel is instantiated twice: the fast version loads
 * 128 bits at once, and the plain version has packs of 1, for any shape and alignment.
 */
#pragma once

#include <cuda_bf16.h>
#include <initializer_list>

#include "engine/backend/cuda/memory.cuh"

constexpr int WIDE = 8, WIDE_FLOATS = 4; /* WIDE_FLOATS is for kernels that read only fp32 */
constexpr size_t LOAD_BYTES = 16;

/* Consecutive threads take consecutive elements, and a warp takes a row. */
#define FOR_ELEMENTS(i, count)                                               \
    for (size_t i = size_t{blockIdx.x} * THREADS + threadIdx.x; i < (count); \
         i += size_t{gridDim.x} * THREADS)
#define FOR_ROWS(row, count)                                                          \
    for (size_t row = size_t{blockIdx.x} * WARPS + threadIdx.x / WARP; row < (count); \
         row += size_t{gridDim.x} * WARPS)
#define FOR_LANES(i, count) for (size_t i = threadIdx.x % WARP; i < (count); i += WARP)
#define FOR_LANE_PACKS(i, count) for (size_t i = threadIdx.x % WARP * N; i < (count); i += WARP * N)
#define UNROLLED(j, count) _Pragma("unroll") for (int j = 0; j < (count); j++)
#define FOR_PACK(j) UNROLLED (j, N)

/* The alignment lets the compiler use vector loads and stores. */
template <typename Item, int N> struct alignas(MIN(N * sizeof(Item), LOAD_BYTES)) Items {
    Item items[N];

    __device__ Item &operator[](int j)
    {
        return items[j];
    }
};

template <int N> using Pack = Items<float, N>;

template <int N>
static __device__ __forceinline__ Pack<N> load(const void *values, size_t index,
                                               DType dtype = FLOAT_32)
{
    if (dtype == FLOAT_32)
        return *reinterpret_cast<const Pack<N> *>(static_cast<const float *>(values) + index);
    auto halves = *reinterpret_cast<const Items<uint16_t, N> *>(
        static_cast<const uint16_t *>(values) + index);
    Pack<N> pack;
    FOR_PACK (j)
        pack[j] = half_widen(halves[j], FLOAT_BF16);
    return pack;
}

/* Like `load`, but also accepts f16, which frozen weights may be stored in. */
template <int N>
static __device__ __forceinline__ Pack<N> load_weights(const void *values, size_t index,
                                                       DType dtype)
{
    Pack<N> pack = load<N>(values, index, dtype);
    if (dtype == FLOAT_F16) {
        FOR_PACK (j)
            pack[j] = half_widen(static_cast<uint16_t>(float_bits(pack[j]) >> 16), FLOAT_F16);
    }
    return pack;
}

template <int N>
static __device__ __forceinline__ void store(void *values, size_t index, Pack<N> pack,
                                             DType dtype = FLOAT_32)
{
    if (dtype == FLOAT_32) {
        *reinterpret_cast<Pack<N> *>(static_cast<float *>(values) + index) = pack;
        return;
    }
    Items<uint16_t, N> halves;
    FOR_PACK (j)
        halves[j] = __bfloat16_as_ushort(__float2bfloat16_rn(pack[j]));
    *reinterpret_cast<Items<uint16_t, N> *>(static_cast<uint16_t *>(values) + index) = halves;
}

template <int N> static __device__ void add_to(Pack<N> &sum, Pack<N> more)
{
    FOR_PACK (j)
        sum[j] += more[j];
}

/*
 * Whether an operation may take its fast path. The path must be enabled, `arrays` aligned, and each
 * of `widths` a multiple of the pack, so that no pack straddles two rows.
 */
static bool can_vectorize(const Cuda *cuda, FastPath path,
                          std::initializer_list<const void *> arrays,
                          std::initializer_list<size_t> widths = {})
{
    bool wide = !(cuda->backend.disabled_paths & path);
    for (const void *array : arrays)
        wide = wide && reinterpret_cast<uintptr_t>(array) % LOAD_BYTES == 0;
    for (size_t width : widths)
        wide = wide && width % WIDE == 0;
    return wide;
}

/* The index of a pack's first element, with its size in its type. */
template <int N> struct At {
    static constexpr int size = N;
    size_t index;
};

/*
 * Does the share of `range` that belongs to thread `own` of `team` threads. Elements before the
 * first whole pack and after the last are handled one by one.
 */
template <int N, typename Work>
static __device__ __forceinline__ void share_range(Range range, size_t own, size_t team, Work work)
{
    size_t end = range.offset + range.count, first = MIN(CEIL_DIV(range.offset, N) * N, end),
           last = first + (end - first) / N * N, before = first - range.offset;
    for (size_t i = first + own * N; i < last; i += team * N)
        work(At<N>{i});
    if (N > 1 && own < before + (end - last))
        work(At<1>{own < before ? range.offset + own : last + own - before});
}

template <int N, typename Work>
static __device__ __forceinline__ void grid_shares(Range range, Work work)
{
    share_range<N>(range, size_t{blockIdx.x} * THREADS + threadIdx.x, size_t{gridDim.x} * THREADS,
                   work);
}

template <int N, typename Work> static __global__ void each_kernel(Work work, size_t count)
{
    grid_shares<N>({0, count}, work);
}

/* Calls work(At<N>) once for each pack of `count` elements. */
template <typename Work> static void for_each(Cuda *cuda, bool wide, size_t count, const Work &work)
{
    LAUNCH(cuda, (wide ? each_kernel<WIDE, Work> : each_kernel<1, Work>),
           blocks_for(count, wide ? THREADS * WIDE : THREADS), work, count);
}
