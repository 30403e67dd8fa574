/* Which trial is best, and the table and the report that show it. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/formats/run_files.h"
#include "engine/run/list/catalog.h"
#include "engine/run/list/run_list.h"
#include "engine/sweep/sweep.h"

/* Statistics of the finished trials that differ only in their seed or fold. */
typedef struct SeedGroup {
    size_t count;
    double mean, deviation;
    bool has_failure;
} SeedGroup;

static bool has_seeds(const Sweep *sweep)
{
    return json_is_true(json_object_get(sweep->plan, "seeds"));
}

static bool has_folds(const Sweep *sweep)
{
    return dictionary_find(&sweep->keys, KEY_FOLD) != DICTIONARY_ABSENT;
}

static bool differ_only_in_seed(const Sweep *sweep, const Trial *a, const Trial *b)
{
    for (size_t i = 0; i < sweep->keys.count; i++)
        if (!text_among(sweep->keys.words[i], "seed|" KEY_FOLD) &&
            !json_equal(json_object_get(a->settings, sweep->keys.words[i]),
                        json_object_get(b->settings, sweep->keys.words[i])))
            return false;
    return true;
}

static double value_of(const Sweep *sweep, const Trial *trial, const char *metric)
{
    const Metric *found = metric ? metrics_find(&trial->status.metrics, metric) : NULL;
    return !trial_has_finished(trial) ? NAN
           : found                    ? found->value
           : metric                   ? NAN
                                      : trial_score(sweep, trial);
}

/* Returns the statistics of a metric, or of the score if `metric` is NULL. The trials of a group
 * are adjacent. */
static SeedGroup group_by(const Sweep *sweep, const Trial *trial, const char *metric)
{
    const Trial *first = trial;
    while (first > sweep->trials && differ_only_in_seed(sweep, first - 1, trial))
        first--;
    SeedGroup group = {0};
    double squares = 0;
    for (const Trial *t = first;
         t < sweep->trials + sweep->count && differ_only_in_seed(sweep, t, trial); t++) {
        double score = value_of(sweep, t, metric), gap = score - group.mean;
        group.has_failure |= *t->trouble != '\0';
        if (isnan(score))
            continue;
        group.mean += gap / (double)++group.count;
        squares += gap * (score - group.mean);
    }
    group.mean = group.count ? group.mean : NAN;
    group.deviation = group.count > 1 ? sqrt(squares / (double)(group.count - 1)) : NAN;
    return group;
}

static SeedGroup group_of(const Sweep *sweep, const Trial *trial)
{
    return group_by(sweep, trial, NULL);
}

/* Settings that failed under another seed rank below those that never did. */
static bool is_better(const Sweep *sweep, const Trial *a, const Trial *b)
{
    double score = trial_score(sweep, a), other = trial_score(sweep, b);
    if (isnan(score) || isnan(other))
        return sweep_prefers(sweep, score, other);
    if (trial_has_finished(a) != trial_has_finished(b))
        return trial_has_finished(a);
    if (!has_seeds(sweep) || !trial_has_finished(a) || differ_only_in_seed(sweep, a, b))
        return sweep_prefers(sweep, score, other);
    SeedGroup own = group_of(sweep, a), others = group_of(sweep, b);
    return own.has_failure != others.has_failure ? others.has_failure
                                                 : sweep_prefers(sweep, own.mean, others.mean);
}

/* Returns the best trial outside the group of `besides`, which may be NULL. */
static const Trial *best_of(const Sweep *sweep, const Trial *besides)
{
    const Trial *best = NULL;
    for (const Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++)
        if (!isnan(trial_score(sweep, trial)) &&
            !(besides && differ_only_in_seed(sweep, trial, besides)) &&
            (!best || is_better(sweep, trial, best)))
            best = trial;
    return best;
}

const Trial *sweep_best(const Sweep *sweep)
{
    return best_of(sweep, NULL);
}

Metrics sweep_metrics(const Sweep *sweep, const Trial *best)
{
    Metrics metrics = best->status.metrics;
    for (size_t i = 0; has_folds(sweep) && trial_has_finished(best) && i < metrics.count; i++)
        metrics.items[i].value = group_by(sweep, best, metrics.items[i].name).mean;
    return metrics;
}

