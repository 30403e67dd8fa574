/* Lengths of time, in their usual spellings. */
#ifndef STOKER_DATA_VALUES_DURATION_H
#define STOKER_DATA_VALUES_DURATION_H

#include <stdbool.h>

/* The length in seconds of a unit such as "days" or "min". Returns 0 for other units, and for
 * "m". */
double duration_unit(const char *unit);

/* Parses 1:02:03, 435 days, 1h 30m, "2 days, 3:04:05", PT1H30M, or 1:30 PM as the time since
 * midnight. `value` is in units of `unit` seconds. 12:30 is minutes and seconds if the unit is a
 * second, and otherwise hours and minutes. */
bool duration_parse(const char *cell, double unit, double *value);

#endif
