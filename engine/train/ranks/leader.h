/* Rank 0's side of messages.h. For a single process, these functions do nothing. */
#ifndef STOKER_TRAIN_RANKS_LEADER_H
#define STOKER_TRAIN_RANKS_LEADER_H

#include "engine/train/ranks/messages.h"

/* Start from {0}. */
typedef struct Leader {
    Updater *updater;               /* borrowed; NULL for a lone process */
    bool sent_recipe, sent_weights; /* the followers' copies are up to date */
} Leader;

/* Has the followers load the same data and build the same model, and waits for them. */
bool leader_start(Leader *leader, Updater *updater, Error *error);
/* Sends a message, after bringing the followers' recipe and weights up to date. */
bool leader_send(Leader *leader, RankMessage message, Error *error);
/* Fetches the shards that only the followers have: the weights, or the weights and the moments.
 * optimizer_vacate frees the moments' memory again. */
bool leader_gather(Leader *leader, MessageKind kind, Error *error);
void leader_dismiss(Ranks *ranks);

static inline void leader_recipe_changed(Leader *leader)
{
    leader->sent_recipe = false;
}

#endif
