/*
 * Each loss with its gradient, for one row. A cross-entropy is -sum(share[c] log p[c]), where
 * share[c] is the class's weight times its smoothed target probability.
 */
#include "engine/backend/cpu/kernels_private.h"

static float class_weight(const Loss *loss, size_t class)
{
    return loss->class_weights ? loss->class_weights[class] : 1;
}

/*
 * Keeps several vectors of accumulators, because a single one would form a serial dependency chain.
 */
enum { RUNNING = 64 };

static float largest(const float *values, size_t count)
{
    float tops[RUNNING], top = -INFINITY;
    size_t whole = count / RUNNING * RUNNING;
    memcpy(tops, values, whole ? sizeof tops : 0);
    for (size_t at = 0; at < whole; at += RUNNING)
#pragma omp simd
        for (size_t i = 0; i < RUNNING; i++)
            tops[i] = values[at + i] > tops[i] ? values[at + i] : tops[i];
    for (size_t i = 0; whole && i < RUNNING; i++)
        top = tops[i] > top ? tops[i] : top;
    for (size_t i = whole; i < count; i++)
        top = values[i] > top ? values[i] : top;
    return top;
}

static float sum_gaps(const float *values, size_t count, float top)
{
    float sums[RUNNING] = {0}, sum = 0;
    for (size_t at = 0; at < count; at += RUNNING)
#pragma omp simd
        for (size_t i = 0; i < MIN(RUNNING, count - at); i++)
            sums[i] += top - values[at + i];
    for (size_t i = 0; i < MIN(RUNNING, count); i++)
        sum += sums[i];
    return sum;
}

/*
 * Sets *gaps to the sum over classes of weight * (top - logit), and *weights to the sum of weights.
 */
static void weigh_all(float *gaps, float *weights, const float *logits, float top, const Loss *loss)
{
    float sum = 0;
    *weights = loss->class_weights ? 0 : (float)loss->columns;
    if (loss->class_weights) {
        for (size_t i = 0; i < loss->columns; i++) {
            sum += loss->class_weights[i] * (top - logits[i]);
            *weights += loss->class_weights[i];
        }
    } else {
        sum = sum_gaps(logits, loss->columns, top);
    }
    *gaps = sum;
}

/* Returns the sum of exp(logit - top). The terms are stored in `kept`, unless it is NULL. */
static float sum_powers(float *kept, const float *logits, size_t count, float top)
{
    float total = 0, spare[STRIP_COLUMNS];
    for (size_t start = 0; start < count; start += STRIP_COLUMNS) {
        size_t length = MIN(STRIP_COLUMNS, count - start);
        float *powers = kept ? kept + start : spare, sum = 0;
#pragma omp simd
        for (size_t i = 0; i < length; i++)
            powers[i] = exponent_in_range(logits[start + i] - top);
        vector_exp(powers, length);
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < length; i++)
            sum += powers[i];
        total += sum;
    }
    return total;
}

static float cross_entropy(float *gradient, const float *logits, size_t label, const Loss *loss,
                           size_t row)
{
    size_t count = loss->columns;
    float top = largest(logits, count), gaps = 0, weights = 0,
          even = loss->smoothing / (float)count;
    if (even > 0)
        weigh_all(&gaps, &weights, logits, top, loss);
    float gap = top - logits[label], sum = sum_powers(gradient, logits, count, top);
    float log_sum = logf(sum), own = (1 - loss->smoothing) * class_weight(loss, label);
    if (loss->nll_and_hits) {
        loss->nll_and_hits[2 * row] = log_sum + gap;
        loss->nll_and_hits[2 * row + 1] = gap == 0 ? 1 : 0;
    }
    if (gradient) {
        float scale = loss->gradient_scale * (own + even * weights) / sum;
        float floor = loss->gradient_scale * even;
        const float *class_weights = loss->class_weights;
        for (size_t i = 0; class_weights && i < count; i++)
            gradient[i] = gradient[i] * scale - floor * class_weights[i];
        for (size_t i = 0; !class_weights && i < count; i++)
            gradient[i] = gradient[i] * scale - floor;
        gradient[label] -= loss->gradient_scale * own;
    }
    return own * (log_sum + gap) + even * (weights * log_sum + gaps);
}

static float elementwise(float *grad, float output, float target, const Loss *loss)
{
    LossKind kind = loss->kind;
    float difference = output - target;
    if (kind == LOSS_MSE) {
        *grad = 2 * difference;
        return difference * difference;
    }
    if (kind == LOSS_L1) {
        *grad = (float)((difference > 0) - (difference < 0));
        return fabsf(difference);
    }
    float small = expf(-fabsf(output)); /* never overflows */
    float smoothed = target + loss->smoothing * (0.5F - target);
    float no = (1 - smoothed) * class_weight(loss, 0), yes = smoothed * class_weight(loss, 1);
    *grad = (no + yes) * (output >= 0 ? 1 : small) / (1 + small) - yes;
    return (output > 0 ? no : -yes) * output + (no + yes) * log1pf(small);
}

float KERNEL(loss_row)(float *gradient, const float *outputs, const float *targets,
                       const Loss *loss, size_t row)
{
    size_t start = row * loss_stride(loss);
    if (loss->kind == LOSS_CROSS_ENTROPY)
        return cross_entropy(gradient ? gradient + start : NULL, outputs + start,
                             (size_t)targets[row], loss, row);
    float sum = 0, grad;
    for (size_t at = start; at < start + loss->columns; at++) {
        sum += elementwise(&grad, outputs[at], targets[at], loss);
        if (gradient)
            gradient[at] = grad * loss->gradient_scale / (float)loss->columns;
    }
    return sum / (float)loss->columns;
}

void KERNEL(top_k_row)(TopKEntry *entries, const float *logits, const TopK *l, size_t row)
{
    entries += row * l->count;
    logits += row * l->columns;
    for (size_t i = 0; i < l->count; i++)
        entries[i] = (TopKEntry){-INFINITY, 0};
    float least = -INFINITY;
    for (size_t column = 0; column < l->columns; column++) {
        if (!(logits[column] > least))
            continue;
        size_t at = l->count - 1;
        for (; at > 0 && logits[column] > entries[at - 1].log_probability; at--)
            entries[at] = entries[at - 1];
        entries[at] = (TopKEntry){logits[column], (float)column};
        least = entries[l->count - 1].log_probability;
    }
    float top = entries[0].log_probability,
          log_sum = logf(sum_powers(NULL, logits, l->columns, top));
    for (size_t i = 0; i < l->count && entries[i].log_probability > -INFINITY; i++)
        entries[i].log_probability = entries[i].log_probability - top - log_sum;
}
