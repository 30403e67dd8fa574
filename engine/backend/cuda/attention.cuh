/* Chooses between the tensor-core and the plain attention kernels. */
#pragma once

#include "engine/backend/cuda/attention_backward.cuh"
#include "engine/backend/cuda/attention_forward.cuh"
#include "engine/backend/cuda/attention_plain.cuh"
#include "engine/backend/cuda/pointwise.cuh"

/* The backward pass splits each head's keys until it has about this many blocks. */
constexpr size_t ENOUGH_BLOCKS = 400, MOST_SPLITS = 8;

static bool suits_tensor_cores(const Cuda *cuda, const void *y, const AttentionGradients &g,
                               const Attention *a)
{
    return a->dtype == FLOAT_BF16 && cuda->backend.precision == PRECISION_BF16 &&
           a->width <= WIDEST_HEAD &&
           can_vectorize(cuda, FAST_ATTENTION,
                         {y, a->queries, a->keys, a->values, a->bias, g.of_y, g.of_queries,
                          g.of_keys, g.of_values},
                         {a->width, a->query_stride, a->key_stride});
}

/* How many fragments span a head. */
static int steps_for(const Attention *a)
{
    return a->width <= 2 * SIDE ? 2 : a->width <= 4 * SIDE ? 4 : WIDEST_HEAD / SIDE;
}

#define FOR_STEPS(kernel, steps) \
    ((steps) == 2 ? kernel<2> : (steps) == 4 ? kernel<4> : kernel<WIDEST_HEAD / SIDE>)

static void backward_on_tensor_cores(Cuda *cuda, const AttentionGradients *g, const void *y,
                                     const Attention *a)
{
    size_t heads = a->sequences * a->heads, columns = a->heads * a->width,
           group = attention_group(a),
           tiles = CEIL_DIV(a->longest, static_cast<size_t>(keys_of_tile(steps_for(a))));
    size_t splits = MIN(CLAMP(ENOUGH_BLOCKS / heads, 1, MOST_SPLITS), tiles),
           of_queries = tiles > 1 ? splits * a->query_rows * columns : 0,
           of_keys = group > 1 ? 2 * a->key_rows * columns : 0;
    float *scratch = scratch_for<float>(cuda, &cuda->partials, of_queries + of_keys);
    AttentionParts parts = {splits, of_queries ? scratch : nullptr,
                            of_keys ? scratch + of_queries : nullptr};
    LAUNCH(cuda, FOR_STEPS(tensor_attention_backward_kernel, steps_for(a)),
           blocks_for(heads * splits, 1), *g, y, *a, parts, mask_for(a->dropout));
    JoinParts join = {*g, *a, parts,
                      of_queries ? (a->query_rows - a->padding_queries) * columns : 0,
                      of_keys ? (a->key_rows - a->padding_keys) * columns / group : 0};
    if (of_queries + of_keys)
        for_each(cuda, true, join.query_count + 2 * join.key_count, join);
}

/* The tensor cores' kernels add the bias as they load, and the plain ones need it added first. */
static void add_bias_in_place(Backend *backend, const Attention *a)
{
    Pointwise biasing = attention_biasing(a);
    if (a->bias)
        cuda_pointwise_forward(backend, const_cast<void *>(a->queries), a->queries, &biasing);
}

static void cuda_attention_forward(Backend *backend, void *y, const Attention *a)
{
    Cuda *cuda = cuda_of(backend);
    if (suits_tensor_cores(cuda, y, {}, a)) {
        LAUNCH(cuda, FOR_STEPS(tensor_attention_kernel, steps_for(a)),
               blocks_for(forward_tasks(*a), 1), y, *a, mask_for(a->dropout));
        return;
    }
    add_bias_in_place(backend, a);
    LAUNCH(cuda, plain_attention_kernel, blocks_for(plain_tasks(*a), 1), y, *a,
           mask_for(a->dropout));
}

static void cuda_attention_backward(Backend *backend, const AttentionGradients *g, const void *y,
                                    const Attention *a)
{
    Cuda *cuda = cuda_of(backend);
    if (suits_tensor_cores(cuda, y, *g, a)) {
        backward_on_tensor_cores(cuda, g, y, a);
        return;
    }
    if (suits_tensor_cores(cuda, y, {}, a))
        add_bias_in_place(backend, a);
    LAUNCH(cuda,
           can_vectorize(cuda, FAST_ATTENTION, {y, g->of_y}, {a->width}) ? output_dots_kernel<WIDE>
                                                                         : output_dots_kernel<1>,
           blocks_for(a->query_rows * a->heads, THREADS), y, g->of_y, *a);
    for (auto kernel :
         {plain_attention_backward_kernel<false>, plain_attention_backward_kernel<true>})
        LAUNCH(cuda, kernel, blocks_for(plain_tasks(*a), 1), *g, *a, mask_for(a->dropout));
}
