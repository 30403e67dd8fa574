/* A script's run, as this folder's files share it. It belongs to the worker thread; job.h is the
 * way in. docs/scripts.md explains the design. */
#ifndef STOKER_SCRIPT_SCRIPT_H
#define STOKER_SCRIPT_SCRIPT_H

#include "engine/run/rates.h"
#include "engine/run/timeline.h"
#include "engine/script/agents.h"
#include "engine/script/child.h"
#include "engine/script/recorder.h"

/* The model that the script trains now, as its agents describe it. messages.c changes it. */
typedef struct Training {
    int count; /* how many the script has begun */
    size_t ranks, local_ranks;
    Label framework;                       /* "" for a plain loop */
    char no_checkpoint[160], no_eval[160]; /* the agent's reasons, or "" */
    double bytes;                          /* of a checkpoint, about */
    double began_at;                       /* by the clock */
    double updated_at, longest_gap;        /* of its updates */
    bool is_new;                           /* its ranks have not been given the run's state yet */
    bool is_over;                          /* it has ended, or lost a rank's agent */
} Training;

/* All ranks wait for the host at one step. messages.c opens a meeting, and steering.c closes it. */
typedef struct Meeting {
    bool asked, open;
    bool mid_update; /* there is a gradient that the optimizer has not applied yet */
    bool skips;      /* and it is to be dropped */
    Rates rates;     /* the groups' scheduled ones */
    size_t answers;  /* to the latest request */
    Error refusal;   /* of any rank */
} Meeting;

/* A loss or gradient that is not finite. */
typedef struct Divergence {
    char text[200]; /* "" once it has been seen to */
    bool is_late;   /* the weights have moved since */
    bool goes_on;   /* the latest update was such a one */
    int64_t skipped_step;
    int skips_in_a_row, rollbacks;
} Divergence;

/* steering.c's. */
typedef struct ScriptSteering {
    Command pending[QUEUE_LENGTH]; /* for the next meeting */
    size_t pending_count;
    Timeline timeline;
    size_t timeline_done;
    RateHistory rate_history;
    bool starts_paused;
    bool frozen;           /* paused by SIGSTOP, for want of an agent */
    double pause_deadline; /* of a pause that the run took by itself, or 0 */
    double stop_deadline;  /* for the meeting at which a stop is to save, or 0 */
    int stops, signals;    /* asked for and sent so far */
} ScriptSteering;

/* checkpoints.c's. */
typedef struct Autosave {
    double tried_at, seconds; /* the latest: when by the clock, and how long it took */
    int64_t tried_step;
    bool warned_of_room;
    bool are_lost; /* the folder has been deleted since */
} Autosave;

typedef struct Script {
    LiveRun run;
    Invocation invocation;
    bool has_terminal, is_resumed;
    Child child;
    Agents agents;
    Recorder recorder;
    Training training;
    Meeting meeting;
    Divergence divergence;
    ScriptSteering steering;
    Autosave autosave;
} Script;

/* Adds a line, at the current step, to the events and the log. Takes a tag and a format. */
#define script_tell(script, ...) live_run_tell(&(script)->run, (script)->recorder.step, __VA_ARGS__)

/* messages.c */

/* Takes in what the agents have sent and the script has printed. Returns whether more is waiting.
 */
bool script_listen(Script *script);
/* During a meeting: sends all ranks a request, which it takes over, and waits for their answers. */
bool script_request(Script *script, json_t *request, Error *error);
/* Brings the status up to date, and hands it and the events to the service thread. */
void script_publish(Script *script);

/* abilities.c */

/* Whether every rank of a training has an agent that can be reached. */
bool script_can_meet(const Script *script);
/* Why the run cannot do that now, or "". `ability` is a CommandKind or ABILITY_RESUME. */
const char *script_refusal(const Script *script, int ability);

/* steering.c */

/* Carries a command out now, or keeps it for the next meeting. */
void script_receive(Script *script, const Command *command);
/* Holds an open meeting, asks for one that is needed, and keeps the deadlines. */
void script_steer(Script *script);
/* Sends SIGINT, as Ctrl-C would; the next time SIGTERM, and then SIGKILL. Returns the name. */
const char *script_interrupt(Script *script);
/* During a meeting: gives the ranks the factors that are in the status. */
void script_send_rates(Script *script);

/* divergence.c: during a meeting, when `divergence` has a text. */

void script_handle_divergence(Script *script);

/* checkpoints.c. The first two are for a meeting. */

bool script_save(Script *script, bool by_hand, Error *outcome);
/* `from` is a step or FROM_NEWEST. */
bool script_roll_back(Script *script, int64_t from, Error *outcome);
/* Whether an automatic checkpoint is due, and there is room for it. */
bool script_wants_checkpoint(Script *script);
/* The next step of checkpoint.every, or INT64_MAX. */
int64_t script_next_checkpoint(const Script *script);
/* The newest step that has a framework's own checkpoint, whose folder it gives; or 0. */
int64_t script_find_resumable(const char *run, Path *folder);

#endif
