/* stoker resume, fork and replay: the jobs that start from another run. */
#include <stdlib.h>

#include "engine/formats/run_files.h"
#include "engine/run/list/catalog.h"
#include "engine/script/relay.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/nodes/node.h"

static bool resume_sweep(const char *origin, const Options *options, Error *error)
{
    if (options->overrides.count || options->threads || options->ranks || options->launched)
        return error_input(error,
                           "%s is a sweep, which goes on as it was planned; resume one of its "
                           "trials to change that",
                           origin);
    json_t *plan = sweep_read_plan(origin, error);
    bool ok = plan && hosting_run_sweep(origin, plan, options, error);
    json_decref(plan);
    return ok;
}

static bool start_from_run(JobKind kind, const Options *options, Error *error)
{
    Path origin;
    TrainRequest request = {kind, .origin = origin.text, .overrides = options->overrides};
    RunStatus status;
    if (!(kind == JOB_RESUME ? catalog_find : sweep_find_model)(options->arguments.items[0],
                                                                &origin, error) ||
        !command_parse_from(&request.from, options->from, error))
        return false;
    if (run_is_sweep(origin.text))
        return resume_sweep(origin.text, options, error);
    if (options->jobs)
        return error_input(error, "--jobs is for a sweep");
    bool is_script = status_read(origin.text, &status, error) && status_is_script(&status);
    if (!is_script && (options->retries || options->paused))
        return error_input(error, "--%s is for a script's run",
                           options->paused ? "paused" : "retries");
    if (!is_script)
        return hosting_run(request, options, error);
    if (options->threads || options->ranks || options->launched)
        return error_input(error,
                           "%s is the run of a script, which chooses its own threads and ranks",
                           origin.text);
    const char *mode = kind == JOB_RESUME ? getenv(RELAY_TAKE_OVER) : NULL;
    NodeRecord node;
    bool may_be_node =
        kind == JOB_RESUME && !mode && path_exists(path_join(origin.text, RUN_NODES).text);
    if (may_be_node && record_claim(&node, origin.text))
        return node_resume(origin.text, &node, options, error);
    if (may_be_node && !state_is_live(status.state) && !*status.refusals[ABILITY_RESUME])
        fprintf(stderr,
                "stoker: %s runs on several machines, and each needs this `stoker resume`\n",
                origin.text);
    Purpose purpose = kind == JOB_FORK     ? PURPOSE_FORK
                      : kind == JOB_REPLAY ? PURPOSE_REPLAY
                                           : PURPOSE_RESUME;
    return hosting_run_script((ScriptRequest){.origin = origin.text,
                                              .mode = mode,
                                              .takes_over = mode,
                                              .purpose = purpose,
                                              .from = request.from},
                              options, error);
}

bool do_resume(const Options *options, Error *error)
{
    return start_from_run(JOB_RESUME, options, error);
}

bool do_fork(const Options *options, Error *error)
{
    return start_from_run(JOB_FORK, options, error);
}

bool do_replay(const Options *options, Error *error)
{
    return start_from_run(JOB_REPLAY, options, error);
}
