/* What the operating system says about this machine and process. */
#ifndef STOKER_BASE_MACHINE_H
#define STOKER_BASE_MACHINE_H

#include <sys/types.h>

#include "engine/base/text.h"

/* Seconds that never go back, for durations. */
double machine_clock(void);
/* Seconds since 1970. */
double machine_time(void);
/* Processor time of all this process's threads. */
double machine_cpu_seconds(void);
/* How often its threads have been made to give up a processor. */
long machine_preemptions(void);
/* How long this thread has been ready to run with no processor free; 0 if that is not known. */
double machine_preempted_seconds(void);
Label machine_name(void);
/* Whether a signal or a debugger has stopped the process. */
bool machine_is_suspended(pid_t process);

/* Under OMP_PROC_BIND or OMP_PLACES, OpenMP ties the first thread to one processor before main, and
 * every thread and program that it starts inherits that. This gives it all the places again. */
void machine_unbind(void);
/* Processors that this process can keep busy: its affinity mask, capped by its cgroup's quota. */
int machine_processors(void);
/* The tightest CPU quota, in processors, over the cgroups (v1 or v2) that the file `membership`
 * lists and their parents under `root`. Infinite when there is none. */
double machine_cpu_quota(const char *membership, const char *root);

/* Bytes that this process could still use: the least that the machine, its cgroups and its own
 * limit leave. */
double machine_available_bytes(void);
/* Bytes of this process in memory. */
double machine_resident_bytes(void);

#endif
