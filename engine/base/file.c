#include "engine/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "engine/base/file_stream.h"
#include "engine/base/number.h"

static bool cannot_read(const char *path, Error *error)
{
    return error_input(error, "cannot read %s: %s", path, strerror(errno));
}

static bool cannot(const char *verb, const char *path, Error *error)
{
    return error_failed(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool file_read(const char *path, size_t limit, Buffer *contents, Error *error)
{
    FileStream stream;
    bool ok = file_stream_open(&stream, path, error) &&
              file_stream_read_rest(&stream, limit, contents, error);
    file_stream_close(&stream);
    return ok;
}

/* Opens a regular file, without blocking should `path` be a pipe. */
static int open_regular(const char *path, uint64_t *size, Error *error)
{
    struct stat about;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        cannot_read(path, error);
        return -1;
    }
    if (fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode)) {
        error_set(error, ERROR_INPUT, "cannot read %s: not a regular file", path);
        close(descriptor);
        return -1;
    }
    *size = (uint64_t)about.st_size;
    return descriptor;
}

bool file_read_from(const char *path, uint64_t offset, size_t limit, Buffer *contents, Error *error)
{
    uint64_t size;
    int descriptor = open_regular(path, &size, error);
    if (descriptor < 0)
        return false;
    size_t before = contents->length, wanted = size > offset ? MIN(size - offset, limit) : 0;
    char *room = buffer_extend(contents, wanted);
    ssize_t got = room ? pread(descriptor, room, wanted, (off_t)offset) : -1;
    bool ok = got >= 0 || cannot_read(path, error);
    buffer_truncate(contents, before + (size_t)MAX(got, 0));
    close(descriptor);
    return ok;
}

bool file_map(const char *path, Mapping *mapping, Error *error)
{
    *mapping = (Mapping){0};
    uint64_t size;
    int descriptor = open_regular(path, &size, error);
    if (descriptor < 0)
        return false;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    bool ok = bytes != MAP_FAILED || cannot_read(path, error);
    close(descriptor);
    if (ok)
        *mapping = (Mapping){bytes, size};
    return ok;
}

void file_unmap(Mapping *mapping)
{
    if (mapping->bytes)
        munmap((void *)mapping->bytes, mapping->size);
    *mapping = (Mapping){0};
}

enum { FOR_ANYONE = 0666, FOR_OWNER = 0600 };

static bool open_to_write(File *file, const char *path, const char *actual, int flags, mode_t mode,
                          Error *error)
{
    *file = (File){.path = path_format("%s", path)};
    file->descriptor = open(actual, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, mode);
    file->open = file->descriptor >= 0;
    return file->open || cannot("write", path, error);
}

bool file_open(File *file, const char *path, Error *error)
{
    if (!open_to_write(file, path, path, 0, FOR_ANYONE, error))
        return false;
    off_t end = lseek(file->descriptor, 0, SEEK_END);
    file->size = (uint64_t)MAX(end, 0);
    return true;
}

