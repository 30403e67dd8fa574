/* The loop of every rank other than 0: see messages.h. */
#ifndef STOKER_TRAIN_RANKS_FOLLOWER_H
#define STOKER_TRAIN_RANKS_FOLLOWER_H

#include "engine/distributed/ranks.h"

/* Returns true when the leader dismisses this rank, or false when any rank has failed. */
bool follower_serve(Ranks *ranks, Error *error);

#endif
