/* MPI, as a module. Only `start` and `finish` block. Only one thread may call at a time. */
#ifndef STOKER_DISTRIBUTED_MPI_MODULE_H
#define STOKER_DISTRIBUTED_MPI_MODULE_H

#include "engine/base/module.h"

typedef enum Collective {
    COLLECTIVE_SUM,       /* an all-reduce sum of floats */
    COLLECTIVE_MERGE,     /* an all-reduce by bitwise or */
    COLLECTIVE_BROADCAST, /* from the root */
    COLLECTIVE_REDUCE,    /* a sum that only the root gets */
    COLLECTIVE_GATHER,    /* point to point: from the root, which is not rank 0, to rank 0 */
    COLLECTIVE_SCATTER,   /* point to point: from rank 0 to the root */
} Collective;

enum { MESSAGE_BYTES = 1000 };

/* The functions that return bool return false if MPI has failed. */
typedef struct MpiModule {
    ModuleHead head;
    bool (*start)(int *rank, int *size);
    /*
     * Starts a collective, in place. `bytes` is a multiple of four. Every rank must post the same
     * collectives in the same order.
     */
    bool (*post)(Collective collective, void *memory, size_t bytes, int root);
    bool (*test)(bool *all_done);
    /*
     * Sends a short message, independently of the collectives. `text` must never change afterwards.
     */
    void (*send)(int to, const char *text);
    /* Returns the sender's rank, or -1 if no message is waiting. */
    int (*receive)(char text[MESSAGE_BYTES]);
    void (*finish)(void);
    void (*abort)(int status);
} MpiModule;

#endif
