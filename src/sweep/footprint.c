#include "src/sweep/footprint.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/machine.h"

/* A trial may still grow, when it validates or saves. */
#define MARGIN 1.3
/* The time between two measurements, before any trial has begun to train and after. */
#define EARLY_SECONDS 0.1
#define LATER_SECONDS 1.0
enum { MOST_BYTES = 1 << 16 };

/* The memory that a worker and its descendants hold. */
typedef struct Usage {
    double bytes; /* at present */
    double surge; /* the most that any one of them has shrunk from its peak */
} Usage;

typedef struct Process {
    long id, parent;
} Process;

typedef struct Processes {
    Process *items;
    size_t count, capacity;
} Processes;

static Buffer read_about(long process, const char *name)
{
    Buffer text = {0};
    file_read(path_format("/proc/%ld/%s", process, name).text, MOST_BYTES, &text, &(Error){0});
    return text;
}

/* Reads the size from a line such as "VmRSS: 12 kB". Returns 0 if there is no such line. */
static double bytes_at(const Buffer *text, const char *key)
{
    const char *line = text->data ? strstr(text->data, key) : NULL;
    return line ? strtod(line + strlen(key), NULL) * 1024 : 0;
}

/* Proportional sizes count once what a DataLoader's workers share with their parent. Mapped files
 * are left out, since all trials share them and the system can drop them. */
static void add_process(Usage *usage, long process)
{
    Buffer status = read_about(process, "status"), shares = read_about(process, "smaps_rollup");
    double own = bytes_at(&shares, "\nPss_Anon:") + bytes_at(&shares, "\nPss_Shmem:");
    usage->bytes += own > 0 ? own : bytes_at(&status, "\nRssAnon:");
    usage->surge =
        fmax(usage->surge, bytes_at(&status, "\nVmHWM:") - bytes_at(&status, "\nVmRSS:"));
    buffer_free(&status);
    buffer_free(&shares);
}

static Processes list_processes(void)
{
    Processes all = {0};
    Listing listing = folder_list("/proc");
    for (size_t i = 0; i < listing.count && RESERVE(all.items, all.capacity, all.count + 1); i++) {
        long id = strtol(listing_name(&listing, i), NULL, 10);
        Buffer stat = id > 0 ? read_about(id, "stat") : (Buffer){0};
        /* The line goes "ID (NAME) S PARENT ...", and the name may hold anything. */
        const char *rest = stat.data ? strrchr(stat.data, ')') : NULL;
        if (rest && strlen(rest) > strlen(") S "))
            all.items[all.count++] = (Process){id, strtol(rest + strlen(") S "), NULL, 10)};
        buffer_free(&stat);
    }
    listing_free(&listing);
    return all;
}

static void add_tree(Usage *usage, const Processes *all, long root)
{
    add_process(usage, root);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].parent == root)
            add_tree(usage, all, all->items[i].id);
}

void footprint_measure(Footprint *footprint, const Slots *slots, bool has_trained)
{
    bool is_news = has_trained && !footprint->is_known;
    if (!is_news && machine_clock() - footprint->measured_at <
                        (footprint->is_known ? LATER_SECONDS : EARLY_SECONDS))
        return;
    Processes all = list_processes();
    for (const Slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        Usage usage = {0};
        if (slot->pid && slot->trial)
            add_tree(&usage, &all, slot->pid);
        footprint->peak = fmax(footprint->peak, usage.bytes + usage.surge);
    }
    free(all.items);
    footprint->measured_at = machine_clock();
    footprint->is_known |= has_trained;
}

size_t footprint_jobs(const Footprint *footprint, size_t most)
{
    double fitting = floor(footprint->room / (MARGIN * fmax(footprint->peak, 1)));
    return footprint->is_known ? (size_t)CLAMP(fitting, 1, (double)most) : most;
}
