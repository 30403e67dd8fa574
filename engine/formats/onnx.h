/*
 * Building an ONNX graph, and writing it as a model of operator set 20.
 *
 * The graph copies all that it is given. When memory runs out, calls return NULL, later calls
 * accept the NULL, and onnx_write reports it.
 */
#ifndef STOKER_FORMATS_ONNX_H
#define STOKER_FORMATS_ONNX_H

#include <stdint.h>

#include "engine/base/dictionary.h"
#include "engine/base/text.h"

typedef struct Onnx Onnx;
typedef const char *OnnxValue; /* a tensor's name in the graph */

typedef enum OnnxType {
    ONNX_FLOAT = 1,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_DOUBLE = 11
} OnnxType;

Onnx *onnx_new(Error *error);
bool onnx_write(Onnx *onnx, const char *path, const char *name, Error *error);
/* Accepts NULL. */
void onnx_free(Onnx *onnx);

/* Adds a line to the model's description. */
void onnx_describe(Onnx *onnx, const char *format, ...) PRINTF_LIKE(2, 3);
/*
 * An input is [rows, 1], and an output is [rows, columns]. `meaning` is added to the model's
 * description.
 */
OnnxValue onnx_input(Onnx *onnx, const char *name, OnnxType type, const char *meaning);
void onnx_output(Onnx *onnx, const char *name, OnnxValue value, OnnxType type, size_t columns,
                 const char *meaning);

/*
 * Constants. onnx_constant makes a matrix, or a vector if `rows` is 0. Strings are passed as an
 * array of pointers.
 */
OnnxValue onnx_constant(Onnx *onnx, OnnxType type, size_t rows, size_t columns, const void *values);
OnnxValue onnx_float(Onnx *onnx, double value);
OnnxValue onnx_double(Onnx *onnx, double value);
OnnxValue onnx_integer(Onnx *onnx, int64_t value);

OnnxValue onnx_node(Onnx *onnx, const char *operation, const OnnxValue *inputs, size_t count);
#define ONNX(onnx, operation, ...)                               \
    onnx_node(onnx, operation, (const OnnxValue[]){__VA_ARGS__}, \
              sizeof((const OnnxValue[]){__VA_ARGS__}) / sizeof(OnnxValue))
/* Attributes of the latest node. */
void onnx_set_integer(Onnx *onnx, const char *name, int64_t value);
void onnx_set_float(Onnx *onnx, const char *name, float value);
void onnx_set_text(Onnx *onnx, const char *name, const char *value);

OnnxValue onnx_cast(Onnx *onnx, OnnxValue x, OnnxType type);
/* Reshapes to [rows, columns], or to a vector if `columns` is 0. */
OnnxValue onnx_reshape(Onnx *onnx, OnnxValue x, size_t columns);
/* Concatenates the columns of `values`, skipping NULLs. Returns NULL if all are NULL. */
OnnxValue onnx_join(Onnx *onnx, const OnnxValue *values, size_t count);
/* Maps each string or float of `x` from `keys` to `numbers`. Other values map to `otherwise`. */
OnnxValue onnx_look_up(Onnx *onnx, OnnxValue x, OnnxType type, const void *keys,
                       const int64_t *numbers, size_t count, int64_t otherwise);
/*
 * onnx_split_strings splits [rows, 1] strings at `delimiter` into [rows, 1, pieces], padding with
 * empty strings. onnx_join_strings appends the pieces to `start`, and needs at least one piece.
 */
OnnxValue onnx_split_strings(Onnx *onnx, OnnxValue x, const char *delimiter);
OnnxValue onnx_join_strings(Onnx *onnx, OnnxValue start, OnnxValue pieces);
/* For callers: zeroed memory that lasts as long as the graph. */
void *onnx_scratch(Onnx *onnx, size_t count, size_t size);
/* Marks the graph as failed, for a caller that has run out of memory. */
void onnx_fail(Onnx *onnx);

#endif
