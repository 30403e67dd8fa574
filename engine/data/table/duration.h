/* Lengths of time, in their usual spellings. */
#ifndef STOKER_DATA_TABLE_DURATION_H
#define STOKER_DATA_TABLE_DURATION_H

#include <stdbool.h>

/* The seconds in "days", "min" and their like; 0 for any other unit, and for "m". */
double duration_unit(const char *unit);

/* 1:02:03, 435 days, 1h 30m, "2 days, 3:04:05", PT1H30M, or 1:30 PM for the time since midnight.
 * The value is in units of that many seconds. 12:30 is minutes and seconds if the unit is a second,
 * and otherwise hours and minutes. */
bool duration_parse(const char *cell, double unit, double *value);

#endif
