/* A date's weekday, month and hour, in UTC, as one-hot inputs. */
#ifndef STOKER_DATA_COLUMNS_CALENDAR_H
#define STOKER_DATA_COLUMNS_CALENDAR_H

#include <stdint.h>

#include "engine/base/json.h"
#include "engine/formats/onnx.h"

typedef enum CalendarPart {
    CALENDAR_WEEKDAY,
    CALENDAR_MONTH,
    CALENDAR_HOUR,
    CALENDAR_PARTS
} CalendarPart;
extern const char *const calendar_part_names[CALENDAR_PARTS];

/* For each part, a bit for each value that training saw. Start from {0}. */
typedef struct Calendar {
    uint32_t seen[CALENDAR_PARTS];
} Calendar;

/* Splits days since 1970 into parts, which count from 0: Monday, January, midnight. */
void calendar_split(double days, int parts[CALENDAR_PARTS]);
void calendar_add(Calendar *calendar, double days);

/* How many inputs a part has. It has none if it never varied in training. */
static inline size_t calendar_width(const Calendar *calendar, CalendarPart part)
{
    size_t count = (size_t)__builtin_popcount(calendar->seen[part]);
    return count > 1 ? count : 0;
}

/* The place of a part's value among its inputs, or -1. */
static inline int calendar_code(const Calendar *calendar, CalendarPart part, int value)
{
    uint32_t bit = 1U << value;
    return calendar->seen[part] & bit ? __builtin_popcount(calendar->seen[part] & (bit - 1)) : -1;
}

/* The one-hot inputs of all parts, or NULL if there are none. `days` is a tensor of doubles. */
OnnxValue calendar_to_onnx(const Calendar *calendar, Onnx *onnx, OnnxValue days);

/* Stores the values of each part that is used, as the member "calendar" of the object. */
void calendar_to_json(const Calendar *calendar, json_t *object);
void calendar_from_json(Calendar *calendar, const json_t *object);

#endif
