/* stoker train */
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/recipes.h"

bool do_train(const Options *options, Error *error)
{
    if (options->folds)
        return options->ranks > 1 || options->launched
                   ? error_input(error,
                                 "--folds trains each fold in one process, and takes no ranks")
                   : do_sweep(options, error);
    Recipe recipe;
    bool ok = recipes_for_training(&recipe, options, error) &&
              hosting_run((TrainRequest){JOB_NEW, .recipe = &recipe}, options, error);
    recipe_free(&recipe);
    return ok;
}
