/*
 * The table of operations that each device implements.
 *
 * Every pointer here is device memory, unless its name or comment says host. Code outside this
 * folder never dereferences device memory. Matrices are row-major, and outputs come first.
 * Operations may run asynchronously and return no status: `download` waits for them, and `check`
 * reports any failure. Every reduction has a fixed order, so equal inputs give equal bits.
 */
#ifndef STOKER_BACKEND_BACKEND_H
#define STOKER_BACKEND_BACKEND_H

#include "engine/backend/shapes.h"
#include "engine/base/histogram.h"
#include "engine/base/text.h"

typedef struct Backend Backend;

typedef struct BackendOps {
    void (*close)(Backend *);
    bool (*check)(Backend *, Error *error);

    double (*available_bytes)(Backend *); /* bytes that could still be allocated */
    /* Returns uninitialised memory aligned to 64 bytes, or NULL when out of memory. */
    void *(*allocate)(Backend *, size_t bytes);
    void (*release)(Backend *, void *memory);
    void (*upload)(Backend *, void *to, const void *host, size_t bytes);
    void (*download)(Backend *, void *host, const void *from, size_t bytes);
    /* Queues a download. The bytes reach `host` only at the next `wait` or `download`. */
    void (*download_async)(Backend *, void *host, const void *from, size_t bytes);
    /* Launches the queued operations. A device may queue them until this call or `wait`. */
    void (*flush)(Backend *);
    void (*wait)(Backend *);
    void (*copy)(Backend *, void *to, const void *from, size_t bytes);
    void (*zero)(Backend *, void *memory, size_t bytes);

    void (*matmul)(Backend *, void *c, const void *a, const void *b, const Matmul *);
    /* Converts from any dtype to fp32 or bf16. */
    void (*convert)(Backend *, void *y, DType to, const void *x, DType from, size_t count);
    void (*add)(Backend *, void *y, const void *a, const void *b, size_t count, DType);
    /* y += scale x, and y *= x */
    void (*add_scaled)(Backend *, float *y, const float *x, float scale, size_t count);
    void (*multiply)(Backend *, float *y, const float *x, size_t count);

    void (*pointwise_forward)(Backend *, void *y, const void *x, const Pointwise *);
    /*
     * Replaces the gradient of y with that of x, in place, as the other backward operations do. If
     * the activation works in place, give y for x.
     */
    void (*pointwise_backward)(Backend *, void *gradient, GradientSink bias, const void *x,
                               const Pointwise *);

    void (*adapters_forward)(Backend *, void *y, const void *x, const Adapters *);
    /*
     * Makes the gradients of x and of each `low_rank`. It also makes the `weights`' gradients,
     * which must not depend on those, and may be other adapters'. There may be no adapters.
     */
    void (*adapters_backward)(Backend *, GradientSink dx, const void *dy, const Adapters *,
                              const WeightGradients *weights);

    void (*gate_forward)(Backend *, void *y, const Gating *);
    /* `of_up` may be `of_y`, if the two have the same stride. */
    void (*gate_backward)(Backend *, void *of_gate, void *of_up, const void *of_y, const Gating *);
    void (*rotate)(Backend *, void *x, const Rotation *);

    void (*layer_norm_forward)(Backend *, void *y, void *x, const Normalization *);
    void (*layer_norm_backward)(Backend *, void *gradient, GradientSink gain, GradientSink shift,
                                const void *x, const Normalization *);
    void (*batch_norm_forward)(Backend *, float *y, const float *x, const Normalization *,
                               const RunningStatistics *);
    void (*batch_norm_backward)(Backend *, float *gradient, GradientSink gain, GradientSink shift,
                                const float *x, const Normalization *);

    void (*lookup_forward)(Backend *, void *y, const float *dense, const void *table,
                           const Lookup *);
    /* Adds to the table's gradient. */
    void (*lookup_backward)(Backend *, float *table_gradient, const void *gradient, const Lookup *);

    void (*put_rows)(Backend *, float *table, const RowWrite *);

    /*
     * The two backward passes below add to dx. cross_backward also adds to dx0, unless it is NULL.
     */
    void (*copy_columns)(Backend *, float *to, const float *from, const ColumnCopy *);
    void (*pairs_forward)(Backend *, float *y, const float *x, const Pairs *);
    void (*pairs_backward)(Backend *, float *dx, const float *dy, const float *x, const Pairs *);
    void (*cross_forward)(Backend *, float *y, const float *x, const Cross *);
    void (*cross_backward)(Backend *, float *du, float *dx0, const float *dy, const Cross *);

    void (*attention_forward)(Backend *, void *y, const Attention *);
    void (*attention_backward)(Backend *, const AttentionGradients *, const void *y,
                               const Attention *);

    /*
     * losses: [rows]. `gradient` is with respect to `outputs`; it may be NULL, or alias `outputs`.
     */
    void (*loss)(Backend *, float *losses, void *gradient, float *outputs, const float *targets,
                 const Loss *);
    void (*top_k)(Backend *, TopKEntry *entries, const float *logits, const TopK *);

    /*
     * For these three operations, the ranges, segments and results are host memory. `sums` is
     * filled only at the next `wait` or `download`. `update_sizes` may be NULL.
     */
    void (*sum_squares)(Backend *, double *sums, const float *values, const Range *ranges,
                        size_t count);
    void (*histogram)(Backend *, Histogram *histogram, const float *values, size_t count);
    void (*update)(Backend *, UpdateSize *update_sizes, const Update *, const Segment *segments,
                   size_t count);

    /*
     * All-reduce among the devices of several ranks; these are NULL if the host does the
     * all-reduce. Rank 0 makes the id, and every rank joins with it. An all-reduce starts after the
     * operations queued so far, and overlaps with later ones.
     */
    void (*make_communicator_id)(Backend *, CommunicatorId *id);
    void (*join)(Backend *, const CommunicatorId *id, int rank, int ranks);
    void (*all_reduce)(Backend *, float *values, size_t count);
    bool (*all_reduce_is_done)(Backend *);
    void (*leave)(Backend *);
} BackendOps;

