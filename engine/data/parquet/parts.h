/* The files that make one Parquet table: a file alone, or those of a folder as Spark, Polars and
 * Arrow write it. Subfolders named COLUMN=VALUE, Hive's partitions, belong to it. */
#ifndef STOKER_DATA_PARQUET_PARTS_H
#define STOKER_DATA_PARQUET_PARTS_H

#include "engine/base/dictionary.h"

#define PARQUET_MARK "PAR1"

/* Start from {0}. */
typedef struct Parts {
    Dictionary paths;     /* in the order of their names, with numbers in numeric order */
    size_t others;        /* files that are no parts, besides the writers' own, such as _SUCCESS */
    uint64_t size, stamp; /* of all, as in FileStream */
} Parts;

/* Free the paths even on failure. A folder with no parts is an error. */
bool parts_find(Parts *parts, const char *folder, Error *error);

#endif
