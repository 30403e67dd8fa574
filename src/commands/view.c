/* stoker menu, attach and view: the dashboard on runs that this process does not host. */
#include <unistd.h>

#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "engine/run/read/log_folders.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/remote.h"
#include "src/signals.h"
#include "src/terminal.h"
#include "ui/ui.h"

static bool show(const char *const *paths, size_t count, const Options *options, Error *error)
{
    if (!ui_is_possible())
        return error_input(error, "the dashboard needs a terminal (try `ssh -t`); `stoker ctl RUN "
                                  "status` and `stoker metrics` need none");
    sigset_t blocked = signals_block(true);
    int notices = signals_start(&blocked, NULL, error);
    if (notices < 0)
        return false;
    terminal_remember();
    ui_run(&(UiOptions){.paths = paths,
                        .path_count = count,
                        .output = STDOUT_FILENO,
                        .notices = notices,
                        .glyphs = options->glyphs});
    terminal_forget();
    RunStatus status;
    if (count == 1 && status_read(paths[0], &status, &(Error){0}))
        output_summary(stdout, paths[0], &status);
    return true;
}

bool do_menu(const Options *options, Error *error)
{
    return ui_is_possible() ? show(NULL, 0, options, error) : do_runs(options, error);
}

/* Finds the run that a bare `attach` opens, or leaves `run` empty so that the menu opens. Another
 * project's run is opened only from a folder with no runs of its own, as after logging in. */
static bool find_live(Path *run, Error *error)
{
    Catalog catalog = {0};
    catalog_read(&catalog);
    size_t live = 0, candidates = 0;
    for (size_t i = 0; i < catalog.count; i++) {
        const CatalogEntry *entry = &catalog.entries[i];
        live += state_is_live(entry->status.state);
        if (state_is_live(entry->status.state) && entry->here == catalog.entries[0].here)
            *run = path_format("%s", ++candidates == 1 ? entry->path : "");
    }
    bool has_last = catalog.count && catalog.entries[0].here;
    catalog_free(&catalog);
    return live || error_input(error, "no run is live%s",
                               has_last ? "; `stoker` lists the past ones, and `stoker view last` "
                                          "opens the latest"
                                        : "");
}

bool do_attach(const Options *options, Error *error)
{
    Path run = {""};
    if (!(options->arguments.count ? catalog_find(options->arguments.items[0], &run, error)
                                   : find_live(&run, error)))
        return false;
    /* If the run's machine cannot be reached, its files can still be watched from here. */
    if (*run.text && ui_is_possible() && remote_can_reach(run.text) &&
        remote_run("attach",
                   options->glyphs ? text_label("--glyphs=%s", options->glyphs).text : NULL,
                   run.text, (TextList){0}, error))
        return true;
    return show(&(const char *){run.text}, *run.text ? 1 : 0, options, error);
}

/* A folder that is empty or absent is waited for, unless it names a run or there is no terminal. */
static bool find_viewable(const char *name, Path *path, Error *error)
{
    bool exists = path_exists(name), is_file = exists && !path_is_folder(name);
    Dictionary folders = {0};
    Path folder = is_file ? path_folder(name) : path_format("%s", name);
    if (!run_exists(name))
        log_folders_find(folder.text, &folders);
    size_t count = folders.count;
    dictionary_free(&folders);
    if (!count && !is_file && catalog_find(name, path, error))
        return status_read(path->text, &(RunStatus){0}, error);
    *path = folder;
    if (count || (!is_file && *name && !text_equal(name, "last") && ui_is_possible()))
        return true;
    return exists && error_input(error, "%s " NO_LOGS, name);
}

bool do_view(const Options *options, Error *error)
{
    Dictionary paths = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->arguments.count; i++) {
        Path path;
        ok = find_viewable(options->arguments.items[i], &path, error) &&
             (dictionary_add(&paths, path.text) != DICTIONARY_ABSENT || error_memory(error));
    }
    ok = ok && show(paths.words, paths.count, options, error);
    dictionary_free(&paths);
    return ok;
}
