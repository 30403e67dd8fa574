#include "engine/eval/row_scores.h"

#include <math.h>

bool row_scores_init(RowScores *scores, const Source *source, Error *error)
{
    const Split *train = &source->train;
    if (!train->lines || source->task.kind == TASK_PRETRAINING ||
        train->rows > ROW_SCORES_MOST_ROWS)
        return true;
    scores->count = train->rows;
    return (scores->rows = memory_array(train->rows, sizeof *scores->rows, error));
}

void row_scores_clear(RowScores *scores)
{
    if (scores->rows)
        memset(scores->rows, 0, scores->count * sizeof *scores->rows);
}

/* Returns the lead of the best other class, squeezed into -1 to 1. */
static float note_rival(RowScore *score, const float *logits, size_t count, size_t label)
{
    size_t rival = !label;
    float best = count > 1 ? logits[rival] : 0;
    for (size_t i = 1; i < count; i++) {
        float logit = i == label ? -INFINITY : logits[i];
        rival = logit > best ? i : rival;
        best = logit > best ? logit : best;
    }
    float lead = count > 1 ? best - logits[label] : (1 - 2 * (float)label) * logits[0];
    score->guess = (float)rival;
    return lead / (1 + fabsf(lead));
}

void row_scores_add(RowScores *scores, const Learner *learner)
{
    const Batch *batch = &learner->batch;
    size_t width = learner->model.outputs, token = 0;
    TaskKind kind = learner->source.task.kind;
    for (size_t row = 0; scores->rows && row < batch->rows; row++)
        __builtin_prefetch(&scores->rows[batch->examples[row]], 1);
    for (size_t row = 0; scores->rows && row < batch->rows; row++) {
        RowScore *score = &scores->rows[batch->examples[row]];
        const float *outputs = learner->outputs + row * width;
        float weight = 1 / ++score->visits, badness;
        if (kind == TASK_CLASSIFICATION) {
            badness = note_rival(score, outputs, width, (size_t)batch->targets[row]);
        } else if (kind == TASK_REGRESSION) {
            badness = fabsf(outputs[0] - batch->targets[row * width]);
            score->guess += outputs[0];
        } else {
            badness = (float)learner_row_loss(learner, row, &token);
        }
        score->sum += weight * badness;
        score->weight += weight;
    }
}
