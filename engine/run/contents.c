#include "engine/run/contents.h"

#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file_stream.h"
#include "engine/run/directory.h"
#include "engine/run/list/recipe_lines.h"
#include "engine/run/status.h"

#define TRIAL_FOLDER "trial-#"
#define CHECKPOINT_FILE "step-#.safetensors"

/* The kind of a run decides which file names are Stoker's. A script may write its own
 * model.safetensors or metrics.csv into its run's folder. */
enum {
    BUILT_IN = 1,
    SCRIPT = 2,
    SWEEP = 4,
    MIRRORED_SCRIPT = 8, /* a sweep's trial, a fork or a replay */
    LOGS_CSV = 16,
    LOGS_JSONL = 32,
    ANY_RUN = BUILT_IN | SCRIPT | SWEEP,
};

/* In a pattern, # stands for a number, and * for the rest of a name. A pattern also matches its
 * name with ".tmp" added, which a kill leaves behind, and everything inside a folder that it
 * names. */
static const struct {
    const char *pattern;
    int runs;
} written[] = {
    {RUN_CHECKPOINTS "/" CHECKPOINT_FILE, BUILT_IN | SCRIPT},
    {RUN_CHECKPOINTS "/step-#", SCRIPT},
    {RUN_CHECKPOINTS "/step-#.shards", SCRIPT},
    {RUN_CHECKPOINTS "/abandoned-#/step-*", BUILT_IN | SCRIPT},
    {RUN_CHECKPOINTS "/damaged-#/step-*", BUILT_IN | SCRIPT},
    {RUN_BATCHES "/step-#.json", BUILT_IN | SCRIPT},
    {RUN_BATCHES "/latest.json", BUILT_IN | SCRIPT},
    {RUN_MODEL, BUILT_IN},
    {RUN_ASSETS, BUILT_IN},
    {"assets/" PIPED_COPY "*", BUILT_IN},
    {"metrics.csv", LOGS_CSV},
    {"metrics.jsonl", LOGS_JSONL},
    {RUN_RESUME, SCRIPT},
    {RUN_NODES, SCRIPT},
    {RUN_MIRROR, SCRIPT},
    {RUN_OUTPUT, SCRIPT},
    {RUN_OUTPUT ".1", SCRIPT},
    {RUN_SCRIPT, SCRIPT},
    {RUN_FILES, SWEEP | MIRRORED_SCRIPT},
    {RUN_ORIGIN, BUILT_IN | SCRIPT},
    {RUN_TRIALS, SWEEP},
    {"job.sh", SWEEP},
    {"slurm-#.out", SWEEP},
    {"." TRIAL_FOLDER, SWEEP},
    {"events.out.tfevents.#.stoker", ANY_RUN},
    {RUN_LOG, ANY_RUN},
    {RUN_TAGS, ANY_RUN},
    {RUN_NOTES, ANY_RUN},
    {RUN_PROVENANCE "/machine-#.json", ANY_RUN},
    {RUN_PROVENANCE "/script-#.json", SCRIPT},
    {RUN_SOCKET, ANY_RUN},
    {RUN_RECIPE, ANY_RUN},
    {RUN_JOURNAL, BUILT_IN},
    {RUN_COMMAND, SCRIPT},
    {RUN_SWEEP, SWEEP},
    {RUN_STATUS, ANY_RUN},
    {RUN_LOCK, ANY_RUN},
};

static int logged_formats(const char *run)
{
    enum { MOST_BYTES = 1 << 24 };
    Buffer text = {0};
    int formats = 0;
    file_read_from(path_join(run, RUN_RECIPE).text, 0, MOST_BYTES, &text, &(Error){0});
    for (RecipeCursor cursor = {.at = text.data ? text.data : ""}; recipe_lines_next(&cursor);) {
        if (!text_equal(cursor.key.text, "log.formats"))
            continue;
        Label list = text_label("%.*s", cursor.length, cursor.value);
        formats = (strstr(list.text, "csv") ? LOGS_CSV : 0) |
                  (strstr(list.text, "jsonl") ? LOGS_JSONL : 0);
    }
    buffer_free(&text);
    return formats;
}

