/* Training on several ranks. Rank 0 is the run: it alone has the loop, the commands and the files.
 * The others hold copies of the model and do as they are told, so a pause or a checkpoint is only a
 * time with no orders. For a lone process, all of this does nothing. */
#ifndef STOKER_TRAIN_RANKS_LEADER_H
#define STOKER_TRAIN_RANKS_LEADER_H

#include "engine/train/trainer.h"

typedef enum OrderKind {
    ORDER_END,
    ORDER_BUILD,     /* followed by JSON: the recipe, the device, and what was learnt of the data */
    ORDER_CONFIGURE, /* followed by the recipe as it now stands */
    ORDER_RESTORE,   /* followed by the weights and the moments */
    ORDER_DIFFERENTIATE,
    ORDER_MOVE,
    ORDER_VALIDATE,
    ORDER_TEST,
} OrderKind;

typedef struct Order {
    OrderKind kind;
    size_t text_bytes;
    int64_t step; /* finished updates; for a move, Adam's count */
    double gradient_scale, rates[GROUP_LIMIT], idle[GROUP_LIMIT];
} Order;

/* orders.c, on rank 0 */

/* Has the others load the same data and build the same model, and waits for them. */
bool orders_enlist(Trainer *trainer, Error *error);
/* First brings their recipe and weights up to date. */
bool orders_give(Trainer *trainer, Order order, Error *error);
void orders_dismiss(Ranks *ranks);

/* On all ranks: what follows an order to build, and one to restore. */
bool orders_assemble(Trainer *trainer, Error *error);
bool orders_copy_state(Trainer *trainer, Error *error);

/* follower.c: the life of any other rank. False if the team has broken. */
bool follower_serve(Ranks *ranks, Error *error);

#endif
