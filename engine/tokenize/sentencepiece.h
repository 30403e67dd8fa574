/* SentencePiece, whose interface is C++, as a module. */
#ifndef STOKER_TOKENIZE_SENTENCEPIECE_H
#define STOKER_TOKENIZE_SENTENCEPIECE_H

#include <stdint.h>

#include "engine/base/module.h"

typedef struct Pieces Pieces;

/* Takes a result, which lasts only for the call. */
typedef struct PiecesSink {
    void (*take)(void *context, const void *bytes, size_t length);
    void *context;
} PiecesSink;

typedef struct PiecesShape {
    int32_t size, unknown, start, end; /* the last two are negative if the model has none */
} PiecesShape;

/* On failure, `reason` gets the library's words. */
typedef bool (*PiecesTrainer)(const char *const *sentences, size_t count, int size,
                              PiecesSink learnt, PiecesSink reason);

typedef struct PiecesModule {
    ModuleHead head;
    /* A byte-pair model, of at most `size` pieces, in the form of a .model file. */
    PiecesTrainer train;
    /* The same for text that is taken as it is, spaces and all. Gives the pieces in their order,
     * each with a NUL after it. */
    PiecesTrainer learn_pieces;
    Pieces *(*open)(const char *model, size_t length, PiecesShape *shape);
    bool (*encode)(const Pieces *pieces, const char *text, PiecesSink ids);
    bool (*decode)(const Pieces *pieces, const int32_t *ids, size_t count, PiecesSink text);
    void (*close)(Pieces *pieces);
} PiecesModule;

#endif
