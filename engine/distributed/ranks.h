/*
 * The processes that train one run together, and the collectives among them. A NULL Ranks means a
 * single process, for which the collectives do nothing.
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
    int local_rank;   /* among the ranks on this machine */
    int on_same_cpus; /* ranks with this rank's CPU affinity, including itself */
    Backend *gpu;     /* a GPU back end that does its own all-reduces, or NULL */
    double waited;    /* total seconds spent waiting */
    bool is_reducing; /* an all-reduce has started since the last wait */
    double all_reduce_timeout;

    const MpiModule *mpi;
    pthread_mutex_t lock; /* guards MPI calls and `failure` */
    pthread_t watcher;
    int *silences; /* [size]: heartbeats since each rank was last heard from */
    atomic_bool broken, leaderless, ending;
    Error failure;
} Ranks;

/* How many ranks an MPI launcher, such as mpirun or srun --mpi=pmix, has started; 1 without one. */
int ranks_launched_count(void);
/* The number of tasks in this process's Slurm step, with or without MPI; 1 outside a step. */
int ranks_slurm_tasks(void);
/* The seconds in the environment variable `variable`, or else `usual`. */
double ranks_timeout(const char *variable, double usual);
bool ranks_start(Ranks *ranks, Error *error);
/*
 * Shuts MPI down. Broken ranks cannot do that cleanly, so rank 0 then aborts the job with `status`.
 */
void ranks_finish(Ranks *ranks, int status);
/* After this call, NCCL does the all-reduces. It does nothing for a CPU back end. */
bool ranks_join_gpus(Ranks *ranks, Backend *backend, Error *error);
/* Call this before freeing any GPU memory. */
void ranks_leave_gpus(Ranks *ranks);

/* These start a collective. Do not touch the memory until the next ranks_wait. */
void ranks_all_reduce(Ranks *ranks, float *device, size_t count);
/* All-gathers a host array. Each rank must have zeroed all of it but its own part. */
void ranks_all_gather(Ranks *ranks, void *host, size_t bytes);
void ranks_post(Ranks *ranks, Collective collective, void *memory, size_t bytes, int root);
/* Lets the collectives that have started advance. */
void ranks_progress(Ranks *ranks);
bool ranks_wait(Ranks *ranks, Error *error);
/*
 * Broadcasts from rank 0, and waits for completion. The wait may be long, and sleeps instead of
 * spinning.
 */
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
