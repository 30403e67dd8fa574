/*
 * The arguments of the operations in backend.h. A `dtype` member is the dtype of the activations
 * and their gradients: fp32 or bf16. Sums, statistics and parameters' gradients are always fp32.
 */
#ifndef STOKER_BACKEND_SHAPES_H
#define STOKER_BACKEND_SHAPES_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/half.h"

typedef struct Range {
    size_t offset, count;
} Range;

/* c[m, n] = a[m, k] b[k, n], where a transposed operand is stored with its dimensions swapped. */
typedef struct Matmul {
    size_t m, n, k;
    bool transpose_a, transpose_b;
    bool accumulate; /* add to c */
    DType b_dtype;   /* any dtype if a is fp32; otherwise bf16 */
    /*
     * Multiplies the product. 0 means 1, and also lets the CPU use the BLAS library where it can.
     */
    float scale;
    DType a_dtype, c_dtype; /* c may be bf16 only if a is */
    /* For columns of a wider matrix: that matrix's width. 0 means that the rows are contiguous. */
    size_t a_stride, c_stride;
} Matmul;

static inline size_t matmul_a_stride(const Matmul *p)
{
    return p->a_stride ? p->a_stride : p->transpose_a ? p->m : p->k;
}

static inline size_t matmul_c_stride(const Matmul *p)
{
    return p->c_stride ? p->c_stride : p->n;
}

typedef enum Activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU, /* the erf form */
    ACTIVATION_TANH,
    ACTIVATION_GELU_TANH, /* GPT-2's approximation */
} Activation;

/* Element i is dropped when random_bits32(key, first + i) < rate * 2^32. */
typedef struct Dropout {
    float rate;
    uint64_t key, first;
} Dropout;

/* y = dropout(activation(x + bias)) over [rows, columns]. */
typedef struct Pointwise {
    size_t rows, columns;
    Activation activation;
    Dropout dropout;
    DType dtype;
    const float *bias; /* [columns], or NULL */
} Pointwise;

/* Whether y may alias x, which is so if the backward pass needs only the output. */
static inline ANY_DEVICE bool activation_works_in_place(Activation activation)
{
    return activation == ACTIVATION_NONE || activation == ACTIVATION_RELU;
}

/*
 * Where a parameter's gradient goes. The first write in each update overwrites, so gradients never
 * need zeroing.
 */
typedef struct GradientSink {
    /* NULL if the gradient is not needed. An activation's gradient has the activation's dtype. */
    float *values;
    bool accumulate;
} GradientSink;

enum { MOST_ADAPTERS = 3, MOST_WEIGHT_GRADIENTS = 2 * MOST_ADAPTERS };

/* One linear layer's columns of y, and its adapter. The pointers are NULL if it has none. */
typedef struct AdapterPart {
    Range columns;
    const void *down, *up; /* [rank, inputs] and [columns, rank] */
    void *low_rank; /* [rows, rank]: receives x down', or its gradient in the backward pass */
} AdapterPart;

/*
 * What LoRA adds to frozen linear layers that share the input x, and whose outputs lie side by side
 * in y: y += scale (x down') up' + bias + residual. The adapters' matrices have the `dtype` too.
 */
typedef struct Adapters {
    size_t rows, inputs, outputs, rank, count;
    AdapterPart parts[MOST_ADAPTERS];
    float scale;
    DType dtype;
    const float *bias;    /* [outputs], or NULL */
    const void *residual; /* [rows, outputs], or NULL */
} Adapters;

/* The gradient of one of an adapter's matrices: the matmul dy' x. */
typedef struct WeightGradient {
    float *gradient;
    const void *dy, *x;
    Matmul matmul;
} WeightGradient;

typedef struct WeightGradients {
    WeightGradient items[MOST_WEIGHT_GRADIENTS];
    size_t count;
} WeightGradients;

/* y = silu(gate) * up over [rows, columns]. The inputs and their gradients have the row `stride`.
 */
typedef struct Gating {
    size_t rows, columns, stride;
    const void *gate, *up;
    DType dtype;
} Gating;

/*
 * An optional residual connection fused before a layer norm: x becomes residual + dropout(x +
 * bias). The backward pass then writes the residual's gradient where x's would go, and the gradient
 * of the original x to `gradient`.
 */
typedef struct Branch {
    const void *residual; /* NULL if there is no residual connection */
    const float *bias;
    Dropout dropout;
    void *gradient;
    GradientSink bias_gradient;
} Branch;

