/* Data parallelism: how the ranks split a micro-batch, and all-reduce its gradient. */
#ifndef STOKER_LEARNER_DATA_PARALLEL_H
#define STOKER_LEARNER_DATA_PARALLEL_H

#include "engine/data/batch.h"
#include "engine/distributed/ranks.h"
#include "engine/nn/parameters.h"
#include "engine/nn/tape.h"
#include "engine/optim/sharding.h"

/* Returns this rank's part of `rows`, which may be empty. Text is divided by token count. */
Range data_parallel_rows(const Ranks *ranks, const Batch *batch, Range rows);

/*
 * The backward pass of an update's last micro-batch. As layers finish, it starts the all-reduce of
 * their gradients, a bucket at a time. With a sharded optimizer, this is a reduce-scatter. Sparse
 * tables are left out.
 */
void data_parallel_backward(Tape *tape, const Parameters *parameters, const Sharding *sharding);

#endif
