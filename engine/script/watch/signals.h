/* Reaching into any Python process of a script, with the real-time signals that the agent's
 * core/signals.py handles. It needs no ptrace, which containers deny. */
#ifndef STOKER_SCRIPT_WATCH_SIGNALS_H
#define STOKER_SCRIPT_WATCH_SIGNALS_H

#include <signal.h>

#include "engine/base/path.h"
#include "engine/base/text.h"
#include "engine/script/process/process_tree.h"

typedef struct Script Script;

#define SIGNAL_STACK (SIGRTMAX - 3)     /* write each thread's stack to the file below */
#define SIGNAL_PROFILE (SIGRTMAX - 4)   /* start a profile: see profile.h */
#define SIGNAL_INTERRUPT (SIGRTMAX - 5) /* break off the Python that `py` is running */

/* What a process is to the training. Before any rank is known, the command's own process is rank 0.
 */
typedef struct ProcessRole {
    int rank;         /* its own or its ancestor's, or NO_RANK */
    bool is_worker;   /* the rank is its ancestor's */
    bool is_launcher; /* it has no rank, and a descendant has one */
} ProcessRole;

ProcessRole role_of(const Script *script, const Processes *processes, pid_t id);
/* "rank 1", "a worker of rank 1", "the script" */
Label role_name(const Script *script, ProcessRole role);

/* A path to the file that the process writes its stacks to, or "" if it has no agent. */
Path signals_stack_file(pid_t id);
/* Sends the signal only to a process that handles it, since it would end any other. */
bool signals_send(pid_t id, int signal);

#endif
