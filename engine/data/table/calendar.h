/* A date's weekday, month and hour, in UTC, as one-hot inputs. */
#ifndef STOKER_DATA_TABLE_CALENDAR_H
#define STOKER_DATA_TABLE_CALENDAR_H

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

/* From 0: Monday, January, midnight. `days` are since 1970. */
void calendar_split(double days, int parts[CALENDAR_PARTS]);
void calendar_add(Calendar *calendar, double days);

/* A part's inputs: none, if it never varied. */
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

/* The one-hot inputs of all parts, for days that are doubles; or NULL. */
OnnxValue calendar_to_onnx(const Calendar *calendar, Onnx *onnx, OnnxValue days);

/* As "calendar" of the object: the values of each part that is used. */
void calendar_to_json(const Calendar *calendar, json_t *object);
void calendar_from_json(Calendar *calendar, const json_t *object);

#endif
