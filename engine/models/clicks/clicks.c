/* The click-through models. stoker.cfg(5) gives each one's formula. */
#include "engine/models/model.h"
#include "engine/models/stack.h"
#include "engine/nn/interaction.h"

#define TABLE_DEVIATION 1e-4

/* The components of each model kind, besides its embeddings and hidden layers. */
enum {
    WIDE = 1,         /* adds a scalar for each id to the logit */
    PAIR_SUM = 2,     /* adds the sum of the pairs' dot products */
    PAIRS_BESIDE = 4, /* feeds the pairs' products to the hidden layers, after the embeddings */
    /* feeds them instead of the embeddings; the numeric features are one more vector */
    PAIRS_INSTEAD = 8,
    CROSS_VECTORS = 16,
    CROSS_MATRICES = 32,
};

static const struct {
    const char *name;
    unsigned parts;
} kinds[] = {
    {"dnn", 0},
    {"widedeep", WIDE},
    {"deepfm", WIDE | PAIR_SUM},
    {"pnn", PAIRS_BESIDE},
    {"dcn", CROSS_VECTORS},
    {"dcnv2", CROSS_MATRICES},
    {"dlrm", PAIRS_INSTEAD},
};

typedef struct Clicks {
    unsigned parts;
    size_t width; /* of a field's vector */
    Embedding vectors, wide;
    Linear *crosses;
    size_t cross_count;
    bool stacked;
    Stack bottom, deep;
    Linear output;
} Clicks;

/*
 * DLRM's input to its top MLP: the pairwise products and z, the bottom MLP's output. With no
 * numeric features, only the products.
 */
static Tensor *dlrm_inputs(Tape *tape, const Clicks *c, const Batch *batch, Tensor *numbers,
                           Tensor *vectors)
{
    if (!batch->shape.features)
        return pairs_forward(tape, vectors, batch->shape.fields, c->width, false);
    Tensor *z = stack_forward(tape, &c->bottom, numbers);
    return join_forward(tape,
                        pairs_forward(tape, join_forward(tape, vectors, z), batch->shape.fields + 1,
                                      c->width, false),
                        z);
}

static Tensor *clicks_predict(const Model *model, Tape *tape, const Batch *batch)
{
    const Clicks *c = model->structure;
    size_t fields = batch->shape.fields;
    Tensor *numbers = tape_input(tape, batch->features, batch->rows, batch->shape.features);
    Tensor *nothing = tape_tensor(tape, batch->rows, 0);
    Tensor *x0 = embedding_forward(tape, &c->vectors, c->parts & PAIRS_INSTEAD ? nothing : numbers,
                                   batch->ids, fields);
    Tensor *pair_sum = c->parts & PAIR_SUM ? pairs_forward(tape, x0, fields, c->width, true) : NULL;
    Tensor *x = x0;
    for (size_t i = 0; i < c->cross_count; i++)
        x = cross_forward(tape, &c->crosses[i], x, x0);
    if (c->parts & PAIRS_BESIDE)
        x = join_forward(tape, x0, pairs_forward(tape, x0, fields, c->width, false));
    if (c->parts & PAIRS_INSTEAD)
        x = dlrm_inputs(tape, c, batch, numbers, x0);
    x = c->cross_count && !c->stacked ? join_forward(tape, x, stack_forward(tape, &c->deep, x0))
                                      : stack_forward(tape, &c->deep, x);

    Tensor *logit = linear_forward(tape, &c->output, x, ACTIVATION_NONE, 0);
    if (c->parts & WIDE)
        logit = add_forward(
            tape, logit,
            sum_forward(tape, embedding_forward(tape, &c->wide, nothing, batch->ids, fields)));
    return c->parts & PAIR_SUM ? add_forward(tape, logit, pair_sum) : logit;
}

static OnnxValue clicks_to_onnx(const Model *model, OnnxNet net, const OnnxBatch *batch)
{
    const Clicks *c = model->structure;
    size_t fields = batch->shape.fields;
    OnnxValue vectors = embedding_to_onnx(net, &c->vectors, batch->ids, fields), x;
    if (c->parts & PAIRS_INSTEAD) {
        OnnxValue z = batch->features ? stack_to_onnx(net, &c->bottom, batch->features) : NULL;
        x = join_to_onnx(
            net, pairs_to_onnx(net, join_to_onnx(net, vectors, z), fields + (z != NULL), c->width),
            z);
    } else {
        x = join_to_onnx(net, batch->features, vectors);
    }
    OnnxValue x0 = x;
    for (size_t i = 0; i < c->cross_count; i++)
        x = cross_to_onnx(net, &c->crosses[i], x, x0);
    if (c->parts & PAIRS_BESIDE)
        x = join_to_onnx(net, x0, pairs_to_onnx(net, vectors, fields, c->width));
    x = c->cross_count && !c->stacked ? join_to_onnx(net, x, stack_to_onnx(net, &c->deep, x0))
                                      : stack_to_onnx(net, &c->deep, x);

    OnnxValue logit = linear_to_onnx(net, &c->output, x);
    if (c->parts & WIDE)
        logit = ONNX(net.onnx, "Add", logit,
                     sum_to_onnx(net, embedding_to_onnx(net, &c->wide, batch->ids, fields)));
    if (c->parts & PAIR_SUM && fields > 1)
        logit = ONNX(net.onnx, "Add", logit,
                     sum_to_onnx(net, pairs_to_onnx(net, vectors, fields, c->width)));
    return logit;
}

static Initializer xavier_normal(size_t inputs, size_t outputs)
{
    return (Initializer){INIT_NORMAL, sqrt(2 / (double)(inputs + outputs))};
}

