#include "src/nodes/record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/distributed/ranks.h"
#include "engine/formats/run_files.h"
#include "engine/run/status.h"
#include "engine/script/link/agents.h"
#include "src/nodes/place.h"

#define MACHINE_FILE "machine" /* has the name of the machine that last served the node */

static Path folder_of(const char *run, int number)
{
    return path_format("%s/" RUN_NODES "/%d", run, number);
}

static bool take(NodeRecord *record, const char *run, int number)
{
    Path folder = folder_of(run, number);
    mkdir(path_join(run, RUN_NODES).text, 0700);
    mkdir(folder.text, 0700);
    int lock = open(path_join(folder.text, RUN_LOCK).text,
                    O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return false;
    if (fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        close(lock);
        return false;
    }
    Label name = machine_name();
    file_replace(path_join(folder.text, MACHINE_FILE).text, name.text, strlen(name.text),
                 FILE_ATOMIC, &(Error){0});
    *record = (NodeRecord){number, folder};
    return true;
}

bool record_make(NodeRecord *record, const char *run, int number, const Invocation *invocation,
                 Error *error)
{
    bool is_taken = number > 0 && take(record, run, number);
    for (number = 1; !is_taken && number < MOST_AGENTS; number++)
        is_taken = take(record, run, number);
    return is_taken
               ? invocation_write(invocation, record->folder.text, error)
               : error_failed(error, "cannot make a folder in %s", path_join(run, RUN_NODES).text);
}

static bool exists(const char *run, int number)
{
    return path_exists(path_join(folder_of(run, number).text, RUN_COMMAND).text);
}

static bool was_here(const char *run, int number)
{
    Buffer name = {0};
    bool is_own = file_read(path_join(folder_of(run, number).text, MACHINE_FILE).text,
                            sizeof(Label), &name, &(Error){0}) &&
                  name.length && text_equal(name.data, machine_name().text);
    buffer_free(&name);
    return is_own;
}

static bool take_any(NodeRecord *record, const char *run, bool only_own)
{
    for (int number = 1; number < MOST_AGENTS; number++)
        if (exists(run, number) && (!only_own || was_here(run, number)) &&
            take(record, run, number))
            return true;
    return false;
}

/* A machine takes the part that it had before. Of machines that are new to the run, the first
 * hosts. */
bool record_claim(NodeRecord *record, const char *run)
{
    RunStatus status;
    if (!path_is_folder(path_join(run, RUN_NODES).text) || !status_read(run, &status, &(Error){0}))
        return false;
    int task = place_of_task();
    if (ranks_slurm_tasks() > 1)
        return task != PLACE_HOST &&
               ((exists(run, task) && take(record, run, task)) || take_any(record, run, false));
    if (!text_equal(status.host, machine_name().text) && take_any(record, run, true))
        return true;
    if (!state_is_live(status.state) && take(&(NodeRecord){0}, run, PLACE_HOST))
        return false;
    return take_any(record, run, true) || take_any(record, run, false);
}
