/* What each operation of backend.h is given, besides its memory. A `form` is that of the
 * activations and their gradients: 32 bits or bf16. Sums, statistics and parameters' gradients are
 * in 32. */
#ifndef STOKER_BACKEND_SHAPES_H
#define STOKER_BACKEND_SHAPES_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/half.h"

/* c[m, n] = a[m, k] b[k, n], where a transposed operand is stored the other way round. */
typedef struct Matmul {
    size_t m, n, k;
    bool transpose_a, transpose_b;
    bool accumulate;  /* add to c */
    FloatForm b_form; /* any, where a is in 32 bits; else bf16 */
    /* Of the product. 0 stands for 1, and on the CPU leaves the work to the library if it can do
     * it. */
    float scale;
    FloatForm a_form, c_form; /* c may be in bf16 only if a is */
} Matmul;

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
    FloatForm form;
} Pointwise;

/* Whether y may be x: the backward pass then gets all it needs from the output. */
static inline bool activation_works_in_place(Activation activation)
{
    return activation == ACTIVATION_NONE || activation == ACTIVATION_RELU;
}

/* Where a parameter's gradient goes. The first writer of an update overwrites, so nothing is
 * spent on zeroing. */
typedef struct GradientSink {
    float *values; /* NULL: not wanted. An activation's gradient has the activation's form. */
    bool accumulate;
} GradientSink;

/* What a layer norm may do first: x becomes residual + dropout(x + bias). The backward pass then
 * gives the residual's gradient in the usual place, and the earlier x's in `gradient`. */
typedef struct Branch {
    const void *residual; /* NULL: there is no such step */
    const float *bias;
    Dropout dropout;
    void *gradient;
    GradientSink bias_gradient;
} Branch;

/* y = (x - mean) * inverse_deviation * gain + shift over [rows, columns]. */
typedef struct Normalization {
    size_t rows, columns;
    float eps;
    const float *gain,
        *shift; /* [columns]. A layer norm with no shift is RMS norm: its mean is 0. */
    float *mean,
        *inverse_deviation; /* kept for the backward pass: [rows], or [columns] for batch */
    FloatForm form;         /* these two: for a layer norm alone */
    Branch branch;
} Normalization;

typedef struct RunningStatistics {
    float *mean, *variance; /* [columns] */
    float momentum;
    bool frozen; /* normalise by these, instead of moving them toward the batch's */
} RunningStatistics;

/* Row r of y is dense[r], then the table's row ids[r, f] for each field f. Fields share no ids. */
typedef struct Lookup {
    size_t rows, dense_columns, fields, width;
    const int32_t *ids;
    FloatForm table_form, form; /* with dense columns, both are 32 bits */
} Lookup;

/* Row ids[i] of a table becomes values[i] + scales[i] steps[i]. The ids are distinct. */
typedef struct RowWrite {
    size_t count, width;
    const int32_t *ids;
    const float *values;         /* NULL: zeros */
    const float *steps, *scales; /* may be NULL */
} RowWrite;

/* Some columns, from a matrix of one width to a matrix of another. */
typedef struct ColumnCopy {
    size_t rows, columns, to_columns, from_columns;
    bool accumulate;
} ColumnCopy;

/* A row of x is some skipped columns and then a vector for each field. A row of y is the dot
 * products of the pairs (0, 1), (0, 2) and so on, or their sum. */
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

/* For a < b. */
static inline ANY_DEVICE size_t pair_index(const Pairs *p, size_t a, size_t b)
{
    return a * (2 * p->fields - a - 1) / 2 + b - a - 1;
}

/* y = x + x0 u, over [rows, columns]; or, with a bias, y = x + x0 u + bias where u is [rows, 1]. */
typedef struct Cross {
    size_t rows, columns;
    const float *x0, *u, *bias;
} Cross;

/* Rotary positions (Su et al. 2021): turns elements i and i + width / 2 of each head by an angle.
 */
typedef struct Rotation {
    size_t rows, heads, width;
    const float *turns; /* [rows, width]: the cosines of a row's angles, then their sines */
    bool backward;      /* turn the other way */
    FloatForm form;
} Rotation;

/* The rows of one sequence: at least one of each. */
typedef struct AttentionSpan {
    int32_t first_query, queries, first_key, keys;
} AttentionSpan;

