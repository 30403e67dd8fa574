#include "engine/formats/state_dict.h"

#include "engine/base/text.h"

enum { DEEPEST = 3, LONGEST_KEY = 100 };

static const struct {
    const char *name, *kind;
    size_t size;
    Encoding encoding;
} storage_types[] = {
    {"FloatStorage", "float32", 4, ENCODING_F32},
    {"HalfStorage", "float16", 2, ENCODING_F16},
    {"BFloat16Storage", "bfloat16", 2, ENCODING_BF16},
    {"DoubleStorage", "float64", 8, ENCODING_F64},
    {"LongStorage", "int64", 8, ENCODING_OTHER},
    {"IntStorage", "int32", 4, ENCODING_OTHER},
    {"ShortStorage", "int16", 2, ENCODING_OTHER},
    {"CharStorage", "int8", 1, ENCODING_OTHER},
    {"ByteStorage", "uint8", 1, ENCODING_OTHER},
    {"BoolStorage", "bool", 1, ENCODING_OTHER},
    {"ComplexFloatStorage", "complex64", 8, ENCODING_OTHER},
    {"ComplexDoubleStorage", "complex128", 16, ENCODING_OTHER},
    {"QInt8Storage", "quantized", 1, ENCODING_OTHER},
    {"QUInt8Storage", "quantized", 1, ENCODING_OTHER},
    {"QInt32Storage", "quantized", 4, ENCODING_OTHER},
    {"UntypedStorage", "of a rare type", 1, ENCODING_OTHER},
};

static bool read_size(const PickleValue *value, size_t *size)
{
    *size = (size_t)value->integer;
    return value->kind == PICKLE_INTEGER && value->integer >= 0;
}

/* The description is ("storage", type, key, device, count). The legacy layout adds a None. */
bool state_dict_storage(const PickleValue *description, TorchStorage *storage)
{
    const PickleValue *type = pickle_item(description, 1), *key = pickle_item(description, 2);
    size_t count;
    if (type->kind != PICKLE_NAME || key->kind != PICKLE_TEXT ||
        strnlen(key->text, LONGEST_KEY) == LONGEST_KEY ||
        !read_size(pickle_item(description, 4), &count) ||
        pickle_item(description, 5)->kind != PICKLE_NONE)
        return false;
    for (size_t i = 0; i < COUNT_OF(storage_types); i++)
        if (text_ends_with(type->text, text_label(".%s", storage_types[i].name).text)) {
            *storage = (TorchStorage){key->text, storage_types[i].kind, storage_types[i].encoding,
                                      count, 0};
            return !__builtin_mul_overflow(count, storage_types[i].size, &storage->bytes);
        }
    return false;
}

/* Python 2 pickled an OrderedDict as a call on a list of pairs. */
static const PickleValue *old_pairs(const PickleValue *dict)
{
    bool is_old = dict->count == 0 && text_equal(dict->text, "collections.OrderedDict");
    return is_old ? pickle_item(dict->arguments, 0) : NULL;
}

static size_t entry_count(const PickleValue *dict)
{
    return old_pairs(dict) ? old_pairs(dict)->count
                           : (dict->kind == PICKLE_SEQUENCE ? 0 : dict->count / 2);
}

/* Side 0 is the key, and side 1 the value. */
static const PickleValue *entry(const PickleValue *dict, size_t index, size_t side)
{
    return old_pairs(dict) ? pickle_item(pickle_item(old_pairs(dict), index), side)
                           : pickle_item(dict, 2 * index + side);
}

static bool is_tensor_entry(const PickleValue *dict, size_t index)
{
    const PickleValue *value = entry(dict, index, 1);
    return entry(dict, index, 0)->kind == PICKLE_TEXT && value->kind == PICKLE_OBJECT &&
           text_starts_with(value->text, "torch.") && strstr(value->text, "._rebuild_");
}

static bool is_module(const PickleValue *value)
{
    return text_starts_with(value->text, "__torch__.") ||
           pickle_lookup(value->state, "_modules")->kind != PICKLE_NONE;
}

/*
 * Searches nested dictionaries first, because a checkpoint's top level may hold a loss or a seed as
 * a tensor.
 */
