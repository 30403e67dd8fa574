/* Stoker's optional parts, which are shared objects that it loads on first use. */
#ifndef STOKER_BASE_MODULE_H
#define STOKER_BASE_MODULE_H

#include <stddef.h>

#include "engine/base/path.h"

/* The first member of every module's table of functions. */
typedef struct ModuleHead {
    const char *version;
    size_t table_bytes; /* with `version`, detects a module from another build */
} ModuleHead;

#define MODULE_SYMBOL "stoker_module"
#ifdef __cplusplus
#define MODULE_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define MODULE_EXPORT __attribute__((visibility("default")))
#endif

/*
 * Looks for `file` beside the program (as in a build folder), then in a bundle's lib/stoker, then
 * in the installed folder.
 */
Path module_find(const char *file);
/* The Python of the environment that pip installed Stoker into, or else the one on the PATH. */
Path module_python(void);
/*
 * Loads a module for good, and returns its table or NULL. If the module is missing, the error says
 * "build Stoker " followed by `needs`.
 */
const void *module_load(const char *path, size_t table_bytes, const char *needs, Error *error);

#endif
