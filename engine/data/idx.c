/* IDX, the format of MNIST: two zero bytes, an element type, a rank, big-endian 32-bit sizes, then
 * the elements. Images are bytes, which are divided by 255, or floats; labels are bytes. */
#include <endian.h>
#include <math.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/data/source.h"

enum { CACHE_LINE = 64, IDX_BYTE = 0x08, IDX_FLOAT = 0x0D, MOST_FEATURES = 1 << 24 };
#define IDX_FILE_LIMIT ((size_t)16e9)

typedef struct IdxFile {
    Buffer contents;
    const uint8_t *elements;
    size_t rows, columns, element_bytes;
    ImageShape image;
} IdxFile;

static uint32_t big_endian_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return be32toh(word);
}

static bool idx_file_read(IdxFile *file, const char *path, Split *split, Error *error)
{
    if (!file_read(path, IDX_FILE_LIMIT, &file->contents, error))
        return false;
    const uint8_t *bytes = (const uint8_t *)file->contents.data;
    size_t length = file->contents.length;
    if (length == 0)
        return error_input(error, "%s is empty", path);
    if (length < 8 || bytes[0] || bytes[1] || !bytes[3] || length < 4 + (size_t)4 * bytes[3])
        return error_input(error, "%s is not an IDX file", path);
    if (bytes[2] != IDX_BYTE && bytes[2] != IDX_FLOAT)
        return error_input(error, "%s holds IDX type 0x%02x; only bytes and floats are read", path,
                           bytes[2]);
    size_t rank = bytes[3], header = 4 + 4 * rank;
    file->elements = bytes + header;
    file->element_bytes = bytes[2] == IDX_BYTE ? 1 : 4;
    file->rows = big_endian_at(bytes + 4);
    file->columns = 1;
    for (size_t i = 1; i < rank && file->columns <= MOST_FEATURES; i++)
        file->columns *= big_endian_at(bytes + 4 + 4 * i);
    if (!file->rows || !file->columns || file->columns > MOST_FEATURES)
        return error_input(error, "%s: its header gives no examples, or impossible ones", path);
    size_t channels = rank == 4 ? big_endian_at(bytes + 16) : 1;
    if (rank == 3 || (rank == 4 && (channels == 1 || channels == 3)))
        file->image = (ImageShape){big_endian_at(bytes + 8), big_endian_at(bytes + 12), channels};
    size_t promised = file->rows * file->columns * file->element_bytes;
    if (promised != length - header)
        return error_input(error, "%s holds %zu bytes of data, but its header promises %zu", path,
                           length - header, promised);
    split_sign(split, crc32c(0, bytes, length), length);
    return true;
}

static bool floats_to_host_order(Split *split, const char *path, Error *error)
{
    for (size_t at = 0; at < split->rows * split->record_bytes; at += sizeof(float)) {
        uint32_t word = big_endian_at(split->records + at);
        float value;
        memcpy(&value, &word, sizeof value);
        if (!isfinite(value))
            return error_input(error, "%s: example %zu holds a value that is not finite", path,
                               at / split->record_bytes + 1);
        memcpy(split->records + at, &value, sizeof value);
    }
    return true;
}

static bool read_images(Source *source, const char *path, Split *split, Error *error)
{
    IdxFile file = {0};
    source_reading(source, path);
    bool ok = idx_file_read(&file, path, split, error);
    if (ok && source->shape.features && file.columns != source->shape.features)
        ok = error_input(error, "%s has %zu values per example, but the training data has %zu",
                         path, file.columns, source->shape.features);
    if (ok && (ok = split_init(split, file.rows, 0, error))) {
        /* The file's own memory becomes the records, so that the images are never held twice. */
        free(split->records);
        split->record_bytes = file.columns * file.element_bytes;
        split->records =
            memmove(file.contents.data, file.elements, file.rows * split->record_bytes);
        file.contents = (Buffer){0};
        for (size_t row = 0; row < split->rows; row++)
            split->lines[row] = row + 1;
        source->shape = (BatchShape){.features = file.columns, .targets = 1};
        source->image = file.image;
        ok = file.element_bytes == 1 || floats_to_host_order(split, path, error);
    }
    buffer_free(&file.contents);
    return ok;
}

/* The classes are the byte values that the training labels use. */
static bool learn_classes(Task *task, const IdxFile *file, const char *path, Error *error)
{
    bool used[256] = {false};
    for (size_t row = 0; row < file->rows; row++)
        used[file->elements[row]] = true;
    for (int value = 0; value < 256; value++)
        if (used[value] &&
            dictionary_add(&task->labels, text_label("%d", value).text) == DICTIONARY_ABSENT)
            return error_memory(error);
    task->targets[0] = (Target){"label", .deviation = 1};
    task->kind = TASK_CLASSIFICATION;
    task->target_count = 1;
    return task_classes(task) > 1 || error_input(error, "%s holds only one label", path);
}

