/* The files of one Parquet table: a single file, or a folder as Spark, Polars and Arrow write it.
 * The table includes subfolders named COLUMN=VALUE, which are Hive's partitions. */
#ifndef STOKER_DATA_SHEET_PARQUET_PARTS_H
#define STOKER_DATA_SHEET_PARQUET_PARTS_H

#include "engine/base/dictionary.h"

#define PARQUET_MARK "PAR1"

/* Start from {0}. */
typedef struct Parts {
    Dictionary paths;     /* in the order of their names, with numbers in numeric order */
    size_t others;        /* how many files are not parts, not counting _SUCCESS and its like */
    uint64_t size, stamp; /* for all the parts together, as in FileStream */
} Parts;

/* Free the paths even on failure. A folder with no parts is an error. */
bool parts_find(Parts *parts, const char *folder, Error *error);

#endif