static Path compare_groups(const Sweep *sweep)
{
    const Trial *best = has_seeds(sweep) ? sweep_best(sweep) : NULL,
                *next = best ? best_of(sweep, best) : NULL;
    SeedGroup group = best ? group_of(sweep, best) : (SeedGroup){0};
    if (group.count < 2)
        return (Path){""};
    bool folded = has_folds(sweep);
    Path text = path_format("Over %zu %s: %s %s, spread %s", group.count,
                            folded ? "folds" : "seeds", sweep->monitor.text,
                            number_brief(group.mean).text, number_brief(group.deviation).text);
    SeedGroup other = next ? group_of(sweep, next) : (SeedGroup){0};
    double lead = fabs(group.mean - other.mean);
    if (other.count)
        text_append(text.text, sizeof text.text, "; its lead of %s is %s the spread",
                    number_brief(lead).text,
                    lead <= fmax(group.deviation, other.deviation) ? "within" : "beyond");
    for (size_t i = 0; folded && i < best->status.metrics.count; i++) {
        const char *metric = best->status.metrics.items[i].name;
        group = group_by(sweep, best, metric);
        if (!text_equal(metric, sweep->monitor.text))
            text_append(text.text, sizeof text.text, "; %s %s +- %s", metric,
                        number_brief(group.mean).text, number_brief(group.deviation).text);
    }
    text_append(text.text, sizeof text.text, ".");
    return text;
}

Path sweep_verdict(const Sweep *sweep)
{
    Path groups = compare_groups(sweep);
    return path_format("%s%s%s", groups.text, *groups.text && *sweep->files_note ? " " : "",
                       sweep->files_note);
}

/* Returns the trial's value for a key. It is masked if the key, or the option before it, shows that
 * it is a secret. */
static Path shown_setting(const Sweep *sweep, const Trial *trial, const char *key)
{
    const json_t *command = json_object_get(sweep->plan, "command");
    Label place = text_label("{%s}", key);
    Path value =
        secrets_mask_word(text_label("--%s", key).text, json_text_at(trial->settings, key));
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = json_to_text(json_array_get(command, i)), *at = strstr(word, place.text);
        if (at == word)
            value = secrets_mask_word(json_to_text(json_array_get(command, i - 1)), value.text);
        else if (at && at[-1] == '=')
            value = secrets_mask_word(text_label("--%.*s", (int)(at - word - 1), word).text,
                                      value.text);
    }
    return value;
}

static json_t *trial_report(const Sweep *sweep, const Trial *trial)
{
    Path folder = trial_folder(sweep, trial);
    RunStatus absent = status_fresh(trial->name.text);
    absent.state = RUN_QUEUED;
    absent.pid = 0;
    json_t *report = status_report(folder.text, trial->exists ? &trial->status : &absent),
           *settings = json_object();
    for (size_t i = 0; i < sweep->keys.count; i++)
        json_object_set_new(
            settings, sweep->keys.words[i],
            json_from_setting(shown_setting(sweep, trial, sweep->keys.words[i]).text));
    json_object_update_new(report, json_pack("{so sb so}", "settings", settings, "pruned",
                                             trial_is_pruned(trial), "score",
                                             json_from_number(trial_score(sweep, trial))));
    if (*trial->trouble && !trial_has_finished(trial) && !trial_is_live(trial))
        json_object_update_new(report, json_pack("{ss so}", "state", state_name(RUN_FAILED),
                                                 "trouble", json_from_text(trial->trouble)));
    if (has_seeds(sweep)) {
        SeedGroup group = group_of(sweep, trial);
        json_object_update_new(report, json_pack("{so so}", "mean", json_from_number(group.mean),
                                                 "spread", json_from_number(group.deviation)));
    }
    return report;
}

