#include "engine/run/list/run_list.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/list/tags.h"
#include "engine/run/list/user_notes.h"

#define OWN_KEYS "run|state|step|age|score"

struct KnownRun {
    Buffer settings, tags;
    double updated; /* the status's `updated` when the settings were read */
};

/* A run's value for one key. */
typedef struct Value {
    Label text; /* "" if the run has no value */
    double number;
    bool is_number;
    bool falls;        /* the largest is listed first */
    const char *group; /* a score's name; values compare only within one group */
    size_t entry;
} Value;

const char *run_list_name(const CatalogEntry *entry)
{
    const char *name = path_within(entry->path, run_root());
    bool is_under_root =
        !strchr(name, '/') && text_equal(path_join(run_root(), name).text, entry->path);
    return is_under_root ? name : entry->path;
}

void run_list_describe(RunList *list)
{
    for (CatalogEntry *entry = list->catalog.entries;
         entry < list->catalog.entries + list->catalog.count; entry++) {
        size_t count = list->known_paths.count;
        size_t index = RESERVE(list->known, list->known_capacity, count + 1)
                           ? dictionary_add(&list->known_paths, entry->path)
                           : DICTIONARY_ABSENT;
        if (index == DICTIONARY_ABSENT)
            return;
        KnownRun *known = &list->known[index];
        if (index == count)
            *known = (KnownRun){.updated = NAN};
        if (known->updated != entry->status.updated) {
            buffer_truncate(&known->settings, 0);
            run_settings_read(entry->path, &known->settings);
        }
        known->updated = entry->status.updated;
        buffer_truncate(&known->tags, 0);
        tags_read(entry->path, &known->tags);
        user_notes_copy_latest(entry->path, entry->status.note, sizeof entry->status.note);
        entry->settings = known->settings.data ? known->settings.data : "";
        entry->tags = known->tags.data ? known->tags.data : "";
    }
}

static Value of_number(double number, bool falls, const char *group)
{
    return (Value){isnan(number) ? (Label){""} : (Label){"0"}, number, true, falls, .group = group};
}

static bool should_fall(const char *metric)
{
    return strstr(metric, "loss") || strstr(metric, "err") || strstr(metric, "mse") ||
           strstr(metric, "mae") || strstr(metric, "perplexity");
}

static Value value_of(const CatalogEntry *entry, const char *key)
{
    const RunStatus *status = &entry->status;
    const Metric *metric = metrics_find(&status->metrics, key);
    if (text_equal(key, "step"))
        return of_number((double)status->step, false, "");
    if (text_equal(key, "age"))
        return of_number(machine_time() - status->created, false, "");
    if (text_equal(key, "score"))
        return of_number(status_kept_score(status), status->higher_is_better, status->headline);
    if (metric)
        return of_number(metric->value, !should_fall(key), "");
    Value value = {text_equal(key, "run")     ? text_label("%s", run_list_name(entry))
                   : text_equal(key, "state") ? text_label("%s", state_name(status->state))
                                              : run_settings_value(entry->settings, key, false),
                   .group = ""};
    value.is_number = number_parse(value.text.text, &value.number);
    return value;
}

static Label key_of(const char *condition)
{
    return text_label("%.*s", (int)strcspn(condition, "=<>"), condition);
}

/* Compares two values, ignoring a list's brackets and spaces, so that a list can be given as --set
 * takes it. */
static bool are_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "[] \"");
        b += strspn(b, "[] \"");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool meets(const CatalogEntry *entry, const char *condition)
{
    const char *sign = condition + strcspn(condition, "=<>");
    bool or_equal = *sign == '=' || (*sign && sign[1] == '=');
    const char *wanted = sign + strspn(sign, "=<>");
    Value value = value_of(entry, key_of(condition).text);
    double number;
    if (!*value.text.text)
        return *sign == '=' && !*wanted;
    if (!value.is_number || !number_parse(wanted, &number))
        return *sign == '=' &&
               are_alike(value.text.text, *wanted == '/' ? path_name(wanted).text : wanted);
    return (or_equal && value.number == number) || (*sign == '<' && value.number < number) ||
           (*sign == '>' && value.number > number);
}

