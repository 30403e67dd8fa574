/* Each loss with its gradient, and the largest logits. The formulas are beside the CPU's kernels.
 */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

constexpr size_t FEWEST_BLOCK_COLUMNS = 1024;

/*
 * The threads that share a row: a block for wide packs, which suits a vocabulary, and otherwise a
 * warp.
 */
template <int N> struct Team {
    static constexpr unsigned SIZE = N > 1 ? THREADS : WARP;

    static __device__ float sum(float own)
    {
        return N > 1 ? static_cast<float>(block_sum(own)) : warp_sum(own);
    }

    static __device__ float max(float own)
    {
        return N > 1 ? static_cast<float>(block_max(own)) : warp_max(own);
    }

    static __device__ bool leads()
    {
        return threadIdx.x % SIZE == 0;
    }

    /* Calls work(value, column) for each of the thread's values in the row. */
    template <typename Work>
    static __device__ __forceinline__ void read(const float *values, Range row, Work work)
    {
        share_range<N>(row, threadIdx.x % SIZE, SIZE, [&](auto at) {
            auto pack = load<decltype(at)::size>(values, at.index);
            UNROLLED (j, decltype(at)::size)
                work(pack[j], at.index + j - row.offset);
        });
    }

    static __device__ float sum_of_powers(const float *logits, Range row, float top)
    {
        float own = 0;
        read(logits, row, [&](float logit, size_t) { own += expf(logit - top); });
        return sum(own);
    }
};

#define FOR_TEAM_ROWS(row, count)                                                                  \
    for (size_t row = (size_t{blockIdx.x} * THREADS + threadIdx.x) / Team<N>::SIZE; row < (count); \
         row += size_t{gridDim.x} * THREADS / Team<N>::SIZE)

static bool takes_blocks(const Cuda *cuda, size_t columns, const void *logits, const void *gradient)
{
    return columns >= FEWEST_BLOCK_COLUMNS && can_vectorize(cuda, FAST_LOSS, {logits, gradient});
}

static __device__ float class_weight(const Loss &loss, size_t index)
{
    return loss.class_weights ? loss.class_weights[index] : 1;
}

template <int N>
static __global__ void cross_entropy_kernel(float *losses, void *gradient, const float *logits,
                                            const float *targets, Loss loss)
{
    FOR_TEAM_ROWS (index, loss.rows + loss.padding_rows) {
        Range row = {index * loss_stride(&loss), index < loss.rows ? loss.columns : 0};
        if (gradient)
            share_range<N>({row.offset + row.count, loss_stride(&loss) - row.count},
                           threadIdx.x % Team<N>::SIZE, Team<N>::SIZE, [&](auto at) {
                               store(gradient, at.index, Pack<decltype(at)::size>{},
                                     loss.gradient_dtype);
                           });
        if (index >= loss.rows)
            continue;
        size_t label = static_cast<size_t>(targets[index]);
        /*
         * Read the label's logit before the team synchronises, because the gradient may overwrite
         * it.
         */
        float chosen = logits[row.offset + label], top = -INFINITY,
              even = loss.smoothing / static_cast<float>(loss.columns);
        Team<N>::read(logits, row, [&](float logit, size_t) { top = fmaxf(top, logit); });
        top = Team<N>::max(top);
        __syncwarp(); /* a warp's shuffles do not order its reads and writes */
        float sum = Team<N>::sum_of_powers(logits, row, top), log_sum = logf(sum),
              nll = log_sum - (chosen - top);
        float own = (1 - loss.smoothing) * class_weight(loss, label), shares = own,
              value = own * nll;
        if (even > 0) {
            float weights = 0, unseen = 0;
            Team<N>::read(logits, row, [&](float logit, size_t column) {
                weights += class_weight(loss, column);
                unseen += class_weight(loss, column) * (log_sum - (logit - top));
            });
            shares += even * Team<N>::sum(weights);
            value += even * Team<N>::sum(unseen);
        }
        if (Team<N>::leads())
            losses[index] = value;
        if (Team<N>::leads() && loss.nll_and_hits) {
            loss.nll_and_hits[2 * index] = nll;
            loss.nll_and_hits[2 * index + 1] = chosen >= top;
        }
        if (!gradient)
            continue;
        float per_power = shares / sum;
        share_range<N>(row, threadIdx.x % Team<N>::SIZE, Team<N>::SIZE, [&](auto at) {
            auto grads = load<decltype(at)::size>(logits, at.index);
            UNROLLED (j, decltype(at)::size) {
                size_t column = at.index + j - row.offset;
                grads[j] = loss.gradient_scale *
                           (per_power * expf(grads[j] - top) - even * class_weight(loss, column) -
                            (column == label ? own : 0));
            }
            store(gradient, at.index, grads, loss.gradient_dtype);
        });
    }
}

