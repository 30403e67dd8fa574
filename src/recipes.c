#include "src/recipes.h"

#include <ctype.h>
#include <unistd.h>

#include "engine/base/file_stream.h"
#include "engine/base/text.h"
#include "engine/recipe/kind.h"
#include "engine/registry.h"

enum { SNIFFED_BYTES = 4096, LONGEST_NAME = 60 };

/* The recipe for a table. Its other settings follow from the table's size. */
static const char TABLE_RECIPE[] = "data = { infer = true; }; model = { kind = \"tabular\"; };";
static const char PERCEPTRON_RECIPE[] = "model = { hidden = [256, 128]; dropout = 0.1; };"
                                        "optimizer = { lr = 2e-3; };";
static const char COSINE_RECIPE[] = "optimizer = { clip_norm = 5; };"
                                    "schedule = { kind = \"cosine\"; warmup = 0.02; };";

static const char BERT_RECIPE[] = "optimizer = { clip_norm = 1; };"
                                  "schedule = { kind = \"linear\"; warmup = 0.1; };";
static const char LANGUAGE_RECIPE[] = "optimizer = { clip_norm = 1; }; train = { batch_size = 8; };"
                                      "schedule = { kind = \"linear\"; warmup = 0.05; };"
                                      "eval = { monitor = \"loss\"; };";
static const char USUAL[] = "the usual recipe";

/* A recipe is known by its name, or by how it starts: any comments, and then `WORD =`. */
bool recipes_is_recipe(const char *path)
{
    if (text_ends_with(path, ".cfg") || text_ends_with(path, ".conf"))
        return true;
    if (file_stream_is_passing(path))
        return false; /* even opening and closing a named pipe would end its writer */
    Buffer start = {0};
    const char *at = file_read_from(path, 0, SNIFFED_BYTES, &start, &(Error){0}) ? start.data : "";
    while (*(at += strspn(at, " \t\r\n")) == '#' || text_starts_with(at, "//"))
        at += strcspn(at, "\n");
    const char *word = at;
    while (islower((unsigned char)*at))
        at++;
    bool assigns = at > word && at[strspn(at, " \t")] == '=' &&
                   !text_starts_with(word, "sep="); /* a spreadsheet's first line */
    buffer_free(&start);
    return assigns;
}

static bool name_after(Recipe *recipe, const char *path, Error *error)
{
    char name[LONGEST_NAME + 1];
    Path stem = path_stem(path);
    text_printable(name, sizeof name, stem.text + strspn(stem.text, ".-\""));
    return *recipe->name || recipe_set(recipe, "name", name, path, error);
}

bool recipes_apply_flags(Recipe *recipe, const Options *options, Error *error)
{
    const struct {
        const char *value, *setting, *flag;
    } flags[] = {
        {options->name, "name", "--name"},
        {options->target, "data.target", "--target"},
        {options->text, "data.text", "--text"},
        {options->valid, "data.valid", "--valid"},
        {options->pretrained, "model.pretrained", "--pretrained"},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].value &&
            !recipe_set(recipe, flags[i].setting, flags[i].value, flags[i].flag, error))
            return false;
    for (size_t i = 0; i < options->overrides.count; i++)
        if (!recipe_override(recipe, options->overrides.items[i], error))
            return false;
    return true;
}

static bool sets_schedule(const Options *options)
{
    for (size_t i = 0; i < options->overrides.count; i++)
        if (text_starts_with(options->overrides.items[i], "schedule."))
            return true;
    return false;
}

/* The rate decays only in a run whose length is known. */
static bool start_table(Recipe *recipe, const Recipe *asked, const Options *options, Error *error)
{
    bool tabular = text_equal(asked->data.kind, "table") &&
                   (!recipe_given(asked, "model.kind") || text_equal(asked->model.kind, "tabular"));
    bool scheduled =
        !tabular || asked->train.epochs || asked->train.max_steps || sets_schedule(options);
    return recipe_parse(recipe, tabular ? TABLE_RECIPE : PERCEPTRON_RECIPE, USUAL, error) &&
           (!scheduled || recipe_parse(recipe, COSINE_RECIPE, USUAL, error)) &&
           recipe_set(recipe, "eval.monitor", "loss", USUAL, error);
}

static bool is_plain_text(const Recipe *asked, const char *path)
{
    return !asked->data.text.count && !*asked->data.target &&
           (text_ends_with(path, ".txt") || text_ends_with(path, ".txt.gz"));
}

