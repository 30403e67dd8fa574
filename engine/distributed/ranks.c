#include "engine/distributed/ranks.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/base/memory.h"
#include "engine/base/number.h"

/* A wait spins at first, and then sleeps for a fraction of the time waited so far. */
#define SPIN_SECONDS 0.03
#define SLEEP_SHARE 0.02
#define LONGEST_SLEEP_IN_WORK 1e-4
#define LONGEST_SLEEP 0.02
enum { ABORT_SECONDS = 10, USUAL_ALL_REDUCE_TIMEOUT = 600 };

/* The number in the variable `size_name`; 1 unless that and the variable `witness` are both set. */
static int count_in(const char *witness, const char *size_name)
{
    const char *text = getenv(size_name);
    int64_t size;
    return getenv(witness) && text && number_parse_integer(text, &size)
               ? (int)CLAMP(size, 1, INT32_MAX)
               : 1;
}

/* SLURM_NTASKS is no use here, because a batch script has it too. */
int ranks_slurm_tasks(void)
{
    return count_in("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

int ranks_launched_count(void)
{
    if (getenv("OMPI_COMM_WORLD_RANK"))
        return count_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
    if (getenv("PMI_RANK"))
        return count_in("PMI_RANK", "PMI_SIZE");
    return getenv("PMIX_RANK") ? ranks_slurm_tasks() : 1;
}

double ranks_timeout(const char *variable, double usual)
{
    const char *given = getenv(variable);
    double seconds;
    return given && number_parse(given, &seconds) && seconds >= 1 ? seconds : usual;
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
    *ranks = (Ranks){.lock = PTHREAD_MUTEX_INITIALIZER,
                     .all_reduce_timeout =
                         ranks_timeout("STOKER_ALL_REDUCE_TIMEOUT", USUAL_ALL_REDUCE_TIMEOUT)};
    /* An NVLink switch sums in no fixed order, so a resumed run would not give the same bits. */
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    if (!(ranks->mpi =
              module_load(module_find("stoker-mpi.so").text, sizeof(MpiModule),
                          "with MPI (Debian: libopenmpi-dev) to train on several ranks", error)))
        return false;
    if (!ranks->mpi->start(&ranks->rank, &ranks->size))
        return error_failed(error, "MPI did not start, or does not support threads");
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
    /* A launcher ends the job when any rank exits, so wait for rank 0 to report the failure. */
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

void ranks_post(Ranks *ranks, Collective collective, void *memory, size_t bytes, int root)
{
    if (!ranks || ranks->broken)
        return;
    ranks->is_reducing |= collective == COLLECTIVE_REDUCE;
    pthread_mutex_lock(&ranks->lock);
    bool sound = ranks->mpi->post(collective, memory, bytes, root);
    pthread_mutex_unlock(&ranks->lock);
    if (!sound)
        lose_mpi(ranks);
}

void ranks_all_reduce(Ranks *ranks, float *device, size_t count)
{
    if (ranks)
        ranks->is_reducing = true;
    if (ranks && ranks->gpu && !ranks->broken)
        ranks->gpu->ops->all_reduce(ranks->gpu, device, count);
    else
        ranks_post(ranks, COLLECTIVE_SUM, device, count * sizeof *device, 0);
}

void ranks_all_gather(Ranks *ranks, void *host, size_t bytes)
{
    ranks_post(ranks, COLLECTIVE_MERGE, host, bytes, 0);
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

static void give_up_all_reduce(Ranks *ranks)
{
    Error error;
    error_set(&error, ERROR_FAILED,
              "an all-reduce has not ended in %g s, though all ranks are alive; "
              "STOKER_ALL_REDUCE_TIMEOUT sets the limit",
              ranks->all_reduce_timeout);
    ranks_fail(ranks, &error);
}

static bool wait_for_all(Ranks *ranks, double longest_sleep, Error *error)
{
    double began = machine_clock(), last = began,
           awake = 0; /* a suspended job's time does not count */
    while (!advance(ranks) ||
           (ranks->gpu && !ranks->broken && !ranks->gpu->ops->all_reduce_is_done(ranks->gpu))) {
        double waited = machine_clock() - began;
        awake += fmin(began + waited - last, LONGEST_SLEEP * 10);
        last = began + waited;
        if (ranks->is_reducing && awake > ranks->all_reduce_timeout)
            give_up_all_reduce(ranks);
        if (waited < SPIN_SECONDS)
            sched_yield();
        else
            ranks_sleep(fmin(waited * SLEEP_SHARE, longest_sleep));
    }
    ranks->is_reducing = false;
    ranks->waited += machine_clock() - began;
    return ranks_check(ranks, error);
}

bool ranks_wait(Ranks *ranks, Error *error)
{
    return !ranks || wait_for_all(ranks, LONGEST_SLEEP_IN_WORK, error);
}

bool ranks_broadcast(Ranks *ranks, void *host, size_t bytes, Error *error)
{
    ranks_post(ranks, COLLECTIVE_BROADCAST, host, bytes, 0);
    return !ranks || wait_for_all(ranks, LONGEST_SLEEP, error);
}
