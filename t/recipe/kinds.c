/* A model family that is defined only in this file brings its own source, settings, defaults and
 * rules. */
#include "engine/learner/initial_weights.h"
#include "engine/learner/updater.h"
#include "engine/registry.h"
#include "t/support/test.h"

/* Its examples are y = 3 x. */
static bool line_open(Source *source, Error *failure)
{
    (void)failure;
    source->shape = (BatchShape){.features = 1, .targets = 1};
    source->task = (Task){TASK_REGRESSION, .targets = {{"y", .deviation = 1}}, .target_count = 1};
    source->train.rows = 8;
    return true;
}

static void line_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                      size_t row)
{
    (void)source, (void)split;
    batch->features[row] = (float)example / 4 - 1;
    batch->targets[row] = 3 * batch->features[row];
}

static const SourceKind line_source = {
    {.names = "line", .settings = "noise"}, .open = line_open, .fill = line_fill};

static bool toy_build(Model *model, const Recipe *recipe, const Source *source, Error *failure)
{
    (void)recipe, (void)failure;
    Linear *linear = model->structure = arena_alloc(&model->parameters.arena, 1, sizeof *linear);
    parameters_begin_layer(&model->parameters, "output");
    *linear = linear_declare(&model->parameters, "output", source->shape.features, 1);
    return true;
}

static Tensor *toy_predict(const Model *model, Tape *tape, const Batch *batch)
{
    return linear_forward(tape, model->structure, tape_input(tape, batch->features, batch->rows, 1),
                          ACTIVATION_NONE, 0);
}

static void toy_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "optimizer.lr", 0.25);
}

static bool toy_check(const Recipe *recipe, Error *failure)
{
    return recipe_check_rules(
        recipe, &(SettingRule){recipe->model.layers > 1, "model.layers", "a toy has one"}, 1,
        failure);
}

static const ModelFamily toy_family = {
    .kind = {.names = "toy|wide_toy",
             .settings = "layers|wide_toy:width",
             .sources = (const Kind *const[]){&line_source.kind, &table_source.kind, NULL},
             .fill_defaults = toy_fill_defaults,
             .check = toy_check},
    .build = toy_build,
    .predict = toy_predict,
    .loss = model_supervised_loss,
};

/* Stoker's registry, with one more row. */
static bool parse(Recipe *recipe, const char *text)
{
    static const Kind *families[16];
    static Registry extended;
    size_t count = 0;
    for (; registry.families[count]; count++)
        families[count] = registry.families[count];
    families[count] = &toy_family.kind;
    extended = registry;
    extended.families = families;
    return recipe_init(recipe, &extended, &error) && recipe_parse(recipe, text, "r.cfg", &error) &&
           recipe_finish(recipe, &error);
}

#define LINE "data = { kind = \"line\"; };"

TEST(one_row_is_all_that_a_family_needs_to_train)
{
    Recipe recipe;
    Learner learner = {0};
    Updater updater;
    SUCCEEDS(parse(&recipe, LINE "optimizer = { kind = \"sgd\"; };"));
    assert_string_equal(recipe.model.kind, "toy");
    CLOSE(recipe.optimizer.lr, 0.25, 0);
    SUCCEEDS(
        updater_open(&updater, &learner, &recipe, &(LearnerSetup){"cpu", .threads = 1}, &error) &&
        initial_weights_set(&learner, &recipe, &error));
    for (int64_t step = 0; step < 100; step++) {
        SUCCEEDS(updater_load_batch(&updater, step, &error) &&
                 updater_gradient(&updater, step, &error));
        updater_apply(&updater, &(OptimizerStep){step + 1, &recipe.optimizer.lr, 1, NULL});
    }
    CLOSE(learner.model.parameters.weights[0], 3, 1e-4);
    updater_free(&updater);
    learner_free(&learner);
    recipe_free(&recipe);
}

TEST(its_row_decides_what_a_recipe_may_say)
{
    static const char *const cases[][2] = {
        {LINE "model = { layers = 2; };", "r.cfg:1: model.layers: a toy has one"},
        {LINE "model = { width = 8; };", "only for bert|seq2seq|decoder|wide_toy"},
        {LINE "model = { kind = \"mlp\"; };", "that takes toy|wide_toy"},
        {LINE "model = { kind = \"yot\"; };", "program, toy, wide_toy"},
        {LINE "optimizer = { kind = \"helen\"; };", "helen is for the click-through models"},
        {"data = { kind = \"line\"; target = \"y\"; };", "data.target does not apply"},
    };
    Recipe recipe;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS_WITH(parse(&recipe, cases[i][0]), cases[i][1]);
        recipe_free(&recipe);
    }
    SUCCEEDS(parse(&recipe, LINE "model = { kind = \"wide_toy\"; width = 8; };"));
    recipe_free(&recipe);
    SUCCEEDS(parse(&recipe, "data = { train = \"t.csv\"; target = \"y\"; };"));
    assert_string_equal(recipe.model.kind, "mlp");
    recipe_free(&recipe);
}

RUN_TESTS(CASE(one_row_is_all_that_a_family_needs_to_train),
          CASE(its_row_decides_what_a_recipe_may_say))
