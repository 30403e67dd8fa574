/* Attention and the blocks around it, on packed sequences: tensors are [tokens, width], one
 * sequence after another, with no padding. */
#ifndef STOKER_NN_TRANSFORMER_H
#define STOKER_NN_TRANSFORMER_H

#include "engine/nn/layers.h"

/* Which queries attend to which keys. */
typedef struct Sequences {
    const AttentionSpan *spans; /* on the device */
    size_t count, longest;
    bool causal;
    size_t group, window; /* as in Attention */
    size_t queries, keys; /* in all; in training, any further rows are padding */
} Sequences;

Sequences sequences_upload(Tape *tape, const AttentionSpan *spans, size_t count, bool causal);

/* k and v may be the same tensor, which holds both side by side. So may q, k and v. */
Tensor *attention_forward(Tape *tape, Tensor *q, Tensor *k, Tensor *v, const Sequences *sequences,
                          size_t heads, double dropout);

/* Applies rotary positions to the first `heads` heads, in place. `cos_sin` is as in Rotation. */
Tensor *rotate_forward(Tape *tape, Tensor *x, size_t heads, const Tensor *cos_sin);
/* A view of x with `columns` columns. No other layer may use x. */
Tensor *reshape_forward(Tape *tape, Tensor *x, size_t columns);
/* A copy of some of the columns. */
Tensor *columns_forward(Tape *tape, Tensor *x, Range columns);

/* What all blocks of a model share. */
typedef struct BlockStyle {
    size_t heads;
    Activation activation;
    bool norm_first;
    double attention_dropout;  /* of the attention weights */
    double activation_dropout; /* inside the feed-forward */
    double attention_output_dropout, feed_forward_output_dropout;
} BlockStyle;

typedef struct AttentionBlock {
    Linear query, key, value, output;
    Norm norm;
} AttentionBlock;

/*
 * Declares the query, key and value layers under `names`, adjacent so that one matmul can apply
 * them.
 */
void attention_declare_inputs(AttentionBlock *block, Parameters *parameters, const Label names[3],
                              size_t width, Initializer weights);

typedef struct FeedForward {
    Linear expand, project;
    Norm norm;
} FeedForward;

typedef struct EncoderLayer {
    AttentionBlock attention;
    FeedForward feed_forward;
} EncoderLayer;

typedef struct KeysValues {
    Tensor *keys, *values;
} KeysValues;

/* In training, the keys and values may be one tensor. */
KeysValues keys_values_forward(Tape *tape, const AttentionBlock *block, Tensor *x);

/* A sub-layer's input: norm(x) in a pre-norm block, and otherwise x. */
Tensor *block_input(Tape *tape, const BlockStyle *style, const Norm *norm, Tensor *x);
/* Attends from `input` to the keys and values, and adds the result to x. */
Tensor *block_attend(Tape *tape, const BlockStyle *style, const AttentionBlock *block, Tensor *x,
                     Tensor *input, KeysValues kv, const Sequences *sequences);
Tensor *block_attend_to(Tape *tape, const BlockStyle *style, const AttentionBlock *block, Tensor *x,
                        KeysValues kv, const Sequences *sequences);
Tensor *block_attend_self(Tape *tape, const BlockStyle *style, const AttentionBlock *block,
                          Tensor *x, const Sequences *sequences);
Tensor *block_feed_forward(Tape *tape, const BlockStyle *style, const FeedForward *block,
                           Tensor *x);

#endif
