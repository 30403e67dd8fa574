/* A run's whole loss curve in a few numbers, for the sparkline in the list of runs. */
#ifndef STOKER_RUN_SPARK_H
#define STOKER_RUN_SPARK_H

#include "engine/run/status.h"

/* Start from {.width = 1}. */
typedef struct Spark {
    double sums[SPARK_POINTS]; /* each is the sum of `width` losses */
    int64_t width;
} Spark;

/* Adds a loss. `count` is how many were added before it. */
void spark_add(Spark *spark, int64_t count, double loss);
/* Writes the means to the status. `count` is how many losses have been added. */
void spark_show(const Spark *spark, int64_t count, RunStatus *status);

#endif
