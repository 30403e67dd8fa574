/* What the operating system says about this machine and process. */
#ifndef STOKER_BASE_MACHINE_H
#define STOKER_BASE_MACHINE_H

#include <sys/types.h>

#include "engine/base/path.h"
#include "engine/base/text.h"

/* Monotonic seconds, for durations. */
double machine_clock(void);
/* Seconds since 1970. */
double machine_time(void);
/* Processor time of all this process's threads. */
double machine_cpu_seconds(void);
/* The number of involuntary context switches of this process's threads. */
long machine_preemptions(void);
/* How long this thread has been ready to run with no processor free; 0 if that is not known. */
double machine_preempted_seconds(void);
Label machine_name(void);
/* A number that no other thread on this machine has. */
int machine_thread_id(void);
/* Whether a signal or a debugger has stopped the process. */
bool machine_is_suspended(pid_t process);

/*
 * Under OMP_PROC_BIND or OMP_PLACES, OpenMP ties the first thread to one processor before main, and
 * every thread and program that it starts inherits that. This function lets the thread run on all
 * of OpenMP's places again.
 */
void machine_unbind(void);
/* Processors that this process can keep busy: its affinity mask, capped by its cgroup's quota. */
int machine_processors(void);
/* The tightest CPU quota, in processors, over the cgroups (v1 or v2) that the file `membership`
 * lists and their parents under `root`. Infinite when there is none. */
double machine_cpu_quota(const char *membership, const char *root);

/*
 * Bytes that this process could still allocate, within the machine's free memory, its cgroups'
 * limits and its own address-space limit.
 */
double machine_available_bytes(void);
/* The machine's free memory, with the caches that it can drop. */
double machine_free_bytes(void);
/* The tightest memory limit among a process's cgroups. Infinite when there is none. */
double machine_memory_limit(pid_t process);
/* The file in which a process's cgroup counts those that the out-of-memory killer has ended; or "".
 */
Path machine_kill_counter(pid_t process);
/* The number after `key` in one of the kernel's files of keys and numbers, or NaN. */
double machine_read_number(const char *path, const char *key);
/* The resident set size of this process. */
double machine_resident_bytes(void);

#endif
