/* The runs that need another run's files:
 *
 *   - a LoRA run needs its base for as long as it exists;
 *   - any other run needs the weights that it starts from until it has saved its own;
 *   - a fork or a replay needs its origin until it has begun, and the origin's copy of any data
 *     that was piped in for as long as it exists;
 *   - a sweep or a script that is live, or can be resumed, needs every file that its plan or
 *     command names;
 *   - a live sweep needs its trials. */
#ifndef STOKER_RUN_LIST_DEPENDENTS_H
#define STOKER_RUN_LIST_DEPENDENTS_H

#include "engine/run/contents.h"

/* Fails, and names the dependent run, if another run needs that part of any of `runs`. Their paths
 * are absolute. Runs that are deleted whole and together may depend on each other. */
bool dependents_check(const Dictionary *runs, RunPart part, Error *error);

#endif
