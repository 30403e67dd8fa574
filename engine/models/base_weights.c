#include "engine/models/base_weights.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/names.h"
#include "engine/base/random.h"
#include "engine/formats/run_files.h"
#include "engine/hub/hub.h"
#include "engine/nn/lora.h"
#include "engine/nn/weights.h"

enum { READ_AT_ONCE = 1 << 20 };

LoraConfig base_lora_config(const Recipe *recipe)
{
    const LoraSettings *lora = &recipe->lora;
    double alpha = lora->alpha > 0 ? lora->alpha : 2 * (double)lora->rank;
    return (LoraConfig){
        (size_t)lora->rank,
        {.scale = (float)(alpha / (double)MAX(lora->rank, 1)), .dropout = &lora->dropout},
        lora->targets.items,
        .target_count = lora->targets.count};
}

bool base_end_lora(Parameters *parameters, const Recipe *recipe, Error *error)
{
    const char *unmatched = lora_end(parameters);
    if (!unmatched)
        return true;
    Dictionary names = {0};
    char list[256] = "";
    for (size_t i = 0; i < parameters->base_count; i++) {
        Label name = parameters->base[i]->name;
        *strrchr(name.text, '.') = '\0';
        const char *last = strrchr(name.text, '.');
        size_t known = names.count;
        if (parameters->base[i]->role == ROLE_MATRIX && strpbrk(name.text, "0123456789") && last &&
            dictionary_add(&names, last + 1) == known)
            text_append(list, sizeof list, "%s%s", *list ? ", " : "", last + 1);
    }
    dictionary_free(&names);
    error_set(error, ERROR_INPUT, "no linear layer is called \"%s\"; the blocks have %s",
              text_excerpt(unmatched).text, list);
    return recipe_blame(recipe, "lora.targets", error);
}

Label base_summary(const Recipe *recipe)
{
    return recipe->lora.rank ? text_label(", LoRA %" PRId64, recipe->lora.rank) : (Label){""};
}

/* The rank is set as if the user gave it, so that the run's recipe shows it. */
void base_default_lora(Recipe *recipe, int64_t rank)
{
    if (rank && !recipe_given(recipe, "lora.rank"))
        recipe_set(recipe, "lora.rank", text_label("%" PRId64, rank).text, "the default",
                   &(Error){0});
}

DType base_dtype(const json_t *config)
{
    const char *type =
        json_text_at(config, json_object_get(config, "dtype") ? "dtype" : "torch_dtype");
    return text_equal(type, "bfloat16")  ? FLOAT_BF16
           : text_equal(type, "float16") ? FLOAT_F16
                                         : FLOAT_32;
}

Path base_folder(const char *weights)
{
    Path folder = path_is_folder(weights) ? path_format("%s", weights) : path_folder(weights);
    Path above = path_folder(folder.text);
    return text_equal(path_name(folder.text).text, RUN_CHECKPOINTS) && run_exists(above.text)
               ? above
               : folder;
}

static bool check_run(const char *run, Error *error)
{
    json_t *assets = json_read_file(path_join(run, RUN_ASSETS).text, error);
    bool ok =
        assets &&
        (!json_object_get(assets, "base") ||
         error_input(error,
                     "%s has only adapters; merge them with `stoker export`, and name its output",
                     run));
    json_decref(assets);
    return ok &&
           (path_exists(path_join(run, RUN_MODEL).text) ||
            error_input(error,
                        "%s has not ended; stop it, or run `stoker export` and name its output",
                        run));
}

WeightFile *base_open(Model *model, const Source *source, bool *is_run, Error *error)
{
    const char *name = source->recipe->model.pretrained,
               *revision = json_text_at(source->base, "revision");
    Path path = path_format("%s", name);
    if (hub_is_name(name) &&
        !(*revision ? hub_fetch_commit(name, revision, source->listener, &path, error)
                    : hub_fetch(name, true, source->listener, &path, error)))
        return NULL;
    if (hub_is_name(name))
        model->parameters.base_revision = text_label("%s", path_name(path.text).text);
    if (!path_exists(path.text) && !path_exists(path_format("%s.index", name).text)) {
        error_set(
            error, ERROR_INPUT,
            "there is no %s; a LoRA run needs the model that it began with, in the same place",
            name);
        return NULL;
    }
    source_set_phase(source, "loading the weights");
    return (*is_run = run_exists(path.text)) && !check_run(path.text, error)
               ? NULL
               : weight_file_open(path.text, error);
}

static bool are_finite(const void *values, size_t count, DType dtype)
{
    uint16_t exponent = dtype == FLOAT_F16 ? 0x7C00 : 0x7F80, all_ones = 0;
    size_t step = dtype == FLOAT_32 ? 2 : 1; /* a float's upper half is its bf16 */
#pragma omp simd reduction(| : all_ones)
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, (const char *)values + (i * step + step - 1) * sizeof half, sizeof half);
        all_ones |= (half & exponent) == exponent;
    }
    return !all_ones;
}

