/*
 * LevelDB's table format, in which TensorFlow keeps a checkpoint's index. It has data blocks of
 * keys and values, an index block that points to them, and a footer that points to the index block.
 */
#ifndef STOKER_FORMATS_SORTED_TABLE_H
#define STOKER_FORMATS_SORTED_TABLE_H

#include "engine/base/file.h"
#include "engine/formats/cursor.h"

/* A key may contain NULs. The key and the value are valid only during the call. */
typedef bool (*TableVisitor)(void *context, const Buffer *key, Cursor value, Error *error);

bool sorted_table_recognize(const Mapping *mapping);
/* Visits every entry in order, after checking its block's CRC. */
bool sorted_table_walk(const char *path, TableVisitor visit, void *context, Error *error);

#endif
