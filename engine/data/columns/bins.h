/* The piecewise-linear encoding of a number. The number's range is cut into bins at quantiles. Each
 * bin is an input that rises from 0 to 1 across the bin, minus its mean over the training rows. */
#ifndef STOKER_DATA_COLUMNS_BINS_H
#define STOKER_DATA_COLUMNS_BINS_H

#include "engine/base/json.h"

/* Start from {0}. */
typedef struct Bins {
    size_t count;
    float *edges;            /* [count + 1], rising */
    float *slopes, *centres; /* [count] */
} Bins;

/* Places up to `most` bins, and sorts the sample. Two distinct values get no bins. */
bool bins_fit(Bins *bins, double *sample, size_t count, size_t most, Error *error);
void bins_expand(const Bins *bins, float value, float *features);
void bins_free(Bins *bins);

/* Stores the bins as the members "edges" and "centres" of the object. */
void bins_to_json(const Bins *bins, json_t *object);
bool bins_from_json(Bins *bins, const json_t *object);

#endif
