/* Activation checkpointing: a block of layers of which the tape keeps only the input and the
 * output. */
#ifndef STOKER_NN_RECOMPUTE_H
#define STOKER_NN_RECOMPUTE_H

#include "engine/nn/parameters.h"
#include "engine/nn/tape.h"

typedef struct Recomputed {
    Tensor *(*forward)(Tape *tape, const void *context, Tensor *x);
    const void *context;    /* must last as long as the pass */
    const Parameter *owner; /* any parameter of the block's layer */
    size_t rows;            /* of the output, which is as wide as the input */
} Recomputed;

/*
 * Gives the same bits as block.forward. In training, the backward pass calls block.forward again.
 */
Tensor *recompute_forward(Tape *tape, Recomputed block, Tensor *x);

#endif
