#include "engine/base/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/text.h"

#define HIDDEN_START ".stoker-partial-"
#define LOCK "lock"

static bool is_taken(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0;
}

static bool check_vacancy(const Staging *staging, Error *error)
{
    const char *path = staging->destination.text;
    if (!is_taken(path) || (staging->is_folder && path_is_folder(path) && folder_is_vacant(path)))
        return true;
    return error_input(error, "%s is in the way; %s", path,
                       staging->is_folder ? "name a new or an empty folder"
                                          : "name a new file, or delete that one");
}

static bool cannot_write(const Staging *staging, Error *error)
{
    return error_failed(error, "cannot write %s: %s", staging->destination.text, strerror(errno));
}

/* Deletes the hidden folders of processes that were killed. */
static void clear_abandoned(const char *folder)
{
    Listing listing = folder_list_all(folder);
    for (size_t i = 0; i < listing.count; i++) {
        if (!text_starts_with(listing_name(&listing, i), HIDDEN_START))
            continue;
        Path hidden = path_join(folder, listing_name(&listing, i));
        int lock = open(path_join(hidden.text, LOCK).text, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        bool abandoned = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
        if (lock >= 0)
            close(lock);
        if (abandoned)
            file_remove(hidden.text, &(Error){0});
    }
    listing_free(&listing);
}

/* A folder that exists, and is on the file system that the destination will be on. */
static Path nearest_folder(const Staging *staging)
{
    Path folder = staging->destination;
    if (!staging->is_folder)
        return path_folder(folder.text);
    while (!path_exists(folder.text) && !text_among(folder.text, ".|/"))
        folder = path_folder(folder.text);
    return folder;
}

bool staging_open(Staging *staging, const char *destination, bool is_folder, Error *error)
{
    *staging = (Staging){.destination = path_format("%s", destination), .is_folder = is_folder};
    if (!check_vacancy(staging, error))
        return false;
    Path folder = nearest_folder(staging), hidden = path_join(folder.text, HIDDEN_START "XXXXXX");
    clear_abandoned(folder.text);
    if (!mkdtemp(hidden.text))
        return cannot_write(staging, error);
    staging->hidden = hidden;
    staging->path = path_join(hidden.text, "new");
    /* The lock file is renamed into place only after it is locked, so it never looks abandoned. */
    Path unnamed = path_join(hidden.text, LOCK ".tmp");
    return file_lock(&staging->lock, unnamed.text, error) &&
           file_rename(unnamed.text, path_join(hidden.text, LOCK).text, error) &&
           (!is_folder || folder_make(staging->path.text, error));
}

/* NFS lacks RENAME_NOREPLACE but has hard links. A few file systems have neither. */
static bool move_to_free_name(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
        (errno != EEXIST && link(from, to) == 0))
        return true;
    return !is_taken(to) && rename(from, to) == 0;
}

/*
 * Fills the user's empty folder instead of replacing it, since it may be a mount point or someone's
 * working folder.
 */
static bool move_contents(const Staging *staging)
{
    const char *from = staging->path.text, *to = staging->destination.text;
    int turn = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(turn, LOCK_EX);
    Listing listing = folder_list(from);
    size_t moved = 0;
    bool ok = folder_is_vacant(to);
    for (; ok && moved < listing.count; moved += ok)
        ok = move_to_free_name(path_join(from, listing_name(&listing, moved)).text,
                               path_join(to, listing_name(&listing, moved)).text);
    int failure = errno;
    while (!ok && moved > 0)
        file_remove(path_join(to, listing_name(&listing, --moved)).text, &(Error){0});
    listing_free(&listing);
    if (turn >= 0)
        close(turn);
    errno = failure;
    return ok;
}

bool staging_publish(Staging *staging, Error *error)
{
    const char *destination = staging->destination.text;
    bool fills = staging->is_folder && path_is_folder(destination);
    Path folder = fills ? staging->destination : path_folder(destination);
    if (!folder_make(folder.text, error))
        return false;
    if (fills ? move_contents(staging) : move_to_free_name(staging->path.text, destination))
        return folder_sync(folder.text, error);
    cannot_write(staging, error);
    check_vacancy(staging, error);
    return false;
}

void staging_reword(const Staging *staging, Error *error)
{
    const Error given = *error;
    const char *at = *staging->path.text ? strstr(given.message, staging->path.text) : NULL;
    if (at)
        error_set(error, given.kind, "%.*s%s%s", (int)(at - given.message), given.message,
                  staging->destination.text, at + strlen(staging->path.text));
}

void staging_close(Staging *staging)
{
    file_close(&staging->lock);
    if (*staging->hidden.text)
        file_remove(staging->hidden.text, &(Error){0});
}
