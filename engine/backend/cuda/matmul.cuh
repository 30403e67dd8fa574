/* Matmuls, by the machine's own cuBLAS, which is found at run time. */
#pragma once

#include "engine/backend/cuda/pointwise.cuh"

/* cuBLAS's header overloads cublasGemmEx for C++, so decltype cannot give this type. */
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
    decltype(cublasSetWorkspace_v2) *set_workspace;
    decltype(cublasSetMathMode) *set_math;
    GemmEx *gemm;
} blas;

static bool find_cublas(Cuda *cuda)
{
    const char *const names[] = {getenv("STOKER_CUBLAS"),
                                 "libcublas.so.13",
                                 "libcublas.so.12",
                                 cuda->libraries.cublas.text,
                                 "/usr/local/cuda/lib64/libcublas.so.13",
                                 "/usr/local/cuda/lib64/libcublas.so.12"};
    for (const char *name : names) {
        void *library = name && *name ? OPEN_LIBRARY(name) : nullptr;
        if (library && BIND(blas.create, cublasCreate_v2) && BIND(blas.destroy, cublasDestroy_v2) &&
            BIND(blas.set_stream, cublasSetStream_v2) &&
            BIND(blas.set_workspace, cublasSetWorkspace_v2) &&
            BIND(blas.set_math, cublasSetMathMode) &&
            BIND(blas.status_text, cublasGetStatusString) && BIND(blas.gemm, cublasGemmEx))
            return true;
    }
    return fail(&cuda->failure, "cuBLAS 12 or 13 was not found",
                "pip install nvidia-cublas-cu12, or name its file in STOKER_CUBLAS");
}

static bool blas_succeeded(Cuda *cuda, const char *call, cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS || fail(&cuda->failure, call, blas.status_text(status));
}

/*
 * Given its own workspace, cuBLAS allocates nothing inside a graph, and gives the same bits inside
 * a graph as outside.
 */
static bool open_cublas(Cuda *cuda, size_t workspace_bytes)
{
    char *workspace = scratch_for<char>(cuda, &cuda->workspace, workspace_bytes);
    return workspace && find_cublas(cuda) &&
           blas_succeeded(cuda, "cublasCreate", blas.create(&cuda->cublas)) &&
           blas_succeeded(cuda, "cublasSetStream", blas.set_stream(cuda->cublas, cuda->stream)) &&
           blas_succeeded(cuda, "cublasSetWorkspace",
                          blas.set_workspace(cuda->cublas, workspace, workspace_bytes)) &&
           blas_succeeded(
               cuda, "cublasSetMathMode",
               blas.set_math(cuda->cublas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

struct Gemm {
    void *c;
    const void *a, *b;
    int m, n, k, transpose_a, transpose_b, a_stride, c_stride;
    cudaDataType type, c_type;
    cublasComputeType_t sums;
    float alpha, beta;
};

/*
 * cuBLAS is column-major, and sees a row-major matrix as its transpose. So ask it for c' = b' a'.
 */
static void issue_gemm(Cuda *cuda, Command *command)
{
    Gemm p = argument_of<Gemm>(command);
    int b_stride = p.transpose_b ? p.k : p.n;
    blas_succeeded(cuda, "cublasGemmEx",
                   blas.gemm(cuda->cublas, p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                             p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, p.n, p.m, p.k, &p.alpha,
                             p.b, p.type, b_stride, p.a, p.type, p.a_stride, &p.beta, p.c, p.c_type,
                             p.c_stride, p.sums, CUBLAS_GEMM_DEFAULT));
}

static cudaDataType type_of(DType dtype)
{
    return dtype == FLOAT_32 ? CUDA_R_32F : CUDA_R_16BF;
}

/* In mixed precision, the matmuls that stay in fp32 use tf32. */
static void cuda_matmul(Backend *backend, void *c, const void *a, const void *b, const Matmul *p)
{
    Cuda *cuda = cuda_of(backend);
    if (MAX(p->m, MAX(p->n, p->k)) > INT32_MAX)
        fail(&cuda->failure, "cublasGemmEx", "a side of the matrix is too long");
    if (p->b_dtype != p->a_dtype) {
        float *wide = scratch_for<float>(cuda, &cuda->widened, p->k * p->n);
        cuda_convert(backend, wide, FLOAT_32, b, p->b_dtype, p->k * p->n);
        b = wide;
    }
    int m = static_cast<int>(p->m), n = static_cast<int>(p->n), k = static_cast<int>(p->k);
    backend->matmul_flops += 2.0 * m * n * k;
    bool tf32 = p->a_dtype == FLOAT_32 && backend->precision != PRECISION_FP32;
    enqueue(cuda, issue_gemm,
            Gemm{c, a, b, m, n, k, p->transpose_a, p->transpose_b,
                 static_cast<int>(matmul_a_stride(p)), static_cast<int>(matmul_c_stride(p)),
                 type_of(p->a_dtype), type_of(p->c_dtype),
                 tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                 p->scale != 0 ? p->scale : 1, p->accumulate ? 1.0F : 0});
}
