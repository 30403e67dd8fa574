#include "engine/script/process/process_tree.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/text.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    NAME_FIELD = 2,
    STATE_FIELD,
    PARENT_FIELD,
    FIRST_TIME_FIELD = 14,
    LAST_TIME_FIELD = 17,
    CAUGHT_FIELD = 34,
    EXIT_FIELD = 52,
    LONGEST_STAT = 1 << 16
};

static bool read_process(const char *id, Process *process)
{
    Buffer stat = {0};
    *process = (Process){.id = (pid_t)strtol(id, NULL, 10)};
    bool ok = process->id > 0 &&
              file_read(text_label("/proc/%s/stat", id).text, LONGEST_STAT, &stat, &(Error){0});
    char *rest = ok && stat.data ? strrchr(stat.data, ')') : NULL;
    const char *name = rest ? strchr(stat.data, '(') : NULL;
    if ((ok = name))
        text_format(process->name, sizeof process->name, "%.*s", (int)(rest - name - 1), name + 1);
    for (int field = NAME_FIELD; ok && rest; field++) {
        const char *value = strsep(&rest, " ");
        if (field == STATE_FIELD)
            process->state = *value;
        if (field >= FIRST_TIME_FIELD && field <= LAST_TIME_FIELD)
            process->cpu_seconds += strtod(value, NULL) / (double)sysconf(_SC_CLK_TCK);
        if (field == EXIT_FIELD)
            process->exit_status = (int)strtol(value, NULL, 10);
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

/* A breadth-first search, which does not go below a process that handles `signal`, unless that is
 * 0. The processes that it reaches move to the front of the list. */
static Processes search(pid_t root, int signal)
{
    Processes all = list_processes();
    size_t reached = 0;
    for (size_t i = 0; i < all.count && !reached; i++)
        if (all.items[i].id == root)
            swap(&all.items[i], &all.items[reached++]);
    for (size_t next = 0; next < reached; next++) {
        const Process *process = &all.items[next];
        for (size_t i = reached; i < all.count && !(signal && handles(process, signal)); i++)
            if (all.items[i].parent == process->id)
                swap(&all.items[i], &all.items[reached++]);
    }
    all.count = reached;
    return all;
}

Processes process_tree_list(pid_t root)
{
    return search(root, 0);
}

const Process *processes_find(const Processes *processes, pid_t id)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].id == id)
            return &processes->items[i];
    return NULL;
}

bool process_tree_signal(pid_t root, int signal, bool others_too)
{
    Processes reached = search(root, signal);
    bool handled = false;
    for (size_t i = 0; i < reached.count; i++) {
        const Process *process = &reached.items[i];
        handled |= handles(process, signal);
        if (others_too || handles(process, signal))
            kill(process->id, signal);
    }
    free(reached.items);
    return handled;
}

void process_tree_kill(pid_t root)
{
    process_tree_signal(root, SIGKILL, true);
    kill(-root, SIGKILL);
}

bool process_handles(pid_t id, int signal)
{
    Buffer status = {0};
    file_read(text_label("/proc/%d/status", id).text, LONGEST_STAT, &status, &(Error){0});
    const char *line = status.data ? strstr(status.data, "\nSigCgt:") : NULL;
    const Process process = {.caught = line ? strtoull(line + strlen("\nSigCgt:"), NULL, 16) : 0};
    buffer_free(&status);
    return handles(&process, signal);
}
