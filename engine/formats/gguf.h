/* Writing GGUF, version 3: llama.cpp's one file of settings, tokenizer and weights. */
#ifndef STOKER_FORMATS_GGUF_H
#define STOKER_FORMATS_GGUF_H

#include "engine/base/half.h"
#include "engine/base/json.h"
#include "engine/base/text.h"

typedef struct GgufTensor {
    Label name;
    size_t rows, columns; /* no rows for a vector, which stays in 32 bits */
} GgufTensor;

typedef struct Gguf {
    /* Texts, flags, numbers and lists of one of those. Numbers take 32 bits, and whole ones are
     * unsigned except in a list. */
    const json_t *keys;
    const GgufTensor *tensors;
    size_t count;
    FloatForm form; /* of matrices */
    /* A tensor's values, to free(); or NULL. */
    float *(*values)(const void *context, size_t index, Error *error);
    const void *context;
} Gguf;

/* Replaces `path` durably. One tensor is in memory at a time. */
bool gguf_write(const Gguf *gguf, const char *path, Error *error);

#endif
