/* The table of operations that a device fills.
 *
 * Every pointer here is device memory, which nothing above this folder dereferences, unless its
 * name or comment says host. Matrices are row-major and outputs come first. Operations may run
 * asynchronously and report nothing; `download` waits for them, and `check` tells of any failure.
 * Every reduction has a fixed order, so equal inputs give equal bits. */
#ifndef STOKER_BACKEND_BACKEND_H
#define STOKER_BACKEND_BACKEND_H

#include "engine/backend/shapes.h"
#include "engine/base/histogram.h"
#include "engine/base/text.h"

typedef struct Backend Backend;

typedef struct BackendOps {
    void (*close)(Backend *);
    bool (*check)(Backend *, Error *error);

    double (*room)(Backend *);                  /* bytes that could still be allocated */
    void *(*allocate)(Backend *, size_t bytes); /* 64-byte aligned, unset; NULL when out */
    void (*release)(Backend *, void *memory);
    void (*upload)(Backend *, void *to, const void *host, size_t bytes);
    void (*download)(Backend *, void *host, const void *from, size_t bytes);
    /* A download whose bytes are there only after the next wait or download. */
    void (*request)(Backend *, void *host, const void *from, size_t bytes);
    /* A device may hold operations back, to start them together: until this, or a wait. */
    void (*start)(Backend *);
    void (*wait)(Backend *);
    void (*copy)(Backend *, void *to, const void *from, size_t bytes);
    void (*zero)(Backend *, void *memory, size_t bytes);

    void (*matmul)(Backend *, void *c, const void *a, const void *b, const Matmul *);
    /* From any form, to 32 bits or bf16. */
    void (*convert)(Backend *, void *y, FloatForm to, const void *x, FloatForm from, size_t count);
    void (*add)(Backend *, void *y, const void *a, const void *b, size_t count, FloatForm);
    /* y += scale x, and y *= x */
    void (*add_scaled)(Backend *, float *y, const float *x, float scale, size_t count);
    void (*multiply)(Backend *, float *y, const float *x, size_t count);

    /* Leaves x + bias in x, for the backward pass. `bias` may be NULL. */
    void (*pointwise_forward)(Backend *, void *y, void *x, const float *bias, const Pointwise *);
    /* Turns the gradient of y into that of x, in place; so do the other backward operations. */
    void (*pointwise_backward)(Backend *, void *gradient, GradientSink bias, const void *x,
                               const Pointwise *);

    /* y = silu(gate) up. The backward pass leaves up's gradient in place of y's. */
    void (*gate_forward)(Backend *, void *y, const void *gate, const void *up, size_t count,
                         FloatForm);
    void (*gate_backward)(Backend *, void *of_gate, void *gradient, const void *gate,
                          const void *up, size_t count, FloatForm);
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

    /* The backward passes add to dx, and to dx0 unless it is NULL. */
    void (*copy_columns)(Backend *, float *to, const float *from, const ColumnCopy *);
    void (*pairs_forward)(Backend *, float *y, const float *x, const Pairs *);
    void (*pairs_backward)(Backend *, float *dx, const float *dy, const float *x, const Pairs *);
    void (*cross_forward)(Backend *, float *y, const float *x, const Cross *);
    void (*cross_backward)(Backend *, float *du, float *dx0, const float *dy, const Cross *);

    void (*attention_forward)(Backend *, void *y, const Attention *);
    void (*attention_backward)(Backend *, const AttentionGradients *, const void *y,
                               const Attention *);

    /* losses: [rows]. `gradient`, of the outputs, may be NULL or take their place. */
    void (*loss)(Backend *, float *losses, void *gradient, float *outputs, const float *targets,
                 const Loss *);
    void (*top_k)(Backend *, TopKEntry *entries, const float *logits, const TopK *);

    /* Ranges, segments and the results of these three are host memory. The sums come as a
     * request's bytes do. `update_sizes` may be NULL. */
    void (*sum_squares)(Backend *, double *sums, const float *values, const Range *ranges,
                        size_t count);
    void (*histogram)(Backend *, Histogram *histogram, const float *values, size_t count);
    void (*update)(Backend *, UpdateSize *update_sizes, const Update *, const Segment *segments,
                   size_t count);

    /* All-reduce among the devices of several ranks; NULL where the host does it. Rank 0 makes the
     * id, and every rank joins with it. An all-reduce starts after the operations queued so far,
     * and overlaps with later ones. */
    void (*make_communicator_id)(Backend *, CommunicatorId *id);
    void (*join)(Backend *, const CommunicatorId *id, int rank, int ranks);
    void (*all_reduce)(Backend *, float *values, size_t count);
    bool (*all_reduce_is_done)(Backend *);
    void (*leave)(Backend *);
} BackendOps;

/* tf32 is for a GPU's matmuls. bf16 is mixed precision: in training, activations and a working copy
 * of the weights are in 16 bits. */
typedef enum Precision { PRECISION_FP32, PRECISION_TF32, PRECISION_BF16 } Precision;

/* The kinds of a GPU's operations that have a fast way besides the plain one. */
typedef enum FastWay {
    FAST_ARITHMETIC = 1 << 0,
    FAST_POINTWISE = 1 << 1,
    FAST_LAYER_NORM = 1 << 2,
    FAST_BATCH_NORM = 1 << 3,
    FAST_LOOKUP = 1 << 4,
    FAST_LOSS = 1 << 5,
    FAST_FLAT = 1 << 6,
    FAST_ATTENTION = 1 << 7,
    FAST_REPLAY = 1 << 8,
} FastWay;

/* The start of each back end's own struct. Only the thread that opened it may use it. */
struct Backend {
    const BackendOps *ops;
    Label device;          /* "cpu", "cuda:0" */
    Label instruction_set; /* "avx2": with the device and threads, this decides a result's bits */
    int threads;
    Precision precision; /* that it computes in, which may be more than was asked for */
    unsigned distrusted; /* the FastWays that are not to be taken */
    size_t logit_floats; /* how many of a vocabulary's logits are best made at once */
    bool serial;         /* for now, one thread does the work of all; see backend_set_serial */
    double matmul_flops; /* so far */
    bool asynchronous;   /* the host is free while it computes */
    Label bus;           /* a GPU's PCI address */
    char remark[512];    /* for the user, if this is not all that was hoped for */
};

extern const char *const precision_names[];
Precision precision_named(const char *name);

/* Of activations in training. */
static inline FloatForm backend_form(const Backend *backend)
{
    return backend->precision == PRECISION_BF16 ? FLOAT_BF16 : FLOAT_32;
}

enum { MOST_THREADS = 1024 };

/* $OMP_NUM_THREADS, or as many as can be kept busy. */
int backend_usual_threads(void);
/* `device` is "cpu", "cuda", "cuda:N", or "auto" for a GPU if one works; 0 threads means the usual
 * number. */
Backend *backend_open(const char *device, Precision precision, int threads, Error *error);
/* Has the calling thread alone do the work, wherever that leaves the results as they are. */
void backend_set_serial(Backend *backend, bool serial);
void backend_close(Backend *backend);

/* Unset bytes and zeroed floats on the device, or NULL with the size that was wanted in `error`. */
void *backend_memory(Backend *backend, size_t bytes, Error *error);
float *backend_floats(Backend *backend, size_t count, Error *error);
/* It waits for the result. */
double backend_sum_squares(Backend *backend, const float *values, Range range);

#endif
