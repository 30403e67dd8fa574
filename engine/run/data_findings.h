/* The findings that a trainer knows as soon as it has read its data. */
#ifndef STOKER_RUN_DATA_FINDINGS_H
#define STOKER_RUN_DATA_FINDINGS_H

#include "engine/run/finding.h"

/* `columns` give the target away, and `ignored` is data.ignore with them added. `error_ratio` is
 * the error of predicting from them alone, divided by the baseline's error. */
Finding finding_of_label_leak(const char *columns, const char *ignored, double error_ratio);
/* `share` of the validation rows are also in training. `can_split` is whether
 * data.hold_out=distinct would fix that. */
Finding finding_of_split_overlap(double share, bool can_split);

#endif
