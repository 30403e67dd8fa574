/* What a run keeps of each of its nodes, in nodes/N: its command.json, its output.log and its hash
 * seed. The process that serves a node locks that folder. Number 0 is the host's, and has only a
 * lock. */
#ifndef STOKER_SRC_NODES_RECORD_H
#define STOKER_SRC_NODES_RECORD_H

#include "engine/script/process/invocation.h"

/* Start from {0}. */
typedef struct NodeRecord {
    int number;
    Path folder; /* "" until a record has been claimed */
} NodeRecord;

/* Makes a record, or takes over the one with that number. With PLACE_ANY_NODE it takes the first
 * number that no process has. The lock lasts as long as this process. */
bool record_make(NodeRecord *record, const char *run, int number, const Invocation *invocation,
                 Error *error);
/* For `stoker resume`: claims the record that this machine should serve. Returns false if it should
 * host the run instead. */
bool record_claim(NodeRecord *record, const char *run);

#endif
