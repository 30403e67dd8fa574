/* The multi-layer perceptron. */
#include "engine/models/model.h"
#include "engine/models/stack.h"

#define EMBEDDING_DEVIATION 0.1
enum { MOST_WIDTHS_SHOWN = 4 };

typedef struct Mlp {
    Embedding embedding; /* of the categories too many for one-hot, if any */
    Stack stack;
    Linear output;
} Mlp;

static Tensor *mlp_predict(const Model *model, Tape *tape, const Batch *batch)
{
    const Mlp *mlp = model->structure;
    Tensor *x = tape_input(tape, batch->features, batch->rows, batch->shape.features);
    if (batch->shape.fields)
        x = embedding_forward(tape, &mlp->embedding, x, batch->ids, batch->shape.fields);
    return linear_forward(tape, &mlp->output, stack_forward(tape, &mlp->stack, x), ACTIVATION_NONE,
                          0);
}

static bool mlp_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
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
    mlp->stack = stack_declare(parameters, settings, "layer", "hidden", inputs, settings->hidden,
                               linear_declare);
    parameters_begin_layer(parameters, "output");
    mlp->output = linear_declare(parameters, "output", mlp->stack.width, model->outputs);
    model->summary =
        mlp->stack.depth > MOST_WIDTHS_SHOWN
            ? text_label("mlp %zu layers", mlp->stack.depth)
            : text_label("mlp %zu%s-%zu", inputs, stack_summary(&mlp->stack).text, model->outputs);

    for (size_t i = 0; i < mlp->stack.depth; i++)
        if (mlp->stack.hidden[i].residual)
            return true;
    error_set(error, ERROR_INPUT, "needs two neighbours of equal width in model.hidden");
    return !settings->residual || recipe_blame(recipe, "model.residual", error);
}

const ModelFamily mlp_family = {
    .kind = {.names = "mlp",
             .settings = "hidden|activation|norm|residual|embedding",
             .features = FEATURE_LAZY,
             .sources = dense_sources},
    .build = mlp_build,
    .predict = mlp_predict,
    .loss = model_supervised_loss,
};