static bool passes(const CatalogEntry *entry, const RunQuery *query)
{
    bool ok = true;
    for (size_t i = 0; ok && i < query->conditions.count; i++)
        ok = meets(entry, query->conditions.items[i]);
    for (size_t i = 0; ok && i < query->tags.count; i++)
        ok = tags_contain(entry->tags, query->tags.items[i]);
    for (size_t i = 0; ok && i < query->words.count; i++) {
        const char *word = query->words.items[i];
        ok = strcasestr(run_list_name(entry), word) || strcasestr(entry->status.note, word) ||
             strcasestr(state_name(entry->status.state), word) || strcasestr(entry->tags, word);
    }
    return ok;
}

/* A run that has no value comes last, whichever way the sort goes. */
static int compare(const void *left, const void *right, void *reversed)
{
    const Value *a = left, *b = right;
    int order = !*a->text.text - !*b->text.text;
    order = order ? order : strcmp(a->group, b->group);
    order = order ? order : b->is_number - a->is_number;
    if (!order && *a->text.text) {
        order = a->is_number ? (a->number > b->number) - (a->number < b->number)
                             : strverscmp(a->text.text, b->text.text);
        order = a->falls != *(bool *)reversed ? -order : order;
    }
    return order ? order : (a->entry > b->entry) - (a->entry < b->entry);
}

/* Sorts the rows from `first` up to `end`. */
static void sort(RunList *list, size_t first, size_t end, const char *key)
{
    bool reversed = *key == '-';
    Value *values = calloc(end + 1, sizeof *values);
    if (!values)
        return;
    for (size_t row = first; row < end; row++) {
        values[row] = value_of(run_list_entry(list, row), key + reversed);
        values[row].entry = list->order[row];
    }
    qsort_r(values + first, end - first, sizeof *values, compare, &reversed);
    for (size_t row = first; row < end; row++)
        list->order[row] = values[row].entry;
    free(values);
}

void run_list_arrange(RunList *list, const RunQuery *query)
{
    list->shown = list->shown_here = 0;
    bool has_room = RESERVE(list->order, list->order_capacity, list->catalog.count + 1);
    for (size_t i = 0; has_room && i < list->catalog.count; i++) {
        if (!passes(&list->catalog.entries[i], query))
            continue;
        list->order[list->shown++] = i;
        list->shown_here += list->catalog.entries[i].here;
    }
    run_settings_compare(list);
    if (query->sort) {
        sort(list, 0, list->shown_here, query->sort);
        sort(list, list->shown_here, list->shown, query->sort);
    }
}

static bool check_key(const RunList *list, const char *key, Error *error)
{
    bool known = !list->catalog.count || text_among(key, OWN_KEYS);
    for (size_t i = 0; !known && i < list->catalog.count; i++) {
        const CatalogEntry *entry = &list->catalog.entries[i];
        known = *value_of(entry, key).text.text ||
                strstr(entry->settings, text_label("\n%s=", key).text);
    }
    return known ||
           error_input(
               error,
               "no run has a setting or a metric called \"%s\"; the other keys are " OWN_KEYS,
               text_excerpt(key).text);
}

bool run_list_check(const RunList *list, const RunQuery *query, Error *error)
{
    for (size_t i = 0; i < query->conditions.count; i++) {
        const char *condition = query->conditions.items[i],
                   *sign = condition + strcspn(condition, "=<>");
        if (!*sign || (*sign != '=' && !number_parse(sign + strspn(sign, "=<>"), &(double){0})))
            return error_input(error, "--where %s: write KEY=VALUE, KEY<NUMBER or KEY>NUMBER",
                               text_excerpt(condition).text);
        if (!check_key(list, key_of(condition).text, error))
            return false;
    }
    return !query->sort || check_key(list, query->sort + (*query->sort == '-'), error);
}

void run_list_free(RunList *list)
{
    for (size_t i = 0; i < list->known_paths.count; i++) {
        buffer_free(&list->known[i].settings);
        buffer_free(&list->known[i].tags);
    }
    free(list->known);
    free(list->order);
    dictionary_free(&list->known_paths);
    dictionary_free(&list->differing);
    catalog_free(&list->catalog);
    *list = (RunList){0};
}
