/* The state of a script's run, which all the folders here share. It belongs to the worker thread,
 * and job.h is the way in. docs/agent.md explains the design.
 *
 *     process/   the user's command: starting it, reading its output, and why it failed
 *     link/      talking to the Python agents: their messages, barriers and requests
 *     record/    turning reports and printed lines into curves, scores and a forecast
 *     printed/   finding numbers in what a script prints
 *     steer/     commands, refusals, stopping, non-finite values, and looking inside
 *     watch/     where its time and memory go, its stacks, and whether it is stuck
 *     state/     checkpoints, rollbacks and script.json
 *     rerun/     starting the command again: resume, fork, replay, try-lr and Slurm
 *     relay/     the small program that is the script's parent
 *     agent/     the Python that runs inside the script */
#ifndef STOKER_SCRIPT_SCRIPT_H
#define STOKER_SCRIPT_SCRIPT_H

#include "engine/script/job.h"
#include "engine/script/link/agents.h"
#include "engine/script/link/barrier.h"
#include "engine/script/link/messages.h"
#include "engine/script/link/requests.h"
#include "engine/script/process/child.h"
#include "engine/script/record/checks.h"
#include "engine/script/record/diagnosis.h"
#include "engine/script/record/ingredients.h"
#include "engine/script/record/recorder.h"
#include "engine/script/rerun/changes.h"
#include "engine/script/rerun/proof.h"
#include "engine/script/rerun/rate_trials.h"
#include "engine/script/rerun/rerun.h"
#include "engine/script/rerun/slurm.h"
#include "engine/script/state/checkpoints.h"
#include "engine/script/state/manifest.h"
#include "engine/script/state/retention.h"
#include "engine/script/state/rollback.h"
#include "engine/script/steer/abilities.h"
#include "engine/script/steer/divergence.h"
#include "engine/script/steer/inside.h"
#include "engine/script/steer/steering.h"
#include "engine/script/steer/stopping.h"
#include "engine/script/watch/gauges.h"
#include "engine/script/watch/growth.h"
#include "engine/script/watch/out_of_memory.h"
#include "engine/script/watch/profile.h"
#include "engine/script/watch/stuck.h"
#include "engine/script/watch/timing.h"
#include "engine/script/watch/waiting.h"
#include "engine/script/watch/watch.h"

struct Script {
    LiveRun *run; /* borrowed from the job */
    const ScriptRequest *request;
    Invocation invocation;
    Workplace workplace;
    bool has_terminal;
    bool has_lent_ranks;   /* they report to the host on another machine */
    int64_t taken_over_at; /* the last step that an earlier host recorded, or 0 */
    Child child;
    Agents agents;
    Recorder recorder;
    Diagnosis diagnosis;
    Checking checking;
    Ingredients ingredients;
    Training training;
    Barrier barrier;
    Offer offer;
    Requests requests;
    Divergence divergence;
    LossWatch loss_watch;
    ScriptSteering steering;
    Stopping stopping;
    Autosave autosave;
    Manifest manifest;
    Rerun rerun;
    Proof proof;
    RunningTrial trial;
    SlurmJob slurm;
    Crash crash;
    Silence silence;
    Gauges gauges;
    Growth growth;
    MemoryReport memory;
    Timing timing;
    Profile profile;
    Waiting waiting;
};

/* Adds a line, at the current step, to the events and the log. Takes a tag and a format. */
#define script_tell(script, ...) live_run_tell((script)->run, (script)->recorder.step, __VA_ARGS__)
/* The same with marks, as live_run_mark has them. Takes a tag, the marks and a format. */
#define script_mark(script, ...) live_run_mark((script)->run, (script)->recorder.step, __VA_ARGS__)
/* The same for a warning. Takes an id, as live_run_warn does, and a format. */
#define script_warn(script, ...) live_run_warn((script)->run, (script)->recorder.step, __VA_ARGS__)

/* Makes a new recorder, which goes on from the step that is in the status. */
void script_start_recording(Script *script);
/* Brings the status up to date, and hands it and the events to the service thread. */
void script_publish(Script *script);

#endif
