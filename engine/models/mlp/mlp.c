#include "engine/models/mlp/mlp.h"

#define EMBEDDING_DEVIATION 0.1
enum { MOST_WIDTHS_SHOWN = 4 };

/* Passed from mlp_predict to mlp_loss, as a pointer to its first member. */
typedef struct MemberOutputs {
    Tensor mean;
    Tensor *outputs[MOST_MEMBERS];
} MemberOutputs;

static Tensor *member_forward(const Mlp *mlp, size_t member, Tape *tape, Tensor *x)
{
    x = stack_forward(tape, &mlp->stacks[member], x);
    return cast_forward(tape, linear_forward(tape, &mlp->outputs[member], x, ACTIVATION_NONE, 0),
                        FLOAT_32);
}

Tensor *mlp_predict(const Model *model, Tape *tape, const Batch *batch)
{
    const Mlp *mlp = model->structure;
    Backend *backend = tape->backend;
    Tensor *x = tape_input(tape, batch->features, batch->rows, batch->shape.features);
    if (batch->shape.fields)
        x = embedding_forward(tape, &mlp->embedding, x, batch->ids, batch->shape.fields);
    if (mlp->members == 1)
        return member_forward(mlp, 0, tape, x);
    MemberOutputs *all = tape_host(tape, 1, sizeof *all);
    Tensor *mean = all ? tape_tensor_like(tape, x, model->outputs) : NULL;
    if (!mean)
        return NULL;
    backend->ops->zero(backend, mean->data, tensor_count(mean) * sizeof(float));
    for (size_t m = 0; m < mlp->members; m++) {
        if (!(all->outputs[m] = member_forward(mlp, m, tape, x)))
            return NULL;
        backend->ops->add_scaled(backend, mean->data, all->outputs[m]->data,
                                 1 / (float)mlp->members, tensor_count(mean));
    }
    all->mean = *mean;
    return &all->mean;
}

void mlp_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs)
{
    size_t members = model->part_count;
    Tensor *targets = tape_input(tape, batch->targets, batch->rows, batch->shape.targets);
    for (size_t m = 0; m < members; m++)
        loss_forward(tape, &model->criterion,
                     members > 1 && tape->pass.training ? ((MemberOutputs *)outputs)->outputs[m]
                                                        : outputs,
                     targets, m, model->parts[m].weight);
}

OnnxValue mlp_to_onnx(const Model *model, OnnxNet net, const OnnxBatch *batch)
{
    const Mlp *mlp = model->structure;
    OnnxValue x = batch->features, outputs[MOST_MEMBERS];
    if (batch->shape.fields)
        x = join_to_onnx(net, x,
                         embedding_to_onnx(net, &mlp->embedding, batch->ids, batch->shape.fields));
    for (size_t m = 0; m < mlp->members; m++)
        outputs[m] = linear_to_onnx(net, &mlp->outputs[m], stack_to_onnx(net, &mlp->stacks[m], x));
    return onnx_node(net.onnx, "Mean", outputs, mlp->members);
}

static void declare_members(Model *model, Mlp *mlp, const ModelSettings *settings, size_t inputs,
                            bool scaled)
{
    Parameters *parameters = &model->parameters;
    if (scaled)
        parameters_begin_layer(parameters, "scales");
    for (size_t m = 0; scaled && m < mlp->members; m++)
        mlp->scales[m] =
            parameters_declare(parameters, stack_member_name(m, "scales").text, ROLE_VECTOR, 1,
                               inputs, (Initializer){INIT_CONSTANT, 1});
    stacks_declare(mlp->stacks, mlp->members, parameters, settings, "layer", "hidden", inputs,
                   settings->hidden, linear_declare);
    parameters_begin_layer(parameters, "output");
    for (size_t m = 0; m < mlp->members; m++) {
        Stack *stack = &mlp->stacks[m];
        mlp->outputs[m] = linear_declare(parameters, stack_member_name(m, "output").text,
                                         stack->width, model->outputs);
        (stack->depth ? &stack->hidden[0].linear : &mlp->outputs[m])->scales = mlp->scales[m];
        model->parts[m] = (LossPart){"", 1 / (double)mlp->members, PART_OF_EXAMPLES};
    }
    model->part_count = mlp->members;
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
    mlp->members = (size_t)settings->members;
    size_t inputs = shape->features + shape->fields * (size_t)settings->embedding;
    if (shape->fields) {
        parameters_begin_layer(parameters, "embeddings");
        mlp->embedding = embedding_declare(parameters, "embeddings", shape->ids,
                                           (size_t)settings->embedding, EMBEDDING_DEVIATION);
        if (mlp->embedding.table)
            mlp->embedding.table->is_sparse =
                recipe->optimizer.lazy || recipe_has(recipe, FEATURE_EXACT_SPARSE_UPDATE);
    }
    declare_members(model, mlp, settings, inputs, scaled);
    const Stack *stack = mlp->stacks;
    Label kind = mlp->members > 1 ? text_label("%s %zu x", settings->kind, mlp->members)
                                  : text_label("%s", settings->kind);
    model->summary = stack->depth > MOST_WIDTHS_SHOWN
                         ? text_label("%s %zu layers", kind.text, stack->depth)
                         : text_label("%s %zu%s-%zu", kind.text, inputs, stack_summary(stack).text,
                                      model->outputs);

    for (size_t i = 0; i < stack->depth; i++)
        if (stack->hidden[i].residual)
            return true;
    error_set(error, ERROR_INPUT, "needs two adjacent layers of equal width in model.hidden");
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
    .loss = mlp_loss,
    .to_onnx = mlp_to_onnx,
};
