/* Runs DuckDB queries whose columns are all text. The library is loaded by name, and it neither
 * downloads nor loads anything further. Only parquet-reader uses this. */
#ifndef STOKER_DATA_SHEET_PARQUET_DUCKDB_H
#define STOKER_DATA_SHEET_PARQUET_DUCKDB_H

#include <stdint.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"

/* A duckdb_result. */
typedef struct QueryResult {
    void *hidden[6];
} QueryResult;

/* Start from {0}. */
typedef struct Query {
    void *statement, *chunk;
    QueryResult result;
    uint64_t row, rows; /* the current row within the chunk, and the chunk's number of rows */
} Query;

/* Loads the library, and opens the process's one database, which is empty. */
bool duckdb_start(const char *library, Error *error);

/* Close the query even on failure. Its rows are made as they are asked for. */
bool query_open(Query *query, const char *sql, Error *error);
/* Steps to the next row. Returns false at the end and on failure; `error->kind` tells which. */
bool query_next(Query *query, Error *error);
/* Returns a cell of the current row, with no NUL after it. SQL's NULL is an empty cell. */
const char *query_cell(const Query *query, size_t column, size_t *length);
void query_close(Query *query);

/* The types that need more than a cast to become text, by DuckDB's numbers for them. */
typedef enum TypeKind {
    TYPE_BOOLEAN = 1,
    TYPE_BIGINT = 5,
    TYPE_FLOAT = 10,
    TYPE_DOUBLE = 11,
    TYPE_LIST = 24,
    TYPE_STRUCT = 25,
    TYPE_MAP = 26,
    TYPE_ZONED_TIMESTAMP = 31,
    TYPE_ARRAY = 33
} TypeKind;

typedef struct Type Type;

size_t query_width(Query *query);
Type *query_type(Query *query, size_t column);
TypeKind type_kind(Type *type);
/* These two take a struct's type. type_member appends the member's name to `name`. */
size_t type_member_count(Type *type);
Type *type_member(Type *type, size_t member, Buffer *name);
void type_free(Type *type);

#endif
