#include "engine/run/read/text_logs.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/base/text_file.h"
#include "engine/data/sheet/records.h"
#include "engine/run/read/history.h"

#define CSV "metrics.csv"
#define STATE "trainer_state.json"
#define YAML "hparams.yaml"
#define CHECKPOINT "checkpoint-"

enum { LARGEST_LOG = 1 << 30, REST_PER_READ = 20 };

/* Changes whenever the file does; 0 if it is absent or empty. */
static double version_of(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size
               ? file_time(path) + (double)about.st_size
               : 0;
}

/* Finds the latest checkpoint that has a state file. Returns its step, or 0 if there is none. */
static int64_t find_checkpoint(const char *folder, Path *state)
{
    Listing listing = folder_list(folder);
    int64_t step = 0;
    for (size_t i = listing.count; !step && i-- > 0;) {
        const char *name = listing_name(&listing, i);
        if (!text_starts_with(name, CHECKPOINT))
            continue;
        *state = path_join(path_join(folder, name).text, STATE);
        if (!version_of(state->text) || !number_parse_integer(name + strlen(CHECKPOINT), &step))
            step = 0;
    }
    listing_free(&listing);
    return step;
}

bool text_logs_exist(const char *folder)
{
    return version_of(path_join(folder, CSV).text) || version_of(path_join(folder, STATE).text) ||
           find_checkpoint(folder, &(Path){""});
}

static bool parse_value(const char *cell, double *value)
{
    char *end;
    *value = strtod(cell, &end);
    return end > cell && !*end;
}

static bool add_row(History *history, const Records *records, const Record *row, size_t step_column,
                    Error *error)
{
    const Record *header = records->items;
    int64_t step;
    if (row->used > header->count)
        return error_input(error, "it has more cells than the header");
    if (!number_parse_integer(records_cell(records, row, step_column), &step))
        return error_input(error, "its step is not a whole number");
    bool ok = true;
    for (size_t column = 0; column < row->used; column++) {
        const char *cell = records_cell(records, row, column),
                   *tag = records_cell(records, header, column);
        double value;
        if (column == step_column || !*cell)
            continue;
        if (parse_value(cell, &value))
            history_add(history, tag, step, value);
        else
            ok = error_input(error, "%s is \"%s\", which is not a number", text_excerpt(tag).text,
                             text_excerpt(cell).text);
    }
    return ok;
}

/* A row has a step, and the metrics that were logged at it; its other cells are empty. */
static bool read_csv(History *history, const char *path, const Buffer *text, Error *error)
{
    Records records = {0};
    bool ok = records_parse(&records, text, 0, path, error);
    size_t step = 0, columns = ok && records.count ? records.items->count : 0;
    while (step < columns && strcasecmp(records_cell(&records, records.items, step), "step") != 0)
        step++;
    ok =
        ok && (step < columns ||
               error_input(error, "%s has no column \"step\" on its first line, as Lightning's has",
                           path));
    for (size_t i = 1; ok && i < records.count; i++) {
        if (add_row(history, &records, &records.items[i], step, error))
            continue;
        error_add_context(error, "%s:%zu", path, records.items[i].line);
        event_reader_note_trouble(&history->reader, error->message);
    }
    records_free(&records);
    return ok;
}

/* The tags are those that Trainer gives TensorBoard. */
static void add_entry(History *history, json_t *entry)
{
    double step = json_number_at(entry, "step"), number;
    const char *name;
    json_t *value;
    json_object_foreach (entry, name, value) {
        bool scoped = text_starts_with(name, "eval_") || text_starts_with(name, "test_");
        Label tag = scoped ? text_label("%.4s/%s", name, name + strlen("eval_"))
                           : text_label("train/%s", name);
        if (fabs(step) < 1e15 && !text_equal(name, "step") && json_to_python_number(value, &number))
            history_add(history, tag.text, (int64_t)step, number);
    }
}

static bool read_state(History *history, const char *path, const Buffer *text, Error *error)
{
    static const char *const settings[] = {"train_batch_size", "num_train_epochs", "max_steps",
                                           "trial_params"};
    json_t *state = json_parse_python(text->data, text->length, error), *entry;
    if (!state)
        return error_within(error, "%s", path);
    const json_t *log = json_object_get(state, "log_history");
    bool ok =
        json_is_array(log) || error_input(error, "%s has no log_history, as Trainer's has", path);
    size_t i;
    json_array_foreach (log, i, entry) {
        add_entry(history, entry);
        if (!json_is_number(json_object_get(entry, "step")))
            ok = error_input(error, "%s: entry %zu of log_history has no number as its step", path,
                             i + 1);
    }
    for (i = 0; i < COUNT_OF(settings); i++)
        hyperparameters_add_json(&history->hyperparameters, settings[i],
                                 json_object_get(state, settings[i]));
    json_decref(state);
    return ok;
}

static void read_curves(History *history, const char *path)
{
    Buffer text = {0};
    Error error;
    bool is_csv = text_ends_with(path, CSV);
    history_clear(history);
    history->texts_read.writer = is_csv ? "Lightning" : "Trainer";
    if (!text_file_read(path, LARGEST_LOG, &text, &error) ||
        !(is_csv ? read_csv : read_state)(history, path, &text, &error))
        event_reader_note_trouble(&history->reader, error.message);
    history->last_time = file_time(path);
    buffer_free(&text);
}

/* Trainer writes its final state beside the checkpoints, but a later run's checkpoint may be
 * newer. */
static bool poll_curves(History *history)
{
    const char *folder = history->reader.folder.text, *only = history->reader.only;
    Path state = path_join(folder, only ? only : STATE), csv = path_join(folder, CSV), latest;
    int64_t step = only ? 0 : find_checkpoint(folder, &latest);
    const char *own = version_of(state.text)                   ? state.text
                      : !only && !step && version_of(csv.text) ? csv.text
                                                               : NULL;
    double version = (own ? version_of(own) : 0) + (step ? version_of(latest.text) : 0);
    if (version == history->texts_read.curves_version)
        return false;
    history->texts_read.curves_version = version;
    if (own)
        read_curves(history, own);
    if (step && (!own || history->last_step < step))
        read_curves(history, latest.text);
    return true;
}

void text_logs_poll(History *history)
{
    TextLogs *logs = &history->texts_read;
    double began = machine_clock();
    if (began < logs->due)
        return;
    bool cleared = !history->reader.names.count && poll_curves(history);
    Path yaml = path_join(history->reader.folder.text, YAML);
    double version = version_of(yaml.text);
    Error error;
    if (version && (cleared || version != logs->yaml_version) &&
        !hyperparameters_add_yaml(&history->hyperparameters, yaml.text, &error))
        event_reader_note_trouble(&history->reader, error.message);
    logs->yaml_version = version;
    logs->due = began + REST_PER_READ * (machine_clock() - began);
}
