#include "engine/data/values/date.h"

#include <ctype.h>
#include <strings.h>

#include "engine/base/text.h"

enum { DAY_SECONDS = 86400, FIRST_YEAR = 1000 };

/* A part of a date. A month's name has no digits. */
typedef struct Part {
    int value, digits;
} Part;

static Part take_digits(const char **at, int most)
{
    Part part = {0, 0};
    for (; part.digits < most && isdigit((unsigned char)**at); part.digits++)
        part.value = 10 * part.value + *(*at)++ - '0';
    return part;
}

/* Takes the next word if it is one of the names, or at least `fewest` letters of one. Returns the
 * name's number, from 1, or else 0. */
static int take_name(const char **at, const char *const *names, int count, size_t fewest)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    for (int i = 0; length >= fewest && i < count; i++) {
        if (strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

static bool take_part(const char **at, Part *part)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    *part = take_digits(at, 4);
    if (part->digits)
        take_name(at, (const char *const[]){"st", "nd", "rd", "th"}, 4, 2);
    else
        part->value = take_name(at, months, 12, 3);
    return part->value || part->digits;
}

/* Reads a time of day as seconds, minus the zone's offset. */
static bool read_time(const char *at, double *seconds)
{
    Part hour = take_digits(&at, 2), minute = {0}, second = {0};
    if (*at != ':' || (at++, minute = take_digits(&at, 2)).digits != 2)
        return false;
    if (*at == ':' && (at++, second = take_digits(&at, 2)).digits != 2)
        return false;
    if (*at == '.' || *at == ',')
        at += 1 + strspn(at + 1, "0123456789");
    at += strspn(at, " ");
    int half = take_name(&at, (const char *const[]){"am", "pm"}, 2, 2);
    *seconds = 3600 * (half ? hour.value % 12 + 12 * (half - 1) : hour.value) + 60 * minute.value +
               second.value;
    at += strspn(at, " ");
    take_name(&at, (const char *const[]){"z", "utc", "gmt"}, 3, 1);
    if (*at == '+' || *at == '-') {
        int sign = *at++ == '+' ? 1 : -1, hours = take_digits(&at, 2).value;
        at += *at == ':';
        *seconds -= sign * (3600 * hours + 60 * take_digits(&at, 2).value);
    }
    return !*at && hour.digits && hour.value <= 24 && minute.value < 60 && second.value <= 60;
}

static int leap_days_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

static bool to_days(Part year, Part month, Part day, int first_year, double *days)
{
    int whole =
        year.digits == 2 ? first_year + (year.value + 100 - first_year % 100) % 100 : year.value;
    static const int starts[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (whole < FIRST_YEAR || month.digits > 2 || month.value < 1 || month.value > 12 ||
        day.digits < 1 || day.digits > 2)
        return false;
    bool leap = leap_days_before(whole + 1) > leap_days_before(whole);
    *days = 365 * (whole - 1970) + leap_days_before(whole) - leap_days_before(1970) +
            starts[month.value - 1] + (leap && month.value > 2) + day.value - 1;
    return day.value >= 1 &&
           day.value <= starts[month.value] - starts[month.value - 1] + (leap && month.value == 2);
}

bool date_parse_since(const char *cell, bool day_first, int first_year, double *days)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    if (take_name(&cell, weekdays, 7, 3))
        cell += strspn(cell, ", ");
    Part parts[3];
    char marks[3] = {0};
    for (size_t i = 0; i < 3; i++) {
        size_t gap = i ? strspn(cell, "-/., ") : 0;
        marks[i] = *cell;
        cell += gap;
        if ((i && (gap < 1 || gap > 2)) || !take_part(&cell, &parts[i]))
            return false;
    }
    bool named = !parts[0].digits || !parts[1].digits;
    if (!named && (marks[1] != marks[2] || !strchr("-/.", marks[1])))
        return false;
    double seconds = 0;
    if (*cell && !(strchr("T, ", *cell) && read_time(cell + 1 + strspn(cell + 1, " "), &seconds)))
        return false;
    /* Nobody writes the month first between points. */
    bool month_first = !parts[0].digits || (!named && marks[1] != '.' && !day_first);
    bool ok = parts[0].digits == 4
                  ? to_days(parts[0], parts[1], parts[2], first_year, days)
                  : to_days(parts[2], parts[!month_first], parts[month_first], first_year, days);
    if (ok)
        *days += seconds / DAY_SECONDS;
    return ok;
}
