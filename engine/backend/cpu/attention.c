/* Attention. One thread takes one key head of one sequence, with all query heads that share it. */
#include <omp.h>
#include <string.h>

#include "engine/backend/cpu/operations.h"

static void clear_padding(void *matrix, size_t rows, size_t padding, size_t columns, size_t stride,
                          DType dtype)
{
    for (size_t row = rows - padding; row < rows; row++)
        memset(float_at(matrix, row * stride, dtype), 0, columns * dtype_bytes(dtype));
}

void cpu_attention_forward(Backend *backend, void *y, const Attention *a)
{
    Pointwise biasing = attention_biasing(a);
    if (a->bias)
        cpu_pointwise_forward(backend, (void *)a->queries, a->queries, &biasing);
    clear_padding(y, a->query_rows, a->padding_queries, a->heads * a->width, a->heads * a->width,
                  a->dtype);
    size_t each = attention_scratch(a);
    float *scratch = cpu_scratch(backend, each * (size_t)backend->threads * sizeof *scratch);
    size_t tasks = scratch ? a->sequences * a->heads / attention_group(a) : 0;
#pragma omp parallel for schedule(dynamic, a->group ? 1 : a->heads) \
    num_threads(backend->threads) if (!backend->serial)
    for (size_t task = 0; task < tasks; task++)
        cpu_kernels(backend)->attention_head(y, a, task,
                                             scratch + each * (size_t)omp_get_thread_num());
}

void cpu_attention_backward(Backend *backend, const AttentionGradients *gradients, const void *y,
                            const Attention *a)
{
    (void)y;
    size_t columns = a->heads * a->width;
    clear_padding(gradients->of_queries, a->query_rows, a->padding_queries, columns,
                  attention_query_stride(a), a->dtype);
    for (int i = 0; i < 2; i++)
        clear_padding(i ? gradients->of_values : gradients->of_keys, a->key_rows, a->padding_keys,
                      columns / attention_group(a), attention_key_stride(a), a->dtype);
    size_t each = attention_scratch(a);
    float *scratch = cpu_scratch(backend, each * (size_t)backend->threads * sizeof *scratch);
    size_t tasks = scratch ? a->sequences * a->heads / attention_group(a) : 0;
#pragma omp parallel for schedule(dynamic, a->group ? 1 : a->heads) \
    num_threads(backend->threads) if (!backend->serial)
    for (size_t task = 0; task < tasks; task++)
        cpu_kernels(backend)->attention_backward_head(
            gradients, a, task, scratch + each * (size_t)omp_get_thread_num());
}
