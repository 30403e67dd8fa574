/* Recipes: reading, overriding, writing, and the manual's list of settings. */
#include "engine/recipe/settings.h"
#include "engine/registry.h"
#include "t/support/test.h"

#define DATA "data = { kind = \"reflectivity\"; };\n"

static bool parse(Recipe *recipe, const char *text)
{
    return recipe_init(recipe, &registry, &error) &&
           recipe_parse(recipe, text, "a/r.cfg", &error) && recipe_finish(recipe, &error);
}

TEST(the_quirks_of_libconfig_are_forgiven)
{
    Recipe recipe;
    SUCCEEDS(parse(&recipe, DATA
                   "optimizer = { lr = 1; betas = [0.9, 0]; }; train = { max_steps = 3000000000; };"
                   "model\u00a0=\u00a0{ hidden = [8, 4,]; };"));
    CLOSE(recipe.optimizer.lr, 1, 0);
    CLOSE(recipe.optimizer.betas.items[1], 0, 0);
    assert_true(recipe.train.max_steps == 3000000000);
    assert_int_equal(recipe.model.hidden.count, 2);
    recipe_free(&recipe);
}

TEST(mistakes_name_the_line_and_the_way_out)
{
    static const char *const cases[][2] = {
        {DATA "optimizer = { lrr = 1; };",
         "a/r.cfg:2: unknown setting optimizer.lrr; did you mean optimizer.lr?"},
        {DATA "lr = 1;", "did you mean optimizer.lr?"},
        {DATA "train = { epochs = \"ten\"; };", "train.epochs must be a whole number, not \"ten\""},
        {DATA "train = { max_steps = 1.5; };", "must be a whole number, not 1.5"},
        {DATA "model = { dropout = 1; };", "model.dropout must be below 1"},
        {DATA "optimizer = { momentum = 0.9; };", "optimizer.momentum does not apply"},
        {DATA "model = { activation = \"rleu\"; };", "choose from relu, gelu, tanh"},
        {DATA "\n@include \"/\"\n", "a/r.cfg:3"},
        {DATA "script = ( { at = 5; } );", "each entry of script needs \"do\""},
        {DATA "script = 5;", "script must be written as ( { at = ...; } )"},
        {DATA "optimizer = { groups = { top = { rate = 1; }; }; };", "has no setting \"rate\""},
        {"name = \"x\";", "the recipe needs data.train"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Recipe recipe;
        FAILS_WITH(parse(&recipe, cases[i][0]), cases[i][1]);
        assert_int_equal(error.kind, ERROR_INPUT);
        recipe_free(&recipe);
    }
}

TEST(a_written_recipe_reads_back_the_same)
{
    static const char *const overrides[] = {
        "optimizer.lr=0.1234567890123456789",
        "note=a \"b\" \\ \033 é",
        "model.hidden=3,4",
        "eval.metrics=mae,r2",
        "optimizer.groups.top.layers=layer 1,output",
        "optimizer.groups.top.lr=1e-5",
        "seed=8000000000000000001",
        "script=({at = 0; do = \"pause\";}, {at = 9; do = \"lr 1\";})",
    };
    Recipe first, second;
    Buffer once = {0}, twice = {0};
    SUCCEEDS(parse(&first, DATA));
    for (size_t i = 0; i < COUNT_OF(overrides); i++)
        SUCCEEDS(recipe_override(&first, overrides[i], &error));
    recipe_write(&first, &once);
    SUCCEEDS(parse(&second, once.data));
    recipe_write(&second, &twice);
    assert_string_equal(once.data, twice.data);
    assert_true(second.optimizer.lr == 0.1234567890123456789 && second.seed == 8000000000000000001);
    assert_string_equal(second.note, "a \"b\" \\ \033 é");
    assert_string_equal(((const GroupSettings *)second.optimizer.groups.items)->layers.items[1],
                        "output");
    assert_string_equal(((const TimelineEntry *)second.timeline.items)[1].command, "lr 1");
    recipe_free(&first);
    recipe_free(&second);
    buffer_free(&once);
    buffer_free(&twice);
}

TEST(paths_are_relative_to_the_recipe)
{
    Recipe recipe;
    test_write("a/d.csv", "x");
    SUCCEEDS(parse(&recipe, "data = { train = \"d.csv\"; target = 15; };"));
    assert_string_equal(recipe.data.train, path_absolute("a/d.csv").text);
    assert_string_equal(recipe.data.target, "15");
    recipe_free(&recipe);
}

TEST(a_set_of_kind_turns_the_error_into_a_warning)
{
    Recipe recipe;
    SUCCEEDS(parse(&recipe, DATA "optimizer = { eps = 1e-6; };"));
    SUCCEEDS(recipe_override(&recipe, "optimizer.kind=sgd", &error) &&
             recipe_finish(&recipe, &error));
    CONTAINS(recipe.warnings.data, "optimizer.eps does not apply");
    recipe_free(&recipe);
}

TEST(the_manual_lists_every_setting_and_choice)
{
    Buffer manual = {0};
    SUCCEEDS(file_read(test_source("man/stoker.cfg.5").text, 1 << 20, &manual, &error));
    const Recipe recipe = {.registry = &registry};
    size_t listed = 0;
    for (const char *at = manual.data; (at = strstr(at, "\n.Se ")); at++)
        listed++;
    assert_int_equal(listed, setting_count);
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        Label heading = text_label("\n.Se %s ", setting->name);
        CONTAINS(manual.data, heading.text);
        Path choices = setting_choices(setting, &recipe);
        const char *start = strstr(manual.data, heading.text) + 1, *next = strstr(start, "\n.Se ");
        char *entry = strndup(start, next ? (size_t)(next - start) : strlen(start));
        for (char *rest = choices.text, *choice; (choice = strsep(&rest, "|"));)
            CONTAINS(entry, choice);
        for (const Setting *member = setting->members; member && member->name; member++)
            CONTAINS(entry, member->name);
        free(entry);
    }
    buffer_free(&manual);
}

RUN_TESTS(CASE(the_quirks_of_libconfig_are_forgiven), CASE(mistakes_name_the_line_and_the_way_out),
          CASE(a_written_recipe_reads_back_the_same), CASE(paths_are_relative_to_the_recipe),
          CASE(a_set_of_kind_turns_the_error_into_a_warning),
          CASE(the_manual_lists_every_setting_and_choice))
