#include "src/workplace.h"

#include <stdlib.h>

#include "engine/formats/run_files.h"
#include "src/sweep/files/mirror.h"

static bool is_mirrored(const char *run)
{
    /* A host that has taken over a sweep's trial is in the sweep's own mirror. */
    return path_exists(path_join(run, RUN_ORIGIN).text) ||
           (run_is_sweep(path_join(run, "..").text) && !getenv("STOKER_FILES"));
}

static Mirror mirror_of_run(const char *run, const char *folder)
{
    Mirror mirror = {path_format("%s", folder), .run = path_absolute(path_join(run, ".").text)};
    mirror.area = path_join(mirror.run.text, RUN_MIRROR "/area");
    mirror.root = path_join(mirror.area.text, "root");
    mirror.store = path_join(mirror.run.text, RUN_FILES);
    return mirror;
}

bool workplace_enter_mirror(const char *run, const char *program, Workplace *workplace,
                            Error *error)
{
    Mirror mirror = mirror_of_run(run, workplace->folder.text);
    workplace->files = path_format("%s\n%s", mirror.area.text, mirror.folder.text);
    return mirror_build(&mirror, program, &workplace->folder, error);
}

bool workplace_enter(const char *run, const char *program, Workplace *workplace, Error *error)
{
    return !is_mirrored(run) || workplace_enter_mirror(run, program, workplace, error);
}

bool workplace_leave(const char *run, const char *folder, Error *error)
{
    Mirror mirror = mirror_of_run(run, folder);
    return mirror_gather(&mirror, error) && file_remove(path_join(run, RUN_MIRROR).text, error);
}
