/* An open file, pipe or folder that holds a table, its format told by its first bytes. */
#ifndef STOKER_DATA_TABLE_TABLE_FILE_H
#define STOKER_DATA_TABLE_TABLE_FILE_H

#include "engine/base/file.h"
#include "engine/data/table/sheet.h"

/* Parquet and workbooks are "typed": they hold values, not text to be cut. Both are read from their
 * ends, so one that is piped or gzipped is first copied to a nameless file in the cache. */
typedef struct TableFile {
    SheetForm form;    /* SHEET_PARQUET or SHEET_WORKBOOK; SHEET_DELIMITED for all text */
    FileStream stream; /* of text, at its start; a folder has only the path, size and stamp */
    Path place;        /* where this process and its children can open a typed file */
    File copy;
    size_t parts, others; /* of a folder: see Parts */
} TableFile;

/* Close it even on failure. The path is borrowed. */
bool table_file_open(TableFile *file, const char *path, Error *error);
/* sheet_read, once the file is open. */
bool table_file_read(TableFile *file, Sheet *sheet, const SheetOptions *options, Error *error);
void table_file_close(TableFile *file);

#endif
