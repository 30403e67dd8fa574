/* A decoder's forward pass, on tokens packed with no padding. */
#include "engine/models/decoder/decoder.h"
#include "engine/nn/adapted.h"
#include "engine/nn/recompute.h"

DecoderConfig decoder_current_config(const Decoder *decoder)
{
    DecoderConfig config = decoder->config;
    if (recipe_given(decoder->recipe, "model.dropout"))
        config.embedding_dropout = config.attention_dropout = config.dropout =
            decoder->recipe->model.dropout;
    return config;
}

/* What all blocks of a pass share. */
typedef struct Shared {
    const Decoder *decoder;
    DecoderConfig config;
    Packing packing;
    const Tensor *cos_sin; /* NULL for GPT-2 */
} Shared;

typedef struct BlockPass {
    const Shared *shared;
    size_t index;
} BlockPass;

static Tensor *plain(Tape *tape, const Linear *linear, Tensor *x)
{
    return linear_forward(tape, linear, x, ACTIVATION_NONE, 0);
}

/* Applies rotary positions to queries or keys. Qwen3 first normalises each head. */
static Tensor *place_heads(Tape *tape, const Shared *s, const Norm *norm, Tensor *x)
{
    if (x && norm->kind != NORM_NONE)
        x = reshape_forward(
            tape, norm_forward(tape, norm, reshape_forward(tape, x, s->config.head_width)),
            x->columns);
    return x ? rotate_forward(tape, x, x->columns / s->config.head_width, s->cos_sin) : NULL;
}

/*
 * Returns the keys, or values, that the sequences attend to. With a cache, it first stores x there.
 */
static Tensor *update_cache(Tape *tape, const Packing *packing, Tensor *cache, Tensor *x)
{
    if (!x || !cache)
        return packing->keys.count ? select_forward(tape, x, packing->keys) : x;
    tape->backend->ops->put_rows(
        tape->backend, cache->data,
        &(RowWrite){x->rows, x->columns, packing->cached.rows, .values = x->data});
    return cache;
}

static Tensor *attend(Tape *tape, const Shared *s, size_t index, Tensor *x)
{
    const Block *block = &s->decoder->blocks[index];
    const Packing *packing = &s->packing;
    size_t width = s->config.width;
    const Linear *const inputs[] = {&block->query, &block->key, &block->value};
    bool keeps_rows = !packing->cache && !packing->keys.count,
         are_joined = s->config.architecture != GPT2 && keeps_rows &&
                      block->query_norm.kind == NORM_NONE &&
                      linears_are_joined(tape, inputs, COUNT_OF(inputs));
    Tensor *q = are_joined ? adapted_forward(tape, inputs, COUNT_OF(inputs), x, NULL)
                           : plain(tape, &block->query, x),
           *k, *v;
    if (are_joined) {
        k = v = q = rotate_forward(tape, q, s->config.heads + s->config.key_heads, s->cos_sin);
    } else if (s->config.architecture == GPT2 && keeps_rows) {
        k = v = q;
    } else if (s->config.architecture == GPT2) {
        k = columns_forward(tape, q, (Range){width, width});
        v = columns_forward(tape, q, (Range){2 * width, width});
        q = columns_forward(tape, q, (Range){0, width});
    } else {
        q = place_heads(tape, s, &block->query_norm, q);
        k = place_heads(tape, s, &block->key_norm, plain(tape, &block->key, x));
        v = plain(tape, &block->value, x);
    }
    KeysValues cache = packing->cache ? packing->cache[index] : (KeysValues){0};
    k = update_cache(tape, packing, cache.keys, k);
    v = update_cache(tape, packing, cache.values, v);
    return attention_forward(tape, q, k, v, &packing->sequences, s->config.heads,
                             s->config.attention_dropout);
}

