/* stoker resume, fork and replay: the jobs that start from another run. */
#include "engine/run/catalog.h"
#include "src/commands/commands.h"
#include "src/hosting.h"

static bool start_from_run(JobKind kind, const Options *options, Error *error)
{
    Path origin;
    JobRequest request = {kind, .origin = origin.text, .overrides = options->overrides};
    return catalog_find(options->arguments.items[0], &origin, error) &&
           command_parse_from(&request.from, options->from, error) &&
           hosting_run(request, options, error);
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
