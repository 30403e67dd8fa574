/* The curves of a script's own metrics, which recorder.c and printed/points.c both add to. */
#ifndef STOKER_SCRIPT_RECORD_CURVES_H
#define STOKER_SCRIPT_RECORD_CURVES_H

#include "engine/script/record/recorder.h"

/* Returns the curve with this tag, adding it if it is new. Returns NULL if there is no room for it.
 * The pointer is valid until a curve is added. */
Recorded *curves_get(Recorder *recorder, const char *tag);
/* Returns NULL if no curve has that tag. */
Recorded *curves_find(const Recorder *recorder, const char *tag);
/* Writes a point to the run's events and status, unless the curve is being flooded. */
void curves_add_point(Recorder *recorder, Recorded *curve, int64_t step, double value);
/* Makes a value the run's latest training loss. */
void curves_add_loss(Recorder *recorder, double loss);

#endif
