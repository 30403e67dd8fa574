#include "engine/run/host/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/run/directory.h"
#include "engine/run/events.h"

enum { MOST_LOGS = 200 };           /* well within the limit on open files */
enum { SETTLE_MILLISECONDS = 300 }; /* for an `rm -r` to get through the folder */

static int open_folder(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void hold_log(RunFolder *folder, const char *name, int flags)
{
    size_t count = folder->logs.count;
    if (dictionary_find(&folder->logs, name) != DICTIONARY_ABSENT ||
        !RESERVE(folder->log_descriptors, folder->capacity, count + 1))
        return;
    int log = openat(folder->descriptor, name,
                     O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, 0666);
    folder->log_descriptors[count] = log;
    if (log >= 0 && dictionary_add(&folder->logs, name) == DICTIONARY_ABSENT)
        close(log);
}

void run_folder_hold_logs(RunFolder *folder)
{
    Listing listing = folder_list(folder->path.text);
    for (size_t i = listing.count; i-- > 0 && folder->logs.count < MOST_LOGS;)
        if (events_is_file_name(listing_name(&listing, i)))
            hold_log(folder, listing_name(&listing, i), 0);
    listing_free(&listing);
}

bool run_folder_take(RunFolder *folder, const char *run, Error *error)
{
    *folder = (RunFolder){.place = path_absolute(run), .descriptor = open_folder(run)};
    if (folder->descriptor < 0)
        return error_input(error, "cannot write in %s: %s", run, strerror(errno));
    folder->path = path_of_descriptor(folder->descriptor);
    if ((folder->lock = run_lock(run, error)) < 0) {
        close(folder->descriptor);
        return false;
    }
    hold_log(folder, RUN_LOG, O_CREAT);
    return true;
}

static bool are_one_file(int descriptor, const struct stat *other)
{
    struct stat about;
    return fstat(descriptor, &about) == 0 && about.st_dev == other->st_dev &&
           about.st_ino == other->st_ino;
}

/* Only these two errors mean that the file is gone. Others may pass, as when a file server
 * restarts. */
static bool is_gone(const RunFolder *folder, const char *name)
{
    return faccessat(folder->descriptor, name, F_OK, 0) != 0 &&
           (errno == ENOENT || errno == ESTALE);
}

static bool has_lock(const RunFolder *folder)
{
    struct stat named;
    return fstatat(folder->descriptor, RUN_LOCK, &named, 0) == 0
               ? are_one_file(folder->lock, &named)
               : !is_gone(folder, RUN_LOCK);
}

static bool is_whole(const RunFolder *folder)
{
    for (size_t i = 0; i < folder->logs.count; i++)
        if (is_gone(folder, folder->logs.words[i]))
            return false;
    return has_lock(folder);
}

static bool take_lock(RunFolder *folder, const char *run)
{
    int lock = run_lock(run, &(Error){0});
    if (lock < 0)
        return false;
    close(folder->lock);
    folder->lock = lock;
    return true;
}

/* Restores a deleted log from its open descriptor. If the disk has no room for the copy, the log
 * starts empty. */
static void put_back(const char *path, int held)
{
    file_copy(text_label("/proc/self/fd/%d", held).text, path, &(Error){0});
    int fresh = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    struct stat old;
    if (fresh < 0)
        return;
    /* A detached run prints into its log. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (fstat(held, &old) == 0 && are_one_file(stream, &old))
            dup2(fresh, stream);
    dup3(fresh, held, O_CLOEXEC);
    close(fresh);
}

static void put_logs_back(const RunFolder *folder, const char *run)
{
    for (size_t i = 0; i < folder->logs.count; i++) {
        Path path = path_join(run, folder->logs.words[i]);
        if (!path_exists(path.text))
            put_back(path.text, folder->log_descriptors[i]);
    }
}

/* Removes the files that the run wrote during an `rm -r`, which would otherwise be listed as a lost
 * run. */
static void clear_remains(const RunFolder *folder)
{
    static const char *const ours[] = {RUN_STATUS, RUN_LOG, RUN_SOCKET, RUN_LOCK};
    if (!has_lock(folder) && !is_gone(folder, RUN_LOCK))
        return; /* the folder belongs to another run by now */
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        unlinkat(folder->descriptor, ours[i], 0);
}

static bool make_beside(const char *place, Path *made)
{
    folder_make(path_folder(place).text, &(Error){0});
    for (int number = 1;; number++) {
        *made =
            path_format("%s-rescued%s", place, number > 1 ? text_label("-%d", number).text : "");
        if (mkdir(made->text, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return false;
    }
}

static bool replace(RunFolder *folder)
{
    Path made, spare = path_join(path_of_state("runs").text, path_name(folder->place.text).text);
    if (!make_beside(folder->place.text, &made) && !make_beside(spare.text, &made))
        return false;
    clear_remains(folder);
    int fresh = open_folder(made.text);
    bool ok = fresh >= 0 && take_lock(folder, made.text);
    if (ok) {
        put_logs_back(folder, made.text);
        dup3(fresh, folder->descriptor, O_CLOEXEC);
        folder->place = path_absolute(made.text);
    } else {
        rmdir(made.text);
    }
    if (fresh >= 0)
        close(fresh);
    return ok;
}

FolderChange run_folder_check(RunFolder *folder)
{
    if (is_whole(folder)) {
        Path place;
        if (!realpath(folder->path.text, place.text) || text_equal(place.text, folder->place.text))
            return FOLDER_SAME;
        folder->place = place;
        return FOLDER_RENAMED;
    }
    poll(NULL, 0, SETTLE_MILLISECONDS);
    bool has_settings = !is_gone(folder, RUN_JOURNAL) || !is_gone(folder, RUN_COMMAND) ||
                        !is_gone(folder, RUN_SWEEP);
    if (!has_settings || !(has_lock(folder) || take_lock(folder, folder->path.text)))
        return replace(folder) ? FOLDER_REPLACED : FOLDER_SAME;
    put_logs_back(folder, folder->path.text);
    return FOLDER_REPAIRED;
}

void run_folder_release(RunFolder *folder)
{
    for (size_t i = 0; i < folder->logs.count; i++)
        close(folder->log_descriptors[i]);
    free(folder->log_descriptors);
    dictionary_free(&folder->logs);
    close(folder->lock);
    close(folder->descriptor);
}
