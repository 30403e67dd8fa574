/* The interface of the module that wraps SentencePiece, which is a C++ library. */
#ifndef STOKER_TOKENIZE_SENTENCEPIECE_H
#define STOKER_TOKENIZE_SENTENCEPIECE_H

#include <stdint.h>

#include "engine/base/module.h"

typedef struct Pieces Pieces;

/* Receives a result from the module. The bytes are valid only during the call. */
typedef struct PiecesSink {
    void (*take)(void *context, const void *bytes, size_t length);
    void *context;
} PiecesSink;

typedef struct PiecesShape {
    int32_t size, unknown, start, end; /* `start` and `end` are negative if it has none */
} PiecesShape;

/* On failure, `reason` gets the library's message. */
typedef bool (*PiecesTrainer)(const char *const *sentences, size_t count, int size,
                              PiecesSink learnt, PiecesSink reason);

typedef struct PiecesModule {
    ModuleHead head;
    /* Trains a byte-pair model of at most `size` pieces, and gives the bytes of its .model file. */
    PiecesTrainer train;
    /* Trains on text as it is written, spaces included. Gives the pieces in their order, each with
     * a NUL after it. */
    PiecesTrainer learn_pieces;
    Pieces *(*open)(const char *model, size_t length, PiecesShape *shape);
    bool (*encode)(const Pieces *pieces, const char *text, PiecesSink ids);
    bool (*decode)(const Pieces *pieces, const int32_t *ids, size_t count, PiecesSink text);
    void (*close)(Pieces *pieces);
} PiecesModule;

#endif
