#include "src/sweep/files/placing.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/tree.h"
#include "engine/formats/run_files.h"
#include "src/sweep/files/mirror.h"

enum { NAMES_SHOWN = 4 };

/* An entry of the list is "BACKUP STAMP PATH". BACKUP is the N of PATH.~N~, or 0 for none. The
 * stamp of a folder that was made for the copies is "folder". */
typedef struct Placing {
    File list;
    Dictionary taken; /* the paths that have been given a trial's file */
    Dictionary names; /* of the best trial's files, or of the folders that hold them */
    Path backup;      /* the first backup that was made */
    size_t backups;
} Placing;

static Path list_path(const Sweep *sweep)
{
    return path_join(sweep->folder.text, RUN_FILES "/placed");
}

static Path backup_path(const char *path, long number)
{
    return path_format("%s.~%ld~", path, number);
}

static bool record(Placing *placing, long backup, const char *path, Error *error)
{
    Path entry = path_format("%ld %s %s", backup, tree_stamp(path).text, path);
    return file_write(&placing->list, entry.text, strlen(entry.text) + 1, error);
}

static bool make_folders_above(Placing *placing, const char *path, Error *error)
{
    bool ok = true;
    for (const char *slash = path; ok && (slash = strchr(slash + 1, '/'));) {
        Path folder = path_format("%.*s", (int)(slash - path), path);
        ok = path_is_folder(folder.text) ||
             (folder_make(folder.text, error) && record(placing, 0, folder.text, error));
    }
    return ok;
}

static bool place_leaf(Placing *placing, const char *stored, const char *real, Error *error)
{
    if (dictionary_find(&placing->taken, real) != DICTIONARY_ABSENT)
        return true;
    dictionary_add(&placing->taken, real);
    if (tree_same(stored, real))
        return true;
    long number = *tree_stamp(real).text != '\0';
    while (number && *tree_stamp(backup_path(real, number).text).text)
        number++;
    Path backup = backup_path(real, number);
    if (!make_folders_above(placing, real, error) ||
        (number && !file_rename(real, backup.text, error)))
        return false;
    if (!tree_copy(stored, real, error)) {
        if (number)
            rename(backup.text, real);
        return false;
    }
    if (number && !placing->backups++)
        placing->backup = backup;
    return record(placing, number, real, error);
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strstr(at, word)); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/* Returns the words that tell this trial's paths from other trials' paths. They are its number, if
 * the command has {trial}, and each argument such as out/{lr}, filled in. */
static Dictionary own_words(const Sweep *sweep, const Trial *trial)
{
    Dictionary words = {0};
    const json_t *command = json_object_get(sweep->plan, "command");
    size_t number = (size_t)(trial - sweep->trials) + 1;
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *given = json_to_text(json_array_get(command, i)), *equals = strchr(given, '=');
        const char *value = equals && equals < strchrnul(given, '{') ? equals + 1 : given;
        Path filled = space_fill_word(value, trial->settings, number);
        bool is_bare = *value == '{' && value[strcspn(value, "}")] && !strchr(value, '}')[1];
        if (strstr(given, "{trial}"))
            dictionary_add(&words, text_label("%zu", number).text);
        else if (!is_bare && !text_equal(filled.text, value))
            dictionary_add(&words, path_name(filled.text).text);
    }
    return words;
}

static void note_name(Placing *placing, const char *leaf)
{
    size_t length = strcspn(leaf + 1, "/");
    Path name = text_starts_with(leaf, STORE_ELSEWHERE "/")
                    ? path_join(path_folder(leaf + strlen(STORE_ELSEWHERE)).text, "")
                    : path_format("%.*s", (int)(length + (leaf[1 + length] == '/')), leaf + 1);
    for (size_t i = 0; *name.text == '/' && i < placing->names.count; i++)
        if (text_starts_with(name.text, placing->names.words[i]))
            return;
    dictionary_add(&placing->names, name.text);
}

