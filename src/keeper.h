/* Letting a run outlive its terminal. The program forks once, before any thread exists. The parent,
 * called the keeper, only holds the shell's foreground and passes on signals and the exit status.
 * The child does the work, and can let the keeper exit. */
#ifndef STOKER_KEEPER_H
#define STOKER_KEEPER_H

#include <signal.h>

#include "engine/base/error.h"

/* Returns only in the child. `blocked` are the signals to pass on. `if_killed` is what to tell the
 * user if the child is killed. */
bool keeper_fork(const sigset_t *blocked, const char *if_killed, Error *error);

/* Leaves the terminal and the caller's pipes, sends all output to `log`, and has the keeper exit
 * with `status`. */
void keeper_release(const char *log, char status);

/* Points standard output and error at the end of a file. */
void keeper_redirect(const char *log);

#endif
