#include "engine/predict/suspects.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "engine/run/read/spike_rows.h"
#include "engine/train/state/training_state.h"

typedef struct Suspect {
    uint64_t example;
    double score;
    double predicted; /* a class, or a standardised number */
    bool is_recorded; /* the score is the loss that the update itself logged */
} Suspect;

typedef struct Inquiry {
    const SuspectsRequest *request;
    Buffer *notes;
    Predictor predictor;
    Journal journal;
    Recipe recipe; /* as it was at the update */
    Plan plan;
    Suspect *suspects;
    size_t count;
} Inquiry;

static bool plan_as_it_was(Inquiry *inquiry, Error *error)
{
    Journal *journal = &inquiry->journal;
    const SuspectsRequest *request = inquiry->request;
    if (!journal_read(journal, request->run, error))
        return false;
    if (request->step && request->step <= journal_data_step(journal))
        return error_input(
            error, "update %" PRId64 " used the data of the run that this one was forked from",
            request->step);
    while (journal_take_due(journal, request->step ? request->step - 1 : INT64_MAX, INT64_MAX))
        continue;
    inquiry->plan.origin = journal_plan_origin(journal);
    return journal_recipe(journal, request->run, &inquiry->recipe, error) &&
           plan_make(&inquiry->plan, &inquiry->recipe, &inquiry->predictor.learner.source.train,
                     error);
}

static void take_scores(Inquiry *inquiry, const RowScores *scores)
{
    const Source *source = &inquiry->predictor.learner.source;
    size_t unseen = 0;
    for (size_t row = 0; row < scores->count; row++) {
        const RowScore *own = &scores->rows[row];
        if (inquiry->plan.dropped && inquiry->plan.dropped[row])
            continue;
        unseen += own->visits == 0;
        double predicted = !task_classes(&source->task) ? own->guess / own->visits
                           : own->sum > 0               ? own->guess
                                                        : source->train.targets[row];
        if (own->visits > 0)
            inquiry->suspects[inquiry->count++] =
                (Suspect){row, own->sum / own->weight, predicted, false};
    }
    if (unseen)
        buffer_printf(
            inquiry->notes,
            "%zu row%s had not been trained on by the newest checkpoint, and so have no score\n",
            unseen, text_plural(unseen));
}

static bool score_whole_run(Inquiry *inquiry, Error *error)
{
    const char *run = inquiry->request->run;
    RowScores scores = {0};
    Checkpoint checkpoint = {0};
    bool ok =
        row_scores_init(&scores, &inquiry->predictor.learner.source, error) &&
        (scores.rows ||
         error_input(error, "no scores are kept for more than %d rows; --step still works",
                     ROW_SCORES_MOST_ROWS)) &&
        checkpoint_open(&checkpoint, run, FROM_NEWEST, inquiry->notes, error) &&
        (training_state_read_scores(&scores, &checkpoint) ||
         error_input(error,
                     "%s has no checkpoint with scores of its rows; `stoker replay %s` makes one",
                     run, run)) &&
        (inquiry->suspects = memory_array(scores.count, sizeof(Suspect), error));
    if (ok)
        take_scores(inquiry, &scores);
    checkpoint_close(&checkpoint);
    free(scores.rows);
    return ok;
}

static bool score_batch(Inquiry *inquiry, const Batch *drawn, Error *error)
{
    Learner *learner = &inquiry->predictor.learner;
    Batch *batch = &learner->batch;
    size_t width = learner->model.outputs;
    while (inquiry->count < drawn->rows) {
        batch->rows = MIN(EVAL_BATCH_ROWS, drawn->rows - inquiry->count);
        memcpy(batch->examples, drawn->examples + inquiry->count,
               batch->rows * sizeof *batch->examples);
        if (!source_fill(&learner->source, &learner->source.train, batch, error) ||
            !learner_forward(learner, true, error))
            return false;
        for (size_t row = 0, token = 0; row < batch->rows; row++) {
            const float *outputs = learner->outputs + row * width;
            double loss = learner_row_loss(learner, row, &token);
            inquiry->suspects[inquiry->count++] =
                (Suspect){batch->examples[row], isnan(loss) ? INFINITY : loss,
                          learner->model.classes ? (double)logits_class(outputs, width)
                          : width                ? outputs[0]
                                                 : 0,
                          false};
        }
    }
    return true;
}

/*
 * Uses the losses that the update logged for the worst rows of a spike. Returns how many there
 * were.
 */
static size_t take_recorded_losses(Inquiry *inquiry)
{
    const uint64_t *lines = inquiry->predictor.learner.source.train.lines;
    History history = {.reader.folder = path_format("%s", inquiry->request->run)};
    while (history_poll(&history))
        continue;
    SpikeRow rows[SPIKE_ROWS];
    size_t count =
        spike_rows_read(history_note_at(&history, TAG_SPIKE_ROWS, inquiry->request->step), rows);
    for (Suspect *suspect = inquiry->suspects; suspect < inquiry->suspects + inquiry->count;
         suspect++)
        for (size_t i = 0; i < count; i++)
            if (rows[i].line == lines[suspect->example])
                *suspect = (Suspect){suspect->example, rows[i].loss, suspect->predicted, true};
    history_free(&history);
    return count;
}

