#include "engine/base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 30 };

bool tree_leaves(const char *root, Dictionary *leaves, Error *error)
{
    FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool ok = walk || error_memory(error), is_empty = false;
    for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (kind == FTS_F || kind == FTS_SL || (kind == FTS_DP && is_empty && entry->fts_level))
            ok = dictionary_add(leaves, entry->fts_path + strlen(root)) != DICTIONARY_ABSENT ||
                 error_memory(error);
        else if ((kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) &&
                 entry->fts_errno != ENOENT)
            ok = error_failed(error, "cannot read %s: %s", entry->fts_path,
                              strerror(entry->fts_errno));
        is_empty = kind == FTS_D;
    }
    if (walk)
        fts_close(walk);
    return ok;
}

Label tree_stamp(const char *path)
{
    struct stat about;
    if (lstat(path, &about) != 0)
        return (Label){""};
    if (S_ISDIR(about.st_mode))
        return (Label){"folder"};
    return text_label("%lld:%lld.%ld", (long long)about.st_size, (long long)about.st_mtim.tv_sec,
                      about.st_mtim.tv_nsec);
}

Path tree_link_target(const char *path)
{
    Path target;
    ssize_t length = readlink(path, target.text, sizeof target.text - 1);
    target.text[MAX(length, 0)] = '\0';
    return target;
}

bool tree_same(const char *a, const char *b)
{
    struct stat first, second;
    if (lstat(a, &first) != 0 || lstat(b, &second) != 0)
        return false;
    if (S_ISDIR(first.st_mode))
        return path_is_folder(b);
    if (S_ISLNK(first.st_mode))
        return text_equal(tree_link_target(a).text, tree_link_target(b).text);
    if (!S_ISREG(second.st_mode) || first.st_size != second.st_size)
        return false;
    if (!first.st_size || (first.st_dev == second.st_dev && first.st_ino == second.st_ino))
        return true;
    Mapping one = {0}, other = {0};
    bool same = file_map(a, &one, &(Error){0}) && file_map(b, &other, &(Error){0}) &&
                one.size == other.size && memcmp(one.bytes, other.bytes, one.size) == 0;
    file_unmap(&one);
    file_unmap(&other);
    return same;
}

/* copy_file_range shares the blocks where the file system can, but does not cross file systems. */
static bool copy_bytes(int from, int to)
{
    ssize_t length;
    while ((length = copy_file_range(from, NULL, to, NULL, CHUNK_BYTES, 0)) > 0)
        continue;
    while (length != 0 && (length = sendfile(to, from, NULL, CHUNK_BYTES)) > 0)
        continue;
    return length == 0;
}

static bool copy_file(const char *from, const char *to, const struct stat *about)
{
    int source = open(from, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    int copy =
        source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, about->st_mode & 0777);
    bool ok = copy >= 0 && copy_bytes(source, copy);
    if (ok)
        futimens(copy, (struct timespec[]){about->st_atim, about->st_mtim});
    if (source >= 0)
        close(source);
    return copy >= 0 && close(copy) == 0 && ok;
}

bool tree_copy(const char *from, const char *to, Error *error)
{
    struct stat about;
    if (lstat(from, &about) != 0)
        return error_failed(error, "cannot read %s: %s", from, strerror(errno));
    if (S_ISDIR(about.st_mode))
        return folder_make(to, error);
    Path folder = path_folder(to),
         temporary = path_format("%s/.stoker-copy-%d", folder.text, (int)getpid());
    if (!path_is_folder(folder.text) && !folder_make(folder.text, error))
        return false;
    unlink(temporary.text);
    if ((S_ISLNK(about.st_mode) ? symlink(tree_link_target(from).text, temporary.text) == 0
                                : copy_file(from, temporary.text, &about)) &&
        rename(temporary.text, to) == 0)
        return true;
    error_set(error, ERROR_FAILED, "cannot copy %s to %s: %s", from, to, strerror(errno));
    unlink(temporary.text);
    return false;
}

bool tree_move(const char *from, const char *to, Error *error)
{
    return folder_make(path_folder(to).text, error) &&
           (rename(from, to) == 0 || (tree_copy(from, to, error) && file_remove(from, error)));
}

bool tree_read_list(const char *path, Dictionary *texts, Error *error)
{
    Buffer list = {0};
    bool ok = !path_exists(path) || file_read(path, CHUNK_BYTES, &list, error);
    /* A text with no terminator was cut short by a kill. */
    for (size_t at = 0; ok && at < list.length && memchr(list.data + at, 0, list.length - at);
         at += strlen(list.data + at) + 1)
        ok = dictionary_add(texts, list.data + at) != DICTIONARY_ABSENT || error_memory(error);
    buffer_free(&list);
    return ok;
}
