/* Each loss with its gradient, a row to a warp. The formulas are beside the CPU's kernels. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

static __device__ float class_weight(const Loss &loss, size_t index)
{
    return loss.class_weights ? loss.class_weights[index] : 1;
}

static __device__ float cross_entropy(float *gradient, const float *logits, size_t label,
                                      const Loss &loss, size_t row)
{
    /* The label's logit is read before the shuffles, since the gradient may take its place. */
    float chosen = logits[label], top = -INFINITY, sum = 0,
          even = loss.smoothing / static_cast<float>(loss.columns);
    FOR_LANES (i, loss.columns)
        top = fmaxf(top, logits[i]);
    top = warp_max(top);
    FOR_LANES (i, loss.columns)
        sum += expf(logits[i] - top);
    sum = warp_sum(sum);
    float log_sum = logf(sum), own = (1 - loss.smoothing) * class_weight(loss, label);
    float shares = own, value = own * (log_sum - (chosen - top));
    if (loss.nll_and_hits && threadIdx.x % WARP == 0) {
        loss.nll_and_hits[2 * row] = log_sum - (chosen - top);
        loss.nll_and_hits[2 * row + 1] = chosen >= top;
    }
    if (even > 0) {
        float weights = 0, surprises = 0;
        FOR_LANES (i, loss.columns) {
            weights += class_weight(loss, i);
            surprises += class_weight(loss, i) * (log_sum - (logits[i] - top));
        }
        shares += even * warp_sum(weights);
        value += even * warp_sum(surprises);
    }
    FOR_LANES (i, gradient ? loss.columns : 0)
        gradient[i] = loss.gradient_scale * (shares * expf(logits[i] - top) / sum -
                                             even * class_weight(loss, i) - (i == label ? own : 0));
    return value;
}

/* The loss and its slope. */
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

static __device__ float mean_loss(float *gradient, const float *outputs, const float *targets,
                                  const Loss &loss)
{
    float sum = 0, count = static_cast<float>(loss.columns);
    FOR_LANES (i, loss.columns) {
        Pair own = elementwise(outputs[i], targets[i], loss);
        sum += own.a;
        if (gradient)
            gradient[i] = own.b * loss.gradient_scale / count;
    }
    return warp_sum(sum) / count;
}

static __global__ void loss_kernel(float *losses, float *gradient, const float *outputs,
                                   const float *targets, Loss loss)
{
    FOR_ROWS (row, loss.rows) {
        size_t start = row * loss.columns;
        float *slopes = gradient ? gradient + start : nullptr;
        float value = loss.kind == LOSS_CROSS_ENTROPY
                          ? cross_entropy(slopes, outputs + start,
                                          static_cast<size_t>(targets[row]), loss, row)
                          : mean_loss(slopes, outputs + start, targets + start, loss);
        if (threadIdx.x % WARP == 0)
            losses[row] = value;
    }
}

static void cuda_loss(Backend *backend, float *losses, float *gradient, const float *outputs,
                      const float *targets, const Loss *loss)
{
    LAUNCH(cuda_of(backend), loss_kernel, blocks_for(loss->rows, WARPS), losses, gradient, outputs,
           targets, *loss);
}

/* Each round finds the best of what comes after the previous one. */
static __global__ void top_k_kernel(TopKEntry *entries, const float *all, TopK l)
{
    FOR_ROWS (row, l.rows) {
        const float *logits = all + row * l.columns;
        float top = 0, log_sum = 0, previous = INFINITY, previous_at = -1;
        for (size_t round = 0; round < l.count; round++) {
            float own = -INFINITY, own_at = 0;
            FOR_LANES (i, l.columns) {
                float at = static_cast<float>(i);
                if (logits[i] > own &&
                    (logits[i] < previous || (logits[i] == previous && at > previous_at))) {
                    own = logits[i];
                    own_at = at;
                }
            }
            previous = warp_max(own);
            previous_at = -warp_max(own == previous ? -own_at : -INFINITY);
            if (round == 0) {
                float sum = 0;
                top = previous;
                FOR_LANES (i, l.columns)
                    sum += expf(logits[i] - top);
                log_sum = logf(warp_sum(sum));
            }
            if (threadIdx.x % WARP == 0)
                entries[row * l.count + round] = {
                    previous > -INFINITY ? previous - top - log_sum : -INFINITY, previous_at};
        }
    }
}

static void cuda_top_k(Backend *backend, TopKEntry *entries, const float *logits, const TopK *l)
{
    LAUNCH(cuda_of(backend), top_k_kernel, blocks_for(l->rows, WARPS), entries, logits, *l);
}
