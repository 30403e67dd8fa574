/* Attention. One thread takes one key head of one sequence, with all query heads that share it. */
#include <omp.h>

#include "engine/backend/cpu/operations.h"

void cpu_attention_forward(Backend *backend, void *y, const Attention *a)
{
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
    size_t each = attention_scratch(a);
    float *scratch = cpu_scratch(backend, each * (size_t)backend->threads * sizeof *scratch);
    size_t tasks = scratch ? a->sequences * a->heads / attention_group(a) : 0;
#pragma omp parallel for schedule(dynamic, a->group ? 1 : a->heads) \
    num_threads(backend->threads) if (!backend->serial)
    for (size_t task = 0; task < tasks; task++)
        cpu_kernels(backend)->attention_backward_head(
            gradients, a, task, scratch + each * (size_t)omp_get_thread_num());
}
