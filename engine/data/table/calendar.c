#include "engine/data/table/calendar.h"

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
