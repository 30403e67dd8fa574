/* MPI, as a module. No call blocks but `start` and `finish`, and one thread calls at a time. */
#ifndef STOKER_DISTRIBUTED_MPI_MODULE_H
#define STOKER_DISTRIBUTED_MPI_MODULE_H

#include "engine/base/module.h"

typedef enum Collective {
    COLLECTIVE_SUM,       /* of floats */
    COLLECTIVE_MERGE,     /* a bitwise or */
    COLLECTIVE_BROADCAST, /* from the root */
    COLLECTIVE_REDUCE,    /* a sum that only the root gets */
    COLLECTIVE_HAND_IN,   /* from the root, which is not rank 0, to rank 0 */
    COLLECTIVE_HAND_OUT,  /* the other way */
} Collective;

enum { MESSAGE_BYTES = 1000 };

/* Those that return a truth return whether the library is still sound. */
typedef struct MpiModule {
    ModuleHead head;
    bool (*start)(int *rank, int *size);
    /* In place, over a multiple of four bytes. Every rank posts the same ones in the same order. */
    bool (*post)(Collective collective, void *memory, size_t bytes, int root);
    bool (*test)(bool *all_done);
    /* Short texts, apart from the collectives. One that is sent must never change. */
    void (*send)(int to, const char *text);
    /* The sender, or -1 when nothing has come. */
    int (*receive)(char text[MESSAGE_BYTES]);
    void (*finish)(void);
    void (*abort)(int status);
} MpiModule;

#endif
