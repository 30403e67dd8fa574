#include "engine/train/ranks/leader.h"

#include <stdlib.h>

enum { COPIED_FLOATS = 1 << 20 };

/* Takes over the text, which is padded here to whole words. */
static bool send_text(Ranks *ranks, OrderKind kind, Buffer *text, Error *error)
{
    buffer_append(text, "\0\0\0", 4);
    Order order = {kind, .text_bytes = text->length / 4 * 4};
    bool ok = (!text->failed || error_memory(error)) &&
              ranks_broadcast(ranks, &order, sizeof order, error) &&
              ranks_broadcast(ranks, text->data, order.text_bytes, error);
    buffer_free(text);
    return ok;
}

bool orders_assemble(Trainer *trainer, Error *error)
{
    Ranks *ranks = trainer->learner.ranks;
    /* NCCL's own start cannot be broken off, so all ranks must be known to be ready. */
    uint32_t nothing = 0;
    ranks_all_gather(ranks, &nothing, sizeof nothing);
    return ranks_wait(ranks, error) && ranks_join_gpus(ranks, trainer->learner.backend, error) &&
           (trainer->work = memory_array((size_t)ranks->size, sizeof *trainer->work, error));
}

bool orders_enlist(Trainer *trainer, Error *error)
{
    const Learner *learner = &trainer->learner;
    if (!learner->ranks)
        return true;
    trainer_set_phase(trainer, "waiting for the other ranks");
    Buffer recipe = {0}, text = {0};
    recipe_write(&trainer->recipe, &recipe);
    json_t *plan =
        json_pack("{ss ss si so}", "recipe", recipe.data, "device", learner->backend->device.text,
                  "threads", learner->backend->threads, "data", source_save(&learner->source));
    char *dumped = json_dumps(plan, JSON_COMPACT);
    text.failed = !dumped || recipe.failed;
    buffer_add(&text, dumped ? dumped : "");
    free(dumped);
    json_decref(plan);
    buffer_free(&recipe);
    return (send_text(learner->ranks, ORDER_BUILD, &text, error) &&
            orders_assemble(trainer, error)) ||
           ranks_fail(learner->ranks, error);
}

bool orders_copy_state(Trainer *trainer, Error *error)
{
    Ranks *ranks = trainer->learner.ranks;
    const Parameters *parameters = &trainer->learner.model.parameters;
    Backend *backend = parameters->backend;
    float *host = memory_array(COPIED_FLOATS, sizeof *host, error);
    bool ok = host;
    for (size_t i = 0; ok && i <= trainer->optimizer.kind->moments; i++) {
        float *flat = i ? trainer->optimizer.moments[i - 1] : parameters->weights;
        size_t count = i ? parameters->trained : parameters_size(parameters);
        for (size_t at = 0; ok && at < count; at += COPIED_FLOATS) {
            size_t bytes = MIN(COPIED_FLOATS, count - at) * sizeof *host;
            if (!ranks->rank)
                backend->ops->download(backend, host, flat + at, bytes);
            ok = ranks_broadcast(ranks, host, bytes, error);
            if (ok && ranks->rank)
                backend->ops->upload(backend, flat + at, host, bytes);
        }
    }
    free(host);
    return ok;
}

static bool bring_up_to_date(Trainer *trainer, Error *error)
{
    Ranks *ranks = trainer->learner.ranks;
    if (!trainer->others_have_recipe) {
        Buffer text = {0};
        recipe_write(&trainer->recipe, &text);
        if (!(trainer->others_have_recipe = send_text(ranks, ORDER_CONFIGURE, &text, error)))
            return false;
    }
    return trainer->others_have_weights ||
           (trainer->others_have_weights =
                ranks_broadcast(ranks, &(Order){.kind = ORDER_RESTORE}, sizeof(Order), error) &&
                orders_copy_state(trainer, error));
}

bool orders_give(Trainer *trainer, Order order, Error *error)
{
    Ranks *ranks = trainer->learner.ranks;
    return !ranks ||
           (bring_up_to_date(trainer, error) &&
            ranks_broadcast(ranks, &order, sizeof order, error)) ||
           ranks_fail(ranks, error);
}

void orders_dismiss(Ranks *ranks)
{
    ranks_broadcast(ranks, &(Order){.kind = ORDER_END}, sizeof(Order), &(Error){0});
}
