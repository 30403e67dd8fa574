/* Finds the NVIDIA libraries that pip installs with PyTorch. On many machines they are the only
 * ones. */
#ifndef STOKER_BACKEND_PIP_LIBRARY_H
#define STOKER_BACKEND_PIP_LIBRARY_H

#include "engine/base/path.h"

/* Returns the first file that matches the glob `name`, or "". It looks in Stoker's own environment,
 * then in the environment of each folder on the PATH, and then in the user's own packages. */
Path pip_library_find(const char *name);

#endif
