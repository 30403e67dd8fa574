/* Dates and times, in their usual spellings. */
#ifndef STOKER_DATA_VALUES_DATE_H
#define STOKER_DATA_VALUES_DATE_H

#include <stdbool.h>

enum { DATE_USUAL_FIRST_YEAR = 1969 };

/* Parses 2024-03-01, 2024/3/1, 1.3.24, 1 Mar 2024, 01-Mar-24 or March 1st, 2024, into days since
 * 1970. A weekday may come before the date, and a time and its zone after it.
 *
 * `day_first` matters only for dates such as 01/03/2024, where the year is last and the month is a
 * number. A two-digit year lies in the 100 years from `first_year` on. */
bool date_parse_since(const char *cell, bool day_first, int first_year, double *days);

/* The same, with POSIX's century for two-digit years. */
static inline bool date_parse(const char *cell, bool day_first, double *days)
{
    return date_parse_since(cell, day_first, DATE_USUAL_FIRST_YEAR, days);
}

#endif
