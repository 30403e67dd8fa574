/* Between flat buffers laid out like a model's weights and named tensors in a file. */
#ifndef STOKER_NN_WEIGHTS_H
#define STOKER_NN_WEIGHTS_H

#include "engine/formats/safetensors.h"
#include "engine/nn/parameters.h"

/* Memory to save or to fill. Start from {0}; a failed addition shows when the set is used. */
typedef struct TensorSet {
    StoredTensor *items;
    size_t count, capacity;
    bool failed;
} TensorSet;

typedef enum FlatKind {
    FLAT_WEIGHTS, /* on the device */
    FLAT_MOMENTS, /* the same, without the statistics */
    FLAT_HOST_WEIGHTS,
} FlatKind;

void tensors_add(TensorSet *set, StoredTensor tensor);
/* A tensor per parameter, under its name after `prefix`. */
void tensors_add_flat(TensorSet *set, const Parameters *parameters, const char *prefix, float *flat,
                      FlatKind kind);
void tensors_free(TensorSet *set);

bool tensors_write(const TensorSet *set, const char *path, const json_t *metadata, Error *error);
/* Fills all of the set's memory from the file or, on failure, none. */
bool tensors_read(const TensorSet *set, const Safetensors *file, Error *error);

/* Names the frozen base, if there is one, in a file's metadata. Reading refuses another. */
void weights_name_base(const Parameters *parameters, json_t *metadata);
bool weights_check_base(const Parameters *parameters, const Safetensors *file, Error *error);

/* A model's weights alone, without any base. */
bool weights_read(Parameters *parameters, const Safetensors *file, const char *prefix,
                  Error *error);
bool weights_write(const Parameters *parameters, const char *path, Error *error);
/* The whole model, with its adapters merged into its base, as its ecosystem has it. */
bool weights_write_merged(const Parameters *parameters, const char *path, FloatForm form,
                          Error *error);
/* A new [columns, rows] in the place of the matrix, which is freed; or NULL. */
float *weights_turned(float *values, size_t rows, size_t columns, Error *error);

#endif
