#include "engine/script/watch/signals.h"

#include <unistd.h>

#include "engine/formats/run_files.h"
#include "engine/script/script.h"

#define STACK_FILE "/" RUN_RESUME "/stacks"

static int own_rank(const Script *script, pid_t id)
{
    const Agents *agents = &script->agents;
    for (const Agent *agent = agents->items; agent < agents->items + agents->count; agent++)
        if (agent->pid == id && agent->rank != NO_RANK)
            return agent->rank;
    return id == script->child.group && !agents_training(agents) ? 0 : NO_RANK;
}

static bool descends_from(const Processes *processes, pid_t id, pid_t ancestor)
{
    const Process *process = processes_find(processes, id);
    while (process && process->parent != ancestor)
        process = processes_find(processes, process->parent);
    return process;
}

ProcessRole role_of(const Script *script, const Processes *processes, pid_t id)
{
    ProcessRole role = {.rank = own_rank(script, id)};
    for (size_t i = 0; role.rank == NO_RANK && i < processes->count; i++) {
        pid_t other = processes->items[i].id;
        int rank = own_rank(script, other);
        if (rank != NO_RANK && descends_from(processes, id, other))
            return (ProcessRole){rank, .is_worker = true};
        role.is_launcher |= rank != NO_RANK && descends_from(processes, other, id);
    }
    return role;
}

Label role_name(const Script *script, ProcessRole role)
{
    if (role.rank == NO_RANK)
        return text_label("%s", role.is_launcher ? "the launcher" : "a process");
    if (script->training.ranks <= 1)
        return text_label("%s", !role.is_worker ? "the script" : "a worker");
    return text_label("%srank %d", role.is_worker ? "a worker of " : "", role.rank);
}

/* A script may close the descriptor, and get its number again for a file of its own. A signal would
 * then write into that file, so the descriptor is looked up each time. */
Path signals_stack_file(pid_t id)
{
    Label folder = text_label("/proc/%d/fd", id);
    Listing names = folder_list(folder.text);
    Path found = {""};
    for (size_t i = 0; i < names.count && !*found.text; i++) {
        Path link = path_join(folder.text, listing_name(&names, i)), target = {""};
        if (readlink(link.text, target.text, sizeof target.text - 1) > 0 &&
            (text_ends_with(target.text, STACK_FILE) ||
             text_ends_with(target.text, STACK_FILE " (deleted)")))
            found = link;
    }
    listing_free(&names);
    return found;
}

bool signals_send(pid_t id, int signal)
{
    return *signals_stack_file(id).text && process_handles(id, signal) && kill(id, signal) == 0;
}