/*
 * tf32 applies to a GPU's matmuls. bf16 is mixed precision: during training, the activations and a
 * working copy of the weights are in bf16. PRECISION_SUITED can only be asked for: it gives bf16 on
 * a GPU that has it, and otherwise fp32.
 */
typedef enum Precision {
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_BF16,
    PRECISION_SUITED
} Precision;

/* The groups of GPU operations that have a fast path as well as a plain one. */
typedef enum FastPath {
    FAST_ARITHMETIC = 1 << 0,
    FAST_POINTWISE = 1 << 1,
    FAST_LAYER_NORM = 1 << 2,
    FAST_BATCH_NORM = 1 << 3,
    FAST_LOOKUP = 1 << 4,
    FAST_LOSS = 1 << 5,
    FAST_FLAT = 1 << 6,
    FAST_ATTENTION = 1 << 7,
    FAST_REPLAY = 1 << 8,
    FAST_ADAPTERS = 1 << 9,
} FastPath;

/* The first member of each back end's struct. Only the thread that opened a back end may use it. */
struct Backend {
    const BackendOps *ops;
    Label device; /* "cpu", "cuda:0" */
    /* "avx2", say. With the device and threads, it decides the last bits of results. */
    Label instruction_set;
    int threads;
    Precision precision;     /* the precision in use, which may be higher than requested */
    unsigned disabled_paths; /* the FastPath bits that must not be taken */
    size_t logit_floats;     /* how many vocabulary logits are best computed at once */
    bool serial;             /* one thread does all the work; see backend_set_serial */
    double matmul_flops;     /* total so far */
    bool asynchronous;       /* the host is free while the device computes */
    Label bus;               /* a GPU's PCI address */
    char remark[512];        /* for the user: why a slower device, precision or kernel is in use */
};

extern const char *const precision_names[];
Precision precision_named(const char *name);

/* The dtype of activations during training. */
static inline DType backend_dtype(const Backend *backend)
{
    return backend->precision == PRECISION_BF16 ? FLOAT_BF16 : FLOAT_32;
}

enum { MOST_THREADS = 1024 };

/* The default thread count: $OMP_NUM_THREADS, or else machine_processors(). */
int backend_usual_threads(void);
/*
 * `device` is "cpu", "cuda", "cuda:N", or "auto", which takes a GPU if there is one, and fails if
 * that GPU cannot be used. A `threads` of 0 means backend_usual_threads().
 */
Backend *backend_open(const char *device, Precision precision, int threads, Error *error);
/*
 * While `serial` is set, the calling thread does alone any work whose result does not depend on the
 * thread count.
 */
void backend_set_serial(Backend *backend, bool serial);
void backend_close(Backend *backend);

/*
 * Allocate on the device: backend_memory is uninitialised, and backend_floats is zeroed. On failure
 * both return NULL, and `error` gives the size.
 */
void *backend_memory(Backend *backend, size_t bytes, Error *error);
float *backend_floats(Backend *backend, size_t count, Error *error);
/* Returns the sum of squares of `range`, waiting for the device. */
double backend_sum_squares(Backend *backend, const float *values, Range range);

#endif
