/* Signals, taken by one thread so that no handler ever interrupts the worker or curses. */
#ifndef STOKER_SIGNALS_H
#define STOKER_SIGNALS_H

#include <signal.h>

#include "engine/run/control/queue.h"

/* Blocks the signals that Stoker attends to, before any thread exists, and returns them. Ctrl-Z is
 * among them only for a dashboard. */
sigset_t signals_block(bool dashboard);

/* Call this after signals_block, for a script with no dashboard. Ctrl-Z then also suspends the
 * group given to signals_take_along. */
void signals_share_suspension(sigset_t *blocked);

/* Starts the thread, for the rest of the process. If there is a queue, it turns SIGINT and SIGTERM
 * into `stop`, and SIGUSR1 and SIGUSR2 into `checkpoint`, with the signal as the command's `count`.
 * Returns a descriptor that yields each signal's number as a byte, or -1. */
int signals_start(const sigset_t *blocked, CommandQueue *queue, Error *error);
/* Names a process group that gets SIGTERM if a second Ctrl-C ends this process at once. 0 means
 * none. */
void signals_take_along(pid_t group);
/* Writes one of the program's own notices to the descriptor that signals_start returned. */
void signals_notify(unsigned char notice);

#endif
