/* A workbook stores dates, times and durations as counts of days. Only the number format in a
 * cell's style tells them from other numbers. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_STYLES_H
#define STOKER_DATA_SHEET_WORKBOOK_STYLES_H

#include "engine/base/text.h"
#include "engine/data/sheet/workbook/xml.h"

/* Start from {0}. */
typedef struct Styles {
    Buffer meanings;       /* a byte for each style */
    bool counts_from_1904; /* as Excel for the Mac once did */
} Styles;

bool styles_read(Styles *styles, Package *package, const char *member, Error *error);
/* Spells a value as its style means it: as a number with all its digits, or as in 2024-03-01,
 * 2024-03-01 08:30:00, 08:30:00 or 1.5 days. */
Label styles_spell(const Styles *styles, size_t style, double value);
bool styles_is_percent(const Styles *styles, size_t style);
/* Turns a number from styles_spell, such as "0.125", into a percentage, such as "12.5%". */
Label styles_spell_percent(const char *number);

#endif