/* y = (x - mean) * inverse_deviation * gain + shift over [rows, columns]. */
typedef struct Normalization {
    size_t rows, columns;
    float eps;
    /* [columns]. A layer norm with no shift is RMS norm: its mean is 0. */
    const float *gain, *shift;
    /* Saved for the backward pass: [rows] for layer norm, [columns] for batch norm. */
    float *mean, *inverse_deviation;
    DType dtype; /* this member and those below apply only to layer norm */
    Branch branch;
    /* NULL, or a gradient that x has already, if there is no branch. The backward pass adds to it.
     */
    void *accumulator;
} Normalization;

typedef struct RunningStatistics {
    float *mean, *variance; /* [columns] */
    float momentum;
    bool frozen; /* normalise by these statistics, and do not update them */
} RunningStatistics;

/*
 * An embedding lookup. Row r of y is dense[r], followed by the table's row ids[r, f] for each field
 * f. No two fields share an id.
 */
typedef struct Lookup {
    size_t rows, dense_columns, fields, width;
    const int32_t *ids;
    DType table_dtype, dtype; /* both are fp32 if there are dense columns */
} Lookup;

/* Row ids[i] of a table becomes values[i] + scales[i] steps[i]. The ids are distinct. */
typedef struct RowWrite {
    size_t count, width;
    const int32_t *ids;
    const float *values;         /* NULL: zeros */
    const float *steps, *scales; /* may be NULL */
} RowWrite;

/* Copies `columns` columns between two matrices of different widths. */
typedef struct ColumnCopy {
    size_t rows, columns, to_columns, from_columns;
    bool accumulate;
} ColumnCopy;

/*
 * Pairwise feature interactions. A row of x has `skipped` columns and then a vector for each field.
 * A row of y is the dot products of the pairs (0, 1), (0, 2) and so on, or their sum.
 */
typedef struct Pairs {
    size_t rows, skipped, fields, width;
    bool summed;
} Pairs;

static inline ANY_DEVICE size_t pairs_inputs(const Pairs *p)
{
    return p->skipped + p->fields * p->width;
}

static inline ANY_DEVICE size_t pairs_outputs(const Pairs *p)
{
    return p->summed ? 1 : p->fields * (p->fields - 1) / 2;
}

/* The column of y for the pair of fields a < b. */
static inline ANY_DEVICE size_t pair_index(const Pairs *p, size_t a, size_t b)
{
    return a * (2 * p->fields - a - 1) / 2 + b - a - 1;
}

/*
 * A cross layer of a Deep & Cross network: y = x + x0 u, over [rows, columns]. With a bias, it is y
 * = x + x0 u + bias, and u is [rows, 1].
 */
typedef struct Cross {
    size_t rows, columns;
    const float *x0, *u, *bias;
} Cross;

/* Rotary position embedding (Su et al. 2021): rotates elements i and i + width / 2 of each head. */
typedef struct Rotation {
    size_t rows, heads, width;
    const float *cos_sin; /* [rows, width]: the cosines of a row's angles, then their sines */
    bool backward;        /* rotate by the opposite angles */
    DType dtype;
    size_t stride; /* of x's rows; any columns after the heads stay as they are */
} Rotation;

/* The query rows and key rows of one sequence. There is at least one of each. */
typedef struct AttentionSpan {
    int32_t first_query, queries, first_key, keys;
} AttentionSpan;

/*
 * y = dropout(softmax(q k' / sqrt(width))) v, for each head of each sequence. The matrices are
 * [rows, heads * width]. Head h of sequence s has its own dropout mask over [queries, keys], whose
 * random key is random_bits(dropout.key, dropout.first + s * heads + h).
 */
typedef struct Attention {
    size_t sequences, heads, width;
    size_t query_rows, longest; /* the total queries; the most queries or keys in a sequence */
    const AttentionSpan *spans;
    const void *queries, *keys, *values;
    bool causal; /* query i sees keys 0 to i + max(keys - queries, 0) */
    Dropout dropout;
    /* [query_rows, heads, 2]: private to the back end, saved for the backward pass */
    float *statistics;
    size_t group;  /* Grouped-query attention: the query heads per key and value head. 0 means 1. */
    size_t window; /* If not 0, a causal query sees only this many keys, including its own. */
    /*
     * The row strides of the queries, and of the keys and values, which may be columns of a wider
     * matrix. Their gradients have the same strides. 0 means that the rows are contiguous.
     */
    size_t query_stride, key_stride;
    DType dtype;
    /*
     * NULL, or a row to add to a matrix that has the queries, keys and values side by side, with no
     * groups. The forward pass may add it in place, and the backward pass then knows that.
     */
    const float *bias;
    /*
     * In training, the spans lie end to end from row 0, and may be followed by rows of padding. The
     * padding's outputs and gradients are 0. `query_rows` and `key_rows` count it.
     */
    size_t key_rows, padding_queries, padding_keys;
} Attention;

