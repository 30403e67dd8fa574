/* Choosing the rows of a sheet to validate on: at random, by group, or by time. */
#ifndef STOKER_DATA_TABLE_HOLDING_H
#define STOKER_DATA_TABLE_HOLDING_H

#include "engine/data/table/reading.h"

/* Fills `training` for the sheet's rows. Returns, to free(), which of those with a target are held
 * out. */
bool *holding_choose(Source *source, const Sheet *sheet, InputTest is_input, const double *targets,
                     bool *training, Error *error);

#endif
