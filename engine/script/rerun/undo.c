#include "engine/script/rerun/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/text.h"
#include "engine/base/tree.h"
#include "engine/formats/run_files.h"

enum { MOST_LIST_BYTES = 1 << 28, NANOSECONDS = 1000000000 };

static Path undo_folder(const char *run)
{
    return path_join(run, RUN_RESUME "/undo");
}

bool undo_begin(const char *run, Error *error)
{
    return folder_make(undo_folder(run).text, error);
}

static bool put_back(const char *copy, const char *path, Error *error)
{
    Dictionary leaves = {0};
    bool ok = tree_leaves(copy, &leaves, error);
    for (size_t i = 0; ok && i < leaves.count; i++)
        ok = tree_move(path_format("%s%s", copy, leaves.words[i]).text,
                       path_format("%s%s", path, leaves.words[i]).text, error);
    dictionary_free(&leaves);
    return ok;
}

static bool cut_back(const char *path, int64_t size, int64_t time, Error *error)
{
    struct stat about;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {time / NANOSECONDS, time % NANOSECONDS}};
    if (stat(path, &about) != 0 || about.st_size <= size)
        return true;
    if (truncate(path, size) != 0)
        return error_failed(error, "cannot cut %s back: %s", path, strerror(errno));
    utimensat(AT_FDCWD, path, times, 0);
    return true;
}

static bool undo_record(const char *folder, size_t number, char *record, Error *error)
{
    const char *kind = strsep(&record, " "), *size = strsep(&record, " "),
               *time = strsep(&record, " "), *path = record;
    if (!path || *path != '/')
        return true;
    if (text_equal(kind, "kept"))
        return put_back(path_format("%s/%zu", folder, number).text, path, error);
    if (text_equal(kind, "size"))
        return cut_back(path, strtoll(size, NULL, 10), strtoll(time, NULL, 10), error);
    if (text_equal(kind, "new"))
        return file_remove(path, error);
    return folder_make(path, error);
}

/* The list is cut after each record, so that none is undone twice. */
bool undo_apply(const char *run, Error *error)
{
    Path folder = undo_folder(run), list = path_join(folder.text, "list");
    Buffer text = {0};
    bool ok =
        !path_exists(list.text) || file_read_from(list.text, 0, MOST_LIST_BYTES, &text, error);
    size_t count = 0, end = 0;
    for (size_t i = 0; i < text.length; i++) {
        count += !text.data[i];
        end = text.data[i] ? end : i + 1;
    }
    while (ok && count-- > 0) {
        const char *before = memrchr(text.data, '\0', end - 1);
        end = before ? (size_t)(before + 1 - text.data) : 0;
        ok = undo_record(folder.text, count, text.data + end, error) &&
             (truncate(list.text, (off_t)end) == 0 ||
              error_failed(error, "cannot write %s: %s", list.text, strerror(errno)));
    }
    buffer_free(&text);
    return ok ? file_remove(folder.text, error)
              : error_within(error, "the script's earlier files are in %s, and cannot be put back",
                             path_absolute(folder.text).text);
}
