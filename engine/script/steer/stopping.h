/* Ending a script, and passing on the signals that Stoker gets. Both first save a checkpoint at a
 * barrier, unless the barrier takes too long to come. */
#ifndef STOKER_SCRIPT_STEER_STOPPING_H
#define STOKER_SCRIPT_STEER_STOPPING_H

#include "engine/run/control/command.h"
#include "engine/script/link/agents.h"
#include <signal.h>

typedef struct Script Script;

typedef struct Stopping {
    bool is_asked;
    int64_t signal;  /* the one that stopped Stoker, which it passes on; 0 for the command `stop` */
    int64_t sent;    /* how far the signals sent have gone: 1 is SIGINT, 2 SIGTERM and 3 SIGKILL */
    double deadline; /* by the clock: for the barrier at which the stop is to save; or 0 */
    double sent_at,
        written_bytes;     /* at the latest signal: the clock, and what the script had written */
    bool is_unsaved;       /* the script was interrupted where it was, with no checkpoint first */
    double probe_deadline; /* after its save: for the loss of the next update; or 0 */
    sigset_t notices;      /* SIGUSR1 and SIGUSR2, while they wait for a checkpoint */
    double notice_deadline;
} Stopping;

/* The handler of `stop`, whether a user or a signal gave it. `worker` is a Script. */
bool script_stop(void *worker, const Command *command, Error *outcome);
/* In a host that has taken over: goes on with a stop that the last host had begun. */
void script_go_on_stopping(Script *script);
/* Takes a notice, which is SIGUSR1 or SIGUSR2. The script gets it after a checkpoint. */
void script_notify(Script *script, int signal);
/* Takes the loss of the update after a stop's checkpoint, which a resume must find again. */
void script_hear_probe(Script *script, double loss);
/* That process of the script has had a SIGTERM, which its agent holds back. */
void script_hear_sigterm(Script *script, const Agent *agent);
/* Whether a stop or a notice is waiting for a barrier. */
bool script_has_stop_or_notice(const Script *script);
/* During a barrier: carries out a waiting stop or notice, and ends a run whose `finish` is
 * complete. */
void script_stop_at_barrier(Script *script);
/* Outside a barrier: carries out a stop or notice without one, if it has waited too long. */
void script_keep_stop_deadlines(Script *script);
/* While the host waits for the reply to a request: takes stops, notices and `stack` from the queue.
 */
void script_stop_during_request(Script *script);
/* Once the script has ended: if its stop could not save, says what there is. */
void script_tell_what_is_saved(Script *script);
/* Sends the stop's signal, or SIGINT as Ctrl-C would. Later calls go on to SIGTERM and SIGKILL.
 * Returns the signal's name. */
const char *script_interrupt(Script *script);

#endif
