#include "engine/base/module.h"

#include <dlfcn.h>

#include "engine/base/text.h"

Path module_find(const char *file)
{
    Path program = path_of_program();
    for (int i = 0; i < 2; i++) {
        Path path =
            path_format("%s/%s%s", path_folder(program.text).text, i ? "../lib/stoker/" : "", file);
        if (path_exists(path.text))
            return path;
    }
    return path_join(MODULE_FOLDER, file);
}

const void *module_load(const char *path, size_t table_bytes, const char *needs, Error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const ModuleHead *head = library ? dlsym(library, MODULE_SYMBOL) : NULL;
    if (head && head->table_bytes == table_bytes && text_equal(head->version, PACKAGE_VERSION))
        return head;
    if (!path_exists(path))
        error_set(error, ERROR_INPUT, "there is no %s; build Stoker %s", path, needs);
    else if (!library)
        error_set(error, ERROR_INPUT, "%s", dlerror());
    else
        error_set(error, ERROR_INPUT, "%s is from another build of Stoker", path);
    return NULL;
}

Path module_python(void)
{
    Path own = path_join(path_folder(path_of_program().text).text, "python3");
    return path_exists(own.text) ? own : path_format("python3");
}