bool file_write_at(File *file, uint64_t offset, const void *bytes, size_t length, Error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = pwrite(file->descriptor, (const char *)bytes + done, length - done,
                               (off_t)(offset + done));
        if (wrote < 0 && errno != EINTR)
            return cannot("write", file->path.text, error);
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

bool file_write(File *file, const void *bytes, size_t length, Error *error)
{
    if (file_write_at(file, file->size, bytes, length, error)) {
        file->size += length;
        return true;
    }
    /* If the truncation fails too, the next write still overwrites the partial one. */
    int ignored = ftruncate(file->descriptor, (off_t)file->size);
    (void)ignored;
    return false;
}

bool file_lock(File *file, const char *path, Error *error)
{
    if (!file_open(file, path, error))
        return false;
    /* On a file system with no locks, the work goes ahead without one. */
    while (flock(file->descriptor, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return true;
}

bool file_sync(File *file, Error *error)
{
    return fsync(file->descriptor) == 0 || cannot("write", file->path.text, error);
}

void file_close(File *file)
{
    if (file->open)
        close(file->descriptor);
    file->open = false;
}

static Path temporary_for(const char *path)
{
    return path_format("%s.tmp", path);
}

bool file_begin_replace(File *file, const char *path, Error *error)
{
    return open_to_write(file, path, temporary_for(path).text, O_TRUNC, FOR_ANYONE, error);
}

bool file_commit(File *file, Durability durability, Error *error)
{
    const char *path = file->path.text;
    bool ok = durability == FILE_ATOMIC || file_sync(file, error);
    if (ok) {
        file->open = false;
        ok = close(file->descriptor) == 0 || cannot("write", path, error);
    }
    if (!ok || !file_rename(temporary_for(path).text, path, error)) {
        file_abandon(file);
        return false;
    }
    return durability == FILE_ATOMIC || folder_sync(path_folder(path).text, error);
}

void file_abandon(File *file)
{
    file_close(file);
    unlink(temporary_for(file->path.text).text);
}

static bool write_and_commit(File *file, const void *bytes, size_t length, Durability durability,
                             Error *error)
{
    if (file_write(file, bytes, length, error))
        return file_commit(file, durability, error);
    file_abandon(file);
    return false;
}

bool file_replace(const char *path, const void *bytes, size_t length, Durability durability,
                  Error *error)
{
    File file;
    return file_begin_replace(&file, path, error) &&
           write_and_commit(&file, bytes, length, durability, error);
}

bool file_replace_private(const char *path, const void *bytes, size_t length, Error *error)
{
    File file;
    Path temporary = temporary_for(path);
    /* A temporary file that a crash left behind may be readable by others. */
    unlink(temporary.text);
    return open_to_write(&file, path, temporary.text, O_EXCL, FOR_OWNER, error) &&
           write_and_commit(&file, bytes, length, FILE_DURABLE, error);
}

bool file_append(const char *path, const char *text, Error *error)
{
    File file;
    bool ok = open_to_write(&file, path, path, O_APPEND | O_NONBLOCK, FOR_ANYONE, error) &&
              file_write_at(&file, 0, text, strlen(text), error);
    file_close(&file);
    return ok;
}

bool file_copy(const char *from, const char *to, Error *error)
{
    Mapping mapping;
    bool ok = file_map(from, &mapping, error) &&
              file_replace(to, mapping.bytes, mapping.size, FILE_DURABLE, error);
    file_unmap(&mapping);
    return ok;
}

bool file_rename(const char *from, const char *to, Error *error)
{
    return rename(from, to) == 0 || cannot("write", to, error);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about, (void)type, (void)walk;
    return remove(path);
}

bool file_remove(const char *path, Error *error)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 || errno == ENOENT ||
           cannot("remove", path, error);
}

bool folder_make(const char *path, Error *error)
{
    Path partial = path_format("%s/", path);
    for (char *slash = partial.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!path_is_folder(partial.text) && mkdir(partial.text, 0777) != 0 &&
            (errno != EEXIST || !path_is_folder(partial.text)))
            return cannot("make the folder", partial.text, error);
    }
    return true;
}

bool folder_make_temporary(const char *prefix, Path *folder, Error *error)
{
    const char *root = getenv("TMPDIR");
    *folder = path_absolute(
        path_join(root && *root ? root : "/tmp", text_label("%s-XXXXXX", prefix).text).text);
    return mkdtemp(folder->text) ||
           error_failed(error, "cannot make %s: %s", folder->text, strerror(errno));
}

bool folder_is_vacant(const char *path)
{
    Listing listing = folder_list(path);
    size_t count = listing.count;
    listing_free(&listing);
    return !count && (!path_exists(path) || path_is_folder(path));
}

bool folder_sync(const char *path, Error *error)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return cannot("write", path, error);
    /* Some network file systems cannot sync a folder, and say so with EINVAL. */
    bool ok = fsync(descriptor) == 0 || errno == EINVAL || cannot("write", path, error);
    close(descriptor);
    return ok;
}

double file_time(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0
               ? (double)about.st_mtim.tv_sec + (double)about.st_mtim.tv_nsec * 1e-9
               : NAN;
}

double folder_room(const char *path)
{
    struct statvfs about;
    if (statvfs(path, &about) != 0 || about.f_blocks == 0)
        return INFINITY;
    return (double)about.f_bavail * (double)about.f_frsize;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_within(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static Listing list_chosen(const char *path, int (*is_chosen)(const struct dirent *entry))
{
    Listing listing = {0};
    int count = scandir(path, &listing.entries, is_chosen, versionsort);
    listing.count = (size_t)MAX(count, 0);
    return listing;
}

Listing folder_list(const char *path)
{
    return list_chosen(path, is_visible);
}

Listing folder_list_all(const char *path)
{
    return list_chosen(path, is_within);
}

const char *listing_name(const Listing *listing, size_t index)
{
    return listing->entries[index]->d_name;
}

void listing_free(Listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
    *listing = (Listing){0};
}
