/* Choosing the rows of a sheet to validate on: at random, by group, or by time. */
#ifndef STOKER_DATA_TABLE_VALIDATION_ROWS_H
#define STOKER_DATA_TABLE_VALIDATION_ROWS_H

#include "engine/data/hold_out.h"
#include "engine/data/table/sheet_source.h"

/* Fills `training` with a flag for each of the sheet's rows. Fills `held` with a flag for each row
 * that has a target. */
bool validation_rows_choose(Source *source, const Sheet *sheet, InputTest is_input,
                            const double *targets, bool *training, HeldRows *held, Error *error);

#endif
