/* The processes of a script: listing them, and passing a signal on to the one that is meant by it.
 *
 * The command may be a shell or a launcher with Python below it, and Python may have workers that
 * have inherited its handlers. The topmost processes that handle a signal are the ones to get it:
 * they tell those below them in their own way. */
#ifndef STOKER_SCRIPT_PROCESS_PROCESS_TREE_H
#define STOKER_SCRIPT_PROCESS_PROCESS_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Process {
    pid_t id, parent;
    char name[32], state; /* the state as in proc(5): R runs, D waits for a disk, T is stopped */
    double cpu_seconds;   /* its own, and those of the children that it has waited for */
    int exit_status;      /* of a zombie, as from waitpid */
    uint64_t caught;      /* a bit for each standard signal that has a handler */
} Process;

/* Free `items`. */
typedef struct Processes {
    Process *items;
    size_t count, capacity;
} Processes;

/* `root` and its descendants, with each parent before its children. */
Processes process_tree_list(pid_t root);
/* Returns NULL if it is not among them. */
const Process *processes_find(const Processes *processes, pid_t id);

/* Signals the topmost processes that handle the signal, among `root` and its descendants. With
 * `others_too`, it also signals each process that has no handler above it, and that process then
 * dies. Returns whether any process had a handler. */
bool process_tree_signal(pid_t root, int signal, bool others_too);
/* Kills `root` and its descendants, whatever their process groups. */
void process_tree_kill(pid_t root);
/* It also knows the real-time signals. */
bool process_handles(pid_t id, int signal);

#endif
