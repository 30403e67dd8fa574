#include "engine/run/list/catalog.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/run/directory.h"
#include "engine/run/list/ledger.h"

/* The list of live runs is a folder of symbolic links, so that it needs no lock. */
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

static void add_entry(Catalog *catalog, const char *path, bool here)
{
    if (!RESERVE(catalog->entries, catalog->capacity, catalog->count + 1))
        return;
    CatalogEntry *entry = &catalog->entries[catalog->count];
    entry->here = here;
    entry->settings = entry->tags = "";
    if (status_read(path, &entry->status, &(Error){0}) && (entry->path = strdup(path)))
        catalog->count++;
}

static void read_list(Dictionary *runs)
{
    Path folder = list_folder();
    Listing links = folder_list(folder.text);
    for (size_t i = 0; i < links.count; i++) {
        Path link = path_join(folder.text, listing_name(&links, i)), run = {""};
        if (readlink(link.text, run.text, PATH_MAX) < 0)
            continue;
        if (path_is_folder(run.text))
            dictionary_add(runs, run.text);
        else
            unlink(link.text);
    }
    listing_free(&links);
}

/* Adds the runs that are not directly under the root. Trials are left out, because their sweep
 * lists them. */
static void add_outside_root(Catalog *catalog)
{
    Path root = path_absolute(run_root());
    Dictionary runs = {0};
    ledger_read(run_root(), &runs);
    size_t made_here = runs.count;
    read_list(&runs);
    for (size_t i = 0; i < runs.count; i++) {
        const char *run = runs.words[i];
        Path parent = path_folder(run);
        if (text_equal(parent.text, root.text) || run_is_sweep(parent.text))
            continue;
        bool here = i < made_here || text_starts_with(run, path_format("%s/", root.text).text);
        /* A bare name would be taken for a run under the root, so it gets "./". */
        Path shown = here ? path_nearby(run) : path_format("%s", run);
        add_entry(catalog,
                  path_format("%s%s", strchr(shown.text, '/') ? "" : "./", shown.text).text, here);
    }
    dictionary_free(&runs);
}

/* A run whose status was lost in a power cut has no time, and counts as the oldest. */
static int listing_order(const void *a, const void *b)
{
    const CatalogEntry *x = a, *y = b;
    double first = fmax(x->status.started, 0), second = fmax(y->status.started, 0);
    int order = x->here != y->here ? y->here - x->here : (first < second) - (first > second);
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
    Dictionary runs = {0};
    read_list(&runs);
    for (size_t i = 0; i < runs.count; i++)
        add_entry(catalog, runs.words[i], false);
    dictionary_free(&runs);
}

void catalog_read(Catalog *catalog)
{
    clear(catalog);
    Listing names = folder_list(run_root());
    for (size_t i = 0; i < names.count; i++)
        add_entry(catalog, path_join(run_root(), listing_name(&names, i)).text, true);
    listing_free(&names);
    add_outside_root(catalog);
    if (catalog->count)
        qsort(catalog->entries, catalog->count, sizeof(CatalogEntry), listing_order);
}

void catalog_free(Catalog *catalog)
{
    clear(catalog);
    free(catalog->entries);
    *catalog = (Catalog){0};
}

static const char *own_name(const CatalogEntry *entry)
{
    const char *slash = strrchr(entry->path, '/');
    return slash ? slash + 1 : entry->path;
}

static bool answers_to(const CatalogEntry *entry, const char *name)
{
    const RunStatus *status = &entry->status;
    return text_equal(name, own_name(entry)) ||
           (state_is_live(status->state) && text_equal(status->former_name, path_name(name).text));
}

static bool is_nameable(const CatalogEntry *entry)
{
    return entry->here || state_is_live(entry->status.state);
}

static bool explain_absence(const Catalog *catalog, const char *name, Error *error)
{
    if (path_exists(name))
        return error_input(error, "%s is not a run: it has no %s", name, RUN_STATUS);
    Nearest nearest = {.wanted = name};
    for (size_t i = 0; i < catalog->count; i++) {
        const CatalogEntry *entry = &catalog->entries[i];
        if (answers_to(entry, name))
            return error_input(
                error, "no run here is called %s; for another project's, give its folder, %s", name,
                entry->path);
        if (entry->here)
            nearest_offer(&nearest, own_name(entry));
    }
    if (nearest.found)
        return error_input(error, "no run is called %s; did you mean %s?", name, nearest.found);
    return error_input(error, "no run is called %s; `stoker runs` lists them", name);
}

static bool find_named(const Catalog *catalog, const char *name, Path *run, Error *error)
{
    const CatalogEntry *found = NULL;
    for (size_t i = 0; i < catalog->count; i++) {
        const CatalogEntry *entry = &catalog->entries[i];
        if (!is_nameable(entry) || !answers_to(entry, name))
            continue;
        if (found && found->here == entry->here)
            return error_input(error, "%s could be %s or %s; give the folder", name, found->path,
                               entry->path);
        found = found ? found : entry;
    }
    if (found)
        *run = path_format("%s", found->path);
    return found || explain_absence(catalog, name, error);
}

static bool find_last(const Catalog *catalog, Path *run, Error *error)
{
    if (!catalog->count)
        return error_input(
            error, "there is no run under %s yet; start one with `stoker train` or `stoker demo`",
            run_root());
    if (!catalog->entries[0].here)
        return error_input(error,
                           "there is no run under %s yet, and `last` is never another project's; "
                           "`stoker runs` lists those",
                           run_root());
    *run = path_format("%s", catalog->entries[0].path);
    return true;
}

bool catalog_find(const char *name, Path *run, Error *error)
{
    *run = run_exists(name) ? path_format("%s", name) : path_join(run_root(), name);
    if (*name && run_exists(run->text))
        return true;
    Catalog catalog = {0};
    catalog_read(&catalog);
    bool found = text_equal(name, "last") ? find_last(&catalog, run, error)
                                          : find_named(&catalog, name, run, error);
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
    /* `rm -r` may delete the lock before the status, and the run then reads as lost for a moment.
     */
    if (state_is_live(status->state) || status->state == RUN_LOST)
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