static bool score_update(Inquiry *inquiry, Error *error)
{
    int64_t step = inquiry->request->step;
    Batch drawn = {.examples = memory_array(inquiry->plan.batch_rows, sizeof(uint64_t), error)};
    bool ok = drawn.examples &&
              (inquiry->suspects = memory_array(inquiry->plan.batch_rows, sizeof(Suspect), error));
    if (ok)
        plan_draw(&inquiry->plan, &inquiry->predictor.learner.source.train,
                  (uint64_t)inquiry->recipe.seed, step - 1, &drawn);
    ok = ok && score_batch(inquiry, &drawn, error);
    free(drawn.examples);
    size_t recorded = ok ? take_recorded_losses(inquiry) : 0;
    if (ok && inquiry->predictor.step != step - 1)
        buffer_printf(
            inquiry->notes,
            "%slosses are under the weights of step %" PRId64 ", the nearest that were saved\n",
            recorded
                ? text_label("after the first %zu, which are the update's own, the ", recorded).text
                : "the ",
            inquiry->predictor.step);
    return ok;
}

static int64_t nearest_checkpoint(const char *run, int64_t step)
{
    CheckpointList list = run_checkpoints(run);
    int64_t nearest = FROM_NEWEST;
    for (size_t i = 0; i < list.count; i++)
        if (!i || llabs(list.steps[i] - step) < llabs(nearest - step))
            nearest = list.steps[i];
    free(list.steps);
    return nearest;
}

static int worst_first(const void *left, const void *right)
{
    const Suspect *a = left, *b = right;
    return a->is_recorded != b->is_recorded ? b->is_recorded - a->is_recorded
           : a->score != b->score           ? (a->score < b->score) - (a->score > b->score)
                                            : (a->example > b->example) - (a->example < b->example);
}

/* A class's label, or a number in the target's own units. */
static json_t *value_of(const Task *task, double value)
{
    if (task->kind == TASK_REGRESSION)
        return json_from_text(text_label("%.6g", task_value(task, 0, (float)value)).text);
    return json_from_text(
        value >= 0 && value < (double)task_classes(task) ? task->labels.words[(size_t)value] : "");
}

static json_t *describe(Inquiry *inquiry, Error *error)
{
    const Source *source = &inquiry->predictor.learner.source;
    size_t count = MIN(inquiry->count, inquiry->request->top);
    uint64_t *examples = memory_array(count, sizeof *examples, error);
    if (!examples)
        return NULL;
    qsort(inquiry->suspects, inquiry->count, sizeof(Suspect), worst_first);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        const Suspect *suspect = &inquiry->suspects[i];
        examples[i] = suspect->example;
        json_array_append_new(
            rows,
            json_pack("{sI so so so}", "line", (json_int_t)source->train.lines[suspect->example],
                      "label", value_of(&source->task, source->train.targets[suspect->example]),
                      "predicted", value_of(&source->task, suspect->predicted), "score",
                      json_from_number(suspect->score)));
    }
    suspects_add_cells(rows, examples, source, inquiry->notes);
    free(examples);
    return rows;
}

static bool open_run(Inquiry *inquiry, Error *error)
{
    const SuspectsRequest *request = inquiry->request;
    const Source *source = &inquiry->predictor.learner.source;
    RunStatus status;
    if (!status_read(request->run, &status, error) ||
        !status_needs_model(request->run, &status, "list the rows of", error))
        return false;
    if (request->step > status.step + 1)
        return error_input(error, "--step %" PRId64 ": the run has made %" PRId64 " updates",
                           request->step, status.step);
    const PredictorRequest model = {
        request->run,
        request->step ? nearest_checkpoint(request->run, request->step - 1) : FROM_NEWEST,
        .device = request->device, .threads = request->threads};
    return predictor_open(&inquiry->predictor, &model, error) &&
           ((source->train.lines && source->task.kind != TASK_PRETRAINING) ||
            error_input(error,
                        "the examples of %s are made as it trains, so it has no rows to list",
                        request->run));
}

json_t *suspects_list(const SuspectsRequest *request, Buffer *notes, Error *error)
{
    Inquiry *inquiry = memory_array(1, sizeof *inquiry, error);
    if (!inquiry)
        return NULL;
    inquiry->request = request;
    inquiry->notes = notes;
    bool ok = open_run(inquiry, error) && plan_as_it_was(inquiry, error) &&
              (request->step ? score_update : score_whole_run)(inquiry, error);
    json_t *rows = ok ? describe(inquiry, error) : NULL;
    free(inquiry->suspects);
    plan_free(&inquiry->plan);
    recipe_free(&inquiry->recipe);
    journal_free(&inquiry->journal);
    predictor_close(&inquiry->predictor);
    free(inquiry);
    return rows;
}
