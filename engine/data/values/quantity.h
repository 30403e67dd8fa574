/* A number with its currency and unit: ₹1,02,500, 1250.5 kg, $10.1 M. */
#ifndef STOKER_DATA_VALUES_QUANTITY_H
#define STOKER_DATA_VALUES_QUANTITY_H

#include "engine/base/text.h"

typedef struct Unit {
    char name[24];
} Unit;

/* The unit of a column whose cells mix 950, 1.2K and 3M. Each such cell is multiplied out. */
#define UNIT_MULTIPLIED "K, M, B"

typedef struct Quantity {
    double value;
    Unit currency, unit; /* "" for none */
} Quantity;

/* Parses all that cell_number does, and also any currency, Indian groups of two digits, and a
 * unit. */
bool quantity_parse(const char *cell, char decimal, Quantity *quantity);
/* The same for a number with no unit. */
bool quantity_parse_plain(const char *cell, char decimal, double *value);
/* Whether the cell is inf in any spelling, or a number too large to compute with. */
bool quantity_is_infinite(const char *cell);

/* Whether two spellings may be of one currency, as $ and USD are. "" agrees with any. */
bool currencies_agree(const char *a, const char *b);

/* 1000 for "K", and so on; 0 for a unit that is no multiplier. */
double unit_multiplier(const char *unit);
/* Converts a quantity to a column's unit. Returns false if its own unit is incompatible. */
bool quantity_in_unit(const Quantity *quantity, const char *unit, double *value);

#endif
