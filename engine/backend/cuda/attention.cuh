/* Chooses between the tensor-core and the plain attention kernels. */
#pragma once

#include "engine/backend/cuda/attention_plain.cuh"
#include "engine/backend/cuda/attention_tensor.cuh"

static bool suits_tensor_cores(const Cuda *cuda, const void *y, const AttentionGradients &g,
                               const Attention *a)
{
    return a->dtype == FLOAT_BF16 && cuda->backend.precision == PRECISION_BF16 &&
           a->width <= WIDEST_HEAD &&
           can_vectorize(
               cuda, FAST_ATTENTION,
               {y, a->queries, a->keys, a->values, g.of_y, g.of_queries, g.of_keys, g.of_values},
               {a->width, a->query_stride, a->key_stride});
}

static void launch_on_tensor_cores(Cuda *cuda, void *y, const AttentionGradients &g,
                                   const Attention *a)
{
    LAUNCH(cuda,
           a->width <= 2 * SIDE   ? tensor_attention_kernel<2>
           : a->width <= 4 * SIDE ? tensor_attention_kernel<4>
                                  : tensor_attention_kernel<WIDEST_HEAD / SIDE>,
           dim3(blocks_for(tensor_tasks(*a), 1), y ? 1 : 3), y, g, *a, mask_for(a->dropout));
}

static void cuda_attention_forward(Backend *backend, void *y, const Attention *a)
{
    Cuda *cuda = cuda_of(backend);
    if (suits_tensor_cores(cuda, y, {}, a))
        launch_on_tensor_cores(cuda, y, {}, a);
    else
        LAUNCH(cuda, plain_attention_kernel, blocks_for(plain_tasks(*a), 1), y, *a,
               mask_for(a->dropout));
}

static void cuda_attention_backward(Backend *backend, const AttentionGradients *g, const void *y,
                                    const Attention *a)
{
    Cuda *cuda = cuda_of(backend);
    LAUNCH(cuda,
           can_vectorize(cuda, FAST_ATTENTION, {y, g->of_y}, {a->width}) ? output_dots_kernel<WIDE>
                                                                         : output_dots_kernel<1>,
           blocks_for(a->query_rows * a->heads, THREADS), y, g->of_y, *a);
    if (suits_tensor_cores(cuda, y, *g, a)) {
        launch_on_tensor_cores(cuda, nullptr, *g, a);
        return;
    }
    for (auto kernel :
         {plain_attention_backward_kernel<false>, plain_attention_backward_kernel<true>})
        LAUNCH(cuda, kernel, blocks_for(plain_tasks(*a), 1), *g, *a, mask_for(a->dropout));
}
