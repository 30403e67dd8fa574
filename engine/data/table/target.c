#include "engine/data/table/target.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/number.h"
#include "engine/base/random.h"
#include "engine/data/columns/statistics.h"
#include "engine/data/sheet/schema.h"
#include "engine/data/values/cell.h"

/* Whole numbers with at most this many values, each repeated, are taken for classes. */
enum { MOST_NUMBERED_CLASSES = 20, LABELS_NAMED = 6, NUMBERS_THAT_SETTLE = 1000, MEMO_SIZE = 256 };

/* The row's label after data.relabel, or NULL when it has none. */
static const char *label_at(const ColumnCells *cells, size_t row, Label *spare)
{
    const char *raw = sheet_cell(cells->sheet, row, cells->column);
    const char *label = cell_category(raw, sheet_decimal(cells->sheet, cells->column), spare);
    const TextList *relabel = &cells->settings->relabel;
    for (size_t i = 0; i < relabel->count; i += 2)
        if (text_equal(relabel->items[i], raw) || text_equal(relabel->items[i], label))
            return *relabel->items[i + 1] ? relabel->items[i + 1] : NULL;
    return cells_text(cells, row) ? label : NULL;
}

/* Returns a recent row with the same cell. If there is none, remembers `row` and returns it. `memo`
 * starts as zeros. */
static size_t twin_of(const ColumnCells *cells, size_t row, size_t memo[MEMO_SIZE])
{
    const ParsedColumn *parsed = cells->parsed;
    if (!parsed || cells->settings->relabel.count)
        return row;
    size_t *twin = &memo[random_bits(parsed_bits(parsed, row), 0) % MEMO_SIZE];
    bool same =
        parsed_bits(parsed, *twin) == parsed_bits(parsed, row) &&
        (parsed_is_text(parsed, row) || text_equal(sheet_cell(cells->sheet, *twin, cells->column),
                                                   sheet_cell(cells->sheet, row, cells->column)));
    return same ? *twin : (*twin = row);
}

static bool number_at(const ColumnCells *cells, size_t row, double *value, Error *error)
{
    if (cells->parsed && !cells->settings->relabel.count && !parsed_is_text(cells->parsed, row)) {
        *value = cells_is_missing_marker(cells, cells->parsed->slots[row])
                     ? NAN
                     : cells->parsed->slots[row];
        return true;
    }
    Label spare;
    const char *label = label_at(cells, row, &spare);
    Quantity quantity;
    CellKind kind = cells_parse(cells, label, &quantity);
    *value = quantity.value;
    return !label || kind == CELL_NUMBER || cells_number(cells, row, value, error);
}

/* The label as a number, or NaN if it is not one. */
static double label_number(const ColumnCells *cells, const char *label)
{
    Quantity quantity;
    cells_parse(cells, label, &quantity);
    return quantity.value;
}

