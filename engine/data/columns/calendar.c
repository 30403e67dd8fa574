#include "engine/data/columns/calendar.h"

#include <math.h>

enum {
    DAY_SECONDS = 86400,
    DAYS_OF_400_YEARS = 146097,
    MARCH_OF_YEAR_0 = -719468,
    MOST_VALUES = 24
};

const char *const calendar_part_names[] = {"weekday", "month", "hour"};

/* Years that start in March have their leap day last, and months whose lengths repeat every 153
 * days. */
void calendar_split(double days, int parts[CALENDAR_PARTS])
{
    int64_t seconds = llround((days - MARCH_OF_YEAR_0) * DAY_SECONDS), day = seconds / DAY_SECONDS;
    int64_t of_century = (4 * day + 3) % DAYS_OF_400_YEARS / 4,
            of_year = (4 * of_century + 3) % 1461 / 4;
    parts[CALENDAR_WEEKDAY] = (int)((day + 2) % 7);
    parts[CALENDAR_MONTH] = (int)(((5 * of_year + 2) / 153 + 2) % 12);
    parts[CALENDAR_HOUR] = (int)(seconds / 3600 % 24);
}

void calendar_add(Calendar *calendar, double days)
{
    int parts[CALENDAR_PARTS];
    calendar_split(days, parts);
    for (CalendarPart part = 0; part < CALENDAR_PARTS; part++)
        calendar->seen[part] |= 1U << parts[part];
}

/* (x * times + plus) / over % modulus, in integers; a modulus of 0 is none. */
static OnnxValue arithmetic(Onnx *onnx, OnnxValue x, int64_t times, int64_t plus, int64_t over,
                            int64_t modulus)
{
    x = ONNX(onnx, "Add", ONNX(onnx, "Mul", x, onnx_integer(onnx, times)),
             onnx_integer(onnx, plus));
    x = ONNX(onnx, "Div", x, onnx_integer(onnx, over));
    return modulus ? ONNX(onnx, "Mod", x, onnx_integer(onnx, modulus)) : x;
}

OnnxValue calendar_to_onnx(const Calendar *calendar, Onnx *onnx, OnnxValue days)
{
    if (!calendar_width(calendar, CALENDAR_WEEKDAY) && !calendar_width(calendar, CALENDAR_MONTH) &&
        !calendar_width(calendar, CALENDAR_HOUR))
        return NULL;
    OnnxValue seconds =
        ONNX(onnx, "Mul", ONNX(onnx, "Sub", days, onnx_double(onnx, MARCH_OF_YEAR_0)),
             onnx_double(onnx, DAY_SECONDS));
    seconds = onnx_cast(onnx, ONNX(onnx, "Add", seconds, onnx_double(onnx, 0.5)), ONNX_INT64);
    OnnxValue day = arithmetic(onnx, seconds, 1, 0, DAY_SECONDS, 0);
    OnnxValue of_century =
        arithmetic(onnx, arithmetic(onnx, day, 4, 3, 1, DAYS_OF_400_YEARS), 1, 0, 4, 0);
    OnnxValue of_year = arithmetic(onnx, arithmetic(onnx, of_century, 4, 3, 1, 1461), 1, 0, 4, 0);
    OnnxValue parts[CALENDAR_PARTS] = {arithmetic(onnx, day, 1, 2, 1, 7),
                                       arithmetic(onnx, of_year, 5, 2 + 2 * 153, 153, 12),
                                       arithmetic(onnx, seconds, 1, 0, 3600, 24)};
    for (CalendarPart part = 0; part < CALENDAR_PARTS; part++) {
        int64_t values[MOST_VALUES];
        size_t count = 0;
        for (int value = 0; value < MOST_VALUES; value++)
            if (calendar_code(calendar, part, value) >= 0)
                values[count++] = value;
        parts[part] = count < 2 ? NULL
                                : onnx_cast(onnx,
                                            ONNX(onnx, "Equal", parts[part],
                                                 onnx_constant(onnx, ONNX_INT64, 0, count, values)),
                                            ONNX_FLOAT);
    }
    return onnx_join(onnx, parts, CALENDAR_PARTS);
}

void calendar_to_json(const Calendar *calendar, json_t *object)
{
    json_t *parts = json_object();
    for (CalendarPart part = 0; part < CALENDAR_PARTS; part++) {
        json_t *values = calendar_width(calendar, part) ? json_array() : NULL;
        for (int value = 0; values && value < MOST_VALUES; value++)
            if (calendar_code(calendar, part, value) >= 0)
                json_array_append_new(values, json_integer(value));
        if (values)
            json_object_set_new(parts, calendar_part_names[part], values);
    }
    if (json_object_size(parts))
        json_object_set(object, "calendar", parts);
    json_decref(parts);
}

void calendar_from_json(Calendar *calendar, const json_t *object)
{
    for (CalendarPart part = 0; part < CALENDAR_PARTS; part++) {
        const json_t *values =
            json_object_get(json_object_get(object, "calendar"), calendar_part_names[part]);
        for (size_t i = 0; i < json_array_size(values); i++)
            calendar->seen[part] |=
                1U << (uint64_t)json_integer_value(json_array_get(values, i)) % MOST_VALUES;
    }
}
