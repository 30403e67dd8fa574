/* Fails each system call of a save in turn. Linked with --wrap, so the I/O layer is as it ships. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/run/control/command.h"
#include "engine/run/directory.h"
#include "engine/run/read/history.h"
#include "engine/stoker.h"
#include "engine/train/state/checkpoint.h"
#include "t/support/rig.h"
#include "t/support/test.h"

enum { SHORT_WRITE = -1, STEPS = 6, TROUBLED_STEP = 4 };

/* Thread-local, so that only the worker thread sees faults, not the service thread. */
static _Thread_local struct {
    bool armed, struck;
    int calls_left, kind;
} fault;

static bool strikes(void)
{
    if (!fault.armed || fault.calls_left-- != 0)
        return false;
    errno = fault.kind == SHORT_WRITE ? ENOSPC : fault.kind;
    return fault.struck = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_open(const char *path, int flags, ...),
    __wrap_open(const char *path, int flags, mode_t mode);
ssize_t __real_pwrite(int file, const void *bytes, size_t length, off_t at),
    __wrap_pwrite(int file, const void *bytes, size_t length, off_t at);
int __real_fsync(int file), __wrap_fsync(int file), __real_close(int file), __wrap_close(int file);
int __real_rename(const char *from, const char *to),
    __wrap_rename(const char *from, const char *to);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return strikes() ? -1 : __real_open(path, flags, mode);
}

/* A short write takes half, and the next call finds the disk full. */
ssize_t __wrap_pwrite(int file, const void *bytes, size_t length, off_t at)
{
    if (!strikes())
        return __real_pwrite(file, bytes, length, at);
    if (fault.kind != SHORT_WRITE)
        return -1;
    fault.kind = ENOSPC;
    fault.calls_left = 0;
    return __real_pwrite(file, bytes, length / 2, at);
}

int __wrap_fsync(int file)
{
    return strikes() ? -1 : __real_fsync(file);
}

int __wrap_close(int file)
{
    int status = __real_close(file);
    return strikes() ? -1 : status;
}

int __wrap_rename(const char *from, const char *to)
{
    return strikes() ? -1 : __real_rename(from, to);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static size_t refused_saves;

/* Right after the failed save, checks for a valid checkpoint and no half-written files. */
static void inspect(const char *folder)
{
    Checkpoint checkpoint = {0};
    Buffer warnings = {0};
    SUCCEEDS(checkpoint_open(&checkpoint, folder, FROM_NEWEST, &warnings, &error));
    assert_true(!warnings.length &&
                (checkpoint.progress.step == 2 || checkpoint.progress.step == TROUBLED_STEP));
    assert_false(
        path_exists(path_format("%s.tmp", run_checkpoint_path(folder, TROUBLED_STEP).text).text));
    if (checkpoint.progress.step == 2) {
        refused_saves++;
        SUCCEEDS(file_read(path_join(folder, RUN_LOG).text, 1 << 20, &warnings, &error));
        CONTAINS(warnings.data, "no checkpoint was saved");
    }
    buffer_free(&warnings);
    checkpoint_close(&checkpoint);
}

static void arm(void *context, StokerRun *run, StokerEvent event)
{
    (void)context;
    fault.armed = stoker_step(run) == TROUBLED_STEP && event == STOKER_BEFORE_CHECKPOINT;
    if (stoker_step(run) == TROUBLED_STEP && event == STOKER_BEFORE_BATCH)
        inspect(stoker_folder(run));
}

/* Returns the model's bytes. */
static Buffer train(void)
{
    StokerRun *run = stoker_new();
    SUCCEEDS(file_remove("run", &error));
    assert_int_equal(
        stoker_read_recipe(run, "r.cfg") || stoker_use_device(run, "cpu", 1) ||
            stoker_on(run, STOKER_BEFORE_CHECKPOINT | STOKER_BEFORE_BATCH, 0, 0, arm, NULL) ||
            stoker_train(run, "run"),
        0);
    stoker_free(run);
    History history = {.reader.folder = {"run"}};
    while (history_poll(&history))
        continue;
    assert_true(history_find(&history, "train/loss")->line.count == STEPS &&
                !history.reader.troubles);
    history_free(&history);
    assert_true(path_exists(run_checkpoint_path("run", STEPS).text));
    Buffer model = {0};
    SUCCEEDS(file_read("run/" RUN_MODEL, 1 << 20, &model, &error));
    return model;
}

TEST(any_failed_call_of_a_save_loses_nothing)
{
    static const int kinds[] = {ENOSPC, EIO, SHORT_WRITE};
    rig_write_table("t.csv", 60);
    test_write(
        "r.cfg",
        "data = { train = \"t.csv\"; target = \"y\"; }; model = { hidden = []; }; optimizer = { "
        "kind = \"sgd\"; };"
        "train = { max_steps = 6; batch_size = 4; }; checkpoint = { every = 2; keep = 1; };");
    fault.calls_left = -1;
    Buffer unharmed = train();
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        int call = 0;
        refused_saves = 0;
        do {
            fault.struck = false;
            fault.kind = kinds[kind];
            fault.calls_left = call++;
            Buffer model = train();
            assert_int_equal(model.length, unharmed.length);
            assert_memory_equal(model.data, unharmed.data, model.length);
            buffer_free(&model);
        } while (fault.struck);
        print_message("# %d calls failed in turn, and %zu saves were refused\n", call - 1,
                      refused_saves);
        assert_true(refused_saves >= 10);
    }
    buffer_free(&unharmed);
}

RUN_TESTS(CASE(any_failed_call_of_a_save_loses_nothing))
