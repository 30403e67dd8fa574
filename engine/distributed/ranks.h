/* The processes that train one run together, and the collectives among them. NULL stands for a
 * lone process, for which all of this does nothing.
 *
 * Nothing here hangs. Rank 0 exchanges a heartbeat with every other rank twice a second. A missing
 * heartbeat, or any rank's failure, marks the ranks as broken, and every wait then fails at once.
 */
#ifndef STOKER_DISTRIBUTED_RANKS_H
#define STOKER_DISTRIBUTED_RANKS_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/backend/backend.h"
#include "engine/distributed/mpi_module.h"

typedef struct Ranks {
    int rank, size;
    int local_rank;   /* among those of this machine */
    int on_same_cpus; /* ranks that have the same processors as this one, itself included */
    Backend *gpu;     /* that does its own all-reduces, or NULL */
    double waited;    /* seconds so far */
    bool is_reducing; /* an all-reduce has started since the last wait */
    double all_reduce_timeout;

    const MpiModule *mpi;
    pthread_mutex_t lock; /* around MPI and `failure` */
    pthread_t watcher;
    int *silences; /* [size]: beats since each was heard from */
    atomic_bool broken, leaderless, ending;
    Error failure;
} Ranks;

/* How many ranks an MPI launcher, such as mpirun or srun --mpi=pmix, has started; 1 without one. */
int ranks_launched_count(void);
/* The tasks of the Slurm step that this process is in, with MPI or without; 1 outside one. */
int ranks_slurm_tasks(void);
/* The seconds that an environment variable gives, or the usual ones. */
double ranks_timeout(const char *variable, double usual);
bool ranks_start(Ranks *ranks, Error *error);
/* Broken ranks cannot shut down in order: rank 0 then has the launcher end all, with `status`. */
void ranks_finish(Ranks *ranks, int status);
/* From here on, NCCL does the all-reduces. Does nothing for a CPU. */
bool ranks_join_gpus(Ranks *ranks, Backend *backend, Error *error);
/* Before any of the GPU's memory is freed. */
void ranks_leave_gpus(Ranks *ranks);

/* These start a collective; the memory must be left alone until the next wait. */
void ranks_all_reduce(Ranks *ranks, float *device, size_t count);
/* For a host array in which each rank has left all but its own part at 0. */
void ranks_all_gather(Ranks *ranks, void *host, size_t bytes);
void ranks_post(Ranks *ranks, Collective collective, void *memory, size_t bytes, int root);
/* Lets the collectives that have started advance. */
void ranks_progress(Ranks *ranks);
bool ranks_wait(Ranks *ranks, Error *error);
/* From rank 0, and complete on return. The wait for it may be long, and costs no processor. */
bool ranks_broadcast(Ranks *ranks, void *host, size_t bytes, Error *error);

/* Marks the ranks as broken, when this one cannot do its part of a collective. Returns false. */
bool ranks_fail(Ranks *ranks, const Error *error);
bool ranks_check(Ranks *ranks, Error *error);

static inline int ranks_count(const Ranks *ranks)
{
    return ranks ? ranks->size : 1;
}

static inline int ranks_own(const Ranks *ranks)
{
    return ranks ? ranks->rank : 0;
}

/* watch.c */
bool ranks_start_watching(Ranks *ranks, Error *error);
void ranks_sleep(double seconds);

#endif
