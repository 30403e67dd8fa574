/* Finds swallowed rows. A stray quote, and another one lower in its column, make one quoted cell of
 * all the rows between them. */
#ifndef STOKER_DATA_SHEET_STRAY_QUOTES_H
#define STOKER_DATA_SHEET_STRAY_QUOTES_H

#include "engine/data/sheet/records.h"

/* Lists the cells that may hold rows among the odd lines, and sets records->swallowing_line. */
void swallowed_note(Records *records);
/* Whether the lines of a quoted cell in that column have exactly the separators that rows would. */
bool swallowed_has_shape(const char *cell, size_t length, size_t column, size_t width,
                         char separator);
/* Reports a cell that swallows rows, and returns false. */
bool swallowed_refuse(const char *path, size_t line, Error *error);

#endif
