/* The column of a table that a model predicts. */
#ifndef STOKER_DATA_TABLE_TARGET_H
#define STOKER_DATA_TABLE_TARGET_H

#include "engine/data/columns/column.h"
#include "engine/data/source.h"

/* Compares pointers to labels, for qsort. Numbers come first, by value, and then words,
 * alphabetically. */
int target_compare_labels(const void *left, const void *right);

/* Decides between classification and regression, and finds the class labels. A stored run keeps its
 * own. `can_force` is whether messages may suggest data.numeric. */
bool target_infer_task(Source *source, const ColumnCells *column, bool can_force, Error *error);

/* Returns each row's class or number, to free(). A row that cannot be used gets NaN, and is
 * reported. */
double *target_read(Source *source, const ColumnCells *column, Error *error);

/* Computes the mean and deviation of a regression target over the rows that `training` marks. */
void target_fit(Source *source, const double *values, const bool *training, size_t rows);

/* If the target is constant, the user gets this warning, and the model gets a second class that
 * never occurs. */
#define CONSTANT_TARGET "%s: the target \"%s\" is constant, always %s, so there is nothing to learn"
const char *target_other_label(const char *label);

#endif
