/* Serving a node: a machine of a script's job that does not host the run (see place.h).
 *
 * This process starts the machine's command, and its agents then find the host by themselves (the
 * agent's distributed/joining.py). If it sees the run's folder, it starts the command again
 * whenever the host starts its own (engine/script/rerun/launch.h).
 *
 * It talks with its agents through a temporary folder, which $STOKER_NODE names:
 *     joined    from an agent: the `run`, its `machine`, and whether this one `sees_folder`
 *     stopped   from an agent: the host has told the rank to end
 *     leave     to the agents: a link whose text is a signal, for which the run is to stop */
#ifndef STOKER_SRC_NODES_NODE_H
#define STOKER_SRC_NODES_NODE_H

#include "src/nodes/record.h"
#include "src/options.h"

/* For `stoker run` and `stoker check`. `number` is from place_of_command. */
bool node_run(int number, bool checks, const Options *options, Error *error);
/* For `stoker resume`, with the record from record_claim. */
bool node_resume(const char *run, const NodeRecord *record, const Options *options, Error *error);

#endif
