/* A rank other than 0: a trainer with no loop and no folder. */
#include <stdlib.h>

#include "engine/backend/gpu.h"
#include "engine/train/ranks/leader.h"

static bool read_recipe(Trainer *trainer, const char *text, Error *error)
{
    recipe_free(&trainer->recipe);
    return recipe_init(&trainer->recipe, error) &&
           recipe_parse(&trainer->recipe, text, "/rank 0's recipe", error) &&
           recipe_finish(&trainer->recipe, error);
}

/* A machine's GPUs go to its ranks in turn, from the one that rank 0 has. */
static Label own_device(const Ranks *ranks, const char *first)
{
    int count = text_starts_with(first, "cuda:") ? gpu_count(&(Error){0}) : 0;
    if (!count)
        return text_label("%s", first);
    return text_label("cuda:%ld",
                      (strtol(first + strlen("cuda:"), NULL, 10) + ranks->local_rank) % count);
}

static bool build(Trainer *trainer, const char *text, Error *error)
{
    json_t *plan = json_loads(text, 0, NULL);
    const json_t *data = json_object_get(plan, "data");
    bool ok = (plan || error_memory(error)) &&
              read_recipe(trainer, json_text_at(plan, "recipe"), error) &&
              trainer_build(trainer,
                            own_device(trainer->learner.ranks, json_text_at(plan, "device")).text,
                            (int)json_number_at(plan, "threads"), data, error) &&
              (source_check_unchanged(&trainer->learner.source, data, error) ||
               error_input(error,
                           "its copy of %s, or of the validation data, is not the same as rank 0's",
                           trainer->recipe.data.train));
    json_decref(plan);
    return ok && orders_assemble(trainer, error);
}

static bool obey(Trainer *trainer, const Order *order, const char *text, Error *error)
{
    Learner *learner = &trainer->learner;
    switch (order->kind) {
    case ORDER_BUILD:
        return build(trainer, text, error);
    case ORDER_CONFIGURE:
        return read_recipe(trainer, text, error) && trainer_configure(trainer, error);
    case ORDER_RESTORE:
        return orders_copy_state(trainer, error);
    case ORDER_DIFFERENTIATE:
        trainer->progress.step = order->step;
        return trainer_differentiate(trainer, error);
    case ORDER_MOVE:
        for (size_t i = 0; i < trainer->groups.count; i++)
            trainer->groups.items[i].idle = order->idle[i];
        trainer_move(trainer,
                     &(OptimizerStep){order->step, order->rates, order->gradient_scale, NULL});
        return true;
    default:
        return evaluator_run(&trainer->evaluator, learner,
                             order->kind == ORDER_TEST ? &learner->source.test
                                                       : &learner->source.valid,
                             &(Metrics){0}, NULL, error);
    }
}

bool follower_serve(Ranks *ranks, Error *error)
{
    Trainer *trainer = memory_array(1, sizeof *trainer, error);
    if (!trainer)
        return ranks_fail(ranks, error);
    trainer->learner.ranks = ranks;
    bool ok = true;
    for (Order order; ok && (ok = ranks_broadcast(ranks, &order, sizeof order, error)) &&
                      order.kind != ORDER_END;) {
        char *text = order.text_bytes ? memory_array(order.text_bytes, 1, error) : NULL;
        ok = (!order.text_bytes ||
              (text && ranks_broadcast(ranks, text, order.text_bytes, error))) &&
             obey(trainer, &order, text, error);
        free(text);
    }
    if (!ok)
        ranks_fail(ranks, error);
    trainer_free(trainer);
    free(trainer);
    return ok;
}