static bool blame_values(const WeightFile *file, const ForeignTensor *stored, Error *error)
{
    return error_input(error, "%s: %s has values that are not finite", weight_file_path(file),
                       stored->name);
}

static bool load_pieces(Parameters *parameters, const Tensor *tensor, WeightFile *file,
                        const ForeignTensor *stored, uint32_t *crc, Error *error)
{
    size_t size = dtype_bytes(tensor->dtype), count = tensor_count(tensor);
    void *piece = memory_array(MIN(count, READ_AT_ONCE), size, error);
    bool ok = piece != NULL;
    for (size_t first = 0; ok && first < count; first += READ_AT_ONCE) {
        size_t length = MIN(READ_AT_ONCE, count - first);
        ok = weight_file_read_plain(file, stored, first, length, piece, error) &&
             (are_finite(piece, length, tensor->dtype) || blame_values(file, stored, error));
        *crc = crc32c(*crc, piece, length * size);
        parameters->backend->ops->upload(parameters->backend, (char *)tensor->data + first * size,
                                         piece, length * size);
    }
    free(piece);
    return ok;
}

static bool load_whole(Parameters *parameters, const Parameter *parameter, WeightFile *file,
                       const ForeignTensor *stored, bool transposed, uint32_t *crc, Error *error)
{
    const Tensor *tensor = &parameter->tensor;
    float *values = memory_array(tensor_count(tensor), sizeof *values, error);
    bool ok =
        values && weight_file_read(file, stored, values, error) &&
        (are_finite(values, tensor_count(tensor), FLOAT_32) || blame_values(file, stored, error)) &&
        (!transposed ||
         (values = weights_transposed(values, tensor->columns, tensor->rows, error)));
    if (ok) {
        lora_set(parameters, parameter, values);
        *crc = crc32c(0, values, tensor_count(tensor) * dtype_bytes(tensor->dtype));
    }
    free(values);
    return ok;
}

bool base_load(Parameters *parameters, Parameter *parameter, WeightFile *file,
               const ForeignTensor *stored, bool transposed, Error *error)
{
    DType dtype = weight_file_dtype(stored);
    uint32_t crc = 0;
    if (parameter->is_base && !lora_place(parameters, parameter, dtype, error))
        return false;
    bool ok = !transposed && dtype == parameter->tensor.dtype && weight_file_is_plain(stored)
                  ? load_pieces(parameters, &parameter->tensor, file, stored, &crc, error)
                  : load_whole(parameters, parameter, file, stored, transposed, &crc, error);
    if (parameter->is_base)
        parameters->base_hash = text_label(
            "%016" PRIx64, random_bits(strtoull(parameters->base_hash.text, NULL, 16), crc));
    return ok;
}

bool base_compare(WeightFile *file, const ForeignTensor *a, const ForeignTensor *b, bool *equal,
                  Error *error)
{
    size_t count = 1;
    *equal = a->rank == b->rank;
    for (size_t i = 0; *equal && i < a->rank; i++) {
        *equal = a->shape[i] == b->shape[i];
        count *= a->shape[i];
    }
    if (!*equal)
        return true;
    /* Tensors that are stored alike can be compared a piece at a time, in little memory. */
    bool alike = weight_file_is_plain(a) && weight_file_is_plain(b) &&
                 weight_file_dtype(a) == weight_file_dtype(b);
    size_t size = dtype_bytes(alike ? weight_file_dtype(a) : FLOAT_32),
           piece = alike ? MIN(count, READ_AT_ONCE) : count;
    void *of_a = memory_array(piece, size, error), *of_b = memory_array(piece, size, error);
    bool ok = of_a && of_b;
    for (size_t first = 0; ok && *equal && first < count; first += piece) {
        size_t length = MIN(piece, count - first);
        ok = alike
                 ? weight_file_read_plain(file, a, first, length, of_a, error) &&
                       weight_file_read_plain(file, b, first, length, of_b, error)
                 : weight_file_read(file, a, of_a, error) && weight_file_read(file, b, of_b, error);
        *equal = memcmp(of_a, of_b, length * size) == 0;
    }
    free(of_a);
    free(of_b);
    return ok;
}

bool base_identify(const Parameters *parameters, Source *source, Error *error)
{
    if (!source->base)
        return (source->base = json_pack("{ss ss}", "revision", parameters->base_revision.text,
                                         "hash", parameters->base_hash.text)) ||
               error_memory(error);
    const char *hash = json_text_at(source->base, "hash");
    return text_equal(hash, parameters->base_hash.text) ||
           error_input(error,
                       "%s is not the base that the run began with: its weights hash to %s, not "
                       "%s; put the original back",
                       source->recipe->model.pretrained, parameters->base_hash.text,
                       text_excerpt(hash).text);
}