static const PickleValue *search(const PickleValue *dict, int depth, bool *met_module)
{
    static const char *const keys[] = {"state_dict", "model_state_dict", "model", "module"};
    *met_module |= is_module(dict);
    for (size_t i = 0; depth < DEEPEST && i < COUNT_OF(keys); i++) {
        const PickleValue *found = search(pickle_lookup(dict, keys[i]), depth + 1, met_module);
        if (found)
            return found;
    }
    for (size_t i = 0; i < entry_count(dict); i++)
        if (is_tensor_entry(dict, i))
            return dict;
    return NULL;
}

const PickleValue *state_dict_find(const PickleValue *root, const char *path, Error *error)
{
    bool met_module = false;
    const PickleValue *found = search(root, 0, &met_module);
    if (met_module && (!found || found == root))
        error_set(error, ERROR_INPUT,
                  "%s holds a whole pickled model, which only its own code can load; save it with "
                  "torch.save(model.state_dict(), path)",
                  path);
    else if (!found)
        error_set(error, ERROR_INPUT,
                  "%s holds no tensors by name, at its top or under \"state_dict\", "
                  "\"model_state_dict\" or \"model\"",
                  path);
    else
        return found;
    return NULL;
}

/* Unwraps a Parameter, or a tensor with attributes, to the call that builds the tensor itself. */
static PickleValue unwrap(PickleValue call)
{
    for (int depth = 0; depth < DEEPEST; depth++)
        if (text_starts_with(call.text, "torch._utils._rebuild_parameter")) {
            call = *pickle_item(call.arguments, 0);
        } else if (text_starts_with(call.text, "torch._tensor._rebuild_from_type")) {
            call.text = pickle_item(call.arguments, 0)->text;
            call.arguments = pickle_item(call.arguments, 2);
        }
    return call;
}

/* (storage, offset, shape, strides, ...) */
static bool read_layout(const PickleValue *arguments, WeightView *view)
{
    const PickleValue *shape = pickle_item(arguments, 2), *strides = pickle_item(arguments, 3);
    view->strided = true;
    view->tensor.rank = shape->count;
    for (size_t i = 0; i < MIN(shape->count, FOREIGN_MOST_RANK); i++)
        if (!read_size(pickle_item(shape, i), &view->tensor.shape[i]) ||
            !read_size(pickle_item(strides, i), &view->strides[i]))
            return false;
    return shape->kind == PICKLE_SEQUENCE && shape->count == strides->count &&
           read_size(pickle_item(arguments, 1), &view->first);
}

static bool add_tensor(WeightFile *file, const char *name, const PickleValue *value,
                       StorageFinder finder, const char *path, Error *error)
{
    PickleValue call = unwrap(*value);
    WeightView view = {
        .tensor.name = name, .kind = "sparse, quantized or without data", .storage.path = path};
    if (!text_starts_with(call.text, "torch._utils._rebuild_tensor"))
        return weight_file_add(file, view, error);
    const PickleValue *reference = pickle_item(call.arguments, 0);
    TorchStorage storage;
    if (reference->kind != PICKLE_REFERENCE || !read_layout(call.arguments, &view) ||
        !state_dict_storage(reference->arguments, &storage))
        return error_input(error, "%s is damaged: the entry for %s is malformed", path, name);
    if (!finder.find(finder.context, &storage, &view.storage))
        return error_input(error, "%s is damaged: the data of %s is missing or of the wrong size",
                           path, name);
    /* A seventh argument holds flags that change what the stored numbers mean. */
    bool is_flagged = pickle_item(call.arguments, 6)->count > 0;
    view.encoding = is_flagged ? ENCODING_OTHER : storage.encoding;
    view.kind = is_flagged ? "a negated or conjugated view" : storage.kind;
    return weight_file_add(file, view, error);
}

bool state_dict_list(WeightFile *file, const PickleValue *dict, StorageFinder finder,
                     const char *path, Error *error)
{
    for (size_t i = 0; i < entry_count(dict); i++)
        if (is_tensor_entry(dict, i) &&
            !add_tensor(file, entry(dict, i, 0)->text, entry(dict, i, 1), finder, path, error))
            return false;
    return true;
}
