/* Numbers to and from text. All of it assumes the "C" numeric locale, which Stoker never leaves. */
#ifndef STOKER_BASE_NUMBER_H
#define STOKER_BASE_NUMBER_H

#include "engine/base/text.h"

/* Parses all of `text` as a finite decimal number. Hexadecimal, "inf" and "nan" are refused. */
bool number_parse(const char *text, double *value);
/* A fast path that accepts only up to 15 digits, a minus sign and the `decimal` mark. */
bool number_parse_short(const char *text, char decimal, double *value);
/* Parses an integer, which may be written as 1e6. */
bool number_parse_integer(const char *text, int64_t *value);

/* The fewest digits that read back as the same double, or the same float. */
Label number_exact(double value);
Label number_exact_float(float value);

/* Formats for display. */
Label number_brief(double value);      /* 0.2813, 48213, 2.10e-05, n/a */
Label number_logged(double value);     /* like number_brief, but NaN shows as "NaN" */
Label number_rate(double value);       /* 1.25e-03 */
Label number_count(double count);      /* 312, 48.2k, 22.7M */
Label number_bytes(double bytes);      /* 640 MB */
Label number_duration(double seconds); /* 1:42, 2:03:09 */
Label number_age(double seconds);      /* 6 s, 12 min, 3 h, 40 d */

#endif
