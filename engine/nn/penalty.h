/* L2 penalties: half the sum of squares of some parameters, times a weight. */
#ifndef STOKER_NN_PENALTY_H
#define STOKER_NN_PENALTY_H

#include "engine/nn/parameters.h"

/* Both cover the embedding tables if `of_tables` is set, and otherwise all other parameters. */
double penalty_value(const Parameters *parameters, bool of_tables, double weight);
void penalty_add_gradient(const Parameters *parameters, bool of_tables, double weight);

#endif
