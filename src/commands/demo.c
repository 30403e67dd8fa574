/* stoker demo */
#include "engine/backend/backend.h"
#include "engine/registry.h"
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/recipes.h"

/* More threads would gain little on a model this small, and would cut the show short. */
enum { DEMO_THREADS = 2 };

static const char DEMO_RECIPE[] =
    "name = \"demo\";"
    "note = \"a thin film's thickness, roughness and density from its X-ray reflectivity\";"
    "data = { kind = \"reflectivity\"; };"
    "model = { hidden = [256, 256, 256]; activation = \"gelu\"; norm = \"layer\"; residual = true; "
    "};"
    "optimizer = { lr = 2e-3; clip_norm = 1; };"
    "schedule = { kind = \"cosine\"; warmup = 0.03; };"
    "train = { max_steps = 24000; batch_size = 128; };"
    "eval = { metrics = [\"mae\", \"r2\"]; every = 500; };";

bool do_demo(const Options *options, Error *error)
{
    Options demo = *options;
    if (!demo.threads)
        demo.threads = MIN(DEMO_THREADS, backend_usual_threads());
    Recipe recipe;
    bool ok = recipe_init(&recipe, &registry, error) &&
              recipe_parse(&recipe, DEMO_RECIPE, "the demo", error) &&
              recipes_apply_flags(&recipe, options, error) && recipe_finish(&recipe, error) &&
              hosting_run((TrainRequest){JOB_NEW, .recipe = &recipe}, &demo, error);
    recipe_free(&recipe);
    return ok;
}
