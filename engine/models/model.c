#include "engine/models/model.h"

const Kind *const dense_sources[] = {&table_source.kind, &idx_source.kind,
                                     &reflectivity_source.kind, &program_source.kind, NULL};

const ModelFamily program_family = {.kind = {.names = "program", .sources = dense_sources}};

static const char *const loss_names[] = {
    [LOSS_CROSS_ENTROPY] = "cross_entropy",
    [LOSS_BINARY_CROSS_ENTROPY] = "binary_cross_entropy",
    [LOSS_MSE] = "mse",
    [LOSS_L1] = "l1",
};

static bool loss_suits(LossKind kind, const Task *task)
{
    if (kind == LOSS_BINARY_CROSS_ENTROPY)
        return task_classes(task) == 2;
    return (kind == LOSS_CROSS_ENTROPY) == (task->kind != TASK_REGRESSION);
}

bool model_configure(Model *model, const Recipe *recipe, const Task *task, Error *error)
{
    model->recomputes |= recipe->train.recompute;
    model->criterion.smoothing = (float)recipe->loss.label_smoothing;
    const char *misplaced = recipe->loss.label_smoothing > 0 ? "loss.label_smoothing"
                            : recipe->loss.balanced          ? "loss.balanced"
                                                             : "loss.class_weights";
    if (task->kind == TASK_REGRESSION &&
        (recipe->loss.label_smoothing > 0 || recipe->loss.balanced ||
         recipe->loss.class_weights.count)) {
        error_set(error, ERROR_INPUT, "is for classes, not for regression");
        return recipe_blame(recipe, misplaced, error);
    }
    return true;
}

static bool choose_loss(Model *model, const Recipe *recipe, const Task *task, Error *error)
{
    size_t classes = model->classes = task_classes(task);
    bool regresses = task->kind == TASK_REGRESSION;
    model->criterion.kind = regresses      ? LOSS_MSE
                            : classes == 2 ? LOSS_BINARY_CROSS_ENTROPY
                                           : LOSS_CROSS_ENTROPY;
    for (size_t i = 0; i < COUNT_OF(loss_names); i++) {
        if (!text_equal(recipe->loss.kind, loss_names[i]))
            continue;
        if (!loss_suits((LossKind)i, task)) {
            error_set(error, ERROR_INPUT, "%s does not suit %s; use %s", loss_names[i],
                      task_summary(task).text, loss_names[model->criterion.kind]);
            return recipe_blame(recipe, "loss.kind", error);
        }
        model->criterion.kind = (LossKind)i;
    }
    model->outputs = model->criterion.kind == LOSS_CROSS_ENTROPY ? classes : task->target_count;
    return model_configure(model, recipe, task, error);
}

bool model_fill_data_defaults(Recipe *recipe, const Source *source, Error *error)
{
    const ModelFamily *family = (const ModelFamily *)recipe_kind(recipe, SECTION_MODEL);
    return !family->fill_data_defaults || family->fill_data_defaults(recipe, source, error);
}

bool model_build(Model *model, const Recipe *recipe, const ModelFamily *supplied,
                 const Source *source, Error *error)
{
    const ModelFamily *named = (const ModelFamily *)recipe_kind(recipe, SECTION_MODEL);
    *model = (Model){named == &program_family ? supplied : named,
                     .parts = {{"", 1, PART_OF_EXAMPLES}}, .part_count = 1};
    if (!model->family)
        return error_input(error, "model.kind is \"program\": only the program that defines the "
                                  "model can use it; see libstoker(3)");
    return choose_loss(model, recipe, &source->task, error) &&
           model->family->build(model, recipe, source, error) &&
           (!model->parameters.failed || error_memory(error));
}

void model_default_transformer_size(Recipe *recipe)
{
    int64_t width = recipe->model.width ? recipe->model.width : 256;
    recipe_default(recipe, "model.layers", 4);
    recipe_default(recipe, "model.width", (double)width);
    recipe_default(recipe, "model.heads", width % 64 ? 1 : (double)width / 64);
    recipe_default(recipe, "model.feed_forward", 4 * (double)width);
}

size_t model_activations(const Model *model, const BatchShape *shape)
{
    if (model->family->token_floats)
        return model->family->token_floats(model, model->recomputes) * shape->usual_tokens;
    /*
     * Each bias or norm vector implies an activation of its width, and that activation's gradient.
     * A transformer needs less: its layers reuse gradient memory, and its logits are computed in
     * slices.
     */
    size_t floats = shape->features + model->outputs;
    for (size_t i = 0; i < model->parameters.base_count + model->parameters.count; i++) {
        const Parameter *parameter = parameters_any(&model->parameters, i);
        if (parameter->role == ROLE_VECTOR &&
            !(shape->tokens && parameter->tensor.columns == shape->ids))
            floats += 2 * parameter->tensor.columns;
    }
    return shape->tokens ? floats * shape->usual_tokens * 2 / 3 : floats;
}

void model_free(Model *model)
{
    parameters_free(&model->parameters);
}

void model_supervised_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs)
{
    loss_forward(tape, &model->criterion, outputs,
                 tape_input(tape, batch->targets, batch->rows, batch->shape.targets), 0, 1);
}

Tensor *model_answers(Tape *tape, const Batch *batch)
{
    size_t count = batch_count(batch).predicted, rows = tape_token_rows(tape, count);
    float *packed = tape_host(tape, rows, sizeof *packed), *next = packed;
    for (size_t row = 0; packed && row < batch->rows; row++)
        next = mempcpy(next, batch->answers + row * batch->shape.predicted,
                       batch->lengths[row].predicted * sizeof *next);
    /* It takes a bucket's memory, so that the tensors after it keep their addresses. */
    Tensor *answers = packed ? tape_input(tape, packed, rows, 1) : NULL;
    if (answers)
        answers->rows = count;
    return answers;
}
