/* stoker runs, note, tag and rm: the list of runs, and keeping it tidy. */
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/list/removal.h"
#include "engine/run/list/run_list.h"
#include "engine/run/list/tags.h"
#include "engine/run/list/user_notes.h"
#include "src/commands/commands.h"
#include "src/output.h"

enum { COLUMN_RUN, COLUMN_STATE, COLUMN_STEP, COLUMN_AGE, COLUMN_SCORE, OWN_COLUMNS };
enum { MOST_SETTINGS_SHOWN = 6 };

static size_t settings_shown(const RunList *list)
{
    return MIN(list->differing.count, MOST_SETTINGS_SHOWN);
}

static Path cell_of(const void *context, size_t line, size_t column)
{
    static const char *const headings[OWN_COLUMNS] = {"run", "state", "step", "age", "score"};
    const RunList *list = context;
    size_t setting = column - OWN_COLUMNS;
    if (!line)
        return path_format("%s", column < OWN_COLUMNS ? headings[column]
                                 : setting < settings_shown(list)
                                     ? run_settings_heading(&list->differing, setting)
                                     : "");
    const CatalogEntry *entry = run_list_entry(list, line - 1);
    const RunStatus *status = &entry->status;
    if (column >= OWN_COLUMNS && setting == settings_shown(list))
        return path_format("%s%s%s%s", *entry->tags ? "[" : "", entry->tags,
                           *entry->tags ? "] " : "", status->note);
    return path_format(
        "%s",
        column == COLUMN_RUN     ? entry->path
        : column == COLUMN_STATE ? status_state_text(status).text
        : column == COLUMN_STEP  ? status_steps(status).text
        : column == COLUMN_AGE   ? number_age(machine_time() - status->created).text
        : column == COLUMN_SCORE
            ? status_headline(status).text
            : run_settings_value(entry->settings, list->differing.words[setting], false).text);
}

static Path cell_elsewhere(const void *context, size_t line, size_t column)
{
    const RunList *list = context;
    return cell_of(list, list->shown_here + line + 1, column);
}

static void print_tables(const RunList *list)
{
    if (list->catalog.count && list->catalog.entries[0].here)
        output_table(stdout, list->shown_here + 1, OWN_COLUMNS + settings_shown(list) + 1, cell_of,
                     list);
    else
        printf("No runs under %s yet. Try `stoker demo`, or see `stoker --help`.\n",
               path_quoted(run_root()).text);
    if (list->differing.count > MOST_SETTINGS_SHOWN)
        printf("They differ in %zu more settings, which --csv shows.\n",
               list->differing.count - MOST_SETTINGS_SHOWN);
    if (list->shown > list->shown_here) {
        puts("\nStarted elsewhere:");
        output_table(stdout, list->shown - list->shown_here, OWN_COLUMNS, cell_elsewhere, list);
    }
}

static void print_csv(const RunList *list)
{
    fputs("run,state,step,metric,score,tags,here", stdout);
    for (size_t i = 0; i < list->differing.count; i++) {
        putchar(',');
        output_csv(list->differing.words[i]);
    }
    for (size_t row = 0; row < list->shown; row++) {
        const CatalogEntry *entry = run_list_entry(list, row);
        double score = status_kept_score(&entry->status);
        putchar('\n');
        output_csv(entry->path);
        printf(",%s,%" PRId64 ",", state_name(entry->status.state), entry->status.step);
        output_csv(entry->status.headline);
        printf(",%s,", isnan(score) ? "" : number_exact(score).text);
        output_csv(entry->tags);
        fputs(entry->here ? ",true" : ",false", stdout);
        for (size_t i = 0; i < list->differing.count; i++) {
            putchar(',');
            output_csv(run_settings_value(entry->settings, list->differing.words[i], true).text);
        }
    }
    putchar('\n');
}

static void print_json(const RunList *list)
{
    json_t *reports = json_array();
    for (size_t row = 0; row < list->shown; row++) {
        const CatalogEntry *entry = run_list_entry(list, row);
        json_t *report = status_report(entry->path, &entry->status), *tags = json_array(),
               *settings = json_object();
        size_t length;
        for (const char *rest = entry->tags, *tag; (tag = text_word(&rest, &length));)
            json_array_append_new(tags, json_stringn(tag, length));
        for (size_t i = 0; i < list->differing.count; i++) {
            Label value = run_settings_value(entry->settings, list->differing.words[i], true);
            if (*value.text)
                json_object_set_new(settings, list->differing.words[i],
                                    json_from_setting(value.text));
        }
        json_object_update_new(report, json_pack("{sb so so}", "here", entry->here, "tags", tags,
                                                 "settings", settings));
        json_array_append_new(reports, report);
    }
    output_json(reports);
}

bool do_runs(const Options *options, Error *error)
{
    const RunQuery query = {options->conditions, options->tags, .sort = options->sort};
    RunList list = {0};
    catalog_read(&list.catalog);
    run_list_describe(&list);
    bool ok = run_list_check(&list, &query, error);
    run_list_arrange(&list, &query);
    if (ok && options->json)
        print_json(&list);
    else if (ok && options->csv)
        print_csv(&list);
    else if (ok)
        print_tables(&list);
    run_list_free(&list);
    return ok;
}

bool do_note(const Options *options, Error *error)
{
    const TextList *words = &options->arguments;
    Path run, text = {""};
    for (size_t i = 1; i < words->count; i++)
        text_append(text.text, sizeof text.text, "%s%s", i > 1 ? " " : "", words->items[i]);
    return catalog_find(words->items[0], &run, error) &&
           status_read(run.text, &(RunStatus){0}, error) &&
           user_notes_add(run.text, text.text, error);
}

bool do_tag(const Options *options, Error *error)
{
    const TextList *words = &options->arguments;
    Path run;
    return catalog_find(words->items[0], &run, error) &&
           status_read(run.text, &(RunStatus){0}, error) &&
           tags_change(run.text, (TextList){words->items + 1, words->count - 1}, options->remove,
                       error);
}

/* All the runs are found before any is deleted. A mistake then removes nothing, and `last` means
 * the same run throughout. */
bool do_rm(const Options *options, Error *error)
{
    Dictionary runs = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->arguments.count; i++) {
        Path run;
        ok = catalog_find(options->arguments.items[i], &run, error) &&
             (dictionary_add(&runs, run.text) != DICTIONARY_ABSENT || error_memory(error));
    }
    Buffer remarks = {0};
    ok = ok &&
         removal_delete(runs.words, runs.count,
                        options->checkpoints ? RUN_ONLY_CHECKPOINTS : RUN_WHOLE, &remarks, error);
    if (remarks.length)
        fputs(remarks.data, stdout);
    buffer_free(&remarks);
    dictionary_free(&runs);
    return ok;
}
