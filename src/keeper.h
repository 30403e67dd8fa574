/* Letting a run outlive its terminal. The program forks once, before any thread exists. The parent,
 * the keeper, only holds the shell's foreground and passes on signals and the exit status; the
 * child does the work, and can let the keeper go. */
#ifndef STOKER_KEEPER_H
#define STOKER_KEEPER_H

#include <signal.h>

#include "engine/base/error.h"

/* Returns in the child alone. `blocked` are the signals to pass on, and `if_killed`
 * is what to tell the user should the child be killed. */
bool keeper_fork(const sigset_t *blocked, const char *if_killed, Error *error);

/* Leaves the terminal and the caller's pipes, sends all output to `log`, and has the keeper exit
 * with `status`. */
void keeper_release(const char *log, char status);

/* Points standard output and error at the end of a file. */
void keeper_redirect(const char *log);

#endif