static inline ANY_DEVICE size_t attention_group(const Attention *a)
{
    return a->group ? a->group : 1;
}

static inline ANY_DEVICE size_t attention_query_stride(const Attention *a)
{
    return a->query_stride ? a->query_stride : a->heads * a->width;
}

static inline ANY_DEVICE size_t attention_key_stride(const Attention *a)
{
    return a->key_stride ? a->key_stride : a->heads / attention_group(a) * a->width;
}

/* The operation that adds `bias` in place. */
static inline Pointwise attention_biasing(const Attention *a)
{
    Pointwise biasing = {a->query_rows, a->query_stride, ACTIVATION_NONE,
                         {0, 0, 0},     a->dtype,        a->bias};
    return biasing;
}

/* A query sees the keys from attention_start up to, but not including, attention_end. */
static inline ANY_DEVICE int attention_end(const Attention *a, AttentionSpan span, int query)
{
    int end = query + 1 + (span.keys > span.queries ? span.keys - span.queries : 0);
    return a->causal && end < span.keys ? end : span.keys;
}

static inline ANY_DEVICE int attention_start(const Attention *a, int end)
{
    return a->window && (size_t)end > a->window ? end - (int)a->window : 0;
}

/* `of_y` is the input. The other three are overwritten, so no two spans may share a key. */
typedef struct AttentionGradients {
    const void *of_y;
    void *of_queries, *of_keys, *of_values;
} AttentionGradients;

typedef enum LossKind {
    LOSS_CROSS_ENTROPY, /* targets: [rows], each a class index */
    /* Takes logits. This loss and those below are means over the columns. */
    LOSS_BINARY_CROSS_ENTROPY,
    LOSS_MSE,
    LOSS_L1,
} LossKind;

typedef struct Loss {
    LossKind kind;
    size_t rows, columns;
    float gradient_scale; /* 1 / the whole batch's example count, or its total weight */
    /* `smoothing` and `class_weights` apply to the cross-entropies, as in PyTorch. */
    float smoothing;
    const float *class_weights; /* may be NULL */
    /*
     * NULL, or [rows, 2] for cross-entropy: -log p(label), and 1 if the label has the largest
     * logit.
     */
    float *nll_and_hits;
    DType gradient_dtype; /* bf16 is only for cross-entropy, and also overwrites the outputs */
    /* For cross-entropy: the outputs and the gradient have this many more rows and columns, whose
     * gradient is 0. */
    size_t padding_rows, padding_columns;
} Loss;

static inline ANY_DEVICE size_t loss_stride(const Loss *loss)
{
    return loss->columns + loss->padding_columns;
}

/* The `count` largest logits of each row, in descending order. Ties go to the first column. */
typedef struct TopK {
    size_t rows, columns, count;
} TopK;

/* An entry that cannot be found, as in a row of NaN, has probability 0 and column 0. */
typedef struct TopKEntry {
    float log_probability, column;
} TopKEntry;

typedef enum UpdateRule {
    UPDATE_SGD,
    UPDATE_ADAM,    /* w -= lr (of_moment m + of_gradient g) / (of_root sqrt(v) + eps) */
    UPDATE_ADAGRAD, /* its one moment is a sum of squares */
    UPDATE_RMSPROP,
} UpdateRule;

/* A range of the flat buffers with its own learning rate and weight decay. */
typedef struct Segment {
    Range range;
    float lr;
    float gradient_scale; /* for gradient clipping */
    float decay;          /* L2 penalty: decay * weight is added to the gradient */
    float shrink;         /* multiplies the weight first: AdamW's decay */
    bool writes_bf16;     /* also write the bf16 working copy */
} Segment;

typedef struct Update {
    UpdateRule rule;
    float *weights, *moments[2];
    const float *gradients;
    float beta1, beta2;                     /* for SGD and RMSprop, beta1 is the momentum */
    float one_minus_beta1, one_minus_beta2; /* rounded from double precision */
    float eps;
    float of_moment, of_gradient, of_root;
    bool nesterov;
    uint16_t *working; /* the weights in bf16, with the same layout; may be NULL */
} Update;

/* How far an update moved a segment: the sums of squares of the change and of the weights. */
typedef struct UpdateSize {
    double change, weight;
} UpdateSize;

typedef struct CommunicatorId {
    char bytes[128];
} CommunicatorId;

#endif