static Linear declare_linear(Parameters *parameters, const char *name, size_t inputs,
                             size_t outputs)
{
    return linear_declare_from(parameters, name, inputs, outputs, xavier_normal(inputs, outputs),
                               (Initializer){INIT_CONSTANT, 0});
}

static Embedding declare_table(Parameters *parameters, const ModelSettings *settings,
                               const char *name, size_t ids, size_t width)
{
    parameters_begin_layer(parameters, name);
    Embedding embedding = embedding_declare(parameters, name, ids, width, TABLE_DEVIATION);
    if (embedding.table) {
        embedding.table->is_table = true;
        embedding.table->is_sparse = settings->embed_reg == 0;
    }
    return embedding;
}

static void declare_crosses(Parameters *parameters, Clicks *c, size_t count, size_t width)
{
    size_t rows = c->parts & CROSS_MATRICES ? width : 1;
    c->crosses = arena_alloc(&parameters->arena, count, sizeof *c->crosses);
    parameters->failed |= !c->crosses;
    for (size_t i = 0; c->crosses && i < count; i++, c->cross_count++) {
        parameters_begin_layer(parameters, text_label("cross %zu", i + 1).text);
        c->crosses[i].weight =
            parameters_declare(parameters, text_label("cross.%zu.weight", i).text, ROLE_MATRIX,
                               rows, width, xavier_normal(width, rows));
        c->crosses[i].bias =
            parameters_declare(parameters, text_label("cross.%zu.bias", i).text, ROLE_VECTOR, 1,
                               width, (Initializer){INIT_CONSTANT, 0});
    }
}

static void declare_bottom(Parameters *parameters, Clicks *c, const ModelSettings *settings,
                           size_t inputs)
{
    int64_t *widths = arena_alloc(&parameters->arena, settings->bottom.count + 1, sizeof *widths);
    parameters->failed |= !widths;
    if (!widths)
        return;
    memcpy(widths, settings->bottom.items, settings->bottom.count * sizeof *widths);
    widths[settings->bottom.count] = settings->embedding;
    c->bottom = stack_declare(parameters, settings, "bottom", "bottom", inputs,
                              (IntegerList){widths, settings->bottom.count + 1}, declare_linear);
}

static bool clicks_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    const ModelSettings *settings = &recipe->model;
    const BatchShape *shape = &source->shape;
    Parameters *parameters = &model->parameters;
    Clicks *c = model->structure = arena_alloc(&parameters->arena, 1, sizeof *c);
    if (!c)
        return error_memory(error);
    *c = (Clicks){.width = (size_t)settings->embedding, .stacked = settings->stacked};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        c->parts |= text_equal(kinds[i].name, settings->kind) ? kinds[i].parts : 0;
    bool has_bottom = c->parts & PAIRS_INSTEAD && shape->features;
    size_t joined = shape->features + shape->fields * c->width, inputs = joined;
    size_t pairs = pairs_outputs(&(Pairs){.fields = shape->fields + has_bottom});
    if (model->outputs != 1 || (!pairs && c->parts & (PAIRS_BESIDE | PAIRS_INSTEAD))) {
        error_set(error, ERROR_INPUT, "%s needs %s", settings->kind,
                  model->outputs != 1 ? "binary_cross_entropy" : "at least two fields");
        return recipe_blame(recipe, model->outputs != 1 ? "loss.kind" : "model.kind", error);
    }

    c->vectors = declare_table(parameters, settings, "embeddings", shape->ids, c->width);
    parameters->field_table = c->vectors.table;
    if (c->parts & WIDE)
        c->wide = declare_table(parameters, settings, "wide", shape->ids, 1);
    if (c->parts & (CROSS_VECTORS | CROSS_MATRICES))
        declare_crosses(parameters, c, (size_t)settings->cross_layers, joined);
    if (has_bottom)
        declare_bottom(parameters, c, settings, shape->features);
    if (c->parts & (PAIRS_BESIDE | PAIRS_INSTEAD))
        inputs = pairs + (c->parts & PAIRS_BESIDE ? joined : has_bottom ? c->width : 0);
    c->deep = stack_declare(parameters, settings, "layer", "hidden", inputs, settings->hidden,
                            declare_linear);
    parameters_begin_layer(parameters, "output");
    c->output = declare_linear(parameters, "output",
                               c->deep.width + (c->cross_count && !c->stacked ? joined : 0), 1);

    model->summary = text_label("%s %zux%zu%s", settings->kind, shape->fields, c->width,
                                stack_summary(&c->deep).text);
    model->parts[0] = (LossPart){"logloss", 1, PART_OF_EXAMPLES};
    model->parts[1] = (LossPart){"embed_reg", settings->embed_reg, PART_OF_TABLES};
    model->parts[2] = (LossPart){"net_reg", settings->net_reg, PART_OF_NET};
    model->part_count = 3;
    return true;
}

static bool clicks_check(const Recipe *recipe, Error *error)
{
    const SettingRule rules[] = {
        {recipe->optimizer.lazy && recipe->model.embed_reg > 0, "optimizer.lazy",
         "model.embed_reg touches every row; set it to 0, and give the embed group a weight_decay"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const ModelFamily clicks_family = {
    .kind = {.names = "deepfm|dnn|widedeep|pnn|dcn|dcnv2|dlrm",
             .settings = "hidden|activation|norm|embedding|embed_reg|net_reg|"
                         "dcn:cross_layers|dcnv2:cross_layers|dcnv2:stacked|dlrm:bottom",
             .features = FEATURE_FIELD_TABLE | FEATURE_LAZY,
             .sources = (const Kind *const[]){&fields_source.kind, NULL},
             .check = clicks_check},
    .build = clicks_build,
    .predict = clicks_predict,
    .loss = model_supervised_loss,
    .to_onnx = clicks_to_onnx,
};