/* Returns the loss and its derivative. */
static __device__ Pair elementwise(float output, float target, const Loss &loss)
{
    float difference = output - target;
    if (loss.kind == LOSS_MSE)
        return {difference * difference, 2 * difference};
    if (loss.kind == LOSS_L1)
        return {fabsf(difference), static_cast<float>((difference > 0) - (difference < 0))};
    float small = expf(-fabsf(output)), smoothed = target + loss.smoothing * (0.5F - target);
    float no = (1 - smoothed) * class_weight(loss, 0), yes = smoothed * class_weight(loss, 1);
    return {(output > 0 ? no : -yes) * output + (no + yes) * log1pf(small),
            (no + yes) * (output >= 0 ? 1 : small) / (1 + small) - yes};
}

static __global__ void mean_loss_kernel(float *losses, float *gradient, const float *outputs,
                                        const float *targets, Loss loss)
{
    FOR_ROWS (row, loss.rows) {
        float sum = 0, count = static_cast<float>(loss.columns);
        FOR_LANES (column, loss.columns) {
            size_t i = row * loss.columns + column;
            Pair own = elementwise(outputs[i], targets[i], loss);
            sum += own.a;
            if (gradient)
                gradient[i] = own.b * loss.gradient_scale / count;
        }
        sum = warp_sum(sum);
        if (threadIdx.x % WARP == 0)
            losses[row] = sum / count;
    }
}

static void cuda_loss(Backend *backend, float *losses, void *gradient, float *outputs,
                      const float *targets, const Loss *loss)
{
    Cuda *cuda = cuda_of(backend);
    bool wide = takes_blocks(cuda, loss->columns, outputs, gradient);
    if (loss->kind == LOSS_CROSS_ENTROPY)
        LAUNCH(cuda, wide ? cross_entropy_kernel<WIDE> : cross_entropy_kernel<1>,
               blocks_for(loss->rows + loss->padding_rows, wide ? 1 : WARPS), losses, gradient,
               outputs, targets, *loss);
    else
        LAUNCH(cuda, mean_loss_kernel, blocks_for(loss->rows, WARPS), losses,
               static_cast<float *>(gradient), outputs, targets, *loss);
}

/* Each round finds the largest logit that ranks below the previous round's. */
template <int N>
static __global__ void top_k_kernel(TopKEntry *entries, const float *logits, TopK l)
{
    FOR_TEAM_ROWS (index, l.rows) {
        Range row = {index * l.columns, l.columns};
        float top = 0, log_sum = 0, previous = INFINITY, previous_at = -1;
        for (size_t round = 0; round < l.count; round++) {
            float own = -INFINITY, own_at = 0;
            Team<N>::read(logits, row, [&](float logit, size_t column) {
                float at = static_cast<float>(column);
                if ((logit > own || (logit == own && at < own_at)) &&
                    (logit < previous || (logit == previous && at > previous_at))) {
                    own = logit;
                    own_at = at;
                }
            });
            previous = Team<N>::max(own);
            previous_at = -Team<N>::max(own == previous ? -own_at : -INFINITY);
            if (round == 0)
                log_sum = logf(Team<N>::sum_of_powers(logits, row, top = previous));
            if (Team<N>::leads())
                entries[index * l.count + round] = {
                    previous > -INFINITY ? previous - top - log_sum : -INFINITY, previous_at};
        }
    }
}

static void cuda_top_k(Backend *backend, TopKEntry *entries, const float *logits, const TopK *l)
{
    Cuda *cuda = cuda_of(backend);
    bool wide = takes_blocks(cuda, l->columns, logits, nullptr);
    LAUNCH(cuda, wide ? top_k_kernel<WIDE> : top_k_kernel<1>, blocks_for(l->rows, wide ? 1 : WARPS),
           entries, logits, *l);
}
