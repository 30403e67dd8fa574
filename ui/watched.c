#include "ui/watched.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "engine/base/machine.h"
#include "engine/base/secrets.h"
#include "engine/run/directory.h"
#include "engine/run/list/catalog.h"
#include "engine/run/read/log_folders.h"

#define SLICE_SECONDS 0.015
#define QUIET_SECONDS 0.001 /* the part of each poll for idle runs, which take turns */
#define RECENT_SECONDS 60.0
#define SEARCH_SECONDS 2.0
#define REST_PER_SEARCH 300 /* a large tree is searched less often */
#define REST_PER_DIAGNOSIS 100
#define REST_PER_SWEEP 30
#define MISSING_SECONDS 0.5

enum { TEXT_BYTES = 1 << 18 };

static bool has_moved_to(const Watchlist *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++)
        if (!text_equal(list->runs[i]->path, list->paths.words[i]) &&
            text_equal(path_absolute(list->runs[i]->path).text, path_absolute(path).text))
            return true;
    return false;
}

static void add_folder(Watchlist *list, const char *path, const char *name)
{
    if (dictionary_find(&list->paths, path) != DICTIONARY_ABSENT || has_moved_to(list, path) ||
        !memory_reserve(&list->runs, &list->capacity, list->count + 1, sizeof(Watched *)))
        return;
    Watched *run = calloc(1, sizeof *run);
    if (!run || dictionary_add(&list->paths, path) == DICTIONARY_ABSENT) {
        free(run);
        return;
    }
    run->path = run->history.reader.folder.text;
    run->history.reader.folder = path_format("%s", path);
    text_printable(run->name.text, sizeof run->name.text,
                   *name ? name : path_name(path_absolute(path).text).text);
    run->ours = status_read(path, &run->status, &(Error){0});
    run->history.sets_overlaps_aside = !run->ours;
    run->loading = true;
    list->runs[list->count++] = run;
}

static void search(Watchlist *list, const char *root)
{
    Dictionary folders = {0};
    if (run_exists(root))
        dictionary_add(&folders, root);
    else
        log_folders_find(root, &folders);
    Listing trials = run_is_sweep(root) ? folder_list(root) : (Listing){0};
    for (size_t i = 0; i < trials.count; i++)
        if (run_exists(path_join(root, listing_name(&trials, i)).text))
            dictionary_add(&folders, path_join(root, listing_name(&trials, i)).text);
    listing_free(&trials);
    for (size_t i = 0; i < folders.count; i++) {
        const char *inner = path_within(folders.words[i], root);
        bool qualified = list->roots.count > 1 && *inner;
        add_folder(list, folders.words[i],
                   qualified ? path_join(path_name(root).text, inner).text : inner);
    }
    dictionary_free(&folders);
}

void watchlist_add(Watchlist *list, const char *root)
{
    dictionary_add(&list->roots, root);
    list->search_at = 0;
}

void watchlist_free(Watchlist *list)
{
    for (size_t i = 0; i < list->count; i++) {
        Watched *run = list->runs[i];
        for (size_t c = 0; c < run->curve_count; c++) {
            curve_free(&run->curves[c].surviving);
            curve_free(&run->curves[c].abandoned);
        }
        free(run->curves);
        history_free(&run->history);
        findings_free(&run->findings);
        buffer_free(&run->recipe);
        buffer_free(&run->log);
        transcript_free(&run->output);
        sweep_close(&run->sweep);
        free(run);
    }
    free(list->runs);
    dictionary_free(&list->roots);
    dictionary_free(&list->paths);
    *list = (Watchlist){0};
}

/* Returns whether the folder still holds this run. */
static bool read_status(Watched *run)
{
    Path *folder = &run->history.reader.folder, before = *folder;
    if (machine_clock() - run->looked_for_at < MISSING_SECONDS)
        return false;
    if (!catalog_follow(folder, &run->status)) {
        run->looked_for_at = machine_clock();
        return false;
    }
    if (!text_equal(folder->text, before.text))
        text_printable(run->name.text, sizeof run->name.text, path_name(folder->text).text);
    return true;
}

/* Returns whether more is waiting at the deadline. */
static bool poll_run(Watchlist *list, Watched *run, double deadline)
{
    size_t records = run->history.records;
    double version = run->history.texts_read.curves_version;
    run->folder_time = file_time(run->path);
    if (run->ours && !read_status(run))
        return run->loading = false;
    while ((run->loading = history_poll(&run->history)) && machine_clock() < deadline)
        continue;
    if (watched_is_live(run) || records != run->history.records ||
        version != run->history.texts_read.curves_version)
        list->active_at = machine_clock();
    return run->loading;
}

static bool is_active(const Watched *run)
{
    return run->loading || watched_is_live(run) ||
           (!run->ours && machine_time() - run->history.last_time < RECENT_SECONDS);
}

