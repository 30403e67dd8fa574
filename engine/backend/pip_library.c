#include "engine/backend/pip_library.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* `programs` is an environment's bin folder. */
static bool find_beside(const char *programs, const char *name, Path *found)
{
    glob_t matches = {0};
    Path pattern = path_format("%s/../lib*/python3*/*-packages/nvidia/*/lib/%s", programs, name);
    bool has = *programs == '/' && glob(pattern.text, 0, NULL, &matches) == 0;
    if (has)
        *found = path_format("%s", matches.gl_pathv[0]);
    globfree(&matches);
    return has;
}

Path pip_library_find(const char *name)
{
    Path found = {""};
    if (find_beside(path_folder(path_of_program().text).text, name, &found))
        return found;
    const char *path = getenv("PATH");
    char *folders = strdup(path ? path : "");
    for (char *rest = folders, *folder;
         (folder = strsep(&rest, ":")) && !find_beside(folder, name, &found);)
        continue;
    free(folders);
    if (!*found.text && getenv("HOME"))
        find_beside(path_join(getenv("HOME"), ".local/lib").text, name, &found);
    return found;
}
