#include "engine/distributed/ranks.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"
#include "engine/base/number.h"

/* A wait spins at first, and then sleeps for a share of the time that it has taken. */
#define SPIN_SECONDS 0.03
#define SLEEP_SHARE 0.02
#define LONGEST_SLEEP_IN_WORK 1e-4
#define LONGEST_SLEEP 0.02
enum { ABORT_SECONDS = 10 };

/* SLURM_NTASKS is no such size: a batch script has it too. */
int ranks_launched_count(void)
{
    static const char *const names[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = getenv(names[i][1]);
        int64_t size;
        if (getenv(names[i][0]) && text && number_parse_integer(text, &size))
            return (int)CLAMP(size, 1, INT32_MAX);
    }
    return 1;
}

static bool find_neighbours(Ranks *ranks, Error *error)
{
    cpu_set_t processors = {0};
    sched_getaffinity(0, sizeof processors, &processors);
    Label host = machine_name();
    struct {
        uint32_t host, processors;
    } *all = memory_array((size_t)ranks->size, sizeof *all, error),
      *own = all ? all + ranks->rank : NULL;
    if (!all)
        return false;
    own->host = crc32c(0, host.text, strlen(host.text));
    own->processors = crc32c(own->host, &processors, sizeof processors);
    ranks_all_gather(ranks, all, (size_t)ranks->size * sizeof *all);
    bool ok = ranks_wait(ranks, error);
    for (int i = 0; i < ranks->size; i++) {
        ranks->local_rank += i < ranks->rank && all[i].host == own->host;
        ranks->on_same_cpus += all[i].processors == own->processors;
    }
    free(all);
    return ok;
}

bool ranks_start(Ranks *ranks, Error *error)
{
    *ranks = (Ranks){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(ranks->mpi =
              module_load(module_find("stoker-mpi.so").text, sizeof(MpiModule),
                          "with MPI (Debian: libopenmpi-dev) to train on several ranks", error)))
        return false;
    if (!ranks->mpi->start(&ranks->rank, &ranks->size))
        return error_failed(error, "MPI did not start, or has no threads");
    if (ranks->size != ranks_launched_count())
        return error_input(
            error,
            "%d ranks were launched, but MPI sees %d; use the mpirun of the MPI that "
            "Stoker was built with, or srun --mpi=pmix",
            ranks_launched_count(), ranks->size);
    return ranks_start_watching(ranks, error) && find_neighbours(ranks, error);
}

void ranks_finish(Ranks *ranks, int status)
{
    /* A launcher ends the job at the first exit, so rank 0 must have had its say by then. */
    while (ranks->broken && ranks->rank && !ranks->leaderless)
        ranks_sleep(LONGEST_SLEEP);
    ranks->ending = true;
    pthread_join(ranks->watcher, NULL);
    free(ranks->silences);
    if (ranks->broken)
        alarm(ABORT_SECONDS);
    if (ranks->broken && !ranks->rank)
        ranks->mpi->abort(MAX(status, ERROR_FAILED));
    if (!ranks->broken)
        ranks->mpi->finish();
}

bool ranks_join_gpus(Ranks *ranks, Backend *backend, Error *error)
{
    if (!ranks || !backend->ops->join)
        return true;
    CommunicatorId id = {0};
    if (!ranks->rank)
        backend->ops->make_communicator_id(backend, &id);
    if (!backend->ops->check(backend, error) || !ranks_broadcast(ranks, &id, sizeof id, error))
        return false;
    backend->ops->join(backend, &id, ranks->rank, ranks->size);
    ranks->gpu = backend;
    return backend->ops->check(backend, error);
}

void ranks_leave_gpus(Ranks *ranks)
{
    if (!ranks || !ranks->gpu)
        return;
    ranks->gpu->ops->leave(ranks->gpu);
    ranks->gpu = NULL;
}

static bool lose_mpi(Ranks *ranks)
{
    return ranks_fail(
        ranks, &(Error){ERROR_FAILED, "an MPI call failed; another rank has most likely died"});
}

static void post(Ranks *ranks, Collective collective, void *memory, size_t bytes)
{
    if (!ranks || ranks->broken)
        return;
    pthread_mutex_lock(&ranks->lock);
    bool sound = ranks->mpi->post(collective, memory, bytes);
    pthread_mutex_unlock(&ranks->lock);
    if (!sound)
        lose_mpi(ranks);
}

void ranks_all_reduce(Ranks *ranks, float *device, size_t count)
{
    if (ranks && ranks->gpu && !ranks->broken)
        ranks->gpu->ops->all_reduce(ranks->gpu, device, count);
    else
        post(ranks, COLLECTIVE_SUM, device, count * sizeof *device);
}

void ranks_all_gather(Ranks *ranks, void *host, size_t bytes)
{
    post(ranks, COLLECTIVE_MERGE, host, bytes);
}

/* Returns whether there is nothing more to wait for. */
static bool advance(Ranks *ranks)
{
    bool done = false;
    pthread_mutex_lock(&ranks->lock);
    bool sound = ranks->broken || ranks->mpi->test(&done);
    pthread_mutex_unlock(&ranks->lock);
    return !(sound || lose_mpi(ranks)) || ranks->broken || done;
}

void ranks_progress(Ranks *ranks)
{
    if (ranks && !ranks->gpu)
        advance(ranks);
}

static bool wait_for_all(Ranks *ranks, double longest_sleep, Error *error)
{
    double began = machine_clock();
    while (!advance(ranks) ||
           (ranks->gpu && !ranks->broken && !ranks->gpu->ops->all_reduce_is_done(ranks->gpu))) {
        double waited = machine_clock() - began;
        if (waited < SPIN_SECONDS)
            sched_yield();
        else
            ranks_sleep(fmin(waited * SLEEP_SHARE, longest_sleep));
    }
    ranks->waited += machine_clock() - began;
    return ranks_check(ranks, error);
}

bool ranks_wait(Ranks *ranks, Error *error)
{
    return !ranks || wait_for_all(ranks, LONGEST_SLEEP_IN_WORK, error);
}

bool ranks_broadcast(Ranks *ranks, void *host, size_t bytes, Error *error)
{
    post(ranks, COLLECTIVE_BROADCAST, host, bytes);
    return !ranks || wait_for_all(ranks, LONGEST_SLEEP, error);
}
