/* An open file, pipe or folder that holds a table. Its first bytes tell its format. */
#ifndef STOKER_DATA_SHEET_TABLE_FILE_H
#define STOKER_DATA_SHEET_TABLE_FILE_H

#include "engine/base/file.h"
#include "engine/data/sheet/sheet.h"

/* Parquet files and workbooks are "typed": they hold values, not text to be split. Both are read
 * starting from their ends, so one that is piped or gzipped is first copied to a nameless file in
 * the cache. */
typedef struct TableFile {
    SheetFormat format; /* SHEET_PARQUET or SHEET_WORKBOOK; SHEET_DELIMITED for all text */
    FileStream stream;  /* at the file's start; a folder has only the path, size and stamp */
    Path place;         /* where this process and its children can open a typed file */
    File copy;
    size_t parts, others; /* a folder's numbers of parts and of other files: see Parts */
} TableFile;

/* Close it even on failure. The path is borrowed. */
bool table_file_open(TableFile *file, const char *path, Error *error);
/* Like sheet_read, for a file that is already open. */
bool table_file_read(TableFile *file, Sheet *sheet, const SheetOptions *options, Error *error);
void table_file_close(TableFile *file);

#endif
