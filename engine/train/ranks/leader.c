#include "engine/train/ranks/leader.h"

#include <stdlib.h>

/* Takes over the text, which is padded here to whole words. */
static bool send_text(const Updater *updater, MessageKind kind, Buffer *text, Error *error)
{
    Ranks *ranks = updater->learner->ranks;
    buffer_append(text, "\0\0\0", 4);
    RankMessage message = {kind, .text_bytes = text->length / 4 * 4,
                           .origin = updater->plan.origin};
    bool ok = (!text->failed || error_memory(error)) &&
              ranks_broadcast(ranks, &message, sizeof message, error) &&
              ranks_broadcast(ranks, text->data, message.text_bytes, error);
    buffer_free(text);
    return ok;
}

bool leader_start(Leader *leader, Updater *updater, Error *error)
{
    Learner *learner = updater->learner;
    if (!learner->ranks)
        return true;
    leader->updater = updater;
    source_set_phase(&learner->source, "waiting for the other ranks");
    Buffer recipe = {0}, text = {0};
    recipe_write(updater->recipe, &recipe);
    json_t *plan =
        json_pack("{ss ss si so}", "recipe", recipe.data, "device", learner->backend->device.text,
                  "threads", learner->backend->threads, "data", source_save(&learner->source));
    char *dumped = json_dumps(plan, JSON_COMPACT);
    text.failed = !dumped || recipe.failed;
    buffer_add(&text, dumped ? dumped : "");
    free(dumped);
    json_decref(plan);
    buffer_free(&recipe);
    return (send_text(updater, MESSAGE_BUILD, &text, error) &&
            messages_finish_build(learner, error)) ||
           ranks_fail(learner->ranks, error);
}

static bool bring_up_to_date(Leader *leader, Error *error)
{
    Ranks *ranks = leader->updater->learner->ranks;
    if (!leader->sent_recipe) {
        Buffer text = {0};
        recipe_write(leader->updater->recipe, &text);
        if (!(leader->sent_recipe = send_text(leader->updater, MESSAGE_CONFIGURE, &text, error)))
            return false;
    }
    return leader->sent_weights ||
           (leader->sent_weights = ranks_broadcast(ranks, &(RankMessage){.kind = MESSAGE_RESTORE},
                                                   sizeof(RankMessage), error) &&
                                   messages_broadcast_state(leader->updater, error));
}

bool leader_send(Leader *leader, RankMessage message, Error *error)
{
    Ranks *ranks = leader->updater ? leader->updater->learner->ranks : NULL;
    return !ranks ||
           (bring_up_to_date(leader, error) &&
            ranks_broadcast(ranks, &message, sizeof message, error)) ||
           ranks_fail(ranks, error);
}

/* Until rank 0 has sent its weights, it has the whole state and there is nothing to gather. */
bool leader_gather(Leader *leader, MessageKind kind, Error *error)
{
    Updater *updater = leader->updater;
    return !updater || !updater->optimizer.sharding.ranks || !leader->sent_weights ||
           (leader_send(leader, (RankMessage){.kind = kind}, error) &&
            messages_gather(updater, kind, error));
}

void leader_dismiss(Ranks *ranks)
{
    ranks_broadcast(ranks, &(RankMessage){.kind = MESSAGE_END}, sizeof(RankMessage), &(Error){0});
}
