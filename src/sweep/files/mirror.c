#include "src/sweep/files/mirror.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/tree.h"
#include "engine/formats/run_files.h"
#include "engine/script/process/invocation.h"

/* A folder beyond the first two limits becomes a single link. A file beyond the other limits is
 * linked instead of copied. */
enum {
    MOST_IN_FOLDER = 1000,
    MOST_ENTRIES = 5000,
    LARGEST_COPY = 16 << 20,
    MOST_COPIED_BYTES = 64 << 20,
    MOST_MODEL_BYTES = 1 << 30
};

/* These programs find their environment by the folder's path, or run the script where links lead
 * nowhere. */
#define BOUND_TO_FOLDER \
    "uv|poetry|pipenv|pdm|hatch|pixi|rye|docker|podman|singularity|apptainer|enroot|ssh"

typedef struct Building {
    const Mirror *mirror;
    Dictionary folders; /* the real folders to mirror, the shallowest first */
    size_t entries;
    off_t copied_bytes, model_bytes;
    Buffer copies;
} Building;

Mirror mirror_of(const Sweep *sweep, const Trial *trial)
{
    Path home = path_absolute(sweep->folder.text);
    Mirror mirror = {path_absolute(json_text_at(sweep->plan, "folder")),
                     path_format("%s/" RUN_FILES "/.%s", home.text, trial->name.text),
                     .run = path_join(home.text, trial->name.text)};
    mirror.root = path_join(mirror.area.text, "root");
    mirror.store = path_join(mirror.run.text, RUN_FILES);
    return mirror;
}

Path mirror_real_path(const Mirror *mirror, const char *leaf)
{
    return text_starts_with(leaf, STORE_ELSEWHERE "/")
               ? path_format("%s", leaf + strlen(STORE_ELSEWHERE))
               : path_join(mirror->folder.text, leaf + 1);
}

Path mirror_stored_path(const Mirror *mirror, const char *real)
{
    Path start = path_join(mirror->folder.text, "");
    return text_starts_with(real, start.text)
               ? path_join(mirror->store.text, real + strlen(start.text))
               : path_format("%s" STORE_ELSEWHERE "%s", mirror->store.text, real);
}

