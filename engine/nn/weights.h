/* Saves and loads flat buffers, laid out like a model's weights, as named tensors in a file. */
#ifndef STOKER_NN_WEIGHTS_H
#define STOKER_NN_WEIGHTS_H

#include "engine/formats/safetensors.h"
#include "engine/nn/parameters.h"

/* Tensors to save or load. Start from {0}. A failed addition is reported when the set is used. */
typedef struct TensorSet {
    StoredTensor *items;
    size_t count, capacity;
    bool failed;
} TensorSet;

typedef enum FlatKind {
    FLAT_WEIGHTS, /* on the device */
    FLAT_MOMENTS, /* on the device, without the statistics */
} FlatKind;

void tensors_add(TensorSet *set, StoredTensor tensor);
/* Adds a tensor for each parameter in `flat`, named `prefix` followed by the parameter's name. */
void tensors_add_flat(TensorSet *set, const Parameters *parameters, const char *prefix, float *flat,
                      FlatKind kind);
void tensors_free(TensorSet *set);

bool tensors_write(const TensorSet *set, const char *path, const json_t *metadata, Error *error);
/* Whether `file` has every tensor of the set, with its type and shape. */
bool tensors_check(const TensorSet *set, const Safetensors *file, Error *error);
/* Loads every tensor of the set from `file`. On failure, it loads none. */
bool tensors_read(const TensorSet *set, const Safetensors *file, Error *error);

/*
 * weights_name_base records the frozen base's revision and hash, if any, in a file's metadata.
 * weights_check_base refuses a file that names a different base.
 */
void weights_name_base(const Parameters *parameters, json_t *metadata);
bool weights_check_base(const Parameters *parameters, const Safetensors *file, Error *error);

/* Read and write a model's weights, without any frozen base. */
bool weights_read(Parameters *parameters, const Safetensors *file, const char *prefix,
                  Error *error);
bool weights_write(const Parameters *parameters, const char *path, Error *error);
/* Writes the whole model with its adapters merged, in the layout of its pretrained files. */
bool weights_write_merged(const Parameters *parameters, const char *path, DType dtype,
                          Error *error);
/* Returns a new, transposed matrix [columns, rows], or NULL. Frees `values` either way. */
float *weights_transposed(float *values, size_t rows, size_t columns, Error *error);

#endif
