/* Which of its checks the agent has made, and the end of a script under `stoker check`.
 *
 *     {"checks": {"no-step": "", "sees-ahead": "the model is compiled"}}
 *                          for each id, why it has not been checked, or ""
 *                          Later messages add to these, or replace them.
 *     {"baseline": 2.3}    the loss of a model that ignores its inputs
 *     {"hurried": true}    the script's loops have been cut, so an exception may be our doing
 *     {"checked": true}    all is seen, and the script is to be killed */
#ifndef STOKER_SCRIPT_RECORD_CHECKS_H
#define STOKER_SCRIPT_RECORD_CHECKS_H

#include "engine/base/json.h"

typedef struct Script Script;

/* Start from {0}. */
typedef struct Checking {
    bool is_hurried;
    double hurried_at; /* when it first was, or 0 */
} Checking;

/* Takes any of those messages. */
void checks_hear(Script *script, const json_t *message);
/* Call this often. It ends a check whose script goes on although its loops have been cut. */
void checks_watch(Script *script);

#endif
