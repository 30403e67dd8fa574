/* stoker run */
#include "engine/script/rerun/slurm.h"
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/nodes/node.h"
#include "src/nodes/place.h"

/* A Slurm job that has been requeued runs its commands again, from the first. */
bool do_run(const Options *options, Error *error)
{
    Path run;
    RunStatus status;
    int place = place_of_command(options->arguments);
    if (place != PLACE_HOST)
        return node_run(place, false, options, error);
    if (!slurm_find_run(options->arguments, options->run_dir, false, &run) ||
        !status_read(run.text, &status, error))
        return hosting_run_script((ScriptRequest){.command = options->arguments}, options, error);
    bool has_finished = status.state == RUN_FINISHED;
    if (!has_finished && *status.refusals[ABILITY_RESUME]) {
        Options anew = *options;
        anew.run_dir = NULL;
        fprintf(stderr,
                "stoker: the Slurm job has been requeued, and starts a new run, because %s cannot "
                "be resumed: %s\n",
                run.text, status.refusals[ABILITY_RESUME]);
        return hosting_run_script((ScriptRequest){.command = options->arguments}, &anew, error);
    }
    fprintf(stderr, "stoker: the Slurm job has been requeued, and %s %s\n", run.text,
            has_finished ? "has finished already" : "goes on");
    return has_finished || hosting_run_script((ScriptRequest){options->arguments, run.text,
                                                              .purpose = PURPOSE_RESUME},
                                              options, error);
}
