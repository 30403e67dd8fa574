/* What the program parquet-reader writes to Stoker: the facts, the names, the rows, and then the
 * end or a failure.
 *
 * DuckDB runs in a process of its own because conda-forge builds it against a newer C++ library
 * than Debian's, which oneDNN has already loaded into Stoker. */
#ifndef STOKER_DATA_SHEET_PARQUET_MESSAGES_H
#define STOKER_DATA_SHEET_PARQUET_MESSAGES_H

#include <stdint.h>

typedef enum MessageKind {
    MESSAGE_FACTS = 1, /* JSON: the first part's "rows", and its "classes" as in Selection */
    MESSAGE_NAMES,     /* this and MESSAGE_ROW hold cells end to end, each with its NUL */
    MESSAGE_ROW,
    MESSAGE_END,
    MESSAGE_FAILURE, /* this and MESSAGE_NO_LIBRARY hold the reason */
    MESSAGE_NO_LIBRARY
} MessageKind;

/* The start of every message. The body follows, and is `bytes` long. */
typedef struct MessageHead {
    uint32_t kind, cells;
    uint64_t bytes;
} MessageHead;

#endif
