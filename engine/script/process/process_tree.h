/* Passing a signal on to the process of a script that is meant by it.
 *
 * The command may be a shell or a launcher with Python below it, and Python may have workers that
 * have inherited its handlers. The topmost processes that handle the signal are the ones to get it:
 * they tell those below them in their own way. */
#ifndef STOKER_SCRIPT_PROCESS_PROCESS_TREE_H
#define STOKER_SCRIPT_PROCESS_PROCESS_TREE_H

#include <stdbool.h>
#include <sys/types.h>

/* Signals the topmost processes that handle the signal, among `root` and its descendants. With
 * `others_too`, it also signals each process that has no handler above it, and that process then
 * dies. Returns whether any process had a handler. */
bool process_tree_signal(pid_t root, int signal, bool others_too);
/* Kills `root` and its descendants, whatever their process groups. */
void process_tree_kill(pid_t root);
bool process_handles(pid_t id, int signal);

#endif
