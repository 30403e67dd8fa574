/* stoker ctl */
#include "engine/run/catalog.h"
#include "engine/run/control.h"
#include "src/commands/commands.h"
#include "src/output.h"

static bool print_status(const char *run, Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, error))
        return false;
    output_json(status_report(run, &status));
    return true;
}

bool do_ctl(const Options *options, Error *error)
{
    char text[COMMAND_BYTES] = "";
    for (size_t i = 1; i < options->arguments.count; i++)
        text_append(text, sizeof text, "%s%s", i > 1 ? " " : "", options->arguments.items[i]);
    Path run;
    if (!catalog_find(options->arguments.items[0], &run, error))
        return false;
    if (text_equal(text, "status"))
        return print_status(run.text, error);
    if (!command_parse(&(Command){0}, text, error))
        return false;
    int connection = control_send(run.text, text, error);
    if (connection < 0 || !control_receive(connection, error))
        return false;
    return options->json ? print_status(run.text, error) : puts(error->message) >= 0;
}
