/* The encoder-decoder transformer (Vaswani et al. 2017), with one matrix for both embeddings and
 * the output. */
#ifndef STOKER_MODELS_SEQ2SEQ_SEQ2SEQ_H
#define STOKER_MODELS_SEQ2SEQ_SEQ2SEQ_H

#include "engine/models/model.h"
#include "engine/nn/transformer.h"

typedef struct DecoderLayer {
    AttentionBlock attention, cross;
    FeedForward feed_forward;
} DecoderLayer;

typedef struct Seq2seq {
    const Recipe *recipe; /* its dropout may change during a run */
    size_t layers, width;
    Embedding words;
    size_t positions;
    float *sinusoids; /* on the host: [positions, width] */
    EncoderLayer *encoder;
    DecoderLayer *decoder;
    Norm encoder_norm, decoder_norm; /* only in a pre-norm model */
} Seq2seq;

/* declare.c */
bool seq2seq_build(Model *model, const Recipe *recipe, const Source *source, Error *error);

/* seq2seq.c */
BlockStyle seq2seq_style(const Seq2seq *s);
/* `positions` is on the host, and has an entry for each of `ids`. */
Tensor *seq2seq_embed(Tape *tape, const Seq2seq *s, const int32_t *ids, const int32_t *positions,
                      Range tokens);
/* [source tokens, width] */
Tensor *seq2seq_encode(Tape *tape, const Seq2seq *s, const Batch *batch);
/* [target tokens, width], with teacher forcing. */
Tensor *seq2seq_decode(Tape *tape, const Seq2seq *s, const Batch *batch);

/* decoder.c: incremental decoding, with a KV cache */

/* One more token for a hypothesis. */
typedef struct Extension {
    int32_t sentence, parent; /* `parent` indexes the previous step's extensions */
    int32_t token;
} Extension;

typedef struct Decoder {
    const Seq2seq *model;
    Tape steps;
    AttentionSpan *sources; /* on the host: each sentence's keys */
    KeysValues *of_source;  /* [layers] */
    float **cached, *spare; /* [layers, 2], each [hypotheses, position, width] */
    size_t position, hypotheses;
} Decoder;

/*
 * Encodes the batch. Memory that lasts for the whole search is on `tape`, which also reports any
 * failure. Free decoder->steps afterwards.
 */
bool decoder_open(Decoder *decoder, Tape *tape, const Seq2seq *s, const Batch *batch,
                  size_t most_hypotheses, size_t most_steps);
/*
 * Returns each extension's next-token logits, [count, words], on decoder->steps. The extensions
 * must be sorted by sentence.
 */
Tensor *decoder_step(Decoder *decoder, const Extension *extensions, size_t count);

/* search.c */
bool seq2seq_translate(const Model *model, Tape *tape, const Batch *batch, Search search,
                       Translations translations, Error *error);

#endif
