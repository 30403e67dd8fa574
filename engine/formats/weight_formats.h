/* What the readers behind weight_file.h share. A reader lists its file's tensors as views of stored
 * bytes; weight_file.c checks the views, fetches the bytes and converts them. */
#ifndef STOKER_FORMATS_WEIGHT_FORMATS_H
#define STOKER_FORMATS_WEIGHT_FORMATS_H

#include "engine/base/dictionary.h"
#include "engine/base/file.h"
#include "engine/formats/archive.h"
#include "engine/formats/weight_file.h"

typedef enum Encoding {
    ENCODING_OTHER, /* listed, but not read */
    ENCODING_F16,
    ENCODING_BF16,
    ENCODING_F32,
    ENCODING_F64,
} Encoding;

/* A range of stored bytes, of which one or more tensors are views. */
typedef struct Storage {
    const char *path;
    bool zipped;
    uint64_t place; /* an offset in the file, or the index of a zip member */
    uint64_t bytes;
    bool has_crc;
    uint32_t crc; /* masked CRC-32C, for a storage that is exactly one tensor */
} Storage;

typedef struct WeightView {
    ForeignTensor tensor; /* first, so that its address is the view's */
    Encoding encoding;
    const char *kind; /* the type's name, for messages about ENCODING_OTHER */
    Storage storage;
    bool strided; /* if false, the tensor fills its storage, row-major */
    size_t first, strides[FOREIGN_MOST_RANK]; /* in elements */
    size_t count, span; /* the tensor's elements; the stored elements from its first to its last */
} WeightView;

struct WeightFile {
    Path path;
    Dictionary names, texts; /* `names` indexes the views; `texts` owns their other strings */
    WeightView *views;
    size_t capacity;
    Archive archive; /* the zip file that was read last */
};

/* Checks the view against its storage, works out `count` and `span`, and keeps a copy. */
bool weight_file_add(WeightFile *file, WeightView view, Error *error);

#define weights_damaged(error, path, why) error_input(error, "%s is damaged: %s", path, why)

/* Each adds the tensors of one file. */
bool weights_list_safetensors(WeightFile *file, const char *path, Error *error);
bool weights_list_torch_zip(WeightFile *file, const char *path, Error *error);
bool weights_list_torch_legacy(WeightFile *file, const char *path, Error *error);
bool weights_list_tensorflow(WeightFile *file, const char *index, Error *error);

/* Finds the file that lists the weights, given a file, a folder or a TensorFlow prefix. */
bool weights_locate(const char *path, Path *found, Error *error);

/* The hub's names for a model's weights, in order of preference, ending in NULL. */
extern const char *const WEIGHTS_USUAL_NAMES[];

#endif
