/* A run's whole loss curve in a few numbers, for the sparkline in the list of runs. */
#ifndef STOKER_RUN_SPARK_H
#define STOKER_RUN_SPARK_H

#include "engine/run/status.h"

/* Start from {.width = 1}. */
typedef struct Spark {
    double sums[SPARK_POINTS]; /* over `width` losses each */
    int64_t width;
} Spark;

/* Adds the loss that follows `count` others. */
void spark_add(Spark *spark, int64_t count, double loss);
/* Sets the status's means, of `count` losses. */
void spark_show(const Spark *spark, int64_t count, RunStatus *status);

#endif
