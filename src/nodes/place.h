/* In a job on several machines, every machine has a `stoker run`. One of them hosts the run, and
 * the others are its nodes. This tells which is which, from the launcher's flags and the
 * environment. */
#ifndef STOKER_SRC_NODES_PLACE_H
#define STOKER_SRC_NODES_PLACE_H

#include "engine/recipe/recipe.h"

enum { PLACE_HOST = 0, PLACE_ANY_NODE = -1 };

/* Returns PLACE_HOST, a node's number, or PLACE_ANY_NODE if the launcher has not numbered them. */
int place_of_command(TextList command);
/* The same for a command that has not been chosen yet: this Slurm task's number, or PLACE_HOST. */
int place_of_task(void);

#endif
