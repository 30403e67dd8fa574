/* Choosing the century of a column's two-digit years. */
#ifndef STOKER_DATA_VALUES_CENTURY_H
#define STOKER_DATA_VALUES_CENTURY_H

#include "engine/base/dictionary.h"

/* Chooses the span of 100 years that keeps these dates together, with as much room before them as
 * after. Returns its first year, or 0 if no year has two digits. */
int century_choose(const Dictionary *dates, bool day_first);

#endif
