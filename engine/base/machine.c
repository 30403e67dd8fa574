#include "engine/base/machine.h"

#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/path.h"

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double machine_clock(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double machine_time(void)
{
    return seconds_on(CLOCK_REALTIME);
}

double machine_cpu_seconds(void)
{
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

long machine_preemptions(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_nivcsw : 0;
}

double machine_preempted_seconds(void)
{
    char line[96] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return second ? strtod(second, NULL) / 1e9 : 0;
}

int machine_thread_id(void)
{
    return (int)syscall(SYS_gettid); /* glibc has no gettid before 2.30 */
}

Label machine_name(void)
{
    Label name = {""};
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

/* Reads a small file of the kernel's without allocating; a missing one reads as empty. */
static char *read_small(char *text, size_t size, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

bool machine_is_suspended(pid_t process)
{
    char text[256];
    read_small(text, sizeof text, text_label("/proc/%d/status", (int)process).text);
    return strcasestr(text, "\nState:\tT");
}

static double quota_in(const char *folder)
{
    char text[64], *rest;
    double quota = strtod(read_small(text, sizeof text, path_join(folder, "cpu.max").text), &rest);
    double period = strtod(rest, NULL);
    if (quota <= 0) {
        read_small(text, sizeof text, path_join(folder, "cpu.cfs_quota_us").text);
        quota = strtod(text, NULL);
        read_small(text, sizeof text, path_join(folder, "cpu.cfs_period_us").text);
        period = strtod(text, NULL);
    }
    return quota > 0 && period > 0 ? quota / period : INFINITY;
}

/* The smallest value of a limit over the process's cgroups and their parents. */
static double tightest(const char *membership, const char *root, const char *controller,
                       double (*limit_in)(const char *folder))
{
    char text[8192], *rest = read_small(text, sizeof text, membership);
    double limit = INFINITY;
    /* Each line is "ID:CONTROLLERS:PATH"; version 2 lists no controllers. */
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !text_among(controllers, controller)))
            continue;
        for (char *end = line + strlen(line); end; end = strrchr(line, '/')) {
            *end = '\0';
            limit = fmin(limit, limit_in(path_format("%s/%s%s", root, controllers, line).text));
        }
    }
    return limit;
}

double machine_cpu_quota(const char *membership, const char *root)
{
    return tightest(membership, root, "cpu|cpu,cpuacct|cpuacct,cpu", quota_in);
}

static double memory_limit_in(const char *folder)
{
    char text[64];
    double limit =
        strtod(read_small(text, sizeof text, path_join(folder, "memory.max").text), NULL);
    if (limit <= 0)
        limit = strtod(
            read_small(text, sizeof text, path_join(folder, "memory.limit_in_bytes").text), NULL);
    return limit > 0 ? limit : INFINITY;
}

double machine_read_number(const char *path, const char *key)
{
    char text[16384];
    const char *line = strstr(read_small(text, sizeof text, path), key);
    return line ? strtod(line + strlen(key), NULL) : NAN;
}

double machine_free_bytes(void)
{
    return fmin(INFINITY, 1024 * machine_read_number("/proc/meminfo", "MemAvailable:"));
}

double machine_memory_limit(pid_t process)
{
    return tightest(text_label("/proc/%d/cgroup", (int)process).text, "/sys/fs/cgroup", "memory",
                    memory_limit_in);
}

Path machine_kill_counter(pid_t process)
{
    char text[8192];
    read_small(text, sizeof text, text_label("/proc/%d/cgroup", (int)process).text);
    const char *first = strstr(text, ":memory:"), *second = strstr(text, "0::");
    const char *group = first ? first + strlen(":memory:") : second ? second + strlen("0::") : NULL;
    return !group ? (Path){""}
                  : path_format("/sys/fs/cgroup%s%.*s/%s", first ? "/memory" : "",
                                (int)strcspn(group, "\n"), group,
                                first ? "memory.oom_control" : "memory.events");
}

double machine_available_bytes(void)
{
    double available = machine_free_bytes(), limit = machine_memory_limit(getpid());
    struct rlimit own;
    if (getrlimit(RLIMIT_AS, &own) == 0 && own.rlim_cur != RLIM_INFINITY)
        limit = fmin(limit, (double)own.rlim_cur);
    return fmin(available, limit - machine_resident_bytes());
}

void machine_unbind(void)
{
#ifndef KMP_VERSION_MAJOR /* LLVM's runtime binds nothing until it is first called */
    cpu_set_t all;
    CPU_ZERO(&all);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            return;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET((size_t)ids[i], &all);
    }
    if (CPU_COUNT(&all))
        sched_setaffinity(0, sizeof all, &all);
#endif
}

int machine_processors(void)
{
    cpu_set_t mask;
    bool masked = sched_getaffinity(0, sizeof mask, &mask) == 0;
    double count = masked ? CPU_COUNT(&mask) : (double)sysconf(_SC_NPROCESSORS_ONLN);
    /* Rounded down: threads that wait for each other all stall once one of them is throttled. */
    double quota = floor(machine_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
    return (int)fmax(1, fmin(count, quota));
}

double machine_resident_bytes(void)
{
    char text[128];
    const char *second = strchr(read_small(text, sizeof text, "/proc/self/statm"), ' ');
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}