/* The status gives the kind. If that is damaged or not yet written, the other files do. */
static int kind_of(const char *run)
{
    RunStatus status;
    if (!status_read(run, &status, &(Error){0}))
        status = (RunStatus){0};
    bool has_journal = path_exists(path_join(run, RUN_JOURNAL).text);
    bool is_mirrored =
        run_is_sweep(path_join(run, "..").text) || path_exists(path_join(run, RUN_ORIGIN).text);
    if (status_is_script(&status) ||
        (!has_journal && !status.is_sweep && path_exists(path_join(run, RUN_COMMAND).text)))
        return SCRIPT | (is_mirrored ? MIRRORED_SCRIPT : 0);
    if (!has_journal && (status.is_sweep || run_is_sweep(run)))
        return SWEEP;
    return BUILT_IN | logged_formats(run);
}

static bool applies(size_t row, int kind, RunPart part)
{
    return (written[row].runs & kind) &&
           (part == RUN_WHOLE || text_starts_with(written[row].pattern, RUN_CHECKPOINTS "/"));
}

/* Compares a path with a pattern, each up to its first slash. */
static bool first_part_matches(const char *pattern, const char *name)
{
    for (; *pattern && *pattern != '/'; pattern++) {
        if (*pattern == '*')
            return true;
        size_t length = *pattern == '#' ? strspn(name, "0123456789") : *name == *pattern;
        if (!length)
            return false;
        name += length;
    }
    if (!*pattern && text_starts_with(name, ".tmp"))
        name += strlen(".tmp");
    return !*name || *name == '/';
}

static bool path_matches(const char *pattern, const char *name)
{
    const char *within = strchr(pattern, '/'), *rest = strchr(name, '/');
    return first_part_matches(pattern, name) &&
           (!within || (rest && path_matches(within + 1, rest + 1)));
}

static bool is_real_folder(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static bool remove_matches(const char *folder, const char *pattern, Error *error)
{
    const char *within = strchr(pattern, '/');
    Listing listing = folder_list_all(folder);
    bool ok = true;
    for (size_t i = 0; ok && i < listing.count; i++) {
        if (!first_part_matches(pattern, listing_name(&listing, i)))
            continue;
        Path path = path_join(folder, listing_name(&listing, i));
        if (!within) {
            ok = file_remove(path.text, error);
        } else if (is_real_folder(path.text)) {
            ok = remove_matches(path.text, within + 1, error);
            rmdir(path.text);
        }
    }
    listing_free(&listing);
    return ok;
}

void contents_find_trials(const char *run, Dictionary *trials)
{
    Listing listing = run_is_sweep(run) ? folder_list(run) : (Listing){0};
    for (size_t i = 0; i < listing.count; i++) {
        Path trial = path_join(run, listing_name(&listing, i));
        if (first_part_matches(TRIAL_FOLDER, listing_name(&listing, i)) &&
            is_real_folder(trial.text))
            dictionary_add(trials, trial.text);
    }
    listing_free(&listing);
}

bool contents_include(const char *run, RunPart part, const char *name)
{
    int kind = kind_of(run);
    const char *rest = strchr(name, '/');
    if ((kind & SWEEP) && rest && first_part_matches(TRIAL_FOLDER, name))
        return contents_include(path_format("%s/%.*s", run, (int)(rest - name), name).text, part,
                                rest + 1);
    for (size_t row = 0; row < COUNT_OF(written); row++)
        if (applies(row, kind, part) && path_matches(written[row].pattern, name))
            return true;
    return false;
}

bool contents_remove(const char *run, RunPart part, Error *error)
{
    int kind = kind_of(run);
    Dictionary trials = {0};
    if (kind & SWEEP)
        contents_find_trials(run, &trials);
    bool ok = true;
    for (size_t i = 0; ok && i < trials.count; i++) {
        ok = contents_remove(trials.words[i], part, error);
        rmdir(trials.words[i]);
    }
    dictionary_free(&trials);
    for (size_t row = 0; ok && row < COUNT_OF(written); row++)
        ok = !applies(row, kind, part) || remove_matches(run, written[row].pattern, error);
    return ok;
}
