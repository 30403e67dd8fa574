/* Decoder-only language models, with Transformers' names for their parameters. */
#ifndef STOKER_MODELS_DECODER_DECODER_H
#define STOKER_MODELS_DECODER_DECODER_H

#include "engine/models/decoder/config.h"
#include "engine/models/model.h"
#include "engine/nn/transformer.h"

/* GPT-2 computes queries, keys and values in one layer, `query`, and has no gate. */
typedef struct Block {
    Norm attention_norm, query_norm, key_norm, feed_forward_norm;
    Linear query, key, value, output;
    Linear gate, up, down;
} Block;

typedef struct Decoder {
    DecoderConfig config;
    const Recipe *recipe; /* its dropout may change during a run */
    Embedding words, positions, head;
    Block *blocks;
    Norm norm;
    float *frequencies; /* [head_width / 2], on the host */
} Decoder;

/* The tokens of a pass, end to end. */
typedef struct Packing {
    const int32_t *ids, *positions; /* on the host */
    size_t count, first;            /* `first` is their offset in the whole batch */
    Sequences sequences;
    Selection keys; /* if not empty: the rows that give the sequences' keys and values, in order */
    Selection read; /* the rows whose outputs are wanted */
    /* In generation: the KV cache of each layer, and the cache rows that these tokens go to. */
    const KeysValues *cache;
    Selection cached;
} Packing;

/* forward.c: returns the final normalised hidden states of the rows in packing->read. */
Tensor *decoder_forward(Tape *tape, const Model *model, const Packing *packing);
/* The config, with the recipe's dropout if it gives one. */
DecoderConfig decoder_current_config(const Decoder *decoder);

/* declare.c */
bool decoder_build(Model *model, const Recipe *recipe, const Source *source, Error *error);

/* import.c */
bool decoder_load(Model *model, Source *source, Error *error);
bool decoder_correct_config(Model *model, Source *source, bool *changed, Error *error);
bool decoder_import(Model *model, Source *source, Error *error);

/* generate.c */
bool decoder_generate(const Model *model, Tape *tape, const Source *source,
                      const GenerationRequest *request, Error *error);

/* export.c */
bool decoder_export(Model *model, Source *source, const char *path, ExportFormat format,
                    DType dtype, Error *error);

/* export_gguf.c */
bool decoder_export_gguf(const Model *model, Source *source, const char *path, DType dtype,
                         Error *error);

#endif
