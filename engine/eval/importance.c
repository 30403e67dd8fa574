#include "engine/eval/importance.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/random.h"
#include "engine/run/events.h"

enum { FEWEST_ROWS = 64, MOST_ROWS = 20000, MOST_SHUFFLES = 5, MOST_LOGGED = 40 };

typedef struct Shuffler {
    const Evaluator *evaluator;
    Learner *learner;
    const Split *split;
    size_t rows;
    Batch donors; /* the rows that a batch takes one column from */
    MetricSums totals;
} Shuffler;

/* With a `key`, the sample's rows come in another order. */
static bool fill(const Shuffler *s, Batch *batch, size_t first, uint64_t key, Error *error)
{
    batch->epoch = 0;
    batch->rows = MIN(EVAL_BATCH_ROWS, s->rows - first);
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = random_permuted(
            0, key ? random_permuted(key, first + row, s->rows) : first + row, s->split->rows);
    return source_fill(&s->learner->source, s->split, batch, error);
}

static void take_column(Batch *batch, const Batch *donors, const Input *input)
{
    for (size_t row = 0; row < batch->rows; row++) {
        size_t at =
            row * (input->is_field ? batch->shape.fields : batch->shape.features) + input->first;
        if (input->is_field)
            batch->ids[at] = donors->ids[at];
        else
            memcpy(batch->features + at, donors->features + at, input->count * sizeof(float));
    }
}

/* Scores the sample with one input shuffled, or with none if `input` is NULL. */
static bool score(Shuffler *s, const Input *input, uint64_t key, Metrics *metrics, Error *error)
{
    metric_sums_clear(&s->totals);
    for (size_t first = 0; first < s->rows; first += EVAL_BATCH_ROWS) {
        if (!fill(s, &s->learner->batch, first, 0, error) ||
            (input && !fill(s, &s->donors, first, key, error)))
            return false;
        if (input)
            take_column(&s->learner->batch, &s->donors, input);
        if (!learner_forward(s->learner, true, error))
            return false;
        metric_sums_add_batch(&s->totals, s->learner);
    }
    metric_list_compute(&s->evaluator->metrics, &s->totals, metrics);
    return true;
}

/* Chooses the metric to show beside the loss. AUC is preferred to accuracy, which moves only with
 * the rows near the threshold. */
static size_t telling_metric(const Metrics *metrics)
{
    const Metric *auc = metrics_find(metrics, "auc");
    return auc && text_equal(metrics->items[1].name, "accuracy") ? (size_t)(auc - metrics->items)
                                                                 : MIN(metrics->count - 1, 1);
}

static bool shuffle_each(Importance *importance, Shuffler *s, Error *error)
{
    const Source *source = &s->learner->source;
    Metrics plain, shuffled;
    if (!score(s, NULL, 0, &plain, error))
        return false;
    size_t other = telling_metric(&plain);
    importance->metric = text_label("%s", plain.items[other].name);
    double sign = metric_kind_of(importance->metric.text)->higher_is_better ? -1 : 1;
    for (size_t i = 0; i < source->input_count; i++) {
        ColumnImportance *item = &importance->items[importance->count++];
        item->name = source->inputs[i].name;
        for (size_t turn = 1; turn <= importance->shuffles; turn++) {
            if (!score(s, &source->inputs[i], random_bits(i, turn) | 1, &shuffled, error))
                return false;
            double rise = shuffled.items[0].value - plain.items[0].value, gap = rise - item->loss;
            item->loss += gap / (double)turn;
            item->spread += gap * (rise - item->loss);
            item->score += sign * (shuffled.items[other].value - plain.items[other].value) /
                           (double)importance->shuffles;
        }
        item->spread = importance->shuffles > 1
                           ? sqrt(item->spread / (double)(importance->shuffles - 1))
                           : NAN;
    }
    return true;
}

static int by_falling_loss(const void *left, const void *right)
{
    const ColumnImportance *a = left, *b = right;
    int order = (a->loss < b->loss) - (a->loss > b->loss);
    return order ? order : strcmp(a->name, b->name);
}

bool importance_measure(Importance *importance, const Evaluator *evaluator, Learner *learner,
                        const Split *split, size_t limit, Error *error)
{
    const Source *source = &learner->source;
    if (!source->input_count)
        return error_input(error,
                           "importance is for tables and click logs, not for data of kind \"%s\"",
                           source_name(source));
    size_t each = limit / source->input_count;
    importance->rows = MIN(split->rows, CLAMP(each, FEWEST_ROWS, MOST_ROWS));
    importance->shuffles = CLAMP(each / importance->rows, 1, MOST_SHUFFLES);
    Shuffler s = {evaluator, learner, split, .rows = importance->rows};
    Ranks *ranks = learner->ranks;
    learner->ranks = NULL;
    bool ok =
        (importance->items = memory_array(source->input_count, sizeof(ColumnImportance), error)) &&
        batch_init(&s.donors, source->shape, EVAL_BATCH_ROWS, error) &&
        metric_sums_init(&s.totals, &source->task, learner->model.outputs,
                         evaluator->metrics.needs_scores ? s.rows : 0, error);
    s.totals.threshold = evaluator->threshold;
    if ((ok = ok && shuffle_each(importance, &s, error)))
        qsort(importance->items, importance->count, sizeof(ColumnImportance), by_falling_loss);
    learner->ranks = ranks;
    metric_sums_free(&s.totals);
    batch_free(&s.donors);
    return ok;
}

void importance_free(Importance *importance)
{
    free(importance->items);
}

Label importance_cell(const Importance *importance, size_t line, size_t column)
{
    const char *headings[IMPORTANCE_COLUMNS] = {"column", "loss", "spread",
                                                importance->metric.text};
    if (!line)
        return text_label("%s", headings[column]);
    const ColumnImportance *item = &importance->items[line - 1];
    double value = column == 1 ? item->loss : column == 2 ? item->spread : item->score;
    return !column           ? text_excerpt(item->name)
           : fabs(value) < 1 ? text_label("%.4f", value)
                             : number_brief(value);
}

json_t *importance_to_json(const Importance *importance)
{
    json_t *list = json_array();
    for (const ColumnImportance *item = importance->items;
         item < importance->items + importance->count; item++)
        json_array_append_new(
            list, json_pack("{so so so so}", "column", json_from_text(item->name), "importance",
                            json_from_number(item->loss), "spread", json_from_number(item->spread),
                            importance->metric.text, json_from_number(item->score)));
    return list;
}

void importance_log(const Importance *importance, int64_t step, Buffer *records)
{
    Buffer text = {0};
    for (size_t line = 0; line <= MIN(importance->count, MOST_LOGGED); line++) {
        buffer_add(&text, line == 1 ? "\n|-|-|-|-|\n|" : line ? "\n|" : "|");
        for (size_t column = 0; column < IMPORTANCE_COLUMNS; column++) {
            Label cell;
            report_make_cell(cell.text, sizeof cell.text,
                             importance_cell(importance, line, column).text);
            buffer_printf(&text, "%s|", cell.text);
        }
    }
    if (!text.failed)
        events_text(records, step, TAG_IMPORTANCE, text.data);
    buffer_free(&text);
}
