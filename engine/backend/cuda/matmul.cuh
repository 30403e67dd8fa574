/* Matmuls, by the machine's own cuBLAS, which is found at run time. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

/* The header has a second cublasGemmEx for C++ alone, so this one's type is spelt out. */
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void *, const void *, cudaDataType, int, const void *,
                              cudaDataType, int, const void *, void *, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
static_assert(sizeof(static_cast<GemmEx *>(&cublasGemmEx)) > 0, "the header declares this type");

static struct {
    decltype(cublasCreate_v2) *create;
    decltype(cublasDestroy_v2) *destroy;
    decltype(cublasSetStream_v2) *set_stream;
    decltype(cublasGetStatusString) *status_text;
    GemmEx *gemm;
} blas;

static bool find_cublas(Error *failure)
{
    const char *const names[] = {getenv("STOKER_CUBLAS"), "libcublas.so.13", "libcublas.so.12",
                                 "/usr/local/cuda/lib64/libcublas.so.13",
                                 "/usr/local/cuda/lib64/libcublas.so.12"};
    for (const char *name : names) {
        void *library = name && *name ? OPEN_LIBRARY(name) : nullptr;
        if (library && BIND(blas.create, cublasCreate_v2) && BIND(blas.destroy, cublasDestroy_v2) &&
            BIND(blas.set_stream, cublasSetStream_v2) &&
            BIND(blas.status_text, cublasGetStatusString) && BIND(blas.gemm, cublasGemmEx))
            return true;
    }
    return fail(failure, "cuBLAS 12 or 13 was not found",
                "install it, or name its file in STOKER_CUBLAS");
}

static bool blas_succeeded(Cuda *cuda, const char *call, cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS || fail(&cuda->failure, call, blas.status_text(status));
}

/* To nearest, ties to even. */
static __global__ void round_to_bf16(uint16_t *y, const float *x, FloatForm form, size_t count)
{
    FOR_ELEMENTS (i, count) {
        float value = element_of(x, i, form);
        uint32_t bits = __float_as_uint(value);
        y[i] =
            static_cast<uint16_t>(isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    }
}

static __global__ void widen_kernel(float *y, const float *x, FloatForm form, size_t count)
{
    FOR_ELEMENTS (i, count)
        y[i] = element_of(x, i, form);
}

static const void *operand(Cuda *cuda, int which, const float *values, FloatForm form, size_t count)
{
    if (form == (cuda->precision == PRECISION_BF16 ? FLOAT_BF16 : FLOAT_32))
        return values;
    if (cuda->precision != PRECISION_BF16) {
        float *wide = scratch_for<float>(cuda, &cuda->operands[which], count);
        LAUNCH(cuda, widen_kernel, blocks_for(count, THREADS), wide, values, form, count);
        return wide;
    }
    uint16_t *rounded = scratch_for<uint16_t>(cuda, &cuda->operands[which], count);
    LAUNCH(cuda, round_to_bf16, blocks_for(count, THREADS), rounded, values, form, count);
    return rounded;
}

/* cuBLAS is column-major, where a row-major matrix reads as its transpose: so it gets c' = b' a'.
 */
static void cuda_matmul(Backend *backend, float *c, const float *a, const float *b, const Matmul *p)
{
    Cuda *cuda = cuda_of(backend);
    if (MAX(p->m, MAX(p->n, p->k)) > INT32_MAX)
        fail(&cuda->failure, "cublasGemmEx", "a side of the matrix is too long");
    const void *left = operand(cuda, 0, a, FLOAT_32, p->m * p->k),
               *right = operand(cuda, 1, b, p->b_form, p->k * p->n);
    if (cuda->failure.kind != ERROR_NONE)
        return;
    int m = static_cast<int>(p->m), n = static_cast<int>(p->n), k = static_cast<int>(p->k);
    int a_stride = p->transpose_a ? m : k, b_stride = p->transpose_b ? k : n;
    backend->matmul_flops += 2.0 * m * n * k;
    float alpha = p->scale != 0 ? p->scale : 1, beta = p->accumulate ? 1 : 0;
    cudaDataType type = cuda->precision == PRECISION_BF16 ? CUDA_R_16BF : CUDA_R_32F;
    cublasComputeType_t sums =
        cuda->precision == PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    blas_succeeded(cuda, "cublasGemmEx",
                   blas.gemm(cuda->cublas, p->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                             p->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, &alpha, right,
                             type, b_stride, left, type, a_stride, &beta, c, CUDA_R_32F, n, sums,
                             CUBLAS_GEMM_DEFAULT));
}
