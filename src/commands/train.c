/* stoker train */
#include "engine/base/text.h"
#include "engine/recipe/kind.h"
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/recipes.h"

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

bool do_train(const Options *options, Error *error)
{
    const char *path = options->arguments.items[0];
    if (!path_exists(path))
        return error_input(error, "cannot read %s: there is no such file", path);
    Recipe recipe;
    bool ok = recipes_from_argument(&recipe, options, error) && has_target(&recipe, path, error) &&
              (recipe_finish(&recipe, error) || (text_starts_with(error->message, "the recipe") &&
                                                 error_within(error, "%s", path))) &&
              hosting_run((JobRequest){JOB_NEW, .recipe = &recipe}, options, error);
    recipe_free(&recipe);
    return ok;
}
