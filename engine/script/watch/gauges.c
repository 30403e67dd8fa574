#include "engine/script/watch/gauges.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "engine/backend/gpu.h"
#include "engine/base/machine.h"
#include "engine/script/script.h"

#define GAP_SECONDS 1.0
#define SHARE_OF_TIME 0.005 /* the kernel walks a process's page tables to tell its memory */
#define KILOBYTE 1024.0

enum { MOST_GPUS = 16 };

typedef struct MemoryUse {
    double bytes, own_bytes, room_bytes;
} MemoryUse;

/* Forked workers share most of their pages, so each process counts its proportional part. The pages
 * of files are not its own, since the kernel can drop them. */
static MemoryUse measure_memory(const Processes *processes)
{
    MemoryUse use = {.room_bytes = machine_free_bytes()};
    double limit = INFINITY;
    for (const Process *process = processes->items; process < processes->items + processes->count;
         process++) {
        Buffer text = {0};
        file_read(text_label("/proc/%d/smaps_rollup", process->id).text, 1 << 16, &text,
                  &(Error){0});
        const char *all = text.data ? strstr(text.data, "\nPss:") : NULL,
                   *files = text.data ? strstr(text.data, "\nPss_File:") : NULL;
        Label status = text_label("/proc/%d/status", process->id);
        double bytes = KILOBYTE * (all ? strtod(strchr(all, ':') + 1, NULL)
                                       : fmax(0, machine_read_number(status.text, "VmRSS:")));
        use.bytes += bytes;
        use.own_bytes += bytes - (files ? KILOBYTE * strtod(strchr(files, ':') + 1, NULL) : 0);
        buffer_free(&text);
        struct rlimit space;
        if (prlimit(process->id, RLIMIT_AS, NULL, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
            use.room_bytes =
                fmin(use.room_bytes, (double)space.rlim_cur -
                                         KILOBYTE * machine_read_number(status.text, "VmSize:"));
        if (process == processes->items || process == processes->items + processes->count - 1)
            limit = fmin(limit, machine_memory_limit(process->id));
    }
    use.room_bytes = fmax(0, fmin(use.room_bytes, limit - use.own_bytes));
    return use;
}

static void log_gpus(Script *script)
{
    GpuGauges gpus[MOST_GPUS];
    size_t count = gpu_all_gauges(gpus, MOST_GPUS);
    for (size_t i = 0; i < count; i++) {
        const Scalar gauges[] = {{"percent", gpus[i].percent},
                                 {"memory_mb", gpus[i].memory_bytes / 1e6},
                                 {"celsius", gpus[i].celsius},
                                 {"watts", gpus[i].watts}};
        for (const Scalar *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
            Label tag = count > 1 ? text_label(TAG_ONE_OF_GPUS, i, gauge->tag)
                                  : text_label("system/gpu_%s", gauge->tag);
            if (!isnan(gauge->value))
                events_scalars(&script->run->records, script->recorder.step,
                               &(Scalar){tag.text, gauge->value}, 1);
        }
    }
}

static void log_point(Script *script, const Processes *processes, double now)
{
    Gauges *gauges = &script->gauges;
    RunStatus *status = &script->run->status;
    const Gauges before = *gauges;
    double seconds = now - gauges->logged_at;
    gauges->logged_at = now;
    gauges->cpu_seconds = 0;
    for (size_t i = 0; i < processes->count; i++)
        gauges->cpu_seconds += processes->items[i].cpu_seconds;
    gauges->read_bytes = watch_io_bytes(processes, "\nread_bytes:");
    gauges->written_bytes = watch_io_bytes(processes, "\nwrite_bytes:");
    if (before.logged_at == 0)
        return;
    status->cpu_percent = 100 * fmax(0, gauges->cpu_seconds - before.cpu_seconds) / seconds;
    if (script->run->paused || script->recorder.is_muted)
        return;
    const Scalar scalars[] = {
        {"system/cpu_percent", status->cpu_percent},
        {"system/memory_mb", status->memory_bytes / 1e6},
        {"system/disk_read_mb_per_second",
         fmax(0, gauges->read_bytes - before.read_bytes) / seconds / 1e6},
        {"system/disk_write_mb_per_second",
         fmax(0, gauges->written_bytes - before.written_bytes) / seconds / 1e6}};
    events_scalars(&script->run->records, script->recorder.step, scalars, COUNT_OF(scalars));
    log_gpus(script);
}

static KillCount count_kills(const char *counter)
{
    return (KillCount){path_format("%s", counter), machine_read_number(counter, "\noom_kill "),
                       machine_read_number("/proc/vmstat", "\noom_kill ")};
}

/* The cgroup may have been deleted as its last process ended. */
bool gauges_show_kill(const Gauges *gauges)
{
    const KillCount *before = &gauges->kills, now = count_kills(gauges->latest_kills.counter.text);
    if (gauges->read_at == 0)
        return false;
    bool has_own_count =
        text_equal(now.counter.text, before->counter.text) && !isnan(now.in_cgroup);
    return has_own_count ? now.in_cgroup > before->in_cgroup : now.on_machine > before->on_machine;
}

void gauges_watch(Script *script)
{
    Gauges *gauges = &script->gauges;
    double now = machine_clock();
    if (now < gauges->due_at)
        return;
    double worked = machine_cpu_seconds();
    Processes processes = process_tree_list(script->child.group);
    const MemoryUse use = measure_memory(&processes);
    gauges->due_at = now + fmax(GAP_SECONDS, (machine_cpu_seconds() - worked) / SHARE_OF_TIME);
    /* A kill is known by a count that has risen, so the count is kept from before the latest
     * reading. */
    pid_t last = processes.count ? processes.items[processes.count - 1].id : 0;
    const KillCount kills = count_kills(use.bytes > 0 ? machine_kill_counter(last).text
                                                      : gauges->latest_kills.counter.text);
    gauges->kills = gauges->read_at == 0 ? kills : gauges->latest_kills;
    gauges->latest_kills = kills;
    if (use.bytes > 0) {
        script->run->status.memory_bytes = use.bytes;
        gauges->own_bytes = use.own_bytes;
        gauges->room_bytes = use.room_bytes;
        growth_add(script, GROWTH_OF_MACHINE, use.own_bytes, use.room_bytes);
    }
    gauges->read_at = now;
    if (now - gauges->logged_at >= time_between_points(script->run->status.elapsed_seconds))
        log_point(script, &processes, now);
    free(processes.items);
}
