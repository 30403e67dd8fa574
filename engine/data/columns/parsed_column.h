/* A sheet's columns after one scan. A plain number is parsed at once. Any other cell is stored as
 * an index into the column's distinct texts. All later passes read this form. */
#ifndef STOKER_DATA_COLUMNS_PARSED_COLUMN_H
#define STOKER_DATA_COLUMNS_PARSED_COLUMN_H

#include <math.h>

#include "engine/data/sheet/sheet.h"
#include "engine/recipe/recipe.h"

/* Start from {0}, and set `wanted` and `as_texts`. */
typedef struct ParsedColumn {
    bool wanted, as_texts; /* as_texts: do not parse any cell as a number */
    double *slots;         /* [rows]: a number, or a NaN whose low bits are a text's index */
    Dictionary texts;
    double *meanings; /* [texts]: each text's value, which the caller fills */
} ParsedColumn;

/* Scans the wanted columns. `columns` has an entry for each of the sheet's columns. */
bool parsed_scan(ParsedColumn *columns, const Sheet *sheet, const DataSettings *settings,
                 Error *error);
/* Turns a column's plain numbers into texts. */
bool parsed_make_texts(ParsedColumn *parsed, const Sheet *sheet, size_t column, Error *error);
/* Turns only the cells that equal `number` into texts. */
bool parsed_make_texts_of(ParsedColumn *parsed, const Sheet *sheet, size_t column, double number,
                          Error *error);
/* Frees the array too. */
void parsed_free(ParsedColumn *columns, size_t count);

static inline uint64_t parsed_bits(const ParsedColumn *parsed, size_t row)
{
    uint64_t bits;
    memcpy(&bits, &parsed->slots[row], sizeof bits);
    return bits;
}

static inline bool parsed_is_text(const ParsedColumn *parsed, size_t row)
{
    return isnan(parsed->slots[row]);
}

static inline size_t parsed_text(const ParsedColumn *parsed, size_t row)
{
    return (uint32_t)parsed_bits(parsed, row);
}

static inline double parsed_value(const ParsedColumn *parsed, size_t row)
{
    return parsed_is_text(parsed, row) ? parsed->meanings[parsed_text(parsed, row)]
                                       : parsed->slots[row];
}

#endif
