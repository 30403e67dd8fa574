/* The life of a rank other than 0: see messages.h. */
#ifndef STOKER_TRAIN_RANKS_FOLLOWER_H
#define STOKER_TRAIN_RANKS_FOLLOWER_H

#include "engine/distributed/ranks.h"

/* Returns when the leader dismisses it, or with false when a rank has failed. */
bool follower_serve(Ranks *ranks, Error *error);

#endif
