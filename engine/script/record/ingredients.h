/* Records what a script's agent reports of its code, packages and resolved arguments, and says what
 * has changed when the script is resumed. See engine/run/provenance.h. */
#ifndef STOKER_SCRIPT_RECORD_INGREDIENTS_H
#define STOKER_SCRIPT_RECORD_INGREDIENTS_H

#include "engine/base/json.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct Ingredients {
    int number;    /* of the record that this start of the script writes, or 0 */
    bool is_known; /* an earlier start's record describes this start too */
    bool trains;   /* the latest report came from a process that trains */
} Ingredients;

void ingredients_hear(Script *script, const json_t *message);

#endif
