/* Training on several ranks. Rank 0, the leader, is the run: only it has the loop, the commands and
 * the files. The other ranks, its followers, hold copies of the model and wait for its broadcasts.
 * So a pause needs no message, since the followers just wait longer. */
#ifndef STOKER_TRAIN_RANKS_MESSAGES_H
#define STOKER_TRAIN_RANKS_MESSAGES_H

#include "engine/learner/updater.h"

typedef enum MessageKind {
    MESSAGE_END,
    MESSAGE_BUILD, /* followed by JSON: the recipe, the device, and what was learnt of the data */
    MESSAGE_CONFIGURE,      /* followed by the recipe as it now stands */
    MESSAGE_RESTORE,        /* followed by the weights and the moments */
    MESSAGE_GATHER_WEIGHTS, /* this and the next are for a sharded optimizer */
    MESSAGE_GATHER_STATE,
    MESSAGE_GRADIENT,
    MESSAGE_APPLY,
    MESSAGE_VALIDATE,
    MESSAGE_TEST,
    MESSAGE_SCORE_FOLD,
} MessageKind;

typedef struct RankMessage {
    MessageKind kind;
    size_t text_bytes;
    int64_t step; /* finished updates; for MESSAGE_APPLY, Adam's count */
    double gradient_scale, rates[GROUP_LIMIT], idle[GROUP_LIMIT];
    bool measures;       /* whether to measure how far each layer moves */
    PlanPosition origin; /* with MESSAGE_CONFIGURE */
} RankMessage;

/* What all ranks do after MESSAGE_BUILD, MESSAGE_RESTORE, and either kind of gather. */
bool messages_finish_build(Learner *learner, Error *error);
bool messages_broadcast_state(Updater *updater, Error *error);
bool messages_gather(Updater *updater, MessageKind kind, Error *error);

/* The rows that MESSAGE_VALIDATE, MESSAGE_TEST or MESSAGE_SCORE_FOLD evaluates. */
static inline const Split *messages_split(const Source *source, MessageKind kind)
{
    return kind == MESSAGE_TEST         ? &source->test
           : kind == MESSAGE_SCORE_FOLD ? &source->fold
                                        : &source->valid;
}

#endif
