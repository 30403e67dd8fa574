#include "engine/models/mlp/mlp.h"

#define EMBEDDING_DEVIATION 0.1
enum { MOST_WIDTHS_SHOWN = 4 };

Tensor *mlp_predict(const Model *model, Tape *tape, const Batch *batch)
{
    const Mlp *mlp = model->structure;
    Tensor *x = tape_input(tape, batch->features, batch->rows, batch->shape.features);
    if (batch->shape.fields)
        x = embedding_forward(tape, &mlp->embedding, x, batch->ids, batch->shape.fields);
    return linear_forward(tape, &mlp->output, stack_forward(tape, &mlp->stack, x), ACTIVATION_NONE,
                          0);
}

OnnxValue mlp_to_onnx(const Model *model, OnnxNet net, const OnnxBatch *batch)
{
    const Mlp *mlp = model->structure;
    OnnxValue x = batch->features;
    if (batch->shape.fields)
        x = join_to_onnx(net, x,
                         embedding_to_onnx(net, &mlp->embedding, batch->ids, batch->shape.fields));
    return linear_to_onnx(net, &mlp->output, stack_to_onnx(net, &mlp->stack, x));
}

bool mlp_declare(Model *model, const Recipe *recipe, const Source *source, bool scaled,
                 Error *error)
{
    const BatchShape *shape = &source->shape;
    const ModelSettings *settings = &recipe->model;
    Parameters *parameters = &model->parameters;
    Mlp *mlp = model->structure = arena_alloc(&parameters->arena, 1, sizeof *mlp);
    if (!mlp)
        return error_memory(error);
    size_t inputs = shape->features + shape->fields * (size_t)settings->embedding;
    if (shape->fields) {
        parameters_begin_layer(parameters, "embeddings");
        mlp->embedding = embedding_declare(parameters, "embeddings", shape->ids,
                                           (size_t)settings->embedding, EMBEDDING_DEVIATION);
        if (mlp->embedding.table)
            mlp->embedding.table->is_sparse =
                recipe->optimizer.lazy || recipe_has(recipe, FEATURE_IDLE_ROWS_REST);
    }
    Parameter *scales = NULL;
    if (scaled) {
        parameters_begin_layer(parameters, "scales");
        scales = parameters_declare(parameters, "scales", ROLE_VECTOR, 1, inputs,
                                    (Initializer){INIT_CONSTANT, 1});
    }
    mlp->stack = stack_declare(parameters, settings, "layer", "hidden", inputs, settings->hidden,
                               linear_declare);
    parameters_begin_layer(parameters, "output");
    mlp->output = linear_declare(parameters, "output", mlp->stack.width, model->outputs);
    (mlp->stack.depth ? &mlp->stack.hidden[0].linear : &mlp->output)->scales = scales;
    model->summary = mlp->stack.depth > MOST_WIDTHS_SHOWN
                         ? text_label("%s %zu layers", settings->kind, mlp->stack.depth)
                         : text_label("%s %zu%s-%zu", settings->kind, inputs,
                                      stack_summary(&mlp->stack).text, model->outputs);

    for (size_t i = 0; i < mlp->stack.depth; i++)
        if (mlp->stack.hidden[i].residual)
            return true;
    error_set(error, ERROR_INPUT, "needs two neighbours of equal width in model.hidden");
    return !settings->residual || recipe_blame(recipe, "model.residual", error);
}

static bool mlp_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    return mlp_declare(model, recipe, source, false, error);
}

const ModelFamily mlp_family = {
    .kind = {.names = "mlp",
             .settings = MLP_SETTINGS,
             .features = FEATURE_LAZY,
             .sources = dense_sources},
    .build = mlp_build,
    .predict = mlp_predict,
    .loss = model_supervised_loss,
    .to_onnx = mlp_to_onnx,
};
