/* From a folder or a TensorFlow prefix to the one file that lists the weights. */
#include <fnmatch.h>

#include "engine/base/text.h"
#include "engine/formats/weight_formats.h"

const char *const WEIGHTS_USUAL_NAMES[] = {"model.safetensors", "model.safetensors.index.json",
                                           "pytorch_model.bin", "pytorch_model.bin.index.json",
                                           NULL};

/* These are the extended patterns of fnmatch(3), best first. */
static const char *const CANDIDATES[] = {"*.safetensors", "*.@(bin|pt|pth)",
                                         "?(bert_)model.ckpt.index", "*.index"};
/* Files to ignore: training state beside the weights, other runtimes' files, and single shards. */
static const char BYSTANDERS[] = "@(training_args|optimizer|scheduler|scaler|rng_state|"
                                 "random_states|trainer_state|openvino_|*-+([0-9])-of-[0-9])*";
static const char UNREADABLE[] = "*.@(h5|keras|msgpack|onnx|ot|gguf|tflite)";

/* Counts the names that match, and gives the first two. */
static size_t find_matches(const Listing *listing, const char *pattern, const char *names[2])
{
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing_name(listing, i);
        if (fnmatch(pattern, name, FNM_EXTMATCH) != 0 ||
            fnmatch(BYSTANDERS, name, FNM_EXTMATCH) == 0)
            continue;
        if (count < 2)
            names[count] = name;
        count++;
    }
    return count;
}

static bool choose(const char *folder, const Listing *listing, Path *found, Error *error)
{
    static const char NEEDED[] = "model.safetensors, pytorch_model.bin or a TensorFlow checkpoint "
                                 "(.index and .data files) is needed";
    const char *names[2];
    for (size_t i = 0; i < COUNT_OF(CANDIDATES); i++) {
        size_t count = find_matches(listing, CANDIDATES[i], names);
        if (count > 1)
            return error_input(error, "%s holds several weight files, such as %s and %s; name one",
                               folder, names[0], names[1]);
        if (count == 1) {
            *found = path_join(folder, names[0]);
            return true;
        }
    }
    if (find_matches(listing, UNREADABLE, names) > 0)
        return error_input(error, "%s has only %s, whose format is not supported; %s", folder,
                           names[0], NEEDED);
    return error_input(error, "%s holds no weights; %s", folder, NEEDED);
}

static bool search_folder(const char *folder, Path *found, Error *error)
{
    for (const char *const *name = WEIGHTS_USUAL_NAMES; *name; name++) {
        *found = path_join(folder, *name);
        if (path_exists(found->text))
            return true;
    }
    Listing listing = folder_list(folder);
    bool ok = choose(folder, &listing, found, error);
    listing_free(&listing);
    return ok;
}

bool weights_locate(const char *path, Path *found, Error *error)
{
    if (path_is_folder(path))
        return search_folder(path, found, error);
    bool is_sibling = fnmatch("*.@(meta|data-+([0-9])-of-+([0-9]))", path, FNM_EXTMATCH) == 0;
    if (is_sibling) {
        *found = path_format("%.*s.index", (int)(strrchr(path, '.') - path), path);
        return true;
    }
    *found = path_format("%s.index", path);
    if (path_exists(path) || !path_exists(found->text))
        *found = path_format("%s", path);
    return true;
}