static bool read_labels(Source *source, const char *path, Split *split, Error *error)
{
    IdxFile file = {0};
    bool ok = idx_file_read(&file, path, split, error);
    if (ok && (file.columns != 1 || file.element_bytes != 1))
        ok = error_input(error, "%s does not hold labels, which are one byte per example", path);
    if (ok && file.rows != split->rows)
        ok = error_input(error, "%s has %zu labels for %zu examples", path, file.rows, split->rows);
    if (ok && !task_classes(&source->task))
        ok = learn_classes(&source->task, &file, path, error);
    for (size_t row = 0; ok && row < file.rows; row++) {
        Label label = text_label("%d", file.elements[row]);
        size_t class = dictionary_find(&source->task.labels, label.text);
        if (class == DICTIONARY_ABSENT)
            ok = error_input(error, "%s: example %zu has the label %s, which training never saw",
                             path, row + 1, label.text);
        split->targets[row] = (float)class;
    }
    buffer_free(&file.contents);
    return ok;
}

static bool idx_open(Source *source, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    Split *train = &source->train, *valid = &source->valid;
    if (!read_images(source, data->train, train, error) ||
        !read_labels(source, data->train_labels, train, error))
        return false;
    source->report = json_pack("{sI s[{ss ss ss sI} {ss ss ss}]}", "rows", (json_int_t)train->rows,
                               "columns", "name", "image", "type", "number", "role", "input",
                               "values", (json_int_t)source->shape.features, "name", "label",
                               "type", "category", "role", "target");
    source_note(source, "%s: %zu examples of %zu values; %s", path_name(data->train).text,
                train->rows, source->shape.features, task_summary(&source->task).text);
    if (*data->test && !(read_images(source, data->test, &source->test, error) &&
                         read_labels(source, data->test_labels, &source->test, error)))
        return false;
    if (*data->valid)
        return read_images(source, data->valid, valid, error) &&
               read_labels(source, data->valid_labels, valid, error);
    bool *held = split_choose_held_out(train->targets, train->rows, task_classes(&source->task),
                                       source_hold_out_plan(source), error);
    bool ok = held && split_hold_out(train, held, valid, error);
    free(held);
    source_note(source, "holding out %zu examples for validation", valid->rows);
    return ok;
}

static json_t *idx_save(const Source *source)
{
    return json_pack("{sI}", "features", (json_int_t)source->shape.features);
}

static bool idx_restore(Source *source, const json_t *saved, Error *error)
{
    json_int_t features = json_integer_value(json_object_get(saved, "features"));
    source->shape = (BatchShape){.features = (size_t)features, .targets = 1};
    return (features > 0 && features <= MOST_FEATURES) ||
           error_input(error, "the image size is damaged");
}

/* The labels' file lies beside the images' file, and both are named as in MNIST. */
static bool idx_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    static const char images[] = "images-idx3", labels[] = "labels-idx1";
    if (!read_images(source, path, split, error))
        return false;
    if (!labelled)
        return true;
    Path name = path_name(path);
    char *part = strstr(name.text, images);
    if (!part)
        return error_input(error, "%s: to find its labels, name the files *%s* and *%s*", path,
                           images, labels);
    memcpy(part, labels, sizeof labels - 1); /* NOLINT(bugprone-not-null-terminated-result) */
    return read_labels(source, path_join(path_folder(path).text, name.text).text, split, error);
}

static void idx_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                     size_t row)
{
    size_t count = source->shape.features;
    const uint8_t *record = split->records + example * split->record_bytes;
    float *features = batch->features + row * count;
    batch->targets[row] = split->targets[example];
    if (split->record_bytes != count) {
        memcpy(features, record, split->record_bytes);
        return;
    }
    for (size_t i = 0; i < count; i += CACHE_LINE) /* a shuffled record is not in the CPU's cache */
        __builtin_prefetch(record + i);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        features[i] = (float)record[i] / 255;
}

static bool idx_check(const Recipe *recipe, Error *error)
{
    const DataSettings *data = &recipe->data;
    const SettingRule rules[] = {
        {!*data->valid != !*data->valid_labels, *data->valid ? "data.valid" : "data.valid_labels",
         "give both data.valid and data.valid_labels, or neither"},
        {!*data->test != !*data->test_labels, *data->test ? "data.test" : "data.test_labels",
         "give both data.test and data.test_labels, or neither"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const SourceKind idx_source = {
    .kind = {.names = "idx",
             .settings = "train|train_labels|valid|valid_labels|test|test_labels|valid_share",
             .required = "train|train_labels",
             .check = idx_check},
    .open = idx_open,
    .save = idx_save,
    .restore = idx_restore,
    .read = idx_read,
    .fill = idx_fill,
};
