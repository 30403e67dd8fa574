/* A click log's encoding, as ONNX nodes. */
#include <math.h>

#include "engine/base/number.h"
#include "engine/data/fields/fields.h"
#include "engine/data/table/cell_onnx.h"

/* For a field whose words are numbers: gives the index of x among those words, or -1. */
static OnnxValue look_up_number(Onnx *onnx, const Field *field, OnnxNumber x)
{
    size_t count = field->words.count;
    float *keys = onnx_scratch(onnx, count, sizeof *keys);
    int64_t *numbers = onnx_scratch(onnx, count, sizeof *numbers);
    if (!keys || !numbers)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        double value;
        keys[i] = number_parse(field->words.words[i], &value) ? (float)value : INFINITY;
        numbers[i] = (int64_t)i;
    }
    return ONNX(onnx, "Where", x.missing, onnx_integer(onnx, -1),
                onnx_look_up(onnx, onnx_cast(onnx, x.value, ONNX_FLOAT), ONNX_FLOAT, keys, numbers,
                             count, -1));
}

static OnnxValue bucket_to_onnx(Onnx *onnx, const Field *field, const DataSettings *data)
{
    OnnxNumber x = cell_onnx_number(onnx, field->name, "a count", data, &(Notation){0}, 0);
    OnnxValue large = ONNX(onnx, "Greater", x.value, onnx_double(onnx, 2));
    OnnxValue log = ONNX(onnx, "Log", ONNX(onnx, "Where", large, x.value, onnx_double(onnx, 1)));
    OnnxValue bucket =
        onnx_cast(onnx, onnx_cast(onnx, ONNX(onnx, "Mul", log, log), ONNX_INT64), ONNX_DOUBLE);
    x.value = ONNX(onnx, "Where", large, bucket, x.value);
    return look_up_number(onnx, field, x);
}

/* No ONNX operator reads a string's bytes, so the model's caller must do the hashing. The graph
 * then looks up the bucket's number as a word. */
static OnnxValue hash_to_onnx(Onnx *onnx, const Field *field, const DataSettings *data)
{
    Path meaning = path_format("a hashed category, as a number: the first output of SplitMix64 "
                               "seeded with the CRC-32C of its UTF-8 text, modulo %lld",
                               (long long)data->hash_size);
    OnnxNumber x =
        cell_onnx_number(onnx, field->name, meaning.text, &(DataSettings){0}, &(Notation){0}, -1);
    int64_t *numbers = onnx_scratch(onnx, field->words.count, sizeof *numbers);
    for (size_t i = 0; numbers && i < field->words.count; i++)
        numbers[i] = (int64_t)i;
    return onnx_look_up(onnx, onnx_cast(onnx, onnx_cast(onnx, x.value, ONNX_INT64), ONNX_STRING),
                        ONNX_STRING, field->words.words, numbers, field->words.count, -1);
}

/* The value is rounded to a float first, as it is in the encoded log. */
static OnnxValue feature_to_onnx(Onnx *onnx, const Field *field, const DataSettings *data)
{
    OnnxNumber x = cell_onnx_number(onnx, field->name, "a number", data, &(Notation){0}, 0);
    OnnxValue value = onnx_cast(onnx, onnx_cast(onnx, x.value, ONNX_FLOAT), ONNX_DOUBLE);
    value = ONNX(onnx, "Div", ONNX(onnx, "Sub", value, onnx_double(onnx, field->mean)),
                 onnx_double(onnx, field->deviation));
    return ONNX(onnx, "Where", x.missing, onnx_float(onnx, 0), onnx_cast(onnx, value, ONNX_FLOAT));
}

OnnxBatch fields_to_onnx(const Source *source, Onnx *onnx)
{
    const Fields *fields = source->state;
    const DataSettings *data = &source->recipe->data;
    size_t count = fields->names.count;
    OnnxValue *features = onnx_scratch(onnx, count, sizeof *features),
              *ids = onnx_scratch(onnx, count, sizeof *ids);
    for (size_t i = 0; features && ids && i < count; i++) {
        const Field *field = &fields->items[i];
        if (field->left_out || field->kind == SLOT_LABEL)
            continue;
        if (field->kind == SLOT_NUMBER) {
            features[i] = feature_to_onnx(onnx, field, data);
            continue;
        }
        OnnxValue number =
            field->kind == SLOT_BUCKET ? bucket_to_onnx(onnx, field, data)
            : field->kind == SLOT_HASH
                ? hash_to_onnx(onnx, field, data)
                : cell_onnx_word(onnx, field->name, data, (OnnxWords){&field->words, NULL});
        ids[i] = ONNX(onnx, "Add", number, onnx_integer(onnx, (int64_t)field->first_id + 1));
    }
    return (OnnxBatch){source->shape, onnx_join(onnx, features, count),
                       onnx_join(onnx, ids, count)};
}
