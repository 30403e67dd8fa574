#include "engine/train/state/training_state.h"

#include <stdlib.h>

#include "engine/nn/weights.h"
#include "engine/run/directory.h"

static StoredTensor scores_tensor(const RowScores *scores)
{
    return (StoredTensor){{ROW_SCORES_TENSOR},
                          ELEMENT_F32,
                          2,
                          {scores->count, sizeof(RowScore) / sizeof(float)},
                          .data = scores->rows};
}

bool training_state_read_scores(RowScores *scores, const Checkpoint *checkpoint)
{
    StoredTensor tensor = scores_tensor(scores);
    row_scores_clear(scores);
    return scores->rows && checkpoint->state &&
           tensors_read(&(TensorSet){&tensor, .count = 1}, &checkpoint->file, &(Error){0});
}

/* Lists every tensor that a checkpoint at `progress` must hold, but the best weights. */
static TensorSet tensors_at(const TrainingState *state, const Progress *progress, size_t epoch_rows)
{
    const Parameters *parameters = state->optimizer->parameters;
    const MetricSums *epoch = state->epoch;
    TensorSet set = {0};
    tensors_add(&set, (StoredTensor){
                          {"epoch.sums"}, ELEMENT_F64, 1, {epoch->sum_count}, .data = epoch->sums});
    if (epoch->scored && epoch_rows)
        tensors_add(&set, (StoredTensor){{"epoch.scores"},
                                         ELEMENT_F32,
                                         2,
                                         {MIN(epoch_rows, epoch->scored_room), 2},
                                         .data = epoch->scored});
    tensors_add_flat(&set, parameters, "", parameters->weights, FLAT_WEIGHTS);
    for (size_t i = 0; progress->step && i < state->optimizer->kind->moments; i++)
        tensors_add_flat(&set, parameters, text_label("moment%zu.", i + 1).text,
                         state->optimizer->moments[i], FLAT_MOMENTS);
    return set;
}

static bool has_earlier_best(const TrainingState *state, const Progress *progress)
{
    return state->best_weights && progress->best_step && progress->best_step != progress->step;
}

bool training_state_write(const TrainingState *state, const char *run, Error *error)
{
    json_t *stored = json_pack(
        "{si so so so sI sb}", "format", RUN_FORMAT, "progress", progress_to_json(state->progress),
        "groups", groups_to_json(state->optimizer->groups), "journal", journal_past(state->journal),
        "epoch_rows", (json_int_t)state->epoch->rows, "keeps_best", state->best_weights != NULL);
    char *text = json_dumps(stored, JSON_COMPACT);
    json_t *metadata = json_pack("{ss}", "state", text);
    weights_name_base(state->optimizer->parameters, metadata);
    TensorSet set = tensors_at(state, state->progress, state->epoch->rows);
    if (has_earlier_best(state, state->progress))
        best_weights_list(state->best_weights, &set, BEST_PREFIX);
    if (state->row_scores->rows)
        tensors_add(&set, scores_tensor(state->row_scores));
    Path path = run_checkpoint_path(run, state->progress->step);
    bool ok = metadata ? tensors_write(&set, path.text, metadata, error) : error_memory(error);
    tensors_free(&set);
    json_decref(metadata);
    free(text);
    json_decref(stored);
    return ok;
}

double training_state_bytes(const TrainingState *state)
{
    size_t copies = 1 + state->optimizer->kind->moments + (state->best_weights != NULL);
    return (double)(copies * parameters_size(state->optimizer->parameters) * sizeof(float) +
                    state->row_scores->count * sizeof(RowScore));
}

bool training_state_read(const TrainingState *state, const Checkpoint *checkpoint, Error *error)
{
    Parameters *parameters = state->optimizer->parameters;
    const Progress *progress = &checkpoint->progress;
    size_t epoch_rows =
        (size_t)json_integer_value(json_object_get(checkpoint->state, "epoch_rows"));
    /* The checkpoint has more rows than fit only in a fork onto a smaller file, and that starts a
     * new epoch anyway. */
    bool fits = epoch_rows <= state->epoch->scored_room;
    TensorSet set = tensors_at(state, progress, fits ? epoch_rows : 0);
    /* The best weights pass through the model's, so nothing is read until all is known to be there.
     */
    bool ok = weights_check_base(parameters, &checkpoint->file, error) &&
              tensors_check(&set, &checkpoint->file, error);
    if (ok && has_earlier_best(state, progress) &&
        (ok = weights_read(parameters, &checkpoint->file, BEST_PREFIX, error)))
        best_weights_keep(state->best_weights);
    ok = ok && tensors_read(&set, &checkpoint->file, error);
    if (ok && state->best_weights && progress->best_step && progress->best_step == progress->step)
        best_weights_keep(state->best_weights);
    tensors_free(&set);
    if (!ok)
        return false;
    state->epoch->rows = epoch_rows;
    training_state_read_scores(state->row_scores, checkpoint);
    if (!progress->step)
        optimizer_clear(state->optimizer);
    *state->progress = *progress;
    groups_from_json(state->optimizer->groups, json_object_get(checkpoint->state, "groups"));
    return true;
}
