/* A run that this process hosts: its folder, status and events, whether it is paused, and how it
 * ends. All of it belongs to one worker thread, and `host` is the link to the service thread.
 * job.h takes a run through its life, obey.h carries out its commands, and telling.h logs its
 * events. */
#ifndef STOKER_RUN_HOST_LIVE_RUN_H
#define STOKER_RUN_HOST_LIVE_RUN_H

#include "engine/run/events.h"
#include "engine/run/host/host.h"
#include "engine/run/host/notes.h"

typedef struct RunControls RunControls;

typedef struct LiveRun {
    Path path; /* from path_of_descriptor, so it follows the folder if that is renamed */
    RunHost host;
    CommandQueue *queue;
    RunStatus status;
    Buffer records; /* events not yet handed to the host */
    Notes notes;

    const RunControls *controls; /* how this kind of run is steered */
    void *worker;                /* the kind's own state, which those functions are given */

    bool paused;
    double pause_deadline; /* by the clock: when an unanswered pause fails the run; or 0 */
    int rollbacks;         /* automatic ones so far */
    double ticked_at;      /* by the clock */
    RunState ending;       /* RUN_RUNNING until something ends the run */
    Error failure;
    TroubleKind failure_kind;
    Command stop;     /* the command that ended the run, which is answered last */
    Label saved_note; /* for that answer: what was saved, if the stop could not save as usual */

    /* A command's handler may set these. */
    Buffer answer;      /* text of several lines, which is sent in place of its outcome */
    bool answers_later; /* it has kept the command, and will call command_answer itself */

    bool made_folder;
    const RunStatus *before; /* the earlier status of a reopened run, or NULL */
} LiveRun;

/* Makes a run's folder and locks it. `wanted` and `name` are as for run_create. `folder` gets the
 * path as the user would write it. */
bool live_run_create(LiveRun *run, Path *folder, const char *wanted, const char *name,
                     CommandQueue *queue, Error *error);
/* Locks a run that has ended. `before` is its status, and must outlive the LiveRun. */
bool live_run_reopen(LiveRun *run, const char *folder, const RunStatus *before, CommandQueue *queue,
                     Error *error);
/* Locks the run of a script that is still running after its host has died. */
bool live_run_take_over(LiveRun *run, const char *folder, const RunStatus *before,
                        CommandQueue *queue, Error *error);

/* Opens a new event file, which supersedes the events of `next_step` and later. */
bool live_run_open_events(LiveRun *run, int64_t next_step, Error *error);
/* Supersedes the events of `next_step` and later, within the file that is open. */
void live_run_restart(LiveRun *run, int64_t next_step);

/* Shows the run as running or paused. Returns the unpaused seconds since the last call. */
double live_run_tick(LiveRun *run);
/* Hands the status and the events to the service thread. */
void live_run_publish(LiveRun *run);
/* Clears the trouble for which the run paused by itself, and that pause's deadline. */
void live_run_forget_trouble(LiveRun *run);
/* Marks the run to end as failed. The first failure is the one that is kept. */
void live_run_fail(LiveRun *run, const Error *error);
/* Updates `folder`, a path as the user wrote it, if the run has moved from there. */
void live_run_locate(const LiveRun *run, Path *folder);

#endif
