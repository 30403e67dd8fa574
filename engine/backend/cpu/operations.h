/* The operations in the CPU back end's table. backend.h says what each does. */
#ifndef STOKER_BACKEND_CPU_OPERATIONS_H
#define STOKER_BACKEND_CPU_OPERATIONS_H

#include "engine/backend/cpu/kernels.h"

/* Fewer elements than this are not worth waking the other threads for. */
enum { PARALLEL_ELEMENTS = 8192 };

typedef struct Cpu {
    Backend backend;
    const Kernels *kernels;
    bool failed;
    void *scratch;
    size_t scratch_bytes;
    unsigned float_mode; /* the opening thread's floating-point mode, restored on close */
} Cpu;

static inline const Kernels *cpu_kernels(Backend *backend)
{
    return ((Cpu *)backend)->kernels;
}

/*
 * cpu.c: scratch memory for one operation; it never shrinks. NULL also marks the back end as
 * failed.
 */
void *cpu_scratch(Backend *backend, size_t bytes);

/* matmul.c */
void cpu_matmul(Backend *backend, void *c, const void *a, const void *b, const Matmul *p);

/* Multiplies fp32 matrices with the BLAS library, ignoring the dtypes and scale in `p`. */
void cpu_matmul_floats(Backend *backend, float *c, const float *a, const float *b, const Matmul *p);

/* matmul_bf16.c */
void cpu_matmul_bf16(Backend *backend, void *c, const uint16_t *a, const uint16_t *b,
                     const Matmul *p);

/* attention.c */
void cpu_attention_forward(Backend *backend, void *y, const Attention *a);
void cpu_attention_backward(Backend *backend, const AttentionGradients *gradients, const void *y,
                            const Attention *a);

/* interaction.c */
void cpu_copy_columns(Backend *backend, float *to, const float *from, const ColumnCopy *c);
void cpu_pairs_forward(Backend *backend, float *y, const float *x, const Pairs *p);
void cpu_pairs_backward(Backend *backend, float *dx, const float *dy, const float *x,
                        const Pairs *p);
void cpu_cross_forward(Backend *backend, float *y, const float *x, const Cross *c);
void cpu_cross_backward(Backend *backend, float *du, float *dx0, const float *dy, const Cross *c);
void cpu_put_rows(Backend *backend, float *table, const RowWrite *w);

/* layers.c */
void cpu_convert(Backend *backend, void *y, DType to, const void *x, DType from, size_t count);
void cpu_add(Backend *backend, void *y, const void *a, const void *b, size_t count, DType dtype);
void cpu_pointwise_forward(Backend *backend, void *y, const void *x, const Pointwise *p);
void cpu_pointwise_backward(Backend *backend, void *gradient, GradientSink bias, const void *x,
                            const Pointwise *p);
void cpu_gate_forward(Backend *backend, void *y, const Gating *g);
void cpu_gate_backward(Backend *backend, void *of_gate, void *of_up, const void *of_y,
                       const Gating *g);
void cpu_rotate(Backend *backend, void *x, const Rotation *r);
void cpu_layer_norm_forward(Backend *backend, void *y, void *x, const Normalization *n);
void cpu_layer_norm_backward(Backend *backend, void *gradient, GradientSink gain,
                             GradientSink shift, const void *x, const Normalization *n);
void cpu_batch_norm_forward(Backend *backend, float *y, const float *x, const Normalization *n,
                            const RunningStatistics *running);
void cpu_batch_norm_backward(Backend *backend, float *gradient, GradientSink gain,
                             GradientSink shift, const float *x, const Normalization *n);
void cpu_lookup_forward(Backend *backend, void *y, const float *dense, const void *table,
                        const Lookup *l);
void cpu_lookup_backward(Backend *backend, float *table_gradient, const void *gradient,
                         const Lookup *l);
void cpu_loss(Backend *backend, float *losses, void *gradient, float *outputs, const float *targets,
              const Loss *loss);
void cpu_top_k(Backend *backend, TopKEntry *entries, const float *logits, const TopK *l);

/* flat.c */
void cpu_add_scaled(Backend *backend, float *y, const float *x, float scale, size_t count);
void cpu_multiply(Backend *backend, float *y, const float *x, size_t count);
void cpu_sum_squares(Backend *backend, double *sums, const float *values, const Range *ranges,
                     size_t count);
void cpu_histogram(Backend *backend, Histogram *histogram, const float *values, size_t count);
void cpu_update(Backend *backend, UpdateSize *update_sizes, const Update *update,
                const Segment *segments, size_t count);

#endif
