#include "engine/train/ranks/messages.h"

#include <stdlib.h>

enum { COPIED_FLOATS = 1 << 20 };

bool messages_finish_build(Learner *learner, Error *error)
{
    /* This is a barrier. NCCL's start cannot be interrupted, so every rank must be known to be
     * ready first. */
    uint32_t nothing = 0;
    ranks_all_gather(learner->ranks, &nothing, sizeof nothing);
    return ranks_wait(learner->ranks, error) &&
           ranks_join_gpus(learner->ranks, learner->backend, error);
}

bool messages_broadcast_state(Updater *updater, Error *error)
{
    Ranks *ranks = updater->learner->ranks;
    Optimizer *optimizer = &updater->optimizer;
    Parameters *parameters = &updater->learner->model.parameters;
    Backend *backend = parameters->backend;
    float *host = memory_array(COPIED_FLOATS, sizeof *host, error);
    bool ok = host;
    for (size_t i = 0; ok && i <= (optimizer->sharding.ranks ? 0 : optimizer->kind->moments); i++) {
        float *flat = i ? optimizer->moments[i - 1] : parameters->weights;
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
    parameters_note_change(parameters);
    optimizer->sharding.tables_are_stale = false;
    ok = ok && (!optimizer->sharding.ranks ||
                optimizer_move_moments(optimizer, COLLECTIVE_SCATTER, error));
    if (ok)
        optimizer_vacate(optimizer);
    return ok;
}

bool messages_gather(Updater *updater, MessageKind kind, Error *error)
{
    return sharding_fetch_tables(&updater->optimizer.sharding, error) &&
           (kind == MESSAGE_GATHER_WEIGHTS ||
            optimizer_move_moments(&updater->optimizer, COLLECTIVE_GATHER, error));
}
