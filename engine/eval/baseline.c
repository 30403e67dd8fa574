#include "engine/eval/baseline.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_STORED_ROWS = 200000, MOST_BATCHES = 32 };
#define UNSEEN_COUNT 0.5

/* The same prediction for every class or token. */
typedef struct Prior {
    size_t count, commonest;
    float *log_shares;    /* [count] */
    const float *weights; /* [count], or NULL */
    double smoothing, smoothed_loss;
} Prior;

static double weight_of(const Prior *prior, size_t index)
{
    return prior->weights ? prior->weights[index] : 1;
}

/* Turns `log_shares`, which start as counts, into log probabilities. */
static void normalise(Prior *prior)
{
    float *shares = prior->log_shares;
    double total = 0, count = (double)prior->count;
    for (size_t i = 0; i < prior->count; i++) {
        shares[i] = (float)(fmax(shares[i], UNSEEN_COUNT) * weight_of(prior, i));
        total += shares[i];
        prior->commonest = shares[i] > shares[prior->commonest] ? i : prior->commonest;
    }
    for (size_t i = 0; i < prior->count; i++) {
        shares[i] =
            (float)log((1 - prior->smoothing) * shares[i] / total + prior->smoothing / count);
        prior->smoothed_loss -= prior->smoothing * weight_of(prior, i) * shares[i] / count;
    }
}

static double loss_of(const Prior *prior, size_t answer)
{
    return prior->smoothed_loss -
           (1 - prior->smoothing) * weight_of(prior, answer) * prior->log_shares[answer];
}

/* The distance between batches that are spread evenly over a split. */
static size_t batch_stride(const Split *split)
{
    return MAX(EVAL_BATCH_ROWS, split->rows / MOST_BATCHES);
}

static bool count_tokens(Prior *tokens, Learner *learner, Error *error)
{
    const Split *train = &learner->source.train;
    const Batch *batch = &learner->batch;
    for (size_t first = 0; first < train->rows; first += batch_stride(train)) {
        if (!learner_take(learner, train, first, error))
            return false;
        for (size_t row = 0; row < batch->rows; row++)
            for (size_t i = 0; i < batch->lengths[row].predicted; i++)
                tokens->log_shares[(size_t)batch->answers[row * batch->shape.predicted + i]]++;
    }
    normalise(tokens);
    return true;
}

static void add_tokens(MetricSums *totals, const Prior *tokens, const Batch *batch, size_t row)
{
    for (size_t i = 0; i < batch->lengths[row].predicted; i++) {
        size_t answer = (size_t)batch->answers[row * batch->shape.predicted + i];
        totals->sums[SUM_TOKENS]++;
        totals->sums[SUM_TOKEN_LOSS] += loss_of(tokens, answer);
        totals->sums[SUM_TOKEN_NLL] -= tokens->log_shares[answer];
        totals->sums[SUM_TOKEN_HITS] += answer == tokens->commonest;
    }
}

/* For regression, `classes->count` is 0, and its `log_shares` are zeros: the standardised mean. */
static void add_row(MetricSums *totals, const Model *model, const Prior *classes,
                    const float *targets)
{
    float loss = 0;
    const float *outputs = classes->log_shares;
    for (size_t i = 0; !classes->count && i < model->outputs; i++)
        loss += (model->criterion.kind == LOSS_L1 ? fabsf(targets[i]) : targets[i] * targets[i]) /
                (float)model->outputs;
    if (!classes->count) {
        metric_sums_add(totals, outputs, targets, &loss, 1, 1);
        return;
    }
    float logit = outputs[1] - outputs[0];
    loss = (float)loss_of(classes, (size_t)*targets);
    metric_sums_add(totals, model->outputs == 1 ? &logit : outputs, targets, &loss, 1,
                    weight_of(classes, (size_t)*targets));
}

static bool add_split(MetricSums *totals, Learner *learner, const Split *split,
                      const Prior *classes, const Prior *tokens, Error *error)
{
    const Batch *batch = &learner->batch;
    if (split->targets && !tokens->count) {
        for (size_t row = 0; row < split->rows; row += CEIL_DIV(split->rows, MOST_STORED_ROWS))
            add_row(totals, &learner->model, classes, split->targets + row);
        return true;
    }
    for (size_t first = 0; first < split->rows; first += batch_stride(split)) {
        if (!learner_take(learner, split, first, error))
            return false;
        for (size_t row = 0; row < batch->rows; row++) {
            add_row(totals, &learner->model, classes, batch->targets + row * batch->shape.targets);
            if (tokens->count)
                add_tokens(totals, tokens, batch, row);
        }
    }
    return true;
}

bool baseline_compute(Metrics *baselines, const Evaluator *evaluator, Learner *learner,
                      const Split *held_out, Error *error)
{
    const Source *source = &learner->source;
    const Task *task = &source->task;
    const Split *split = held_out->rows ? held_out : &source->train;
    baselines->count = 0;
    if (source->kind->context || !split->rows)
        return true;
    double smoothing = learner->model.criterion.smoothing;
    Prior classes = {task_classes(task), .weights = learner->class_weights, .smoothing = smoothing};
    Prior tokens = {task_predicts_tokens(task) ? source->shape.ids : 0, .smoothing = smoothing};
    MetricSums totals = {0};
    bool ok =
        (classes.log_shares =
             memory_array(classes.count + learner->model.outputs + 1, sizeof(float), error)) &&
        (tokens.log_shares = memory_array(tokens.count + 1, sizeof(float), error)) &&
        (!tokens.count || count_tokens(&tokens, learner, error)) &&
        metric_sums_init(&totals, task, learner->model.outputs,
                         evaluator->metrics.needs_scores ? MIN(split->rows, MOST_STORED_ROWS) : 0,
                         error);
    for (size_t i = 0; ok && task->counts && i < classes.count; i++)
        classes.log_shares[i] = (float)task->counts[i];
    if (ok)
        normalise(&classes);
    if ((ok = ok && add_split(&totals, learner, split, &classes, &tokens, error)))
        metric_list_compute(&evaluator->metrics, &totals, baselines);
    metric_sums_free(&totals);
    free(classes.log_shares);
    free(tokens.log_shares);
    return ok;
}
