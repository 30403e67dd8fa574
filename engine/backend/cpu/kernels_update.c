/* Optimizer rules, each one pass over weights, gradients and moments. The formulas are PyTorch's.
 */
#include "engine/backend/cpu/kernels_private.h"

void KERNEL(add_scaled)(float *y, const float *x, float scale, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] += scale * x[i];
}

void KERNEL(multiply)(float *y, const float *x, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        y[i] *= x[i];
}

double KERNEL(sum_squares)(const float *values, size_t count)
{
    double total = 0;
    for (size_t start = 0; start < count; start += UPDATE_ELEMENTS) {
        size_t end = MIN(start + UPDATE_ELEMENTS, count);
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t i = start; i < end; i++)
            sum += values[i] * values[i];
        total += sum;
    }
    return total;
}

static void update_sgd(const Update u, const Segment s, Range part)
{
    float *w = u.weights + part.offset, *velocity = u.moments[0] + part.offset;
    const float *gradients = u.gradients + part.offset;
    /* Nesterov steps along g + momentum * velocity, the plain form along the velocity. */
    float of_gradient = u.nesterov ? 1 : 0, of_velocity = u.nesterov ? u.beta1 : 1;
#pragma omp simd
    for (size_t i = 0; i < part.count; i++) {
        float g = gradients[i] * s.gradient_scale + s.decay * w[i];
        velocity[i] = u.beta1 * velocity[i] + g;
        w[i] -= s.lr * (of_gradient * g + of_velocity * velocity[i]);
    }
}

static void update_adam(const Update u, const Segment s, Range part)
{
    float *w = u.weights + part.offset;
    float *m = u.moments[0] + part.offset, *v = u.moments[1] + part.offset;
    const float *gradients = u.gradients + part.offset;
    float of_moment = s.lr * u.of_moment, of_gradient = s.lr * u.of_gradient;
#pragma omp simd
    for (size_t i = 0; i < part.count; i++) {
        float g = gradients[i] * s.gradient_scale + s.decay * w[i];
        float first = m[i] + u.one_minus_beta1 * (g - m[i]),
              second = u.beta2 * v[i] + u.one_minus_beta2 * g * g;
        m[i] = first;
        v[i] = second;
        w[i] = w[i] * s.shrink -
               (of_moment * first + of_gradient * g) / (u.of_root * sqrtf(second) + u.eps);
    }
}

static void update_adagrad(const Update u, const Segment s, Range part)
{
    float *w = u.weights + part.offset, *sum = u.moments[0] + part.offset;
    const float *gradients = u.gradients + part.offset;
#pragma omp simd
    for (size_t i = 0; i < part.count; i++) {
        float g = gradients[i] * s.gradient_scale + s.decay * w[i];
        sum[i] += g * g;
        w[i] -= s.lr * g / (sqrtf(sum[i]) + u.eps);
    }
}

static void update_rmsprop(const Update u, const Segment s, Range part)
{
    float *w = u.weights + part.offset;
    float *velocity = u.moments[0] + part.offset, *v = u.moments[1] + part.offset;
    const float *gradients = u.gradients + part.offset;
#pragma omp simd
    for (size_t i = 0; i < part.count; i++) {
        float g = gradients[i] * s.gradient_scale + s.decay * w[i];
        v[i] = u.beta2 * v[i] + u.one_minus_beta2 * g * g;
        velocity[i] = u.beta1 * velocity[i] + g / (sqrtf(v[i]) + u.eps);
        w[i] -= s.lr * velocity[i];
    }
}

static void (*const rules[])(Update, Segment, Range) = {
    [UPDATE_SGD] = update_sgd,
    [UPDATE_ADAM] = update_adam,
    [UPDATE_ADAGRAD] = update_adagrad,
    [UPDATE_RMSPROP] = update_rmsprop,
};

void KERNEL(update)(UpdateSize *update_size, const Update *u, const Segment *segment, Range part)
{
    float before[UPDATE_ELEMENTS];
    const float *weights = u->weights + part.offset;
    if (update_size)
        memcpy(before, weights, part.count * sizeof *before);
    rules[u->rule](*u, *segment, part);
    if (segment->writes_bf16)
        KERNEL(narrow)(u->working + part.offset, weights, part.count);
    if (!update_size)
        return;
    update_size->weight += KERNEL(sum_squares)(before, part.count);
    for (size_t i = 0; i < part.count; i++)
        before[i] -= weights[i];
    update_size->change += KERNEL(sum_squares)(before, part.count);
}
