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
    float *sinusoids; /* on the host: [positions, width] */
    EncoderLayer *encoder;
    DecoderLayer *decoder;
    Norm encoder_norm, decoder_norm; /* only where norms come first */
} Seq2seq;

/* declare.c */
bool seq2seq_build(Model *model, const Recipe *recipe, const Source *source, Error *error);

/* seq2seq.c */
BlockStyle seq2seq_style(const Seq2seq *s);
/* `positions` are on the host, and `ids` has as many. */
Tensor *seq2seq_embed(Tape *tape, const Seq2seq *s, Selection ids, const int32_t *positions);
/* [source tokens, width] */
Tensor *seq2seq_encode(Tape *tape, const Seq2seq *s, const Batch *batch);
/* [target tokens, width], with the target given. */
Tensor *seq2seq_decode(Tape *tape, const Seq2seq *s, const Batch *batch);

/* decoder.c: the decoder a token at a time, with its keys and values cached */

/* One more token for a hypothesis. */
typedef struct Extension {
    int32_t sentence, parent; /* the second: among the previous step's extensions */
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

/* Encodes the batch. What lasts is on `tape`, which also tells of a failure. Free `steps` after. */
bool decoder_open(Decoder *decoder, Tape *tape, const Seq2seq *s, const Batch *batch,
                  size_t most_hypotheses, size_t most_steps);
/* [count, words]: the logits of each one's next token, on `steps`. The sentences must be in order.
 */
Tensor *decoder_step(Decoder *decoder, const Extension *extensions, size_t count);

/* search.c */
bool seq2seq_translate(const Model *model, Tape *tape, const Batch *batch, Search search,
                       Translations translations, Error *error);

#endif
