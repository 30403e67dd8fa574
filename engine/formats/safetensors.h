/* The safetensors format: a 64-bit length, a JSON header, then the tensors' bytes.
 *
 * Files that we write carry a CRC-32C in their metadata, taken over the whole file with the
 * checksum's own digits as zeros. Other readers ignore it; ours verifies it when it is there. */
#ifndef STOKER_FORMATS_SAFETENSORS_H
#define STOKER_FORMATS_SAFETENSORS_H

#include "engine/base/json.h"
#include "engine/base/text.h"

typedef enum ElementType { ELEMENT_F32, ELEMENT_F64, ELEMENT_BF16, ELEMENT_F16 } ElementType;

/*
 * Copies from memory that the writer cannot read itself, such as a device's. For a tensor with no
 * `data`, it is called for consecutive pieces, and `from` is NULL.
 */
typedef bool (*TensorFetch)(void *context, void *to, const void *from, size_t bytes, Error *error);

typedef struct StoredTensor {
    Label name;
    ElementType type;
    size_t rank, shape[2];
    const void *data;
    TensorFetch fetch; /* NULL for host memory */
    void *context;
} StoredTensor;

/* Replaces `path` durably. `metadata` is an object of strings. */
bool safetensors_write(const char *path, const StoredTensor *tensors, size_t count,
                       const json_t *metadata, Error *error);

/* A mapped file. Start from {0}. */
typedef struct Safetensors {
    Path path;
    Mapping mapping;
    json_t *header;
    size_t data_offset;
} Safetensors;

/* Reads only the header. Close the file even on failure. */
bool safetensors_open(Safetensors *file, const char *path, Error *error);
/* Checks the whole file against its checksum. A file with no checksum fails. */
bool safetensors_verify(const Safetensors *file, Error *error);
/* Like safetensors_verify, but a file with no checksum, as other programs write, passes. */
bool safetensors_verify_if_ours(const Safetensors *file, Error *error);
void safetensors_close(Safetensors *file);

/* "" when absent. */
const char *safetensors_metadata(const Safetensors *file, const char *key);
bool safetensors_has(const Safetensors *file, const char *name);
/* The bytes of the tensor with the name, type and shape of `wanted`, or NULL. May be unaligned. */
const void *safetensors_data(const Safetensors *file, const StoredTensor *wanted, Error *error);

size_t stored_tensor_bytes(const StoredTensor *tensor);

#endif
