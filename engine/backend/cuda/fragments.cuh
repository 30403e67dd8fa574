/* What the kernels for tensor cores share: WMMA's 16 x 16 fragments of bf16. */
#pragma once

#include <mma.h>

#include "engine/backend/cuda/reduce.cuh"

constexpr int SIDE = 16;
constexpr int BANK_PADDING = 8; /* added to a row in shared memory, against bank conflicts */

/* A GPU older than Ampere is not opened for bf16, so there the kernels are empty. */
#if !defined __CUDA_ARCH__ || __CUDA_ARCH__ >= 800
#define HAS_BF16_FRAGMENTS

namespace wmma = nvcuda::wmma;
template <typename Order = wmma::row_major>
using Left = wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, __nv_bfloat16, Order>;
template <typename Order>
using Right = wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, __nv_bfloat16, Order>;
using Sums = wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float>;
using Halves = Items<uint16_t, WIDE>;

#define FOR_SUMS(i) UNROLLED (i, Sums::num_elements)

static __device__ int warp()
{
    return static_cast<int>(threadIdx.x / WARP);
}

/* Adds `weights` times 16 rows in shared memory to the sums, which span COUNT fragments of those
 * rows. */
template <int COUNT, typename Order>
static __device__ __forceinline__ void add_weighted(Sums (&sums)[COUNT], const Left<Order> &weights,
                                                    const __nv_bfloat16 *rows, int stride)
{
    UNROLLED (i, COUNT) {
        Right<wmma::row_major> other;
        wmma::load_matrix_sync(other, rows + i * SIDE, stride);
        wmma::mma_sync(sums[i], weights, other, sums[i]);
    }
}

#endif
