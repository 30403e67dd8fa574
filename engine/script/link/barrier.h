/* Calling, holding and closing barriers. At a barrier, all ranks wait for the host between the same
 * two updates. */
#ifndef STOKER_SCRIPT_LINK_BARRIER_H
#define STOKER_SCRIPT_LINK_BARRIER_H

#include "engine/run/control/rates.h"

typedef struct Script Script;

#define GATHERING_SECONDS 60.0 /* for all ranks to say hello */

typedef struct Barrier {
    bool asked, open;
    bool mid_update; /* there is a gradient that the optimizer has not applied yet */
    bool skips;      /* that gradient is to be dropped */
    Rates rates;     /* each group's scheduled rate */
} Barrier;

/* In an offer, one rank waits alone so that the host can save its weights. This says why. */
typedef enum Offer {
    OFFER_NONE,
    OFFER_VALIDATED, /* the script seems to have validated, so these may be its best weights */
    OFFER_REPLACED,  /* it is about to replace the weights that it has validated */
    OFFER_LAST,      /* its training has ended, or has failed */
} Offer;

/* One turn of steering. It does the work of an open barrier, answers an offer, asks for a barrier
 * if one is needed, and checks the deadlines. */
void script_steer(Script *script);
/* For a command that restarts the script: waits until all ranks are at a barrier, and greets them
 * if they are new. It takes no commands but stops. Returns false if the script has ended instead.
 */
bool script_await_barrier(Script *script);
/* Lets the ranks go on, to a barrier at step `next`. INT64_MAX is for none. */
void script_release_barrier(Script *script, int64_t next);

#endif
