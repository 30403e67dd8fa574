#include "src/sweep/slots.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/backend/gpu.h"
#include "engine/base/machine.h"
#include "engine/base/process.h"
#include "src/sweep/worker.h"

enum { USUAL_SLURM_JOBS = 16 };
#define SLURM_SECONDS 1.0

/* One thread per trial gives the most trials an hour, because the threads of one trial wait for
 * each other. */
static int usual_jobs(const Slots *slots, bool of_script)
{
    if (slots->by_slurm)
        return USUAL_SLURM_JOBS;
    if (slots->gpus)
        return slots->gpus;
    bool has_one_gpu = text_starts_with(slots->device.text, "cuda") ||
                       (of_script && gpu_is_likely() && !text_equal(slots->device.text, "cpu"));
    return has_one_gpu ? 1 : MAX(1, machine_processors() / MAX(slots->threads, 1));
}

bool slots_open(Slots *slots, const Sweep *sweep, json_t *plan, const char *device, int jobs,
                int threads, Error *error)
{
    const json_t *planned = json_object_get(plan, "threads");
    *slots = (Slots){sweep, .by_slurm = text_equal(json_text_at(plan, "launcher"), "slurm"),
                     .device = text_label("%s", device),
                     .threads = planned ? (int)CLAMP(json_integer_value(planned), 0, MOST_THREADS)
                                        : threads};
    if (slots->by_slurm && !slurm_check(error))
        return false;
    if (!slots->by_slurm && text_among(device, "auto|cuda") && gpu_is_likely())
        slots->gpus = gpu_count(&(Error){0});
    slots->fits_memory = !jobs && !slots->by_slurm &&
                         (!planned || json_is_true(json_object_get(plan, "fits_memory")));
    if (!jobs)
        jobs = planned
                   ? (int)CLAMP(json_integer_value(json_object_get(plan, "jobs")), 1, MOST_THREADS)
                   : usual_jobs(slots, json_object_get(plan, "command"));
    size_t count = CLAMP((size_t)jobs, 1, json_array_size(json_object_get(plan, "trials")));
    /* A built-in trial keeps its number of threads, because its results depend on it. */
    slots->shares_cores = planned
                              ? json_is_true(json_object_get(plan, "shares_cores"))
                              : !threads && !slots->by_slurm && json_object_get(plan, "command");
    if (!slots->threads && !slots->by_slurm)
        slots->threads = MAX(1, machine_processors() / (int)MAX(count, 1));
    if (!planned)
        json_object_update_new(plan, json_pack("{si si sb sb}", "threads", slots->threads, "jobs",
                                               (int)count, "fits_memory", slots->fits_memory,
                                               "shares_cores", slots->shares_cores));
    slots->items = memory_array(count, sizeof(Slot), error);
    slots->count = slots->allowed = slots->items ? count : 0;
    return slots->items;
}

static void end_worker(Slot *slot)
{
    if (!slot->pid)
        return;
    close(slot->socket);
    waitpid(slot->pid, NULL, 0);
    slot->pid = 0;
}

void slots_close(Slots *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        end_worker(&slots->items[i]);
        buffer_free(&slots->items[i].answer);
    }
    free(slots->items);
    slots->items = NULL;
    slots->count = 0;
}

void slots_allow(Slots *slots, size_t allowed)
{
    slots->allowed = allowed;
    for (size_t i = allowed; i < slots->count; i++)
        if (!slots->items[i].trial)
            end_worker(&slots->items[i]);
}

/* Workers are pinned only if the slots exactly fill this process's processors. Otherwise the system
 * places them better. */
static cpu_set_t own_processors(const Slots *slots, size_t index, const cpu_set_t *all)
{
    size_t threads = (size_t)slots->threads, seen = 0;
    if (slots->count * threads != (size_t)CPU_COUNT(all))
        return *all;
    cpu_set_t own = {0};
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, all) && seen++ / threads == index)
            CPU_SET(cpu, &own);
    return own;
}

static bool start_worker(const Slots *slots, Slot *slot, Error *error)
{
    size_t index = (size_t)(slot - slots->items);
    Label device =
        slots->gpus > 1 ? text_label("cuda:%zu", index % (size_t)slots->gpus) : slots->device;
    Path folder = path_absolute(slots->sweep->folder.text);
    const char *words[] = {"stoker", SWEEP_WORKER, "--device", device.text, folder.text, NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_failed(error, "cannot start a worker: %s", strerror(errno));
    /* A child inherits the processors of the thread that starts it. */
    cpu_set_t all = {0}, own;
    bool pins = sched_getaffinity(0, sizeof all, &all) == 0;
    own = own_processors(slots, index, &all);
    pins = pins && sched_setaffinity(0, sizeof own, &own) == 0;
    int failure = process_start(&slot->pid, path_of_program().text, words, environ, ends[1]);
    if (pins)
        sched_setaffinity(0, sizeof all, &all);
    close(ends[1]);
    slot->socket = ends[0];
    if (!failure)
        return true;
    close(ends[0]);
    slot->pid = 0;
    return error_failed(error, "cannot start a worker: %s", strerror(failure));
}

/* Returns the trial's number of threads, and unpins its worker from its processors. */
static size_t share_cores(const Slots *slots, const Slot *slot)
{
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof all, &all) == 0)
        sched_setaffinity(slot->pid, sizeof all, &all);
    return (size_t)slots->threads * slots->count / slots->allowed;
}

bool slots_start(Slots *slots, Slot *slot, Trial *trial, Error *error)
{
    Label task = text_label("%td:%zu", trial - slots->sweep->trials, trial->rungs_passed);
    buffer_truncate(&slot->answer, 0);
    if (!(slots->by_slurm ? slurm_submit(slots, slot, task.text, error)
                          : slot->pid || start_worker(slots, slot, error)))
        return false;
    if (slot->pid && slots->shares_cores && slots->allowed < slots->count)
        text_append(task.text, sizeof task.text, ":%zu", share_cores(slots, slot));
    if (slot->pid) /* slots_wait notices a worker that has died */
        send(slot->socket, task.text, strlen(task.text), MSG_NOSIGNAL);
    slot->trial = trial;
    slot->first_step = trial->status.saved_step;
    slot->is_done = slot->has_died = false;
    return true;
}

static void hear(Slot *slot)
{
    char bytes[sizeof(Error)];
    ssize_t length = read(slot->socket, bytes, sizeof bytes);
    buffer_append(&slot->answer, bytes, (size_t)MAX(length, 0));
    if ((slot->has_died = length <= 0))
        end_worker(slot);
    slot->is_done = length <= 0 || bytes[length - 1] == '\n';
}

void slots_wait(Slots *slots, double seconds)
{
    struct pollfd waits[MOST_THREADS];
    for (size_t i = 0; i < slots->count; i++)
        waits[i] = (struct pollfd){slots->items[i].pid ? slots->items[i].socket : -1, POLLIN, 0};
    if (poll(waits, slots->count, (int)(seconds * 1000)) > 0)
        for (size_t i = 0; i < slots->count; i++)
            if (waits[i].revents)
                hear(&slots->items[i]);
    if (slots->by_slurm && machine_clock() - slots->asked_at >= SLURM_SECONDS) {
        slurm_poll(slots);
        slots->asked_at = machine_clock();
    }
}

void slots_interrupt(const Slots *slots, const Slot *slot)
{
    if (slots->by_slurm)
        slurm_cancel(slot);
    else if (slot->pid)
        kill(slot->pid, SIGTERM);
}