int target_compare_labels(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    double x, y;
    x = number_parse(a, &x) ? x : INFINITY;
    y = number_parse(b, &y) ? y : INFINITY;
    if (x != y)
        return x < y ? -1 : 1;
    int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

const char *target_other_label(const char *label)
{
    return text_among(label, "0|-1")         ? "1"
           : text_equal(label, "1")          ? "0"
           : strcasecmp(label, "other") == 0 ? "none"
                                             : "other";
}

/* Collects the distinct labels, each as first spelt. Stops once there are more than `limit`. */
static bool collect_labels(const ColumnCells *cells, size_t limit, Dictionary *labels, Error *error)
{
    Dictionary folded = {0};
    Label lower;
    size_t memo[MEMO_SIZE] = {0};
    bool ok = true;
    for (size_t row = 0; ok && row < cells->sheet->rows && labels->count <= limit; row++) {
        if (twin_of(cells, row, memo) != row)
            continue;
        Label spare;
        const char *label = label_at(cells, row, &spare);
        size_t number = label ? dictionary_add(&folded, cell_folded(label, &lower)) : 0;
        if (label && number == labels->count)
            number = dictionary_add(labels, label);
        ok = number != DICTIONARY_ABSENT || error_memory(error);
    }
    dictionary_free(&folded);
    return ok;
}

static bool few_whole_numbers(const Dictionary *values, const ColumnCells *cells)
{
    if (values->count > MOST_NUMBERED_CLASSES || 2 * values->count > MAX(cells->sheet->rows, 4))
        return false;
    for (size_t i = 0; values->count > 2 && i < values->count; i++) {
        double value = label_number(cells, values->words[i]);
        if (value > floor(value))
            return false;
    }
    return true;
}

static bool wants_classes(const ColumnCells *cells, const CellStatistics *statistics,
                          const Dictionary *values, bool *classes, Error *error)
{
    const char *task = cells->settings->task;
    *classes = !text_equal(task, "regression");
    if (!text_equal(task, "auto"))
        return true;
    /* Numbers with a few stray words still make a regression. Reading it then reports the words. */
    size_t numbers = 0, others = 0;
    for (size_t i = 0; i < values->count; i++) {
        Quantity quantity;
        CellKind kind = cells_parse(cells, values->words[i], &quantity);
        numbers += kind == CELL_NUMBER;
        others += kind == CELL_STRAY || kind == CELL_MISSING;
    }
    bool forced = cells->lenient && numbers > MOST_NUMBERED_CLASSES;
    if (!others || forced || (numbers > MOST_NUMBERED_CLASSES && numbers >= values->count * 9 / 10))
        *classes = few_whole_numbers(values, cells);
    bool all_numbers;
    return !*classes || !others || numbers < 2 || cells->settings->relabel.count ||
           statistics_decide_if_numeric(statistics, cells, &all_numbers, error) ||
           (text_append(error->message, sizeof error->message, "; for labels, set data.task"),
            false);
}

/* Whether a label is a list as JSON or Python writes it, or other labels joined by a separator. */
static bool is_several_labels(const char *label, const Dictionary *labels)
{
    if (*label == '[' && text_ends_with(label, "]"))
        return strchr(label, ',');
    Label copy = text_label("%s", label);
    size_t parts = 0;
    for (char *rest = copy.text, *part; (part = strsep(&rest, "|;,")); parts++)
        if (dictionary_find(labels, text_trim(part)) == DICTIONARY_ABSENT)
            return false;
    return parts > 1;
}

static bool refuse_lists(const ColumnCells *cells, const Dictionary *labels, Error *error)
{
    for (size_t i = 0; text_equal(cells->settings->task, "auto") && i < labels->count; i++)
        if (is_several_labels(labels->words[i], labels))
            return error_input(
                error,
                "%s: the target \"%s\" holds lists, such as %s, and several labels a row are not "
                "supported; to make each list a class of its own, add --set "
                "data.task=classification",
                cells->sheet->path, text_excerpt(cells_name(cells)).text,
                text_excerpt(labels->words[i]).text);
    return true;
}

/* The target's stray cells are an error, unless data.relabel may rename them. */
static bool set_regression(Source *source, const ColumnCells *cells,
                           const CellStatistics *statistics, bool can_force, Error *error)
{
    if (statistics->strays.count && !cells->lenient && !cells->settings->relabel.count) {
        statistics_reject_strays(statistics, cells, error);
        if (can_force)
            text_append(error->message, sizeof error->message,
                        "; or name the column in data.numeric, which leaves such rows out");
        return false;
    }
    if (!statistics_check_numbers(statistics, cells, error))
        return false;
    TEXT_COPY(source->task.targets[0].unit, cells->unit.name);
    source_note(source, "target \"%s\": regression", source->task.targets[0].name);
    statistics_describe_numbers(statistics, cells, source);
    return true;
}

static bool set_classes(Source *source, Dictionary *values, const ColumnCells *cells, Error *error)
{
    Task *task = &source->task;
    const char *name = task->targets[0].name;
    task->kind = TASK_CLASSIFICATION;
    size_t rows = cells->sheet->rows;
    bool declared = schema_has_classes(source, cells);
    bool hardly_repeat = !declared && rows >= 50 && values->count > rows * 9 / 10;
    if (values->count > TASK_MOST_CLASSES || hardly_repeat)
        return error_input(
            error,
            "%s: column \"%s\" has too many distinct values to be labels (%s); choose another "
            "target",
            cells->sheet->path, name,
            values->count > TASK_MOST_CLASSES
                ? text_label("the limit is %d", TASK_MOST_CLASSES).text
                : text_label("%zu in %zu rows", values->count, rows).text);
    if (!declared && !refuse_lists(cells, values, error))
        return false;
    source_warn_of_similar_values(source, name, values);
    if (!declared)
        qsort(values->words, values->count, sizeof *values->words, target_compare_labels);
    char named[400] = "";
    for (size_t i = 0; i < values->count; i++) {
        if (dictionary_add(&task->labels, values->words[i]) == DICTIONARY_ABSENT)
            return error_memory(error);
        if (i <= LABELS_NAMED)
            text_append(named, sizeof named, "%s%s", i ? ", " : "",
                        i < LABELS_NAMED ? text_excerpt(values->words[i]).text : "...");
    }
    double value;
    bool arguable = !declared && values->count > 2 &&
                    number_parse(values->words[values->count - 1], &value) &&
                    text_equal(cells->settings->task, "auto");
    source_note(source, "target \"%s\": %s (%s)%s", name, task_summary(task).text, named,
                arguable ? "; for regression, --set data.task=regression" : "");
    return true;
}

bool target_infer_task(Source *source, const ColumnCells *column, bool can_force, Error *error)
{
    if (source_stored(source, "task"))
        return task_from_json(&source->task, source_stored(source, "task"), error);
    ColumnCells with_unit = *column;
    bool words = text_equal(column->settings->task, "auto") && statistics_rule_out_numbers(column);
    with_unit.unit = words ? (Unit){""} : statistics_find_unit(column);
    const ColumnCells *cells = &with_unit;
    CellStatistics statistics = words ? (CellStatistics){0} : statistics_of_cells(cells);
    Task *task = &source->task;
    task->target_count = 1;
    task->targets[0] = (Target){.deviation = 1};
    text_printable(task->targets[0].name, sizeof task->targets[0].name,
                   cells->sheet->names.words[cells->column]);

    Dictionary values = {0};
    bool numeric = statistics.numbers && !statistics.strays.count &&
                   !cells->settings->relabel.count &&
                   !text_equal(cells->settings->task, "classification");
    bool declared = schema_has_classes(source, cells), classes = declared;
    bool ok = declared ? schema_list_classes(source, cells, &values, error)
                       : collect_labels(cells, numeric ? NUMBERS_THAT_SETTLE : TASK_MOST_CLASSES,
                                        &values, error);
    if (ok && !values.count)
        ok = error_input(error, "%s: the target \"%s\" is empty, so there is nothing to learn",
                         cells->sheet->path, task->targets[0].name);
    ok = ok && (declared || wants_classes(cells, &statistics, &values, &classes, error));
    if (ok && values.count == 1) {
        source_warn(source, "constant-target", CONSTANT_TARGET, path_name(cells->sheet->path).text,
                    task->targets[0].name, text_excerpt(values.words[0]).text);
        ok = dictionary_add(&values, target_other_label(values.words[0])) == 1 ||
             error_memory(error);
    }
    if (ok && classes && !declared && text_equal(cells->settings->task, "auto") &&
        !cells->settings->relabel.count)
        statistics_warn_if_mostly_numbers(&statistics, cells, "read as classes", source);
    ok = ok && (classes ? set_classes(source, &values, cells, error)
                        : set_regression(source, cells, &statistics, can_force, error));
    dictionary_free(&values);
    return ok;
}

static bool read_classes(Source *source, const ColumnCells *cells, double *values, size_t *unknown,
                         Error *error)
{
    const Sheet *sheet = cells->sheet;
    const Dictionary *labels = &source->task.labels;
    Dictionary folded = {0};
    Label lower;
    bool ok = true;
    for (size_t i = 0; ok && i < labels->count; i++)
        ok = dictionary_add(&folded, cell_folded(labels->words[i], &lower)) == i ||
             error_memory(error);
    size_t first_unknown = 0, memo[MEMO_SIZE] = {0};
    Label spare;
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        size_t twin = twin_of(cells, row, memo);
        if (twin != row && !isnan(values[row] = values[twin]))
            continue;
        const char *label = label_at(cells, row, &spare);
        size_t class =
            label ? dictionary_find(&folded, cell_folded(label, &lower)) : DICTIONARY_ABSENT;
        values[row] = class == DICTIONARY_ABSENT ? NAN : (double)class;
        if (label && class == DICTIONARY_ABSENT)
            first_unknown = (*unknown)++ ? first_unknown : row;
    }
    dictionary_free(&folded);
    if (!ok || !*unknown)
        return ok;
    Error problem;
    error_set(&problem, ERROR_INPUT,
              "%s:%zu: training never saw the label \"%s\"; data.relabel can rename it",
              sheet->path, sheet_line(sheet, first_unknown),
              text_excerpt(label_at(cells, first_unknown, &spare)).text);
    if (5 * *unknown > sheet->rows) {
        *error = problem;
        return false;
    }
    source_warn(source, "unseen-label", "%s", problem.message);
    return true;
}

