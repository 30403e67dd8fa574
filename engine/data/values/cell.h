/* What the text of one cell means. */
#ifndef STOKER_DATA_VALUES_CELL_H
#define STOKER_DATA_VALUES_CELL_H

#include "engine/base/text.h"

#define CELL_LARGEST_NUMBER 1e100 /* its square must still fit a double */

/* The words for a missing cell, in any letter case: empty, ?, NA, null and so on. NULL ends the
 * list. */
extern const char *const cell_missing_words[];
bool cell_is_missing(const char *cell);
/* Also accepts the words that mean "no value" only among numbers, such as a dash. */
bool cell_is_missing_number(const char *cell);

/* Parses a number whose decimal mark is '.' or ','. Thousands marks, a currency sign and a percent
 * sign are ignored. Accountants' negatives, (5) and 5-, are understood. */
bool cell_number(const char *cell, char decimal, double *value);

/* The canonical spelling of a label or category: "1.0" gives "1". The result is `cell` or
 * `spare->text`. */
const char *cell_category(const char *cell, char decimal, Label *spare);

/* Returns the cell in lower case and in Unicode's NFKC form. A single letter is left alone, since
 * its case may matter, and so is a cell that is too long for `spare`. */
const char *cell_folded(const char *cell, Label *spare);

/* Whether two column names differ at most in letter case and in the spaces within. */
bool cell_names_match(const char *a, const char *b);

#endif
