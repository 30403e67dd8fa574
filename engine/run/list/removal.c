#include "engine/run/list/removal.h"

#include <unistd.h>

#include "engine/base/names.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "engine/run/list/dependents.h"
#include "engine/run/list/ledger.h"

static bool check_idle(const char *run, Error *error)
{
    RunStatus status;
    bool ok = status_read(run, &status, error) &&
              (!state_is_live(status.state) ||
               error_input(error, "%s is %s; stop it first", run, status_state_text(&status).text));
    Dictionary trials = {0};
    contents_find_trials(run, &trials);
    for (size_t i = 0; ok && i < trials.count; i++)
        ok = !run_exists(trials.words[i]) || check_idle(trials.words[i], error);
    dictionary_free(&trials);
    return ok;
}

/* Fills `runs` with the absolute paths. */
static bool check_runs(const char *const *paths, size_t count, RunPart part, Dictionary *runs,
                       Error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!check_idle(paths[i], error))
            return false;
        if (dictionary_add(runs, path_absolute(paths[i]).text) == DICTIONARY_ABSENT)
            return error_memory(error);
    }
    return dependents_check(runs, part, error);
}

/* The working folder stays even when it is empty, since the user's shell is in it. */
static void remove_folder(const char *run, Buffer *remarks)
{
    if (!text_equal(run, path_absolute(".").text) && rmdir(run) == 0)
        return;
    Listing listing = folder_list_all(run);
    NameList names = {0};
    for (size_t i = 0; i < listing.count; i++)
        names_add(&names, listing_name(&listing, i));
    listing_free(&listing);
    Path shown;
    text_printable(shown.text, sizeof shown.text, names.text);
    if (names.count)
        buffer_printf(remarks, "%s stays, with the files that Stoker did not write: %s\n",
                      path_quoted(path_nearby(run).text).text, shown.text);
}

/* Holds the lock, so that no one resumes the run meanwhile. */
static bool delete_run(const char *run, RunPart part, Buffer *remarks, Error *error)
{
    int lock = run_lock(run, error);
    if (lock < 0)
        return false;
    bool ok = contents_remove(run, part, error);
    close(lock);
    if (ok && part == RUN_WHOLE) {
        catalog_leave(run);
        remove_folder(run, remarks);
    }
    return ok;
}

bool removal_delete(const char *const *paths, size_t count, RunPart part, Buffer *remarks,
                    Error *error)
{
    Dictionary runs = {0};
    bool ok = check_runs(paths, count, part, &runs, error);
    /* If a sweep was named before one of its trials, the trial is already gone when its turn
     * comes. */
    for (size_t i = 0; ok && i < runs.count; i++)
        ok = !run_exists(runs.words[i]) || delete_run(runs.words[i], part, remarks, error);
    dictionary_free(&runs);
    return ok;
}

bool removal_rename(const char *run, const char *name, Error *error)
{
    Path from = path_absolute(run), to = path_join(path_folder(run).text, name);
    if (!*name || *name == '.' || strchr(name, '/'))
        return error_input(error, "a name cannot have a slash, or start with a dot");
    if (path_exists(to.text))
        return error_input(error, "%s already exists", to.text);
    Dictionary runs = {0};
    int lock = check_runs(&run, 1, RUN_WHOLE, &runs, error) ? run_lock(run, error) : -1;
    dictionary_free(&runs);
    if (lock < 0)
        return false;
    catalog_leave(run);
    bool ok = file_rename(run, to.text, error);
    if (ok)
        ledger_move(from.text, path_absolute(to.text).text);
    close(lock);
    return ok;
}
