/* Starting the user's command, and starting it again from a checkpoint. docs/resume.md explains the
 * method.
 *
 * A restarted script first makes a run-up: it repeats its start-up, and goes to the saved place.
 * The host records nothing of that. The run's curves and checkpoints are taken back only when the
 * script arrives, so a restart that fails leaves the run as it was. */
#ifndef STOKER_SCRIPT_RERUN_RERUN_H
#define STOKER_SCRIPT_RERUN_RERUN_H

#include "engine/base/json.h"
#include "engine/run/status.h"

typedef struct Script Script;

typedef enum Purpose {
    PURPOSE_FIRST_START,
    PURPOSE_RESUME,
    PURPOSE_FORK,
    PURPOSE_REPLAY,
    PURPOSE_ROLLBACK,
    PURPOSE_TRIAL,  /* of a rate. Whatever the script writes is put back afterwards. */
    PURPOSE_RETURN, /* to where the run was, after the trials or a failed rollback */
    PURPOSES,
} Purpose;

/* The script's latest start. */
typedef struct Rerun {
    int64_t purpose;
    int64_t from;       /* the checkpoint's step, or 0 */
    Path checkpoint;    /* the folder or file with the loop's state, or "" */
    bool has_run_up;    /* the agent restores that state, and not a framework */
    bool is_under_way;  /* the script has not arrived yet */
    bool is_restored;   /* the agent has said that it has put the state back */
    double last_alive;  /* when the script's previous start was last seen */
    int64_t last_event; /* the step of the last event that the earlier starts have logged */
    Error refusal;      /* why the script cannot go on from there */
    RunStatus before;   /* to show again if the script does not arrive */
} Rerun;

/* Chooses the checkpoint for the next start. `from` is a step, 0 for the start, or FROM_NEWEST. */
bool rerun_plan(Script *script, Purpose purpose, int64_t from, Error *error);
/* Starts the command as planned. */
bool rerun_launch(Script *script, Error *error);
/* Logs the start. One that is from the very beginning takes the run back at once. */
void rerun_tell_launch(Script *script);
/* Takes in the agent's messages `resuming`, `restored` and `cannot_resume`. */
void rerun_hear(Script *script, const json_t *message);
/* During the first barrier of a restarted script: puts its files back, and takes the run back to
 * the checkpoint. Returns false, and kills the script, if it must not go on. */
bool rerun_arrive(Script *script);
/* After the script has ended. If it had not arrived, this puts back its files and the run's status,
 * and returns false with any reason that the agent gave. */
bool rerun_conclude(Script *script, Error *error);

/* Kills all the processes of the script. */
void rerun_kill(Script *script);
/* Kills what is left of the script, and starts it again from a checkpoint. */
bool rerun_restart(Script *script, Purpose purpose, int64_t from, Error *error);
/* The same during a barrier. It returns in the first barrier of the new process, with any change
 * of rate at that step made again. */
bool rerun_restart_and_wait(Script *script, Purpose purpose, int64_t from, Error *error);

#endif
