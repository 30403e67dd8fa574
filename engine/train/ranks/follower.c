#include "engine/train/ranks/follower.h"

#include <stdlib.h>

#include "engine/backend/gpu.h"
#include "engine/eval/evaluator.h"
#include "engine/registry.h"
#include "engine/train/ranks/messages.h"

typedef struct Follower {
    Recipe recipe;
    Learner learner;
    Updater updater;
    Evaluator evaluator;
} Follower;

static bool read_recipe(Follower *follower, const char *text, Error *error)
{
    recipe_free(&follower->recipe);
    return recipe_init(&follower->recipe, &registry, error) &&
           recipe_parse(&follower->recipe, text, "/rank 0's recipe", error) &&
           recipe_finish(&follower->recipe, error);
}

/* A machine's GPUs are given to its ranks in turn, starting from rank 0's GPU. */
static Label own_device(const Ranks *ranks, const char *first)
{
    int count = text_starts_with(first, "cuda:") ? gpu_count(&(Error){0}) : 0;
    if (!count)
        return text_label("%s", first);
    return text_label("cuda:%ld",
                      (strtol(first + strlen("cuda:"), NULL, 10) + ranks->local_rank) % count);
}

static bool build(Follower *follower, const char *text, Error *error)
{
    json_t *plan = json_loads(text, 0, NULL);
    const json_t *data = json_object_get(plan, "data");
    Label device = own_device(follower->learner.ranks, json_text_at(plan, "device"));
    const LearnerSetup setup = {
        device.text, (int)json_integer_value(json_object_get(plan, "threads")), .earlier = data};
    bool ok =
        (plan || error_memory(error)) &&
        read_recipe(follower, json_text_at(plan, "recipe"), error) &&
        updater_open(&follower->updater, &follower->learner, &follower->recipe, &setup, error) &&
        evaluator_init(&follower->evaluator, &follower->recipe, &follower->learner.source.task,
                       error) &&
        (source_check_unchanged(&follower->learner.source, data, error) ||
         error_input(error,
                     "its copy of %s, or of the validation data, is not the same as rank 0's",
                     follower->recipe.data.train));
    json_decref(plan);
    return ok && messages_finish_build(&follower->learner, error);
}

static bool handle(Follower *follower, const RankMessage *message, const char *text, Error *error)
{
    Learner *learner = &follower->learner;
    Updater *updater = &follower->updater;
    switch (message->kind) {
    case MESSAGE_BUILD:
        return build(follower, text, error);
    case MESSAGE_CONFIGURE:
        updater->plan.origin = message->origin;
        return read_recipe(follower, text, error) && updater_configure(updater, error);
    case MESSAGE_RESTORE:
        return messages_broadcast_state(updater, error);
    case MESSAGE_GATHER_WEIGHTS:
    case MESSAGE_GATHER_STATE:
        return messages_gather(updater, message->kind, error);
    case MESSAGE_GRADIENT:
        return updater_load_batch(updater, message->step, error) &&
               updater_gradient(updater, message->step, error);
    case MESSAGE_APPLY:
        for (size_t i = 0; i < updater->groups.count; i++)
            updater->groups.items[i].idle = message->idle[i];
        updater_apply(updater,
                      &(OptimizerStep){message->step, message->rates, message->gradient_scale,
                                       message->measures ? updater->layer_update_sizes : NULL});
        return true;
    default:
        return evaluator_run(&follower->evaluator, learner,
                             messages_split(&learner->source, message->kind), &(Metrics){0}, NULL,
                             error);
    }
}

bool follower_serve(Ranks *ranks, Error *error)
{
    Follower *follower = memory_array(1, sizeof *follower, error);
    if (!follower)
        return ranks_fail(ranks, error);
    follower->learner.ranks = ranks;
    bool ok = true;
    for (RankMessage message; ok &&
                              (ok = ranks_broadcast(ranks, &message, sizeof message, error)) &&
                              message.kind != MESSAGE_END;) {
        char *text = message.text_bytes ? memory_array(message.text_bytes, 1, error) : NULL;
        ok = (!message.text_bytes ||
              (text && ranks_broadcast(ranks, text, message.text_bytes, error))) &&
             handle(follower, &message, text, error);
        free(text);
    }
    if (!ok)
        ranks_fail(ranks, error);
    updater_free(&follower->updater);
    learner_free(&follower->learner);
    recipe_free(&follower->recipe);
    free(follower);
    return ok;
}
