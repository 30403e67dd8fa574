/* stoker run */
#include "src/commands/commands.h"
#include "src/hosting.h"

bool do_run(const Options *options, Error *error)
{
    return hosting_run_script((ScriptRequest){.command = options->arguments}, options, error);
}
