/* What the text of one cell means. */
#ifndef STOKER_DATA_TABLE_CELL_H
#define STOKER_DATA_TABLE_CELL_H

#include "engine/base/text.h"

#define CELL_LARGEST_NUMBER 1e100 /* its square must still fit a double */

/* Empty, ?, NA, null and their like, in any case. The list ends with a NULL. */
extern const char *const cell_missing_words[];
bool cell_is_missing(const char *cell);
/* Those, and what stands for "no value" only among numbers, such as a dash. */
bool cell_is_missing_number(const char *cell);

/* A number with that decimal mark, '.' or ','. It may have thousands marks, a currency sign or a
 * percent sign, which are passed over, and be negative as accountants write it: (5) or 5-. */
bool cell_number(const char *cell, char decimal, double *value);

/* One spelling for a label or category: "1.0" gives "1". The result is `cell` or `spare->text`. */
const char *cell_category(const char *cell, char decimal, Label *spare);

/* In lower case and Unicode's NFKC form, unless it is one letter, where case may be the point, or
 * too long for `spare`. */
const char *cell_folded(const char *cell, Label *spare);

/* Whether two column names differ at most in letter case and in the spaces within. */
bool cell_names_match(const char *a, const char *b);

#endif
