#include "engine/run/spark.h"

void spark_add(Spark *spark, int64_t count, double loss)
{
    while (count >= spark->width * SPARK_POINTS) {
        double *sums = spark->sums;
        for (size_t i = 0; i < SPARK_POINTS; i++)
            sums[i] = 2 * i < SPARK_POINTS ? sums[2 * i] + sums[2 * i + 1] : 0;
        spark->width *= 2;
    }
    spark->sums[count / spark->width] += loss;
}

void spark_show(const Spark *spark, int64_t count, RunStatus *status)
{
    size_t at = 0;
    for (int64_t left = count; left > 0 && at < SPARK_POINTS; left -= spark->width, at++)
        status->spark[at] = spark->sums[at] / (double)MIN(left, spark->width);
    status->spark_count = at;
}
