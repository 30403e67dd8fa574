/* cuBLAS as a plain column-major loop that checks its arguments. */
#include <algorithm>
#include <cublas_v2.h>
#include <cuda_bf16.h>

struct Blas {
    cudaStream_t stream;
};

namespace
{
struct Matrix {
    const void *values;
    cudaDataType type;
    size_t stride;
    bool transposed, as_tf32;

    /* Whether a matrix of this size, after any transposition, lies in device memory. */
    bool holds(size_t rows, size_t columns) const
    {
        if (transposed)
            std::swap(rows, columns);
        size_t size = type == CUDA_R_16BF ? 2 : 4;
        return stride >= std::max<size_t>(1, rows) &&
               reinterpret_cast<uintptr_t>(values) % size == 0 &&
               emulation::on_device(values, ((columns - 1) * stride + rows) * size);
    }

    float at(size_t row, size_t column) const
    {
        size_t index = transposed ? column + row * stride : row + column * stride;
        uint32_t bits = type == CUDA_R_16BF
                            ? uint32_t{static_cast<const uint16_t *>(values)[index]} << 16
                            : __float_as_uint(static_cast<const float *>(values)[index]);
        float value;
        memcpy(&value, &bits, sizeof value);
        bits = as_tf32 && isfinite(value) ? (bits + 0x1000) & ~0x1FFFU : bits;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
};
} // namespace

const char *cublasGetStatusString(cublasStatus_t status)
{
    static const char *const texts[] = {"success", "not initialized", "an invalid value",
                                        "not supported"};
    return texts[status];
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    *handle = new Blas{};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t, void *memory, size_t bytes)
{
    return emulation::on_device(memory, bytes) && reinterpret_cast<uintptr_t>(memory) % 256 == 0
               ? CUBLAS_STATUS_SUCCESS
               : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t)
{
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_form,
                            cublasOperation_t b_form, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t sums,
                            cublasGemmAlgo_t)
{
    bool tf32 = sums == CUBLAS_COMPUTE_32F_FAST_TF32;
    if (!handle || !handle->stream) /* the default stream would not be in order with ours */
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (a_type != b_type || (c_type != CUDA_R_32F && c_type != a_type) ||
        (tf32 && a_type != CUDA_R_32F))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (std::min({m, n, k, lda, ldb, ldc}) < 1 || !alpha || !beta)
        return CUBLAS_STATUS_INVALID_VALUE;
    size_t rows = m, columns = n, depth = k, stride = ldc;
    Matrix left = {a, a_type, static_cast<size_t>(lda), a_form == CUBLAS_OP_T, tf32};
    Matrix right = {b, b_type, static_cast<size_t>(ldb), b_form == CUBLAS_OP_T, tf32};
    Matrix out = {c, c_type, stride, false, false};
    if (!left.holds(rows, depth) || !right.holds(depth, columns) || !out.holds(rows, columns))
        return CUBLAS_STATUS_INVALID_VALUE;
    float scale = *static_cast<const float *>(alpha), kept = *static_cast<const float *>(beta);
    emulation::enqueue(handle->stream, [=] {
        double size = a_type == CUDA_R_16BF ? 2 : 4, c_size = c_type == CUDA_R_16BF ? 2 : 4;
        emulation::ledger_note(a_type == CUDA_R_16BF ? "bf16"
                               : tf32                ? "tf32"
                                                     : "fp32",
                               2.0 * m * n * k,
                               size * k * (m + n) + c_size * m * n * (kept == 0 ? 1 : 2));
        /* Whatever the memory held before may not be finite. */
        for (size_t i = 0; emulation::skips_products && !emulation::skips_kernels && i < columns;
             i++)
            memset(static_cast<char *>(c) + i * stride * static_cast<size_t>(c_size), 0,
                   rows * static_cast<size_t>(c_size));
        for (size_t i = 0; !emulation::skips_products && i < rows * columns; i++) {
            size_t row = i % rows, column = i / rows;
            float sum = 0;
            for (size_t inner = 0; inner < depth; inner++)
                sum += left.at(row, inner) * right.at(inner, column);
            sum = scale * sum + (kept == 0 ? 0 : kept * out.at(row, column));
            if (c_type == CUDA_R_32F)
                static_cast<float *>(c)[row + column * stride] = sum;
            else
                static_cast<__nv_bfloat16 *>(c)[row + column * stride] = __float2bfloat16_rn(sum);
        }
    });
    return CUBLAS_STATUS_SUCCESS;
}
