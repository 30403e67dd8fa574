/* File names, passed by value. */
#ifndef STOKER_BASE_PATH_H
#define STOKER_BASE_PATH_H

#include <limits.h>
#include <stddef.h>

#include "engine/base/error.h"

/*
 * The buffer is longer than the system allows, so the system refuses a truncated name instead of
 * opening another file.
 */
typedef struct Path {
    char text[PATH_MAX + 8];
} Path;

Path path_format(const char *format, ...) PRINTF_LIKE(1, 2);
/* Returns `name` within `folder`, or `name` itself if it is absolute. */
Path path_join(const char *folder, const char *name);
/* Makes `path` absolute. If its folder exists, links and ".." in the folder are resolved. */
Path path_absolute(const char *path);
Path path_folder(const char *path);
/* The last component of `path`, ignoring trailing slashes. */
Path path_name(const char *path);
/* Whether `path` ends in `extension`, such as ".onnx", ignoring case. */
bool path_has_extension(const char *path, const char *extension);
/* The last part without its extensions: "data/a.csv.gz" gives "a". */
Path path_stem(const char *path);

/* The inverse of path_join: returns the part of `path` after `folder`. */
const char *path_within(const char *path, const char *folder);
/* Shortens an absolute path for display: a path within the working folder becomes relative. */
Path path_nearby(const char *path);

/*
 * Returns `name` within the user's state folder: $XDG_STATE_HOME/stoker or ~/.local/state/stoker.
 */
Path path_of_state(const char *name);
/* The same within $XDG_CONFIG_HOME/stoker or ~/.config/stoker. */
Path path_of_config(const char *name);
/* Returns `name` within the cache: $STOKER_CACHE, $XDG_CACHE_HOME/stoker or ~/.cache/stoker. */
Path path_of_cache(const char *name);

/*
 * A path to the open folder `folder` that stays valid if the folder is moved. It works only in this
 * process; path_absolute turns it into a path for other processes.
 */
Path path_of_descriptor(int folder);
/* Replaces each path_of_descriptor path in `text` with the folder's current name. */
void path_reveal(char *text, size_t size);

/* The path of this program's executable. */
Path path_of_program(void);

/* Returns `path` with control codes escaped, and quoted as one shell word if necessary. */
Path path_quoted(const char *path);

bool path_exists(const char *path);
bool path_is_folder(const char *path);

#endif