/* A Stoker run that is resumed replaces its status file, which changes the folder's time. */
static void take_turns(Watchlist *list)
{
    double deadline = machine_clock() + QUIET_SECONDS;
    for (size_t i = 0; i < list->count && machine_clock() < deadline; i++) {
        Watched *run = list->runs[list->turn++ % list->count];
        if (!is_active(run) && !(run->ours && file_time(run->path) == run->folder_time))
            poll_run(list, run, deadline);
    }
}

bool watchlist_poll(Watchlist *list, size_t current)
{
    double deadline = machine_clock() + SLICE_SECONDS;
    bool more = false;
    for (size_t i = 0; i < list->count; i++) {
        Watched *run = list->runs[i];
        if (run->loading && machine_clock() >= deadline)
            more = true;
        else if (i == current || is_active(run))
            more |= poll_run(list, run, deadline);
    }
    take_turns(list);
    double started = machine_clock();
    if (started < list->search_at)
        return more;
    size_t known = list->count;
    for (size_t i = 0; i < list->roots.count; i++)
        search(list, list->roots.words[i]);
    list->search_at = started + CLAMP((machine_clock() - started) * REST_PER_SEARCH, SEARCH_SECONDS,
                                      RECENT_SECONDS);
    return list->count > known ? watchlist_poll(list, current) : more;
}

const CurvePair *watched_curves(Watched *run, const Series *series, double smoothing)
{
    size_t index = (size_t)(series - run->history.series);
    if (!RESERVE(run->curves, run->curve_capacity, index + 1))
        return NULL;
    while (run->curve_count <= index)
        run->curves[run->curve_count++] = (CurvePair){0};
    CurvePair *pair = &run->curves[index];
    curve_follow(&pair->surviving, &series->line, series->revision, smoothing);
    curve_follow(&pair->abandoned, &series->abandoned,
                 run->history.texts_read.writer ? series->revision : 0, 0);
    return pair;
}

static const char *read_end(const Watched *run, const char *name, Buffer *text,
                            double *read_version)
{
    Path path = path_join(run->path, name);
    struct stat about;
    if (run->ours && stat(path.text, &about) == 0) {
        double version = file_time(path.text) + (double)about.st_size;
        uint64_t offset = (uint64_t)MAX(0, about.st_size - TEXT_BYTES);
        if (version != *read_version) {
            buffer_truncate(text, 0);
            file_read_from(path.text, offset, TEXT_BYTES, text, &(Error){0});
            if (offset && text->length) /* the first line is cut */
                memset(text->data, ' ', strcspn(text->data, "\n"));
            secrets_mask_text(text);
        }
        *read_version = version;
    }
    return text->data ? text->data : "";
}

const char *watched_recipe(Watched *run)
{
    const Hyperparameters *found = &run->history.hyperparameters;
    if (!run->ours && run->recipe_time != (double)found->revision) {
        buffer_truncate(&run->recipe, 0);
        for (size_t i = 0; i < found->names.count; i++)
            buffer_printf(&run->recipe, "%s = %s;\n", found->names.words[i], found->values[i].text);
        run->recipe_time = (double)found->revision;
    }
    return read_end(run, RUN_RECIPE, &run->recipe, &run->recipe_time);
}

const char *watched_log(Watched *run)
{
    return read_end(run, RUN_LOG, &run->log, &run->log_time);
}

const Sweep *watched_sweep(Watched *run)
{
    double began = machine_clock();
    if (!run->ours || !status_traits(&run->status)->has_trials)
        return NULL;
    if (began >= run->sweep_rests_until ||
        (!watched_is_live(run) && run->status.updated != run->sweep_updated)) {
        sweep_close(&run->sweep);
        sweep_open(&run->sweep, run->path, NULL, &(Error){0});
        run->sweep_updated = run->status.updated;
        run->sweep_rests_until =
            began +
            fmax(MISSING_SECONDS, (machine_clock() - began) *
                                      (watched_is_live(run) ? REST_PER_SWEEP : REST_PER_SEARCH));
    }
    return run->sweep.count ? &run->sweep : NULL;
}

const Findings *watched_findings(Watched *run)
{
    size_t records = run->history.records + (size_t)run->history.last_step;
    double began = machine_clock();
    bool changed =
        records != run->diagnosed.records || run->status.updated != run->diagnosed.updated;
    if (run->loading || (run->status.state == run->diagnosed.state &&
                         (!changed || began < run->diagnosed.rests_until)))
        return &run->findings;
    findings_make(&run->findings, run->path, &run->history, run->ours ? &run->status : NULL);
    run->diagnosed.records = records;
    run->diagnosed.updated = run->status.updated;
    run->diagnosed.state = run->status.state;
    run->diagnosed.rests_until = began + (machine_clock() - began) * REST_PER_DIAGNOSIS;
    return &run->findings;
}

const Transcript *watched_output(Watched *run)
{
    transcript_follow(&run->output, path_join(run->path, RUN_OUTPUT).text);
    return &run->output;
}
