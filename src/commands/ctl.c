/* stoker ctl */
#include <poll.h>

#include "engine/run/catalog.h"
#include "engine/run/control.h"
#include "src/commands/commands.h"
#include "src/output.h"

enum { QUIET_SECONDS = 10 };

static bool print_status(const char *run, Error *error)
{
    RunStatus status;
    if (!status_read(run, &status, error))
        return false;
    output_json(status_report(run, &status));
    return true;
}

/* A command is applied between two updates, which may be minutes away. */
static bool await_answer(const char *run, int connection, Error *error)
{
    RunStatus status;
    for (int seconds = 1; poll(&(struct pollfd){connection, POLLIN, 0}, 1, 1000) == 0; seconds++) {
        if (!control_check_awake(run, error))
            return error_within(error, "the command has been sent, but not applied");
        if (seconds == QUIET_SECONDS && status_read(run, &status, error))
            fprintf(stderr, "waiting for the run, which is %s\n",
                    *status.phase ? status.phase : "in an update");
    }
    return control_receive(connection, error);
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
    if (!command_parse(&(Command){0}, text, error) || !control_check_awake(run.text, error))
        return false;
    int connection = control_send(run.text, text, error);
    if (connection < 0 || !await_answer(run.text, connection, error))
        return false;
    return options->json ? print_status(run.text, error) : puts(error->message) >= 0;
}
