#include "engine/data/columns/column_errors.h"

bool column_errors_add(ColumnErrors *errors, const char *path, const char *column,
                       const Error *error)
{
    if (!errors->count++) {
        errors->first = *error;
        return error->kind == ERROR_INPUT;
    }
    /* A message starts with the file and any line, and its advice follows a semicolon. */
    const char *cause =
        error->message + (text_starts_with(error->message, path) ? strlen(path) : 0);
    const char *advice = strstr(cause, "; ");
    int length = (int)(advice ? (size_t)(advice - cause) : strlen(cause)) - 1;
    text_append(errors->causes, sizeof errors->causes, "%s%s%.*s", *errors->causes ? "; " : "",
                *cause == ':' && cause[1] != ' ' ? "line " : "it ", length, cause + 1);
    text_append(errors->names, sizeof errors->names, "%s\"%s\"", *errors->names ? ", " : "",
                text_excerpt(column).text);
    return error->kind == ERROR_INPUT;
}

bool column_errors_conclude(const ColumnErrors *errors, Error *error)
{
    enum { HEADING_BYTES = 64 };
    if (!errors->count)
        return true;
    *error = errors->first;
    size_t more = errors->count - 1;
    bool fits =
        strlen(error->message) + HEADING_BYTES + strlen(errors->causes) < sizeof error->message;
    if (more)
        text_append(error->message, sizeof error->message, ". %zu more column%s cannot be read: %s",
                    more, text_plural(more), fits ? errors->causes : errors->names);
    return false;
}
