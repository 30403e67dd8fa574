#include "engine/hub/hub_cache.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/machine.h"

enum { COMMIT_DIGITS = 40, LONGEST_PLAIN = 96 };

/*
 * The folder in the variable `name`, followed by `within`; "" if it is unset. A leading "~" is
 * expanded, as in Python.
 */
static Path from_variable(const char *name, const char *within)
{
    const char *value = getenv(name), *home = getenv("HOME");
    if (!value || !*value)
        return (Path){""};
    if (home && text_starts_with(value, "~/"))
        return path_format("%s%s%s", home, value + 1, within);
    return path_format("%s%s", value, within);
}

Path hub_home(void)
{
    Path home = from_variable("HF_HOME", "");
    if (!*home.text)
        home = from_variable("XDG_CACHE_HOME", "/huggingface");
    return *home.text ? home : from_variable("HOME", "/.cache/huggingface");
}

bool hub_cache_locate(HubCache *cache, const char *name, Error *error)
{
    Path root = from_variable("HF_HUB_CACHE", ""), home = hub_home();
    if (!*root.text)
        root = from_variable("HUGGINGFACE_HUB_CACHE", "");
    if (!*root.text && !*home.text)
        return error_input(error, "there is no folder to keep %s in; set HF_HOME", name);
    if (!*root.text)
        root = path_join(home.text, "hub");
    const char *slash = strchr(name, '/');
    Path own = slash ? path_format("models--%.*s--%s", (int)(slash - name), name, slash + 1)
                     : path_format("models--%s", name);
    cache->folder = path_join(root.text, own.text);
    cache->locks = path_format("%s/.locks/%s", root.text, own.text);
    return true;
}

bool hub_is_commit(const char *text)
{
    return strspn(text, "0123456789abcdef") == COMMIT_DIGITS && !text[COMMIT_DIGITS];
}

bool hub_is_plain(const char *text)
{
    size_t length =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    return length > 0 && length <= LONGEST_PLAIN && !text[length] && !strchr(".-", text[0]) &&
           !strstr(text, "..");
}

Path hub_cache_snapshot(const HubCache *cache, const char *commit)
{
    return path_format("%s/snapshots/%s", cache->folder.text, commit);
}

Path hub_cache_blob(const HubCache *cache, const char *etag)
{
    return path_format("%s/blobs/%s", cache->folder.text, etag);
}

Path hub_cache_absence(const HubCache *cache, const char *commit, const char *file)
{
    return path_format("%s/.no_exist/%s/%s", cache->folder.text, commit, file);
}

Path hub_cache_private(const char *path)
{
    return path_format("%s.%s-%d.incomplete", path, machine_name().text, machine_thread_id());
}

Label hub_cache_commit(const HubCache *cache)
{
    Buffer text = {0};
    Error ignored;
    Label commit = {""};
    Path reference = path_join(cache->folder.text, "refs/main");
    if (file_read_from(reference.text, 0, sizeof commit.text, &text, &ignored) &&
        hub_is_commit(text_trim(text.data)))
        TEXT_COPY(commit.text, text_trim(text.data));
    buffer_free(&text);
    return commit;
}

/*
 * A temporary name among the blobs, where Python would not mistake a leftover for a reference or a
 * model's file.
 */
static Path staging(const HubCache *cache)
{
    return hub_cache_private(hub_cache_blob(cache, "staged").text);
}

static bool make_folders(const char *staged, const char *path, Error *error)
{
    return folder_make(path_folder(staged).text, error) &&
           folder_make(path_folder(path).text, error);
}

bool hub_cache_set_commit(const HubCache *cache, const char *commit, Error *error)
{
    Path staged = staging(cache), reference = path_join(cache->folder.text, "refs/main");
    return make_folders(staged.text, reference.text, error) &&
           file_replace(staged.text, commit, strlen(commit), FILE_DURABLE, error) &&
           file_rename(staged.text, reference.text, error);
}

bool hub_cache_link(const HubCache *cache, const char *commit, const char *file, const char *etag,
                    Error *error)
{
    Path staged = staging(cache), link = path_join(hub_cache_snapshot(cache, commit).text, file);
    const char *up = strchr(file, '/') ? "../" : ""; /* no file is more than one folder down */
    /* A file system without links gets a copy. */
    return make_folders(staged.text, link.text, error) &&
           (symlink(path_format("%s../../blobs/%s", up, etag).text, staged.text) == 0 ||
            file_copy(hub_cache_blob(cache, etag).text, staged.text, error)) &&
           file_rename(staged.text, link.text, error);
}
