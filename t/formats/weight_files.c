/* Weight files from other frameworks, against what PyTorch and TensorFlow read from them. The
 * fixtures come from t/oracle/weights.py. */
#include "engine/base/crc32c.h"
#include "engine/formats/pickle.h"
#include "engine/formats/safetensors.h"
#include "engine/formats/weight_file.h"
#include "t/support/test.h"

enum { MOST_ELEMENTS = 1 << 16 };

static float values[MOST_ELEMENTS];

static Path fixture(const char *name)
{
    return path_join(test_source("t/oracle/weights").text, name);
}

static void place(const char *name, const char *path)
{
    SUCCEEDS(folder_make(path_folder(path).text, &error) &&
             file_copy(fixture(name).text, path, &error));
}

static void place_folder(const char *name)
{
    Listing listing = folder_list(fixture(name).text);
    for (size_t i = 0; i < listing.count; i++) {
        Path path = path_join(name, listing_name(&listing, i));
        place(path.text, path.text);
    }
    listing_free(&listing);
}

static size_t elements(const ForeignTensor *tensor)
{
    size_t count = 1;
    for (size_t i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

static void check_tensor(WeightFile *file, const ForeignTensor *tensor, const json_t *wanted)
{
    const json_t *shape = json_array_get(wanted, 0), *numbers = json_array_get(wanted, 1);
    assert_non_null(wanted);
    assert_int_equal(tensor->rank, json_array_size(shape));
    for (size_t i = 0; i < tensor->rank; i++)
        assert_int_equal(tensor->shape[i], json_integer_value(json_array_get(shape, i)));
    if (json_is_null(numbers))
        FAILS_WITH(weight_file_read(file, tensor, values, &error), "not a plain floating-point");
    else
        SUCCEEDS(weight_file_read(file, tensor, values, &error));
    for (size_t i = 0; i < json_array_size(numbers); i++)
        CLOSE(values[i], json_to_number(json_array_get(numbers, i)), 0);
}

static void check_file(const char *path, const char *answers)
{
    json_t *wanted = json_read_file(fixture(answers).text, &error);
    WeightFile *file = weight_file_open(path, &error);
    SUCCEEDS(wanted && file);
    assert_int_equal(weight_file_count(file), json_object_size(wanted));
    for (size_t i = 0; i < weight_file_count(file); i++) {
        const ForeignTensor *tensor = weight_file_tensor(file, i);
        check_tensor(file, tensor, json_object_get(wanted, tensor->name));
    }
    weight_file_close(file);
    json_decref(wanted);
}

/* Reads every floating-point tensor into one checksum. */
static bool read_all(const char *path, uint32_t *crc)
{
    WeightFile *file = weight_file_open(path, &error);
    bool ok = file;
    *crc = 0;
    for (size_t i = 0; ok && i < weight_file_count(file); i++) {
        const ForeignTensor *tensor = weight_file_tensor(file, i);
        if (elements(tensor) > MOST_ELEMENTS)
            continue;
        if (weight_file_read(file, tensor, values, &error))
            *crc = crc32c(*crc, values, elements(tensor) * sizeof *values);
        else
            ok = strstr(error.message, "not a plain floating-point");
    }
    weight_file_close(file);
    return ok;
}

static void refused(const char *path, const char *words)
{
    FAILS_WITH(read_all(path, &(uint32_t){0}), words);
}

static void picks(const char *path, const char *name)
{
    WeightFile *file = weight_file_open(path, &error);
    SUCCEEDS(file);
    assert_string_equal(path_name(weight_file_path(file)).text, name);
    weight_file_close(file);
}

TEST(every_layout_gives_the_values_of_torch)
{
    static const char *const names[] = {
        "all.safetensors",  "zip.bin",    "zip-nested.pt", "legacy.bin",
        "legacy-nested.pt", "python2.pt", "deflated.bin",  "shards"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_file(fixture(names[i]).text, "torch.json");
}

TEST(a_bundle_gives_the_values_of_tensorflow_by_any_of_its_names)
{
    static const char *const names[] = {"bundle", "bundle/model.ckpt", "bundle/model.ckpt.index",
                                        "bundle/model.ckpt.data-00001-of-00002"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_file(fixture(names[i]).text, "tensorflow.json");
}

TEST(the_sample_models_read_whole)
{
    static const char *const names[] = {"bert/tiny-safetensors", "bert/tiny-pytorch",
                                        "bert/tiny-tensorflow"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        SUCCEEDS(read_all(test_data(names[i]).text, &(uint32_t){0}));
}

TEST(a_folder_gives_its_best_file)
{
    place_folder("bundle");
    place("command.pt", "bundle/training_args.bin");
    place("zip.bin", "bundle/optimizer.pt");
    picks("bundle", "model.ckpt.index");
    place("zip.bin", "bundle/a.pth");
    picks("bundle", "a.pth");
    place("zip.bin", "bundle/b.pt");
    refused("bundle", "several weight files, such as a.pth and b.pt");
    place("all.safetensors", "bundle/c.safetensors");
    picks("bundle", "c.safetensors");
    place("all.safetensors", "bundle/pytorch_model.bin");
    picks("bundle", "pytorch_model.bin");
    place("all.safetensors", "bundle/model.safetensors");
    picks("bundle", "model.safetensors");
    SUCCEEDS(file_remove("bundle", &error));
}

TEST(what_is_not_weights_says_what_is_needed)
{
    refused("nowhere", "cannot read nowhere");
    test_write("other/config.json", "{}");
    refused("other", "holds no weights; model.safetensors");
    refused("other/config.json", "is not a safetensors, PyTorch or TensorFlow");
    test_write("other/tf_model.h5", "\x89HDF\r\n");
    refused("other", "has only tf_model.h5");
    refused("other/tf_model.h5", "Keras");
    test_write("other/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    refused("other", "git lfs pull");
    refused(fixture("module.pt").text, "whole pickled model");
    refused(fixture("module-nested.pt").text, "whole pickled model");
}

TEST(an_index_of_shards_must_be_true)
{
    static const char INDEX[] = "split/model.safetensors.index.json";
    place("all.safetensors", "split/a");
    place("all.safetensors", "split/b");
    test_write(INDEX, "{\"weight_map\": {\"bias\": \"../split/a\"}}");
    refused("split", "is not a shard's name");
    test_write(INDEX, "{\"weight_map\": {\"bias\": \"a\", \"weight\": \"c\"}}");
    refused("split", "cannot read split/c");
    test_write(INDEX, "{\"weight_map\": {\"bias\": \"a\", \"weight\": \"b\"}}");
    refused("split", "two tensors named");
    test_write(INDEX, "{\"weight_map\": {\"lost\": \"a\"}}");
    refused("split", "lists lost, which none");
}

TEST(a_command_in_a_pickle_is_not_run)
{
    refused(fixture("command.pt").text, "holds no tensors");
    refused(fixture("command.pickle").text, "torch.save did not write");
    /* These files hold the command as well as their tensors. */
    check_file(fixture("zip-nested.pt").text, "torch.json");
    check_file(fixture("legacy-nested.pt").text, "torch.json");
    assert_false(path_exists("executed"));
}

TEST(a_nul_within_a_pickles_name_is_survived)
{
    Buffer bytes = {0};
    SUCCEEDS(file_read(fixture("legacy.bin").text, 1 << 20, &bytes, &error));
    for (char *name; (name = memmem(bytes.data, bytes.length, "ctorch\n", 7));)
        name[2] = '\0';
    SUCCEEDS(file_replace("nul.bin", bytes.data, bytes.length, FILE_ATOMIC, &error));
    refused("nul.bin", "nul.bin");
    buffer_free(&bytes);
}

static bool unpickle(const char *start, const char *repeated, size_t times)
{
    Buffer bytes = {0};
    Pickle pickle = {0};
    buffer_add(&bytes, start);
    while (times-- > 0)
        buffer_add(&bytes, repeated);
    buffer_add(&bytes, ".");
    Cursor input = {(const uint8_t *)bytes.data, bytes.length, false};
    bool ok = pickle_read(&pickle, &input, "pickle", &error);
    pickle_free(&pickle);
    buffer_free(&bytes);
    return ok;
}

TEST(a_pickle_has_bounded_depth_and_memory)
{
    SUCCEEDS(unpickle("N", "\x85", 200000));
    SUCCEEDS(unpickle("]q\1h\1a", "", 0));
    FAILS_WITH(unpickle("", "(", 300000), "too large or too deep");
    FAILS_WITH(unpickle("N", "\x85", 3000000), "too large or too deep");
    FAILS_WITH(unpickle("Nr\xFF\xFF\xFF\x7F", "", 0), "too large or too deep");
    FAILS_WITH(unpickle("\x8D", "\xFF", 8), "cut short");
}

/* Damages `victim` at every byte in turn. Each cut must be refused; a changed byte must be refused
 * or harmless if the format has checksums, and must at least not crash if it has none. */
static void sweep(const char *path, const char *victim, bool has_checksums)
{
    Buffer bytes = {0};
    File file;
    uint32_t whole, crc;
    SUCCEEDS(read_all(path, &whole) && file_read(victim, 1 << 20, &bytes, &error));
    SUCCEEDS(file_remove(victim, &error));
    SUCCEEDS(file_open(&file, victim, &error));
    for (size_t at = 0; at < bytes.length; at++) {
        refused(path, victim);
        SUCCEEDS(file_write(&file, bytes.data + at, 1, &error));
    }
    for (size_t at = 0; at < bytes.length; at++) {
        for (int flip = 1 << at % 8, turn = 0; turn < 2; turn++, flip = 0xFF) {
            SUCCEEDS(file_write_at(&file, at, &(char){(char)(bytes.data[at] ^ flip)}, 1, &error));
            if (!read_all(path, &crc))
                CONTAINS(error.message, victim);
            else if (has_checksums)
                assert_int_equal(crc, whole);
        }
        SUCCEEDS(file_write_at(&file, at, bytes.data + at, 1, &error));
    }
    file_close(&file);
    buffer_free(&bytes);
}

TEST(damage_anywhere_gets_an_error_that_names_the_file)
{
    static const struct {
        const char *name;
        bool has_checksums;
    } files[] = {{"all.safetensors", false},
                 {"zip.bin", true},
                 {"legacy.bin", false},
                 {"legacy-nested.pt", false}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        place(files[i].name, files[i].name);
        sweep(files[i].name, files[i].name, files[i].has_checksums);
    }
    place_folder("bundle");
    sweep("bundle", "bundle/model.ckpt.index", true);
    sweep("bundle", "bundle/model.ckpt.data-00000-of-00002", true);
}

TEST(our_own_checksum_is_verified)
{
    StoredTensor tensor = {{"x"}, ELEMENT_F32, 1, {2}, .data = (const float[]){1, 2}};
    json_t *metadata = json_object();
    File file;
    SUCCEEDS(safetensors_write("ours", &tensor, 1, metadata, &error));
    json_decref(metadata);
    SUCCEEDS(read_all("ours", &(uint32_t){0}));
    SUCCEEDS(file_open(&file, "ours", &error) &&
             file_write_at(&file, file.size - 1, "x", 1, &error));
    file_close(&file);
    refused("ours", "checksum does not match");
}

/* Changes the index's first block behind a valid checksum, as a faulty writer would. */
TEST(an_index_is_not_trusted_for_its_checksum)
{
    static const char INDEX[] = "bundle/model.ckpt.index";
    Buffer bytes = {0};
    place_folder("bundle");
    SUCCEEDS(file_read(INDEX, 1 << 20, &bytes, &error));
    File file;
    SUCCEEDS(file_open(&file, INDEX, &error));
    size_t end = 1;
    while (memcmp(&(uint32_t){crc32c_masked(bytes.data, end)}, bytes.data + end, 4) != 0)
        assert_true(++end + 4 < bytes.length);
    for (size_t at = 0; at < end; at++)
        for (int bit = 7; bit >= 0; bit--) {
            uint8_t *byte = (uint8_t *)bytes.data + at;
            *byte ^= 1 << bit;
            memcpy(bytes.data + end, &(uint32_t){crc32c_masked(bytes.data, end)}, 4);
            SUCCEEDS(file_write_at(&file, 0, bytes.data, bytes.length, &error));
            if (!read_all("bundle", &(uint32_t){0}))
                CONTAINS(error.message, "bundle/model.ckpt.");
            *byte ^= 1 << bit;
        }
    /* The last change set the block's type to 1. */
    refused("bundle", "Snappy");
    file_close(&file);
    buffer_free(&bytes);
}

RUN_TESTS(CASE(every_layout_gives_the_values_of_torch),
          CASE(a_bundle_gives_the_values_of_tensorflow_by_any_of_its_names),
          CASE(the_sample_models_read_whole), CASE(a_folder_gives_its_best_file),
          CASE(what_is_not_weights_says_what_is_needed), CASE(an_index_of_shards_must_be_true),
          CASE(a_command_in_a_pickle_is_not_run), CASE(a_nul_within_a_pickles_name_is_survived),
          CASE(a_pickle_has_bounded_depth_and_memory),
          CASE(damage_anywhere_gets_an_error_that_names_the_file),
          CASE(our_own_checksum_is_verified), CASE(an_index_is_not_trusted_for_its_checksum))
