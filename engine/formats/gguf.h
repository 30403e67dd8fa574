/* Writing GGUF, version 3: llama.cpp's one file of settings, tokenizer and weights. */
#ifndef STOKER_FORMATS_GGUF_H
#define STOKER_FORMATS_GGUF_H

#include "engine/base/half.h"
#include "engine/base/json.h"
#include "engine/base/text.h"

typedef struct GgufTensor {
    Label name;
    size_t rows, columns; /* `rows` is 0 for a vector, which is written in fp32 */
} GgufTensor;

typedef struct Gguf {
    /*
     * The metadata: strings, booleans, numbers, and arrays of one of those. Numbers are written in
     * 32 bits. Integers are unsigned, except in an array.
     */
    const json_t *keys;
    const GgufTensor *tensors;
    size_t count;
    DType dtype; /* of matrices */
    /* Returns the values of tensor `index`, to free(), or NULL. */
    float *(*values)(const void *context, size_t index, Error *error);
    const void *context;
} Gguf;

/* Replaces `path` durably. One tensor is in memory at a time. */
bool gguf_write(const Gguf *gguf, const char *path, Error *error);

#endif
