#include "ui/watched.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"
#include "engine/run/read/log_folders.h"

#define SLICE_SECONDS 0.015
#define SEARCH_SECONDS 2.0

enum { TEXT_BYTES = 1 << 18 };

static void add_folder(Watchlist *list, const char *path, const char *name)
{
    if (dictionary_find(&list->paths, path) != DICTIONARY_ABSENT ||
        !memory_reserve(&list->runs, &list->capacity, list->count + 1, sizeof(Watched *)))
        return;
    Watched *run = calloc(1, sizeof *run);
    if (!run || dictionary_add(&list->paths, path) == DICTIONARY_ABSENT) {
        free(run);
        return;
    }
    run->path = list->paths.words[list->count];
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
    list->searched_at = -INFINITY;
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
        buffer_free(&run->recipe);
        buffer_free(&run->log);
        transcript_free(&run->output);
        free(run);
    }
    free(list->runs);
    dictionary_free(&list->roots);
    dictionary_free(&list->paths);
    *list = (Watchlist){0};
}

bool watchlist_poll(Watchlist *list)
{
    double started = machine_clock();
    if (started - list->searched_at >= SEARCH_SECONDS) {
        for (size_t i = 0; i < list->roots.count; i++)
            search(list, list->roots.words[i]);
        list->searched_at = started = machine_clock();
    }
    bool more = false;
    for (size_t i = 0; i < list->count; i++) {
        Watched *run = list->runs[i];
        RunStatus status;
        if (run->ours && status_read(run->path, &status, &(Error){0}))
            run->status = status;
        while (!more && (run->loading = history_poll(&run->history)))
            more = machine_clock() - started > SLICE_SECONDS;
    }
    return more;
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
    const char *text = read_end(run, RUN_LOG, &run->log, &run->log_time);
    return run->log.length == TEXT_BYTES ? strchrnul(text, '\n') : text;
}

const Transcript *watched_output(Watched *run)
{
    transcript_follow(&run->output, path_join(run->path, RUN_OUTPUT).text);
    return &run->output;
}