static bool place_trial(Placing *placing, const Sweep *sweep, const Trial *trial, bool is_best,
                        Error *error)
{
    Mirror mirror = mirror_of(sweep, trial);
    Dictionary leaves = {0}, words = own_words(sweep, trial);
    bool ok = !(is_best || words.count) || tree_leaves(mirror.store.text, &leaves, error);
    for (size_t i = 0; ok && i < leaves.count; i++) {
        const char *leaf = leaves.words[i];
        bool is_placed = is_best;
        for (size_t j = 0; j < words.count; j++)
            is_placed |= has_word(leaf, words.words[j]);
        if (is_best)
            note_name(placing, leaf);
        ok = !is_placed || place_leaf(placing, path_format("%s%s", mirror.store.text, leaf).text,
                                      mirror_real_path(&mirror, leaf).text, error);
    }
    dictionary_free(&leaves);
    dictionary_free(&words);
    return ok;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_note(Sweep *sweep, const Trial *best, Placing *placing)
{
    Path note = {""};
    size_t count = placing->names.count;
    if (count) {
        qsort((void *)placing->names.words, count, sizeof(char *), compare_names);
        note = path_format("The files of %s are where the script writes them:", best->name.text);
    }
    for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++)
        text_append(note.text, sizeof note.text, "%s %s", i ? "," : "", placing->names.words[i]);
    if (count > NAMES_SHOWN)
        text_append(note.text, sizeof note.text, " and %zu more", count - NAMES_SHOWN);
    text_append(note.text, sizeof note.text, "%s", count ? ". " : "");
    if (placing->backups)
        text_append(note.text, sizeof note.text, "What was there is kept as %s%s. ",
                    path_name(placing->backup.text).text,
                    placing->backups > 1 ? " and the like" : "");
    text_append(note.text, sizeof note.text,
                "Every trial has what it wrote in " RUN_FILES "/ in its folder.");
    text_printable(sweep->files_note, sizeof sweep->files_note, note.text);
}

static bool has_any_files(const Sweep *sweep)
{
    for (const Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++)
        if (path_exists(path_join(trial_folder(sweep, trial).text, RUN_FILES).text))
            return true;
    return false;
}

bool placing_place(Sweep *sweep, Error *error)
{
    if (!has_any_files(sweep))
        return true;
    Placing placing = {0};
    const Trial *best = sweep_best(sweep);
    bool ok = folder_make(path_folder(list_path(sweep).text).text, error) &&
              file_open(&placing.list, list_path(sweep).text, error) &&
              (!best || place_trial(&placing, sweep, best, true, error));
    for (const Trial *trial = sweep->trials; ok && trial < sweep->trials + sweep->count; trial++)
        ok = trial == best || trial_is_pruned(trial) ||
             place_trial(&placing, sweep, trial, false, error);
    if (ok)
        write_note(sweep, best, &placing);
    file_close(&placing.list);
    dictionary_free(&placing.taken);
    dictionary_free(&placing.names);
    return ok;
}

static bool withdraw_entry(const char *entry, Error *error)
{
    char *stamp;
    long backup = strtol(entry, &stamp, 10);
    const char *space = *stamp ? strchr(stamp + 1, ' ') : NULL, *path = space ? space + 1 : "";
    if (!space || !text_equal(text_label("%.*s", (int)(space - stamp - 1), stamp + 1).text,
                              tree_stamp(path).text))
        return true;
    /* A folder stays if something else has been put in it. */
    return remove(path) != 0 || !backup || !*tree_stamp(backup_path(path, backup).text).text ||
           file_rename(backup_path(path, backup).text, path, error);
}

bool placing_withdraw(Sweep *sweep, Error *error)
{
    Dictionary entries = {0};
    bool had_note = *sweep->files_note;
    sweep->files_note[0] = '\0';
    bool ok = (!had_note || sweep_write_trials(sweep, error)) &&
              tree_read_list(list_path(sweep).text, &entries, error);
    for (size_t i = entries.count; ok && i-- > 0;)
        ok = withdraw_entry(entries.words[i], error);
    dictionary_free(&entries);
    return ok && file_remove(list_path(sweep).text, error);
}

bool placing_discard(const Sweep *sweep, Trial *trial, Error *error)
{
    static const char *const heavy[] = {RUN_CHECKPOINTS, RUN_MODEL, RUN_FILES};
    Path run = trial_folder(sweep, trial);
    RunStatus *status = &trial->status;
    status->saved_step = 0;
    status->saved_time = NAN;
    if (!status_traits(status)->has_recipe)
        TEXT_COPY(status->refusals[ABILITY_RESUME], "the sweep has pruned this trial");
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(heavy); i++)
        ok = file_remove(path_join(run.text, heavy[i]).text, error);
    return ok && status_write(run.text, status, FILE_ATOMIC, error);
}
