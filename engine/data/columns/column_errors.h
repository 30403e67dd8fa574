/* Gathers the errors of all the unreadable columns of a file into one, so that the user can fix
 * them together. */
#ifndef STOKER_DATA_COLUMNS_COLUMN_ERRORS_H
#define STOKER_DATA_COLUMNS_COLUMN_ERRORS_H

#include "engine/base/text.h"

/* Start from {0}. */
typedef struct ColumnErrors {
    Error first;
    size_t count;
    /* of the later errors: in full, and in brief */
    char causes[sizeof(Error)], names[sizeof(Error)];
} ColumnErrors;

/* Adds the error of a column of the file `path`. Returns false if the input is not at fault, as
 * when memory runs out, since there is then no point in going on. */
bool column_errors_add(ColumnErrors *errors, const char *path, const char *column,
                       const Error *error);
/* Returns true if there were no errors. Otherwise sets the combined error. */
bool column_errors_conclude(const ColumnErrors *errors, Error *error);

#endif
