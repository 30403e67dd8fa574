#include "engine/data/sheet/parquet/parts.h"

#include <errno.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/file.h"
#include "engine/base/file_stream.h"
#include "engine/base/random.h"
#include "engine/base/text.h"

enum { DEEPEST_PARTITION = 32 };

static bool add_file(Parts *parts, const char *path, Error *error)
{
    Buffer start = {0};
    bool is_part = text_ends_with(path, ".parquet") ||
                   (file_read_from(path, 0, strlen(PARQUET_MARK), &start, &(Error){0}) &&
                    text_equal(start.data, PARQUET_MARK));
    buffer_free(&start);
    parts->others += !is_part;
    if (!is_part)
        return true;
    uint64_t size, stamp = file_stream_stamp(path, &size);
    parts->size += size;
    parts->stamp = random_bits(parts->stamp, stamp ^ crc32c(0, path, strlen(path)));
    return dictionary_add(&parts->paths, path) != DICTIONARY_ABSENT || error_memory(error);
}

static bool add_folder(Parts *parts, const char *folder, int depth, Error *error)
{
    if (access(folder, R_OK | X_OK) != 0)
        return error_input(error, "cannot read %s: %s", folder, strerror(errno));
    if (depth > DEEPEST_PARTITION)
        return error_input(error, "%s is nested too deeply; is it a link to a folder above it?",
                           folder);
    Listing listing = folder_list(folder);
    bool ok = true;
    for (size_t i = 0; ok && i < listing.count; i++) {
        const char *name = listing_name(&listing, i);
        Path path = path_join(folder, name);
        bool is_folder = path_is_folder(path.text);
        if (text_equal(name, "_delta_log"))
            ok = error_input(error,
                             "%s is a Delta table, whose parts may hold deleted rows; write it "
                             "out as plain Parquet",
                             folder);
        else if (is_folder && strchr(name + 1, '='))
            ok = add_folder(parts, path.text, depth + 1, error);
        else if (*name == '_')
            continue;
        else if (is_folder)
            ok = error_input(error,
                             "%s is a folder with the folder \"%s\" in it; name a file, or a "
                             "folder of Parquet parts",
                             folder, text_excerpt(name).text);
        else
            ok = add_file(parts, path.text, error);
    }
    listing_free(&listing);
    return ok;
}

/* The first word of a file's name, such as "train" in train-00000-of-00002.parquet. */
static Label first_word(const char *path)
{
    Path name = path_name(path);
    return text_label("%.*s", (int)strcspn(name.text, "-_.0123456789"), name.text);
}

/* Refuses a folder with parts of several splits, which is how Hugging Face keeps a data set. */
static bool check_one_split(const Parts *parts, const char *folder, Error *error)
{
    static const char splits[] = "train|test|valid|validation|val|dev|eval";
    Label first = first_word(parts->paths.words[0]);
    for (size_t i = 1; i < parts->paths.count; i++) {
        Label word = first_word(parts->paths.words[i]);
        if (!text_equal(word.text, first.text) &&
            (text_among(word.text, splits) || text_among(first.text, splits)))
            return error_input(error,
                               "%s holds parts of both \"%s\" and \"%s\"; name one file, or move "
                               "or link each split's parts into a folder of their own",
                               folder, first.text, word.text);
    }
    return true;
}

bool parts_find(Parts *parts, const char *folder, Error *error)
{
    if (!add_folder(parts, folder, 0, error))
        return false;
    if (!parts->paths.count)
        return error_input(error, "%s is a folder, and has no Parquet parts; name a file in it",
                           folder);
    return check_one_split(parts, folder, error);
}
