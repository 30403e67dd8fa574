/* A script's part in the policy for non-finite values, which is in engine/run/host/nonfinite.h. */
#ifndef STOKER_SCRIPT_STEER_DIVERGENCE_H
#define STOKER_SCRIPT_STEER_DIVERGENCE_H

#include "engine/base/json.h"
#include "engine/base/text.h"

typedef struct Script Script;

typedef struct Divergence {
    char text[200]; /* what happened; "" once it has been handled */
    bool is_late;   /* it was heard of after the update, so no rank waits for an answer */
    bool was_held;  /* in that case: the GPU has kept it from the weights all the same */
    bool goes_on;   /* the latest update was not finite */
    int64_t step;   /* the first update of the latest stretch of such updates */
    int64_t skipped_step, skipped_in_a_row;
    Label origin; /* the module and the line that made the value of update `origin_step` */
    int64_t origin_step;
} Divergence;

/* Takes the agent's message `origin`, which comes before it asks what to do. */
void script_hear_origin(Script *script, const json_t *record);
/* Takes that question. `what` is "loss" or "gradient", and `layer` is the first whose gradient
 * shows it. */
void script_hear_nonfinite(Script *script, const char *what, const char *layer);

/* Takes each update's report, for the values that an agent could not ask about in time. */
void script_check_finite(Script *script, const json_t *update);

/* During a barrier: follows the policy for the divergence that has a text. */
void script_handle_divergence(Script *script);
/* These two are the policy's steps, as RunControls describes them. `worker` is a Script. */
bool script_retry_at_half_rate(void *worker, Error *error);
void script_abort(void *worker);

#endif