static bool is_data_name(const char *name)
{
    static const char *const endings[] = {"_data", "-data", "cache", ".gz", ".tgz",
                                          ".bz2",  ".xz",   ".tar",  ".zip"};
    Label plain = text_label("%s", name);
    for (char *at = plain.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool found = text_among(plain.text, "data|.data|dataset|datasets|download|downloads|raw") ||
                 text_starts_with(plain.text, "cache");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        found |= text_ends_with(plain.text, endings[i]);
    return found && !strstr(plain.text, ".pt");
}

bool mirror_is_data(const Mirror *mirror, const char *real)
{
    /* Ignore the part of the path that it shares with the user's folder, which says nothing about
     * the file. */
    Path folder = path_join(mirror->folder.text, "");
    size_t common = 0;
    for (size_t i = 0; real[i] && real[i] == folder.text[i]; i++)
        common = real[i] == '/' ? i : common;
    Path names = path_format("%s", real + common);
    for (char *rest = names.text, *name; (name = strsep(&rest, "/"));)
        if (is_data_name(name))
            return true;
    return false;
}

bool mirror_is_model(const char *real)
{
    static const char *const words[] = {"model", "weights", "checkpoint", "ckpt", "best"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        found |= strcasestr(path_name(real).text, words[i]) != NULL;
    return found && !strstr(real, "cache");
}

static Path mirrored(const Mirror *mirror, const char *real)
{
    return path_format("%s%s", mirror->root.text, real);
}

static bool make_link(const char *target, const char *path, Error *error)
{
    return symlink(target, path) == 0 || errno == EEXIST ||
           error_failed(error, "cannot make the link %s: %s", path, strerror(errno));
}

/* Lists at most `most` names in the folder, hidden ones included. */
static Dictionary names_in(const char *folder, size_t most)
{
    Dictionary names = {0};
    DIR *stream = opendir(folder);
    for (const struct dirent *entry; stream && names.count < most && (entry = readdir(stream));)
        if (!text_among(entry->d_name, ".|..|__pycache__"))
            dictionary_add(&names, entry->d_name);
    if (stream)
        closedir(stream);
    return names;
}

/* Makes each folder above `real` a folder of the mirror, with a link to each of its entries. */
static bool open_way_to(const Mirror *mirror, const char *real, Error *error)
{
    bool ok = true;
    for (const char *slash = real; ok && slash; slash = strchr(slash + 1, '/')) {
        Path folder = path_format("%.*s", (int)(slash - real), real),
             own = mirrored(mirror, folder.text);
        if (text_equal(tree_stamp(own.text).text, "folder"))
            continue;
        unlink(own.text);
        ok = folder_make(own.text, error);
        Dictionary names = names_in(path_format("%s/", folder.text).text, MOST_ENTRIES);
        for (size_t i = 0; ok && i < names.count; i++) {
            Path entry = path_format("%s/%s", folder.text, names.words[i]);
            ok = make_link(entry.text, mirrored(mirror, entry.text).text, error);
        }
        dictionary_free(&names);
    }
    return ok;
}

/* Hidden folders, Python environments and Stoker's runs hold no outputs of the script's. */
static bool admits_folder(Building *building, const char *real)
{
    static const char *const marks[] = {"pyvenv.cfg", "conda-meta", RUN_LOCK};
    bool is_foreign = *path_name(real).text == '.' ||
                      text_starts_with(path_join(building->mirror->folder.text, "").text,
                                       path_join(path_absolute(real).text, "").text);
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        is_foreign |= path_exists(path_join(real, marks[i]).text);
    if (is_foreign || building->entries >= MOST_ENTRIES)
        return false;
    Dictionary names = names_in(real, MOST_IN_FOLDER + 1);
    bool admits = names.count <= MOST_IN_FOLDER;
    building->entries += admits ? names.count : 0;
    dictionary_free(&names);
    return admits;
}

/* Whether the file is a model, such as model.h5, that a C library may overwrite unseen. The agent
 * does see PyTorch's writes. */
static bool is_unwatched_model(const char *real)
{
    const char *dot = strrchr(real, '.');
    return mirror_is_model(real) &&
           !(dot && text_among(dot + 1, "pt|pth|ckpt|bin|safetensors|pkl"));
}

/* A copy is safe from writers that the agent does not see. Python's sources are always copied,
 * since scripts put their outputs beside the real path of __file__. */
static bool try_copy(Building *building, const char *real, off_t size)
{
    Path own = mirrored(building->mirror, real);
    bool is_model = is_unwatched_model(real);
    off_t *copied = is_model ? &building->model_bytes : &building->copied_bytes;
    bool fits = is_model ? *copied + size <= MOST_MODEL_BYTES
                         : size <= LARGEST_COPY && *copied + size <= MOST_COPIED_BYTES &&
                               !mirror_is_data(building->mirror, real);
    if (!(fits || text_ends_with(real, ".py")) || !tree_copy(real, own.text, &(Error){0}))
        return false;
    *copied += size;
    buffer_printf(&building->copies, "%s %s%c", tree_stamp(own.text).text, real, '\0');
    return true;
}

static bool add_entry(Building *building, const char *real, Error *error)
{
    Path own = mirrored(building->mirror, real), target = tree_link_target(real);
    struct stat about;
    if (*target.text && *target.text != '/') {
        bool ok = make_link(target.text, own.text, error);
        buffer_printf(&building->copies, "%s %s%c", tree_stamp(own.text).text, real, '\0');
        return ok;
    }
    if (path_is_folder(real) && admits_folder(building, real))
        return dictionary_add(&building->folders, real) != DICTIONARY_ABSENT || error_memory(error);
    return (lstat(real, &about) == 0 && S_ISREG(about.st_mode) &&
            try_copy(building, real, about.st_size)) ||
           make_link(real, own.text, error);
}

static bool add_folder(Building *building, const char *real, Error *error)
{
    Path own = mirrored(building->mirror, real);
    unlink(own.text); /* the link that open_way_to has made to the user's folder */
    bool ok = folder_make(own.text, error);
    buffer_printf(&building->copies, "folder %s%c", real, '\0');
    Dictionary names = names_in(real, SIZE_MAX);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = add_entry(building, path_join(real, names.words[i]).text, error);
    dictionary_free(&names);
    return ok;
}

static bool make_mirror(const Mirror *mirror, Error *error)
{
    Building building = {.mirror = mirror};
    bool ok = file_remove(mirror->root.text, error) &&
              open_way_to(mirror, mirror->folder.text, error) &&
              (dictionary_add(&building.folders, mirror->folder.text) != DICTIONARY_ABSENT ||
               error_memory(error));
    for (size_t i = 0; ok && i < building.folders.count; i++)
        ok = add_folder(&building, building.folders.words[i], error);
    ok = ok && (!building.copies.failed || error_memory(error)) &&
         file_replace(path_join(mirror->area.text, "copies").text, building.copies.data,
                      building.copies.length, FILE_ATOMIC, error);
    dictionary_free(&building.folders);
    buffer_free(&building.copies);
    return ok;
}

static bool bring_back_store(const Mirror *mirror, Error *error)
{
    Dictionary leaves = {0};
    bool ok = tree_leaves(mirror->store.text, &leaves, error);
    for (size_t i = 0; ok && i < leaves.count; i++) {
        Path real = mirror_real_path(mirror, leaves.words[i]);
        ok = open_way_to(mirror, real.text, error) &&
             tree_move(path_format("%s%s", mirror->store.text, leaves.words[i]).text,
                       mirrored(mirror, real.text).text, error);
    }
    dictionary_free(&leaves);
    return ok && file_remove(mirror->store.text, error);
}

/* The copies may come from folders that only the user can read. */
static bool make_area(const Mirror *mirror, Error *error)
{
    return folder_make(path_folder(mirror->area.text).text, error) &&
           (mkdir(mirror->area.text, 0700) == 0 || errno == EEXIST ||
            error_failed(error, "cannot make the folder %s: %s", mirror->area.text,
                         strerror(errno)));
}

bool mirror_build(const Mirror *mirror, const char *program, Path *working, Error *error)
{
    bool is_bound = text_among(path_name(program).text, BOUND_TO_FOLDER);
    *working = is_bound ? mirror->folder : mirrored(mirror, mirror->folder.text);
    return make_area(mirror, error) &&
           (is_bound || ((path_exists(path_join(mirror->area.text, "copies").text) ||
                          make_mirror(mirror, error)) &&
                         bring_back_store(mirror, error)));
}

/* The user's trust covers a command in one folder, so it is carried over to the new folder. */
bool mirror_set_working_folder(const Mirror *mirror, const char *folder, Error *error)
{
    Path path = path_join(mirror->run.text, RUN_COMMAND);
    json_t *stored = json_read_file(path.text, error);
    if (!stored)
        return false;
    Invocation invocation = {.words = json_object_get(stored, "command"),
                             .folder = path_format("%s", json_text_at(stored, "folder"))};
    bool is_trusted = invocation.words && invocation_check_trust(&invocation, false, &(Error){0});
    invocation.folder = path_format("%s", folder);
    json_object_set_new(stored, "folder", json_from_text(folder));
    bool ok = (!is_trusted || invocation_check_trust(&invocation, true, error)) &&
              json_write_private_file(path.text, stored, error);
    json_decref(stored);
    return ok;
}