/* The first half of the feed-forward. */
static Tensor *widen(Tape *tape, const Shared *s, const Block *block, Tensor *x)
{
    const Linear *const halves[] = {&block->gate, &block->up};
    if (block->gate.weight && linears_are_joined(tape, halves, COUNT_OF(halves))) {
        Tensor *both = adapted_forward(tape, halves, COUNT_OF(halves), x, NULL);
        return gate_forward(tape, both, both);
    }
    Tensor *wide = linear_forward(tape, &block->up, x, s->config.activation, 0);
    return block->gate.weight ? gate_forward(tape, plain(tape, &block->gate, x), wide) : wide;
}

/* After its attention, the last block computes only the rows in packing.read. */
static Tensor *block_forward(Tape *tape, const void *context, Tensor *x)
{
    const BlockPass *pass = context;
    const Shared *s = pass->shared;
    const Block *block = &s->decoder->blocks[pass->index];
    Tensor *mixed = attend(tape, s, pass->index, norm_forward(tape, &block->attention_norm, x));
    if (pass->index + 1 == s->config.layers) {
        x = select_forward(tape, x, s->packing.read);
        mixed = select_forward(tape, mixed, s->packing.read);
    }
    x = linear_onto(tape, &block->output, mixed, s->config.dropout, x);
    Tensor *wide = widen(tape, s, block, norm_forward(tape, &block->feed_forward_norm, x));
    return linear_onto(tape, &block->down, wide, s->config.dropout, x);
}

static Tensor *rotary_table(Tape *tape, const Decoder *d, const Packing *packing)
{
    size_t width = d->config.head_width, half = width / 2,
           rows = tape_token_rows(tape, packing->count);
    float *cos_sin = tape_host(tape, rows, width * sizeof *cos_sin);
    if (!cos_sin)
        return NULL;
#pragma omp parallel for if (packing->count > 64)
    for (size_t row = 0; row < packing->count; row++)
        for (size_t i = 0; i < half; i++)
            sincosf((float)packing->positions[row] * d->frequencies[i],
                    &cos_sin[row * width + half + i], &cos_sin[row * width + i]);
    return tape_input(tape, cos_sin, rows, width);
}

static Tensor *embed(Tape *tape, const Shared *s)
{
    const Packing *p = &s->packing;
    Tensor *x =
        embedding_select(tape, &s->decoder->words,
                         selection_of_tokens(tape, p->ids, p->count, p->first), tape->pass.dtype);
    if (s->decoder->positions.table)
        x = add_onto(tape, x,
                     embedding_select(tape, &s->decoder->positions,
                                      selection_of_tokens(tape, p->positions, p->count, p->first),
                                      tape->pass.dtype));
    return s->config.embedding_dropout > 0
               ? activation_forward(tape, x, ACTIVATION_NONE, s->config.embedding_dropout)
               : x;
}

/* Outside training, a block's memory is reused by the next. */
Tensor *decoder_forward(Tape *tape, const Model *model, const Packing *packing)
{
    const Decoder *d = model->structure;
    size_t layers = d->config.layers;
    Shared *s = tape_host(tape, 1, sizeof *s);
    BlockPass *passes = tape_host(tape, layers, sizeof *passes);
    if (tape->failed_bytes)
        return NULL;
    *s = (Shared){d, decoder_current_config(d), *packing,
                  d->config.architecture == GPT2 ? NULL : rotary_table(tape, d, packing)};
    s->packing.sequences.group = d->config.heads / d->config.key_heads;
    s->packing.sequences.window = d->config.window;
    Tensor *x = embed(tape, s);
    for (size_t i = 0; i < layers; i++) {
        passes[i] = (BlockPass){s, i};
        Recomputed block = {block_forward, &passes[i], d->blocks[i].attention_norm.gain,
                            i + 1 < layers ? tape_token_rows(tape, packing->count)
                                           : packing->read.count};
        x = model->recomputes || !tape->pass.training ? recompute_forward(tape, block, x)
                                                      : block_forward(tape, &passes[i], x);
    }
    return norm_forward(tape, &d->norm, x);
}
