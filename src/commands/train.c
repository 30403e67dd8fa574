/* stoker train */
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/recipes.h"

bool do_train(const Options *options, Error *error)
{
    Recipe recipe;
    bool ok = recipes_for_training(&recipe, options, error) &&
              hosting_run((JobRequest){JOB_NEW, .recipe = &recipe}, options, error);
    recipe_free(&recipe);
    return ok;
}
