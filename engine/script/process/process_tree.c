#include "engine/script/process/process_tree.h"

#include <signal.h>
#include <stdlib.h>

#include "engine/base/file.h"
#include "engine/base/text.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum { NAME_FIELD = 2, PARENT_FIELD = 4, CAUGHT_FIELD = 34, LONGEST_STAT = 4096 };

typedef struct Process {
    pid_t id, parent;
    uint64_t caught; /* a bit for each signal that has a handler */
} Process;

typedef struct Processes {
    Process *items;
    size_t count, capacity;
} Processes;

static bool read_process(const char *id, Process *process)
{
    Buffer stat = {0};
    *process = (Process){.id = (pid_t)strtol(id, NULL, 10)};
    bool ok = process->id > 0 &&
              file_read(text_label("/proc/%s/stat", id).text, LONGEST_STAT, &stat, &(Error){0});
    char *rest = ok && stat.data ? strrchr(stat.data, ')') : NULL;
    ok = rest;
    for (int field = NAME_FIELD; rest; field++) {
        const char *value = strsep(&rest, " ");
        if (field == PARENT_FIELD)
            process->parent = (pid_t)strtol(value, NULL, 10);
        if (field == CAUGHT_FIELD)
            process->caught = strtoull(value, NULL, 10);
    }
    buffer_free(&stat);
    return ok;
}

static Processes list_processes(void)
{
    Processes all = {0};
    Listing listing = folder_list("/proc");
    for (size_t i = 0; i < listing.count && RESERVE(all.items, all.capacity, all.count + 1); i++)
        all.count += read_process(listing_name(&listing, i), &all.items[all.count]);
    listing_free(&listing);
    return all;
}

static bool handles(const Process *process, int signal)
{
    return process->caught >> (signal - 1) & 1;
}

static void swap(Process *a, Process *b)
{
    Process first = *a;
    *a = *b;
    *b = first;
}

bool process_tree_signal(pid_t root, int signal, bool others_too)
{
    Processes all = list_processes();
    /* A breadth-first search. Processes that it reaches move to the front of the list. */
    size_t reached = 0;
    bool handled = false;
    for (size_t i = 0; i < all.count && !reached; i++)
        if (all.items[i].id == root)
            swap(&all.items[i], &all.items[reached++]);
    for (size_t next = 0; next < reached; next++) {
        const Process *process = &all.items[next];
        handled |= handles(process, signal);
        if (others_too || handles(process, signal))
            kill(process->id, signal);
        for (size_t i = reached; i < all.count && !handles(process, signal); i++)
            if (all.items[i].parent == process->id)
                swap(&all.items[i], &all.items[reached++]);
    }
    free(all.items);
    return handled;
}

void process_tree_kill(pid_t root)
{
    process_tree_signal(root, SIGKILL, true);
    kill(-root, SIGKILL);
}

bool process_handles(pid_t id, int signal)
{
    Process process;
    return read_process(text_label("%d", id).text, &process) && handles(&process, signal);
}