double *target_read(Source *source, const ColumnCells *column, Error *error)
{
    ColumnCells with_unit = *column;
    TEXT_COPY(with_unit.unit.name, source->task.targets[0].unit);
    const ColumnCells *cells = &with_unit;
    const Sheet *sheet = cells->sheet;
    double *values = memory_array(sheet->rows, sizeof *values, error);
    size_t unknown = 0, unusable = 0;
    bool ok = values != NULL, classes = task_classes(&source->task) > 0;
    if (ok && classes)
        ok = read_classes(source, cells, values, &unknown, error);
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        ok = classes || number_at(cells, row, &values[row], error);
        unusable += isnan(values[row]) != 0;
        Label spare;
        if (ok && isnan(values[row]))
            source_drop(source, sheet->path, sheet_line(sheet, row),
                        classes && label_at(cells, row, &spare) ? "a label that training never saw"
                                                                : "no target");
    }
    if (ok && unusable == sheet->rows)
        ok = error_input(error, "%s: no row has a value of \"%s\"", sheet->path,
                         source->task.targets[0].name);
    if (ok)
        return values;
    free(values);
    return NULL;
}

void target_fit(Source *source, const double *values, const bool *training, size_t rows)
{
    if (task_classes(&source->task))
        return;
    double count = 0, sum = 0, squares = 0;
    for (size_t row = 0; row < rows; row++) {
        count += training[row];
        sum += training[row] ? values[row] : 0;
    }
    double mean = sum / count;
    for (size_t row = 0; row < rows; row++)
        squares += training[row] ? (values[row] - mean) * (values[row] - mean) : 0;
    source->task.targets[0].mean = mean;
    source->task.targets[0].deviation = squares > 0 ? sqrt(squares / count) : 1;
}
