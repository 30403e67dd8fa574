/* A test stand-in for WMMA's 16 x 16 x 16 products of bf16.
 *
 * A lane makes half a row of the sums, and its fragments hold all that it needs for that. Loads and
 * stores wait for no other lane, so a missing __syncwarp shows. */
#pragma once

#include <cuda_bf16.h>
#include <type_traits>

namespace nvcuda::wmma
{
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <typename Use, int M, int N, int K, typename Element, typename Order = void>
struct fragment {
    static_assert(M == 16 && N == 16 && K == 16);
    static constexpr int ROWS = std::is_same_v<Use, matrix_b> ? 16 : 1,
                         COLUMNS = std::is_same_v<Use, matrix_a> ? 16 : 8;
    Element held[ROWS][COLUMNS];
};

template <> struct fragment<accumulator, 16, 16, 16, float> {
    static constexpr int num_elements = 8;
    float x[num_elements];
};

template <typename Order> using A = fragment<matrix_a, 16, 16, 16, __nv_bfloat16, Order>;
template <typename Order> using B = fragment<matrix_b, 16, 16, 16, __nv_bfloat16, Order>;
using C = fragment<accumulator, 16, 16, 16, float>;

template <typename Element> void check_matrix(const Element *matrix, unsigned stride)
{
    emulation::require(reinterpret_cast<uintptr_t>(matrix) % 32 == 0 &&
                           stride * sizeof(Element) % 16 == 0,
                       "a fragment's matrix is not aligned");
}

template <typename Use, typename Order>
void load_matrix_sync(fragment<Use, 16, 16, 16, __nv_bfloat16, Order> &to,
                      const __nv_bfloat16 *matrix, unsigned stride)
{
    check_matrix(matrix, stride);
    unsigned first_row = to.ROWS == 1 ? threadIdx.x % 16 : 0,
             first_column = to.ROWS == 1 ? 0 : threadIdx.x % 32 / 16 * 8;
    for (unsigned i = 0; !emulation::skips_products && i < to.ROWS; i++)
        for (unsigned j = 0, row = first_row + i, column = first_column; j < to.COLUMNS;
             j++, column++)
            to.held[i][j] = matrix[std::is_same_v<Order, row_major> ? row * stride + column
                                                                    : column * stride + row];
}

inline size_t own_place(const float *matrix, unsigned stride)
{
    check_matrix(matrix, stride);
    return threadIdx.x % 16 * stride + threadIdx.x % 32 / 16 * 8;
}

inline void load_matrix_sync(C &to, const float *matrix, unsigned stride, layout_t)
{
    memcpy(to.x, matrix + own_place(matrix, stride), sizeof to.x);
}

inline void store_matrix_sync(float *matrix, const C &from, unsigned stride, layout_t)
{
    memcpy(matrix + own_place(matrix, stride), from.x, sizeof from.x);
}

inline void fill_fragment(C &to, float value)
{
    for (float &sum : to.x)
        sum = value;
}

template <typename Left, typename Right>
void mma_sync(C &d, const A<Left> &a, const B<Right> &b, const C &c)
{
    emulation::kernel_flops += 2 * 16 * 8;
    d = c;
    for (int k = 0; !emulation::skips_products && k < 16; k++)
        for (int j = 0; j < 8; j++)
            d.x[j] += a.held[0][k].widened() * b.held[k][j].widened();
}
} // namespace nvcuda::wmma
