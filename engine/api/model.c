/*
 * libstoker: a program's own forward function, as a model family. The function is first called with
 * no tape, on tensors that have shapes but no data. That call declares the layers and the terms of
 * the loss.
 */
#include <inttypes.h>

#include "engine/api/run.h"

enum { MOST_LAYERS = 1024, LONGEST_NAME = 40, WIDEST = 1 << 24 };

typedef struct NamedLayer {
    const char *name;
    size_t inputs;
    Linear linear; /* only one of these three is used */
    Norm norm;
    Embedding embedding;
} NamedLayer;

typedef struct Structure {
    NamedLayer layers[MOST_LAYERS];
    size_t count;
    bool has_parts; /* the model calls stoker_loss; if not, the recipe's loss applies */
} Structure;

struct StokerPass {
    Model *model; /* changed only while declaring */
    Structure *structure;
    Tape *tape; /* NULL while declaring */
    const Batch *batch;
    size_t classes;
    const Tensor *inputs;
    const Tensor *labels; /* the targets, if they are classes */
    size_t next_layer, parts;
    bool ok;
    Error *error;
};

/* Fails the pass, keeping only its first error. Returns NULL. */
static void *refuse(StokerPass *pass, const char *format, ...) PRINTF_LIKE(2, 3);

static void *refuse(StokerPass *pass, const char *format, ...)
{
    char text[sizeof(Error)];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    if (pass->ok)
        pass->ok = error_input(pass->error, "%s", text);
    return NULL;
}

static StokerTensor *outward(StokerPass *pass, Tensor *tensor)
{
    pass->ok &= tensor != NULL;
    return (StokerTensor *)tensor;
}

/* Converts a public tensor. Returns NULL if it is NULL or the pass has failed. */
static Tensor *inward(StokerPass *pass, StokerTensor *tensor)
{
    return !tensor ? refuse(pass, "a layer was given NULL") : pass->ok ? (Tensor *)tensor : NULL;
}

static Tensor *shape_only(StokerPass *pass, size_t columns)
{
    Tensor *tensor = arena_alloc(&pass->model->parameters.arena, 1, sizeof *tensor);
    if (tensor)
        tensor->columns = columns;
    return tensor;
}

/* Finds the layer called `name`. While declaring, it adds a missing layer, with `inputs` at 0. */
static NamedLayer *layer_named(StokerPass *pass, const char *name)
{
    Structure *structure = pass->structure;
    if (!pass->tape && !(pass->ok = run_check_name(name, LONGEST_NAME, pass->error)))
        return NULL;
    /*
     * Start at the expected layer: layers are used in the order of their declaration, unless
     * shared.
     */
    for (size_t i = 0; name && i < structure->count; i++) {
        size_t at = (pass->next_layer + i) % structure->count;
        if (text_equal(structure->layers[at].name, name)) {
            pass->next_layer = at + 1;
            return &structure->layers[at];
        }
    }
    const char *copy = pass->tape || structure->count == MOST_LAYERS
                           ? NULL
                           : arena_string(&pass->model->parameters.arena, name);
    if (!copy)
        return refuse(pass, "a model can have at most %d layers", MOST_LAYERS);
    parameters_begin_layer(&pass->model->parameters, name);
    structure->layers[structure->count].name = copy;
    return &structure->layers[structure->count++];
}

StokerTensor *stoker_linear(StokerPass *pass, const char *name, StokerTensor *x, size_t width)
{
    Tensor *input = inward(pass, x);
    NamedLayer *layer = input ? layer_named(pass, name) : NULL;
    if (!layer)
        return NULL;
    if (!layer->inputs && width > 0 && width <= WIDEST) {
        layer->inputs = input->columns;
        layer->linear = linear_declare(&pass->model->parameters, name, input->columns, width);
    }
    if (!layer->linear.weight || layer->inputs != input->columns ||
        layer->linear.weight->tensor.rows != width)
        return refuse(
            pass, "the layer \"%s\" needs a width, and the same shape wherever it is used", name);
    return outward(pass, pass->tape
                             ? linear_forward(pass->tape, &layer->linear, input, ACTIVATION_NONE, 0)
                             : shape_only(pass, width));
}

StokerTensor *stoker_norm(StokerPass *pass, const char *name, StokerTensor *x, StokerNorm kind)
{
    Tensor *input = inward(pass, x);
    NamedLayer *layer = input ? layer_named(pass, name) : NULL;
    NormKind ours = kind == STOKER_BATCH_NORM ? NORM_BATCH : NORM_LAYER;
    if (!layer)
        return NULL;
    if (!layer->inputs) {
        layer->inputs = input->columns;
        layer->norm = norm_declare(&pass->model->parameters, name, ours, input->columns);
    }
    if (layer->norm.kind != ours || layer->inputs != input->columns)
        return refuse(pass, "the norm \"%s\" needs the same kind and width wherever it is used",
                      name);
    return outward(pass, pass->tape ? norm_forward(pass->tape, &layer->norm, input)
                                    : shape_only(pass, input->columns));
}