/* Plain text is for pre-training. */
static bool start_bert(Recipe *recipe, const Recipe *asked, const char *path, Error *error)
{
    bool plain = is_plain_text(asked, path);
    const char *model = asked->model.pretrained;
    bool is_absent = !path_exists(model) && !registry.is_hub_name(model) &&
                     !path_exists(path_format("%s.index", model).text);
    if (!plain && !asked->data.text.count)
        return is_absent
                   ? error_input(error, "--pretrained: there is no %s", model)
                   : error_input(error, "%s: name the column of text with --text COLUMN", path);
    recipe_default(recipe, "train.batch_size", 16); /* a default, which long texts may split */
    return recipe_parse(recipe, BERT_RECIPE, USUAL, error) &&
           recipe_set(recipe, "data.kind", plain ? "corpus" : "text", USUAL, error) &&
           recipe_set(recipe, "eval.monitor", "loss", USUAL, error);
}

/* Plain text is prose, and so is a column with no replies beside it. */
static bool start_language(Recipe *recipe, const Recipe *asked, const char *path, Error *error)
{
    bool prose = is_plain_text(asked, path) || (asked->data.text.count && !*asked->data.target);
    return recipe_parse(recipe, LANGUAGE_RECIPE, USUAL, error) &&
           recipe_set(recipe, "data.kind", prose ? "prose" : "chat", USUAL, error);
}

/* A model kind that the user has named decides. Failing that, the checkpoint's architecture does,
 * and then the data file. */
static bool is_for_decoder(const Recipe *asked, const char *path, bool *is_decoder, Error *error)
{
    const char *family = is_plain_text(asked, path) ? "decoder" : "";
    if (recipe_given(asked, "data.kind"))
        family = text_among(asked->data.kind, "chat|prose") ? "decoder" : "";
    else if (recipe_given(asked, "model.kind"))
        family = asked->model.kind;
    else if (*asked->model.pretrained &&
             !registry_recognise(asked->model.pretrained, &family, error))
        return recipe_blame(asked, "model.pretrained", error);
    *is_decoder = text_equal(family, "decoder");
    return true;
}

static bool start_usual(Recipe *recipe, const Options *options, const char *path, Error *error)
{
    Recipe asked;
    bool is_decoder = false;
    bool ok =
        recipe_init(&asked, &registry, error) && recipes_apply_flags(&asked, options, error) &&
        is_for_decoder(&asked, path, &is_decoder, error) &&
        (is_decoder                             ? start_language(recipe, &asked, path, error)
         : options->text || options->pretrained ? start_bert(recipe, &asked, path, error)
                                                : start_table(recipe, &asked, options, error));
    recipe_free(&asked);
    return ok;
}

/* With a lazy optimizer, a column of many categories costs an update no more than a column of
 * few. */
static bool prefer_lazy(Recipe *recipe, Error *error)
{
    return !text_equal(recipe->data.kind, "table") || !text_equal(recipe->model.kind, "mlp") ||
           recipe_given(recipe, "optimizer.lazy") ||
           recipe_set(recipe, "optimizer.lazy", "true", USUAL, error);
}

static const char *first_argument(const Options *options)
{
    const char *word = options->arguments.items[0];
    return text_equal(word, "-") ? "/dev/stdin" : word;
}

bool recipes_from_argument(Recipe *recipe, const Options *options, Error *error)
{
    const char *path = first_argument(options);
    if (text_equal(path, "/dev/stdin") && isatty(STDIN_FILENO)) {
        *recipe = (Recipe){0};
        return error_input(error,
                           "standard input is the terminal; pipe the data in, or name a file");
    }
    if (!recipe_init(recipe, &registry, error))
        return false;
    if (options->recipe_text || recipes_is_recipe(path))
        return (options->recipe_text ? recipe_parse(recipe, options->recipe_text, path, error)
                                     : recipe_read(recipe, path, error)) &&
               recipes_apply_flags(recipe, options, error) && name_after(recipe, path, error);
    return start_usual(recipe, options, path, error) &&
           recipe_set(recipe, "data.train", path, path, error) &&
           recipes_apply_flags(recipe, options, error) && prefer_lazy(recipe, error) &&
           name_after(recipe, path, error);
}

static bool has_target(const Recipe *recipe, const char *path, Error *error)
{
    if (!recipe_requires(recipe, "data.target") || *recipe->data.target ||
        !path_exists(recipe->data.train))
        return true;
    return error_input(
        error,
        "%s: name the column to predict with --target COLUMN; `stoker inspect %s` lists them", path,
        path);
}

/* Adds the file's name to an error that names neither the file nor a flag. Returns false. */
static bool name_source(const char *path, Error *error)
{
    return !text_starts_with(error->message, "--") && !strstr(error->message, path) &&
           error_within(error, "%s", path);
}

bool recipes_for_training(Recipe *recipe, const Options *options, Error *error)
{
    const char *path = first_argument(options);
    *recipe = (Recipe){0};
    if (!options->recipe_text && !path_exists(path))
        return error_input(error, "cannot read %s: there is no such file", path);
    return recipes_from_argument(recipe, options, error) && has_target(recipe, path, error) &&
           (recipe_finish(recipe, error) || name_source(path, error));
}