json_t *sweep_report(const Sweep *sweep)
{
    const Trial *best = sweep_best(sweep);
    json_t *trials = json_array();
    for (size_t i = 0; i < sweep->count; i++)
        json_array_append_new(trials, trial_report(sweep, &sweep->trials[i]));
    json_t *means = best && has_seeds(sweep) ? json_object() : NULL,
           *spreads = means ? json_object() : NULL;
    for (size_t i = 0; means && i < best->status.metrics.count; i++) {
        const char *metric = best->status.metrics.items[i].name;
        SeedGroup group = group_by(sweep, best, metric);
        json_object_set_new(means, metric, json_from_number(group.mean));
        json_object_set_new(spreads, metric, json_from_number(group.deviation));
    }
    return json_pack("{so so so so* so*}", "sweep", json_from_text(sweep->folder.text), "best",
                     best ? trial_report(sweep, best) : json_null(), "trials", trials, "mean",
                     means, "spread", spreads);
}

bool sweep_find_model(const char *name, Path *run, Error *error)
{
    if (!catalog_find(name, run, error))
        return false;
    if (!run_is_sweep(run->text))
        return true;
    Sweep sweep;
    bool ok = sweep_open(&sweep, run->text, NULL, error);
    const Trial *best = ok ? sweep_best(&sweep) : NULL;
    if (best)
        *run = trial_folder(&sweep, best);
    sweep_close(&sweep);
    return best || (ok && error_input(error, "no trial of %s has a score yet", run->text));
}

size_t sweep_columns(const Sweep *sweep)
{
    return TRIAL_SETTINGS + sweep->keys.count + has_seeds(sweep);
}

Label sweep_cell(const Sweep *sweep, const Trial *trial, size_t column)
{
    size_t key = column - TRIAL_SETTINGS;
    Label cell = {""};
    if (column >= TRIAL_SETTINGS && key < sweep->keys.count) {
        text_printable(cell.text, sizeof cell.text,
                       trial ? shown_setting(sweep, trial, sweep->keys.words[key]).text
                             : run_settings_heading(&sweep->keys, key));
        return *cell.text ? cell : (Label){"(none)"};
    }
    const char *headings[] = {"trial", "state",
                              *sweep->monitor.text ? sweep->monitor.text : "score", "step",
                              "mean +- spread"};
    if (!trial)
        return text_label("%s", headings[MIN(column, TRIAL_SETTINGS)]);
    if (column >= TRIAL_SETTINGS) {
        SeedGroup group = group_of(sweep, trial);
        return group.count > 1 ? text_label("%s +- %s", number_brief(group.mean).text,
                                            number_brief(group.deviation).text)
                               : cell;
    }
    double score = trial_score(sweep, trial);
    return column == TRIAL_NAME    ? trial->name
           : column == TRIAL_STATE ? text_label("%s", trial_state(trial))
           : column == TRIAL_SCORE ? isnan(score) ? cell : number_brief(score)
           : trial->exists ? status_steps(&trial->status)
                                   : cell;
}

typedef struct Sorting {
    const Sweep *sweep;
    size_t column;
} Sorting;

static int compare(const void *left, const void *right, void *context)
{
    const Sorting *sorting = context;
    const Sweep *sweep = sorting->sweep;
    const Trial *a = &sweep->trials[*(const size_t *)left],
                *b = &sweep->trials[*(const size_t *)right];
    int order = is_better(sweep, b, a) - is_better(sweep, a, b);
    if (sorting->column == TRIAL_STEP) {
        order = (a->status.step < b->status.step) - (a->status.step > b->status.step);
    } else if (sorting->column != TRIAL_SCORE &&
               sorting->column < TRIAL_SETTINGS + sweep->keys.count) {
        Label first = sweep_cell(sweep, a, sorting->column),
              second = sweep_cell(sweep, b, sorting->column);
        double x, y;
        int own = number_parse(first.text, &x) && number_parse(second.text, &y)
                      ? (x > y) - (x < y)
                      : strverscmp(first.text, second.text);
        order = own ? own : order;
    }
    return order ? order : (a > b) - (a < b);
}

void sweep_sort(const Sweep *sweep, size_t column, size_t *order)
{
    for (size_t i = 0; i < sweep->count; i++)
        order[i] = i;
    qsort_r(order, sweep->count, sizeof *order, compare, &(Sorting){sweep, column});
}
