#include "engine/run/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/run/list/ledger.h"

#define TIME_SHAPE "0000-00-00 00:00:00  "

const char *run_root(void)
{
    const char *root = getenv("STOKER_RUNS");
    return root && *root ? root : "runs";
}

static bool create_wanted(const char *path, Error *error)
{
    if (run_exists(path))
        return error_input(error, "%s already holds a run; name another folder", path);
    if (!folder_is_vacant(path))
        return error_input(error, "%s already exists and is not an empty folder; name another",
                           path);
    return folder_make(path, error);
}

/* If `name` is `before`, a number, and then `after`, returns that number; otherwise -1. */
static int64_t number_between(const char *name, const char *before, const char *after)
{
    if (!text_starts_with(name, before))
        return -1;
    const char *digits = name + strlen(before);
    size_t length = strspn(digits, "0123456789");
    return length > 0 && length < 16 && text_equal(digits + length, after)
               ? strtoll(digits, NULL, 10)
               : -1;
}

static bool create_numbered(Path *run, const char *name, Error *error)
{
    if (!folder_make(run_root(), error))
        return false;
    Label start = text_label("%s-", name);
    Listing listing = folder_list(run_root());
    int64_t number = 0;
    for (size_t i = 0; i < listing.count; i++)
        number = MAX(number, number_between(listing_name(&listing, i), start.text, ""));
    listing_free(&listing);
    do {
        *run = path_join(run_root(), path_format("%s%" PRId64, start.text, ++number).text);
        if (mkdir(run->text, 0777) == 0)
            return true;
    } while (errno == EEXIST);
    return error_input(error, "cannot make the folder %s: %s", run->text, strerror(errno));
}

bool run_create(Path *run, const char *wanted, const char *name, Error *error)
{
    if (wanted)
        *run = path_format("%s", wanted);
    if (!(wanted ? create_wanted(wanted, error) : create_numbered(run, name, error))) {
        error->kind = ERROR_INPUT;
        return false;
    }
    /* A trial is found through its sweep. */
    if (!run_is_sweep(path_folder(run->text).text))
        ledger_add(run_root(), run->text);
    return true;
}

bool run_record_origin(const char *run, const char *origin, Error *error)
{
    Path whole = path_absolute(origin);
    return file_replace(path_join(run, RUN_ORIGIN).text, whole.text, strlen(whole.text),
                        FILE_ATOMIC, error);
}

/* This is an open file description lock, so a thread that tests it cannot release it by
 * accident. */
int run_lock(const char *run, Error *error)
{
    int lock = open(path_join(run, RUN_LOCK).text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0) {
        error_set(error, ERROR_INPUT, "cannot write in %s: %s", run, strerror(errno));
        return -1;
    }
    /* Any other failure means that the file system has no locks. A recent status then marks a live
     * run. */
    if (fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
        (errno != EAGAIN && errno != EACCES))
        return lock;
    close(lock);
    error_set(error, ERROR_INPUT,
              "%s is in use by another process; watch it with `stoker attach %s`", run, run);
    return -1;
}

/* Whether another process holds a lock on the run's file `name` that conflicts with `type`. */
static bool is_held(const char *run, const char *name, short type)
{
    int lock = open(path_join(run, name).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (lock < 0)
        return false;
    struct flock holder = {.l_type = type};
    bool held = fcntl(lock, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(lock);
    return held;
}

bool run_is_locked(const char *run)
{
    return is_held(run, RUN_LOCK, F_RDLCK);
}

bool run_has_relay(const char *run)
{
    return is_held(run, RUN_OUTPUT, F_WRLCK);
}

void run_log(const char *run, const char *format, ...)
{
    char text[16384], stamp[sizeof TIME_SHAPE];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S  ", localtime_r(&now, &(struct tm){0}));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char printable[2048];
        text_printable(printable, sizeof printable, line);
        secrets_mask_line(printable, sizeof printable);
        if (*line)
            file_append(path_join(run, RUN_LOG).text, path_format("%s%s\n", stamp, printable).text,
                        &(Error){0});
    }
}

const char *run_log_message(const char *line)
{
    size_t length = strlen(TIME_SHAPE);
    return strspn(line, "0123456789-: ") >= length && line[4] == '-' ? line + length : line;
}

CheckpointList run_checkpoints(const char *run)
{
    Listing listing = folder_list(path_join(run, RUN_CHECKPOINTS).text);
    CheckpointList list = {calloc(listing.count + 1, sizeof(int64_t)), 0};
    for (size_t i = 0; list.steps && i < listing.count; i++) {
        int64_t step = number_between(listing_name(&listing, i), "step-", ".safetensors");
        if (step >= 0)
            list.steps[list.count++] = step;
    }
    listing_free(&listing);
    return list;
}

Path run_checkpoint_path(const char *run, int64_t step)
{
    return path_join(run, text_label(RUN_CHECKPOINTS "/step-%" PRId64 ".safetensors", step).text);
}

Path run_checkpoint_folder(const char *run, int64_t step)
{
    return path_join(run, text_label(RUN_CHECKPOINTS "/step-%" PRId64, step).text);
}

Path run_checkpoint_shards(const char *run, int64_t step)
{
    return path_format("%s.shards", run_checkpoint_folder(run, step).text);
}

static bool move_into(const char *folder, const char *path, Error *error)
{
    return !path_exists(path) ||
           (folder_make(folder, error) &&
            file_rename(path, path_join(folder, path_name(path).text).text, error));
}

bool run_set_checkpoints_aside(const char *run, int64_t step, const char *name, Error *error)
{
    Path folder = path_join(run, RUN_CHECKPOINTS), aside;
    int number = 0;
    do
        aside = path_format("%s/%s-%d", folder.text, name, ++number);
    while (path_exists(aside.text));

    /* Moves the newest first, so that a kill in between leaves no gap in the checkpoints. */
    CheckpointList list = run_checkpoints(run);
    bool ok = true;
    for (size_t i = list.count; ok && i-- > 0 && list.steps[i] > step;)
        ok = move_into(aside.text, run_checkpoint_path(run, list.steps[i]).text, error) &&
             move_into(aside.text, run_checkpoint_folder(run, list.steps[i]).text, error) &&
             move_into(aside.text, run_checkpoint_shards(run, list.steps[i]).text, error);
    free(list.steps);
    return ok && (!path_is_folder(folder.text) || folder_sync(folder.text, error));
}
