#include "engine/base/path.h"

#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/text.h"

/*
 * The first dot distinguishes this path from one that a user gives. The last dot makes it name the
 * folder itself, not the link to it.
 */
#define DESCRIPTOR_START "/proc/self/./fd/"
#define DESCRIPTOR_END "/."

Path path_format(const char *format, ...)
{
    Path path;
    va_list arguments;
    va_start(arguments, format);
    text_vformat(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

Path path_join(const char *folder, const char *name)
{
    if (name[0] == '/' || text_equal(folder, "."))
        return path_format("%s", name);
    return path_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

Path path_absolute(const char *path)
{
    Path base;
    if (path_is_folder(path) && realpath(path, base.text))
        return base;
    if (realpath(path_folder(path).text, base.text))
        return path_join(base.text, path_name(path).text);
    return path_join(getcwd(base.text, sizeof base.text) ? base.text : ".", path);
}

Path path_folder(const char *path)
{
    Path copy = path_format("%s", path);
    return path_format("%s", dirname(copy.text));
}

Path path_name(const char *path)
{
    Path copy = path_format("%s", path);
    path_reveal(copy.text, sizeof copy.text);
    return path_format("%s", basename(copy.text));
}

Path path_stem(const char *path)
{
    Path name = path_name(path);
    char *dot = name.text[0] ? strchr(name.text + 1, '.') : NULL;
    if (dot)
        *dot = '\0';
    return name;
}

const char *path_within(const char *path, const char *folder)
{
    if (text_equal(folder, "."))
        return text_equal(path, ".") ? "" : path;
    path += text_starts_with(path, folder) ? strlen(folder) : 0;
    return path + strspn(path, "/");
}

Path path_nearby(const char *path)
{
    Path start = path_format("%s/", path_absolute(".").text);
    return path_format("%s", path + (text_starts_with(path, start.text) ? strlen(start.text) : 0));
}

static Path users_path(const char *variable, const char *usual, const char *name)
{
    const char *folder = getenv(variable), *home = getenv("HOME");
    if (folder && *folder)
        return path_format("%s/stoker/%s", folder, name);
    return path_format("%s/%s/stoker/%s", home && *home ? home : "/dev/null", usual, name);
}

Path path_of_state(const char *name)
{
    return users_path("XDG_STATE_HOME", ".local/state", name);
}

Path path_of_config(const char *name)
{
    return users_path("XDG_CONFIG_HOME", ".config", name);
}

Path path_of_cache(const char *name)
{
    const char *folder = getenv("STOKER_CACHE");
    return folder && *folder ? path_join(folder, name)
                             : users_path("XDG_CACHE_HOME", ".cache", name);
}

Path path_of_descriptor(int folder)
{
    return path_format(DESCRIPTOR_START "%d" DESCRIPTOR_END, folder);
}

void path_reveal(char *text, size_t size)
{
    for (char *at = text; (at = strstr(at, DESCRIPTOR_START)); at++) {
        char *end;
        long folder = strtol(at + strlen(DESCRIPTOR_START), &end, 10);
        Path name = {""};
        if (text_starts_with(end, DESCRIPTOR_END) &&
            readlink(text_label("/proc/self/fd/%ld", folder).text, name.text, PATH_MAX) > 0)
            text_format(at, size - (size_t)(at - text), "%s",
                        path_format("%s%s", name.text, end + strlen(DESCRIPTOR_END)).text);
    }
}

/* Prefers the file's real name, if it still exists, so that `ps` shows "stoker". */
Path path_of_program(void)
{
    Path program = {""};
    if (readlink("/proc/self/exe", program.text, PATH_MAX) < 0 || !path_exists(program.text))
        return path_format("/proc/%d/exe", (int)getpid());
    return program;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

Path path_quoted(const char *path)
{
    Path shown, word = {"'"};
    text_printable(shown.text, sizeof shown.text, path);
    if (*path && !strpbrk(shown.text, " !\"#$&'()*;<>?[\\]^`{|}~"))
        return shown;
    for (const char *at = shown.text; *at; at++)
        text_append(word.text, sizeof word.text, "%s", *at == '\'' ? "'\\''" : (char[]){*at, 0});
    text_append(word.text, sizeof word.text, "'");
    return word;
}

bool path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
