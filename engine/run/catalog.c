#include "engine/run/catalog.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/run/directory.h"

/* The list is a folder of symbolic links, so that it needs no lock. */
static Path list_folder(void)
{
    return path_of_state("live");
}

static Path link_for(const char *run)
{
    Path whole = path_absolute(run);
    uint32_t hash = crc32c(0, whole.text, strlen(whole.text));
    return path_join(list_folder().text, text_label("%08" PRIx32, hash).text);
}

void catalog_enter(const char *run)
{
    if (folder_make(list_folder().text, &(Error){0})) {
        int ignored = symlink(path_absolute(run).text, link_for(run).text);
        (void)ignored; /* the list is a convenience */
    }
}

void catalog_leave(const char *run)
{
    unlink(link_for(run).text);
}

static void add_entry(Catalog *catalog, const char *path)
{
    if (!RESERVE(catalog->entries, catalog->capacity, catalog->count + 1))
        return;
    CatalogEntry *entry = &catalog->entries[catalog->count];
    entry->settings = entry->tags = "";
    if (status_read(path, &entry->status, &(Error){0}) && (entry->path = strdup(path)))
        catalog->count++;
}

/* Less those in the folder `root`. A trial is listed by its sweep. */
static void add_listed(Catalog *catalog, const char *root)
{
    Path folder = list_folder();
    Listing links = folder_list(folder.text);
    for (size_t i = 0; i < links.count; i++) {
        Path link = path_join(folder.text, listing_name(&links, i)), run = {""};
        if (readlink(link.text, run.text, PATH_MAX) < 0)
            continue;
        if (!path_is_folder(run.text))
            unlink(link.text);
        else if (!text_equal(path_folder(run.text).text, root) &&
                 !(*root && run_is_sweep(path_folder(run.text).text)))
            add_entry(catalog, run.text);
    }
    listing_free(&links);
}

static int newest_first(const void *a, const void *b)
{
    const CatalogEntry *x = a, *y = b;
    int order = (x->status.started < y->status.started) - (x->status.started > y->status.started);
    return order ? order : strverscmp(y->path, x->path);
}

static void clear(Catalog *catalog)
{
    while (catalog->count > 0)
        free(catalog->entries[--catalog->count].path);
}

void catalog_read_live(Catalog *catalog)
{
    clear(catalog);
    add_listed(catalog, "");
}

void catalog_read(Catalog *catalog)
{
    clear(catalog);
    Listing names = folder_list(run_root());
    for (size_t i = 0; i < names.count; i++)
        add_entry(catalog, path_join(run_root(), listing_name(&names, i)).text);
    listing_free(&names);
    add_listed(catalog, path_absolute(run_root()).text);
    if (catalog->count)
        qsort(catalog->entries, catalog->count, sizeof(CatalogEntry), newest_first);
}

void catalog_free(Catalog *catalog)
{
    clear(catalog);
    free(catalog->entries);
    *catalog = (Catalog){0};
}

static bool find_listed(const Catalog *catalog, const char *name, Path *run, Error *error)
{
    Nearest nearest = {.wanted = name};
    for (size_t i = 0; i < catalog->count; i++) {
        const char *path = catalog->entries[i].path, *own = strrchr(path, '/');
        own = own ? own + 1 : path;
        const RunStatus *status = &catalog->entries[i].status;
        bool has_moved =
            state_is_live(status->state) && text_equal(status->former_name, path_name(name).text);
        if (text_equal(name, "last") || text_equal(name, own) || has_moved) {
            *run = path_format("%s", path);
            return true;
        }
        nearest_offer(&nearest, own);
    }
    if (text_equal(name, "last"))
        return error_input(
            error, "there is no run under %s yet; start one with `stoker train` or `stoker demo`",
            run_root());
    if (path_exists(name))
        return error_input(error, "%s is not a run: it has no %s", name, RUN_STATUS);
    if (nearest.found)
        return error_input(error, "no run is called %s; did you mean %s?", name, nearest.found);
    return error_input(error, "no run is called %s; `stoker runs` lists them", name);
}

bool catalog_find(const char *name, Path *run, Error *error)
{
    *run = run_exists(name) ? path_format("%s", name) : path_join(run_root(), name);
    if (*name && run_exists(run->text))
        return true;
    Catalog catalog = {0};
    catalog_read(&catalog);
    bool found = find_listed(&catalog, name, run, error);
    catalog_free(&catalog);
    return found;
}

static bool is_same_run(const RunStatus *a, const RunStatus *b)
{
    return !(fabs(a->created - b->created) > 1e-5);
}

bool catalog_follow(Path *run, RunStatus *status)
{
    RunStatus now;
    if (status_read(run->text, &now, &(Error){0}) && is_same_run(&now, status)) {
        *status = now;
        return true;
    }
    Catalog catalog = {0};
    bool found = false;
    if (state_is_live(status->state))
        catalog_read(&catalog);
    for (size_t i = 0; i < catalog.count && !found; i++) {
        const CatalogEntry *entry = &catalog.entries[i];
        if ((found = entry->status.state != RUN_LOST && entry->status.pid == status->pid &&
                     is_same_run(&entry->status, status))) {
            *run = path_format("%s", entry->path);
            *status = entry->status;
        }
    }
    catalog_free(&catalog);
    return found;
}

/* Does that to each trial, if the run is a sweep. */
static bool for_trials(const char *run, bool (*act)(const char *trial, Error *error), Error *error)
{
    Listing listing = run_is_sweep(run) ? folder_list(run) : (Listing){0};
    bool ok = true;
    for (size_t i = 0; ok && i < listing.count; i++) {
        Path trial = path_join(run, listing_name(&listing, i));
        ok = !run_exists(trial.text) || act(trial.text, error);
    }
    listing_free(&listing);
    return ok;
}

bool catalog_check_idle(const char *run, Error *error)
{
    RunStatus status;
    return status_read(run, &status, error) &&
           (!state_is_live(status.state) ||
            error_input(error, "%s is %s; stop it first", run, status_state_text(&status).text)) &&
           for_trials(run, catalog_check_idle, error);
}

bool catalog_free_checkpoints(const char *run, Error *error)
{
    int lock = catalog_check_idle(run, error) ? run_lock(run, error) : -1;
    bool ok = lock >= 0 && file_remove(path_join(run, RUN_CHECKPOINTS).text, error) &&
              for_trials(run, catalog_free_checkpoints, error);
    if (lock >= 0)
        close(lock);
    return ok;
}

/* Holds the lock, so that no one resumes the run meanwhile. A NULL `to` deletes. */
static bool move_idle(const char *run, const char *to, Error *error)
{
    if (!catalog_check_idle(run, error))
        return false;
    int lock = run_lock(run, error);
    if (lock < 0)
        return false;
    catalog_leave(run);
    bool ok = to ? file_rename(run, to, error) : file_remove(run, error);
    close(lock);
    return ok;
}

bool catalog_rename(const char *run, const char *name, Error *error)
{
    Path to = path_join(path_folder(run).text, name);
    if (!*name || *name == '.' || strchr(name, '/'))
        return error_input(error, "a name needs no slash, and no dot first");
    if (path_exists(to.text))
        return error_input(error, "%s already exists", to.text);
    return move_idle(run, to.text, error);
}

bool catalog_delete(const char *run, Error *error)
{
    return move_idle(run, NULL, error);
}