/* Splits the batch's inputs into dense columns and ids, and looks the ids up. */
static Tensor *embed(StokerPass *pass, const Embedding *embedding, size_t columns, size_t ids)
{
    const Batch *batch = pass->batch;
    size_t all = batch->shape.features, dense = all - columns;
    float *values = tape_host(pass->tape, batch->rows * dense + 1, sizeof *values);
    int32_t *table_rows = tape_host(pass->tape, batch->rows * columns, sizeof *table_rows);
    if (!values || !table_rows)
        return NULL;
    for (size_t row = 0; row < batch->rows; row++) {
        const float *inputs = batch->features + row * all;
        memcpy(values + row * dense, inputs, dense * sizeof *values);
        for (size_t column = 0; column < columns; column++) {
            float id = inputs[dense + column];
            if (!(id >= 0 && id < (float)ids && id == floorf(id))) {
                pass->tape->input_error =
                    text_label("example %" PRIu64 " has %g in column %zu, not one of %zu ids",
                               batch->examples[row], id, dense + column, ids);
                return NULL;
            }
            table_rows[row * columns + column] = (int32_t)(column * ids + (size_t)id);
        }
    }
    return embedding_forward(pass->tape, embedding,
                             tape_input(pass->tape, values, batch->rows, dense), table_rows,
                             columns);
}

StokerTensor *stoker_embedding(StokerPass *pass, const char *name, StokerTensor *inputs,
                               size_t columns, size_t ids, size_t width)
{
    Tensor *input = inward(pass, inputs);
    NamedLayer *layer = input ? layer_named(pass, name) : NULL;
    if (!layer)
        return NULL;
    if (input != pass->inputs || !columns || columns > input->columns || !ids ||
        ids > WIDEST / columns || !width || width > WIDEST / columns)
        return refuse(pass,
                      "the embedding \"%s\" needs the forward function's own inputs, some of "
                      "their columns, up to %d ids in all, and a width",
                      name, WIDEST);
    if (!layer->inputs) {
        layer->inputs = columns;
        layer->embedding =
            embedding_declare(&pass->model->parameters, name, columns * ids, width, 1);
    }
    const Parameter *table = layer->embedding.table;
    if (!table || table->tensor.rows != columns * ids || table->tensor.columns != width)
        return refuse(pass, "the embedding \"%s\" needs the same shape wherever it is used", name);
    return outward(pass, pass->tape ? embed(pass, &layer->embedding, columns, ids)
                                    : shape_only(pass, input->columns + columns * (width - 1)));
}

StokerTensor *stoker_activate(StokerPass *pass, StokerTensor *x, StokerActivation kind,
                              double dropout)
{
    static const Activation ours[] = {ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_GELU,
                                      ACTIVATION_TANH};
    Tensor *input = inward(pass, x);
    if (!input || (unsigned)kind >= COUNT_OF(ours) || !(dropout >= 0 && dropout < 1))
        return refuse(pass, "stoker_activate needs an activation, and dropout from 0 to under 1");
    return outward(pass, pass->tape ? activation_forward(pass->tape, input, ours[kind], dropout)
                                    : shape_only(pass, input->columns));
}

StokerTensor *stoker_add(StokerPass *pass, StokerTensor *a, StokerTensor *b)
{
    Tensor *left = inward(pass, a), *right = inward(pass, b);
    if (!left || !right || left->columns != right->columns)
        return refuse(pass, "stoker_add needs two tensors of the same width");
    return outward(pass, pass->tape ? add_forward(pass->tape, left, right)
                                    : shape_only(pass, left->columns));
}

StokerTensor *stoker_targets(StokerPass *pass, size_t first, size_t count)
{
    const Batch *batch = pass->batch;
    size_t all = batch->shape.targets;
    if (!pass->ok || !count || count > all || first > all - count)
        return refuse(pass, "stoker_targets asks for columns beyond the %zu that there are", all);
    const float *columns = batch->targets;
    if (pass->tape && count < all) {
        float *packed = tape_host(pass->tape, batch->rows * count, sizeof(float));
        for (size_t row = 0; packed && row < batch->rows; row++)
            memcpy(packed + row * count, batch->targets + row * all + first, count * sizeof(float));
        columns = packed;
    }
    Tensor *targets = !pass->tape ? shape_only(pass, count)
                      : columns   ? tape_input(pass->tape, columns, batch->rows, count)
                                  : NULL;
    pass->labels = pass->classes ? targets : NULL;
    return outward(pass, targets);
}

