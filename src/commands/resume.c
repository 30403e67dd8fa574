/* stoker resume, fork and replay: the jobs that start from another run. */
#include "engine/run/catalog.h"
#include "src/commands/commands.h"
#include "src/hosting.h"

static bool start_from_run(JobKind kind, const Options *options, Error *error)
{
    Path origin;
    JobRequest request = {kind, .origin = origin.text, .overrides = options->overrides};
    RunStatus status;
    if (!catalog_find(options->arguments.items[0], &origin, error) ||
        !command_parse_from(&request.from, options->from, error))
        return false;
    if (kind != JOB_RESUME || !status_read(origin.text, &status, error) ||
        !status_is_script(&status))
        return hosting_run(request, options, error);
    if (options->threads || options->ranks || options->launched)
        return error_input(error,
                           "%s is the run of a script, which chooses its own threads and ranks",
                           origin.text);
    return hosting_run_script((ScriptRequest){.origin = origin.text}, options, error);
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
