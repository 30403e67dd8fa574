/*
 * Weight files from other frameworks: safetensors, PyTorch's two layouts and TensorFlow's bundle.
 * They are read as data, and nothing in them is executed. Names and shapes are as stored.
 */
#ifndef STOKER_FORMATS_WEIGHT_FILE_H
#define STOKER_FORMATS_WEIGHT_FILE_H

#include <stddef.h>

#include "engine/base/half.h"

enum { FOREIGN_MOST_RANK = 8 };

/* Owned by its WeightFile. The tensor's size in bytes fits a size_t. */
typedef struct ForeignTensor {
    const char *name;
    size_t rank, shape[FOREIGN_MOST_RANK];
} ForeignTensor;

typedef struct WeightFile WeightFile;

/* `path` is a file, an index of shards, a TensorFlow prefix, or a folder that holds any of them. */
WeightFile *weight_file_open(const char *path, Error *error);
/* Accepts NULL. */
void weight_file_close(WeightFile *file);

/* The file actually opened, for messages. */
const char *weight_file_path(const WeightFile *file);
size_t weight_file_count(const WeightFile *file);
const ForeignTensor *weight_file_tensor(const WeightFile *file, size_t index);

/*
 * Reads all elements as floats, row-major. `tensor` must be a pointer from weight_file_tensor, not
 * a copy. A tensor that is not floating-point is an error.
 */
bool weight_file_read(WeightFile *file, const ForeignTensor *tensor, float *to, Error *error);

/* The narrowest dtype that holds the tensor's stored values. */
DType weight_file_dtype(const ForeignTensor *tensor);
/*
 * Whether the file stores the tensor row-major in that dtype. If so, weight_file_read_plain reads
 * `count` elements from `first` on, without converting them.
 */
bool weight_file_is_plain(const ForeignTensor *tensor);
bool weight_file_read_plain(WeightFile *file, const ForeignTensor *tensor, size_t first,
                            size_t count, void *to, Error *error);

#endif
