/* Examples in host memory, as a model takes them. */
#ifndef STOKER_DATA_BATCH_H
#define STOKER_DATA_BATCH_H

#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

typedef struct BatchShape {
    size_t features; /* dense inputs */
    size_t fields;   /* inputs that are ids */
    size_t ids;      /* distinct ids over all fields, or distinct tokens */
    size_t targets;
    size_t tokens, predicted; /* the most tokens, and predicted tokens, in an example */
    size_t usual_tokens;
} BatchShape;

/* The token counts of a text example. It has two parts, and the second may be empty. */
typedef struct TokenCounts {
    size_t first, second, predicted;
} TokenCounts;

static inline size_t token_total(TokenCounts counts)
{
    return counts.first + counts.second;
}

typedef struct Batch {
    BatchShape shape;
    size_t rows;
    uint64_t epoch;     /* from 0; always 0 outside training */
    uint64_t *examples; /* [rows]: each row's index in its split */
    float *features;    /* [rows, features] */
    int32_t *ids;       /* [rows, fields] */
    float *targets;     /* [rows, targets]: a class's number, or standardised values */

    TokenCounts *lengths; /* [rows] */
    TokenCounts before;   /* for a slice: the tokens of the rows before it */
    int32_t *tokens;      /* [rows, tokens] */
    int32_t *places;      /* [rows, predicted]: where each predicted token is in its example */
    float *answers;       /* [rows, predicted]: the id of each predicted token */
} Batch;

/* Allocates a batch of `rows` rows. Free it even on failure. */
bool batch_init(Batch *batch, BatchShape shape, size_t rows, Error *error);
void batch_free(Batch *batch);

/* A view of up to `rows` rows from `first` on. It shares the batch's memory. */
Batch batch_slice(const Batch *batch, size_t first, size_t rows);
/* The token counts of all rows together. */
TokenCounts batch_count(const Batch *batch);

static inline int32_t *batch_tokens(const Batch *batch, size_t row)
{
    return batch->tokens + row * batch->shape.tokens;
}

#endif
