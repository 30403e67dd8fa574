/* Collecting the files that a trial has written in its mirror. */
#include <errno.h>
#include <unistd.h>

#include "engine/base/tree.h"
#include "engine/formats/run_files.h"
#include "src/sweep/files/mirror.h"

static Path in_area(const Mirror *mirror, const char *name)
{
    return path_join(mirror->area.text, name);
}

/* Adds the real path of each leaf that has changed since mirror_build. */
static bool list_written(const Mirror *mirror, Dictionary *written, Error *error)
{
    Dictionary leaves = {0}, copies = {0};
    Path list = in_area(mirror, "copies");
    bool ok = !path_exists(list.text) || (tree_read_list(list.text, &copies, error) &&
                                          tree_leaves(mirror->root.text, &leaves, error));
    for (size_t i = 0; ok && i < leaves.count; i++) {
        const char *real = leaves.words[i];
        Path own = path_format("%s%s", mirror->root.text, real);
        if (!text_equal(tree_link_target(own.text).text, real) && !strstr(real, "/__pycache__") &&
            dictionary_find(&copies, path_format("%s %s", tree_stamp(own.text).text, real).text) ==
                DICTIONARY_ABSENT)
            ok = dictionary_add(written, real) != DICTIONARY_ABSENT || error_memory(error);
    }
    dictionary_free(&leaves);
    dictionary_free(&copies);
    return ok;
}

/* A script that prints nothing until its end has saved its model by then, perhaps beside its data.
 */
void mirror_share_data(const Mirror *mirror, double time)
{
    Dictionary written = {0};
    Error ignored; /* a file that is not shared is fetched again */
    list_written(mirror, &written, &ignored);
    for (size_t i = 0; i < written.count; i++) {
        const char *real = written.words[i];
        Path own = path_format("%s%s", mirror->root.text, real);
        if (mirror_is_data(mirror, real) && !mirror_is_model(real) && file_time(own.text) <= time &&
            !*tree_stamp(real).text && folder_make(path_folder(real).text, &ignored) &&
            link(own.text, real) != 0 && errno != EEXIST)
            tree_copy(own.text, real, &ignored);
    }
    dictionary_free(&written);
}

static bool store_leaf(const Mirror *mirror, const char *real, Error *error)
{
    Path own = path_format("%s%s", mirror->root.text, real), target = tree_link_target(own.text),
         stored = mirror_stored_path(mirror, real);
    if (mirror_is_data(mirror, real) && tree_same(own.text, real))
        return true;
    if (!tree_move(own.text, stored.text, error))
        return false;
    /* A link into the mirror would outlive its target. */
    if (text_starts_with(target.text, path_join(mirror->root.text, "").text))
        return (unlink(stored.text) == 0 &&
                symlink(target.text + strlen(mirror->root.text), stored.text) == 0) ||
               error_failed(error, "cannot make the link %s: %s", stored.text, strerror(errno));
    return true;
}

static bool gather_inside(const Mirror *mirror, Error *error)
{
    Dictionary written = {0};
    bool ok = list_written(mirror, &written, error);
    for (size_t i = 0; ok && i < written.count; i++)
        ok = store_leaf(mirror, written.words[i], error);
    dictionary_free(&written);
    return ok && file_remove(in_area(mirror, "copies").text, error);
}

static bool move_leaves(const char *from, const char *to, Error *error)
{
    Dictionary leaves = {0};
    bool ok = tree_leaves(from, &leaves, error);
    for (size_t i = 0; ok && i < leaves.count; i++)
        ok = tree_move(path_format("%s%s", from, leaves.words[i]).text,
                       path_format("%s%s", to, leaves.words[i]).text, error);
    dictionary_free(&leaves);
    return ok && file_remove(from, error);
}

/* The list is deleted before the user's files are put back, so that a second call cannot take those
 * files for the trial's. */
static bool gather_outside(const Mirror *mirror, Error *error)
{
    Dictionary paths = {0};
    Path list = in_area(mirror, "outside");
    bool ok = tree_read_list(list.text, &paths, error);
    for (size_t i = 0; ok && i < paths.count; i++)
        ok = move_leaves(paths.words[i], mirror_stored_path(mirror, paths.words[i]).text, error);
    dictionary_free(&paths);
    return ok && file_remove(list.text, error) &&
           move_leaves(in_area(mirror, "before").text, "", error);
}

bool mirror_gather(const Mirror *mirror, Error *error)
{
    Path turn = path_join(path_folder(mirror->area.text).text, ".turn");
    if (!path_exists(mirror->area.text))
        return true;
    return gather_inside(mirror, error) && gather_outside(mirror, error) &&
           (!text_equal(tree_link_target(turn.text).text, path_name(mirror->area.text).text) ||
            file_remove(turn.text, error)) &&
           (!path_exists(path_join(mirror->run.text, RUN_COMMAND).text) ||
            mirror_set_working_folder(mirror, mirror->folder.text, error)) &&
           file_remove(mirror->area.text, error);
}

bool mirror_needs_turns(const Sweep *sweep)
{
    return path_exists(path_join(sweep->folder.text, RUN_FILES "/.in-turns").text);
}