/* y = dropout(softmax(q k' / sqrt(width))) v, for each head of each sequence. The matrices are
 * [rows, heads * width]. Head h of sequence s has its own mask, over [queries, keys], whose key is
 * random_bits(dropout.key, dropout.first + s * heads + h). */
typedef struct Attention {
    size_t sequences, heads, width;
    size_t query_rows, longest; /* of all sequences; of one, in queries or keys */
    const AttentionSpan *spans;
    const void *queries, *keys, *values;
    bool causal; /* query i sees keys 0 to i, and as many more as the keys outnumber the queries */
    Dropout dropout;
    float *statistics; /* [query_rows, heads, 2]: the back end's own, kept for the backward pass */
    size_t group;  /* heads that share one of the keys' and values', which then have fewer; 0 stands
                      for 1 */
    size_t window; /* if not 0, a causal query sees only so many keys, its own included */
    /* From row to row of the queries, and of the keys and values, which may be columns of a wider
     * matrix. Their gradients lie the same way. 0 stands for their own width. */
    size_t query_stride, key_stride;
    FloatForm form;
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

/* The end of the keys that a query sees, and their start. */
static inline ANY_DEVICE int attention_end(const Attention *a, AttentionSpan span, int query)
{
    int end = query + 1 + (span.keys > span.queries ? span.keys - span.queries : 0);
    return a->causal && end < span.keys ? end : span.keys;
}

static inline ANY_DEVICE int attention_start(const Attention *a, int end)
{
    return a->window && (size_t)end > a->window ? end - (int)a->window : 0;
}

/* All but the first are overwritten, so no two spans may share a key. */
typedef struct AttentionGradients {
    const void *of_y;
    void *of_queries, *of_keys, *of_values;
} AttentionGradients;

typedef enum LossKind {
    LOSS_CROSS_ENTROPY,        /* targets: [rows], each a class's number */
    LOSS_BINARY_CROSS_ENTROPY, /* on logits; this and the rest take the mean over columns */
    LOSS_MSE,
    LOSS_L1,
} LossKind;

typedef struct Loss {
    LossKind kind;
    size_t rows, columns;
    float gradient_scale;       /* one over the examples, or their weights, in the whole batch */
    float smoothing;            /* these two: for the cross-entropies, as PyTorch has them */
    const float *class_weights; /* may be NULL */
    float *nll_and_hits; /* NULL, or [rows, 2] for cross-entropy: -log p(label), and 1 if the label
                            has the largest logit */
    FloatForm gradient_form; /* bf16 is for cross-entropy, and overwrites the outputs too */
} Loss;

/* The `count` largest logits of each row, in falling order; of equal ones, the first. */
typedef struct TopK {
    size_t rows, columns, count;
} TopK;

/* An entry that could not be found, as among NaN, has probability 0 and column 0. */
typedef struct TopKEntry {
    float log_probability, column;
} TopKEntry;

typedef struct Range {
    size_t offset, count;
} Range;

typedef enum UpdateRule {
    UPDATE_SGD,
    UPDATE_ADAM,    /* w -= lr (of_moment m + of_gradient g) / (of_root sqrt(v) + eps) */
    UPDATE_ADAGRAD, /* its one moment is a sum of squares */
    UPDATE_RMSPROP,
} UpdateRule;

/* A stretch of the flat buffers with its own rate and decay. */
typedef struct Segment {
    Range range;
    float lr;
    float gradient_scale; /* clipping */
    float decay;          /* added to the gradient, times the weight */
    float shrink;         /* multiplies the weight first: AdamW's decay */
    bool rounds;          /* also writes the working copy */
} Segment;

typedef struct Update {
    UpdateRule rule;
    float *weights, *moments[2];
    const float *gradients;
    float beta1, beta2; /* for SGD and RMSprop, beta1 is the momentum */
    float rest1, rest2; /* 1 - beta, rounded from double precision */
    float eps;
    float of_moment, of_gradient, of_root;
    bool nesterov;
    uint16_t *working; /* the weights in bf16, laid out the same way; may be NULL */
} Update;

/* How far an update moved a segment: the sums of squares of the change and of the weights. */
typedef struct UpdateSize {
    double change, weight;
} UpdateSize;

typedef struct CommunicatorId {
    char bytes[128];
} CommunicatorId;

#endif