static void declare_part(StokerPass *pass, const char *name, double weight)
{
    Model *model = pass->model;
    if (!(pass->ok = run_check_name(name, LONGEST_NAME, pass->error)))
        return;
    bool taken = text_among(name, "loss|lr|grad_norm") || text_starts_with(name, "lr/");
    for (size_t i = 0; i < pass->parts; i++)
        taken |= text_equal(model->parts[i].name, name);
    if (taken || pass->parts == MOST_LOSS_PARTS || !isfinite(weight)) {
        refuse(
            pass,
            "\"%s\": the loss can have %d parts, each with a finite weight and a name of its own",
            name, MOST_LOSS_PARTS);
        return;
    }
    TEXT_COPY(model->parts[pass->parts].name, name);
    model->parts[pass->parts].weight = weight;
    model->part_count = ++pass->parts;
    pass->structure->has_parts = true;
}

void stoker_loss(StokerPass *pass, const char *name, StokerLoss kind, StokerTensor *x,
                 StokerTensor *wanted, double weight)
{
    static const LossKind ours[] = {LOSS_CROSS_ENTROPY, LOSS_BINARY_CROSS_ENTROPY, LOSS_MSE,
                                    LOSS_L1};
    Tensor *outputs = inward(pass, x), *targets = inward(pass, wanted);
    const Model *model = pass->model;
    if (!outputs || !targets)
        return;
    bool on_labels = targets == pass->labels;
    if ((unsigned)kind >= COUNT_OF(ours) ||
        (kind == STOKER_CROSS_ENTROPY ? !on_labels || outputs->columns != pass->classes
                                      : outputs->columns != targets->columns)) {
        refuse(pass, "a loss needs two tensors of the same width; cross-entropy needs a logit for "
                     "each class, and the result of the latest stoker_targets");
    } else if (!pass->tape) {
        declare_part(pass, name, weight);
    } else if (pass->structure->has_parts && pass->parts < model->part_count &&
               weight == model->parts[pass->parts].weight) {
        /* Label smoothing and class weights come from the recipe. */
        Criterion criterion =
            on_labels && kind <= STOKER_BINARY_CROSS_ENTROPY ? model->criterion : (Criterion){0};
        criterion.kind = ours[kind];
        loss_forward(pass->tape, &criterion, outputs, targets, pass->parts++, weight);
    } else {
        pass->ok = false;
    }
}

static Tensor *call_forward(StokerPass *pass, Tensor *inputs)
{
    const ProgramModel *program = pass->model->family->context;
    pass->inputs = inputs;
    return inputs ? inward(pass, program->forward(program->context, pass, outward(pass, inputs)))
                  : NULL;
}

static bool program_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    const BatchShape *shape = &source->shape;
    (void)recipe;
    Structure *structure = model->structure =
        arena_alloc(&model->parameters.arena, 1, sizeof *structure);
    error_set(error, ERROR_FAILED, "out of memory");
    if (!structure)
        return false;
    if (shape->fields)
        return error_input(
            error,
            "a program's model takes no column of many categories; list those in data.ignore");
    StokerPass pass = {
        model,      structure,     .batch = &(Batch){.shape = *shape}, .classes = model->classes,
        .ok = true, .error = error};
    const Tensor *outputs = call_forward(&pass, shape_only(&pass, shape->features));
    if (!outputs)
        return error_within(error, "the program's model");
    if (model->classes == 2 && outputs->columns <= 2) {
        model->outputs = outputs->columns;
        model->criterion.kind =
            outputs->columns == 2 ? LOSS_CROSS_ENTROPY : LOSS_BINARY_CROSS_ENTROPY;
    }
    model->summary = text_label("%zu layer%s", structure->count, text_plural(structure->count));
    return (structure->count && outputs->columns == model->outputs) ||
           error_input(error,
                       "the program's model needs a layer, and must return %zu column%s, not %zu",
                       model->outputs, text_plural(model->outputs), outputs->columns);
}

static Tensor *program_predict(const Model *model, Tape *tape, const Batch *batch)
{
    StokerPass pass = {(Model *)model, model->structure,    tape, batch, model->classes,
                       .ok = true,     .error = &(Error){0}};
    Tensor *outputs =
        call_forward(&pass, tape_input(tape, batch->features, batch->rows, batch->shape.features));
    bool as_declared = outputs && outputs->columns == model->outputs &&
                       (!pass.structure->has_parts || pass.parts == model->part_count);
    return as_declared ? outputs : NULL;
}

static void program_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs)
{
    if (!((const Structure *)model->structure)->has_parts)
        model_supervised_loss(model, tape, batch, outputs);
}

int stoker_use_model(StokerRun *run, StokerForward forward, void *context)
{
    if (run->busy || !forward)
        return run_status(
            run, error_input(&run->error, "stoker_use_model needs a function, before training"));
    run_drop_predictor(run);
    run->model = (ProgramModel){forward, context};
    run->family = (ModelFamily){program_family.kind, program_build, program_predict, program_loss,
                                .context = &run->model};
    return 0;
}
