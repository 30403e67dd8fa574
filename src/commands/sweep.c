/* stoker sweep */
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/sweep/plan.h"

bool do_sweep(const Options *options, Error *error)
{
    json_t *plan = plan_from_options(options, error);
    bool ok = plan && hosting_run_sweep(NULL, plan, options, error);
    json_decref(plan);
    return ok;
}
