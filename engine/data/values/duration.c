#include "engine/data/values/duration.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/text.h"

#define DIGITS "0123456789"
#define DAY 86400.0
#define YEAR (365.25 * DAY)

double duration_unit(const char *unit)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"ms|msec|millisecond|milliseconds", 1e-3},
                 {"s|sec|secs|second|seconds", 1},
                 {"min|mins|minute|minutes", 60},
                 {"h|hr|hrs|hour|hours", 3600},
                 {"d|day|days", DAY},
                 {"w|wk|wks|week|weeks", 7 * DAY},
                 {"mo|mon|mons|month|months", YEAR / 12},
                 {"y|yr|yrs|year|years", YEAR}};
    Label lower = {""};
    for (size_t i = 0; unit[i] && i + 1 < sizeof lower; i++)
        lower.text[i] = (char)tolower((unsigned char)unit[i]);
    for (size_t i = 0; *unit && i < COUNT_OF(units); i++)
        if (text_among(lower.text, units[i].names))
            return units[i].seconds;
    return 0;
}

static bool take_number(const char **at, double *value)
{
    const char *first = *at;
    for (*value = 0; isdigit((unsigned char)**at); ++*at)
        *value = 10 * *value + (**at - '0');
    if (*at == first || *at - first > 15)
        return false;
    double place = 1;
    if (**at == '.' && isdigit((unsigned char)(*at)[1]))
        for (++*at; isdigit((unsigned char)**at); ++*at)
            *value += (**at - '0') * (place /= 10);
    return true;
}

/* Reads the rest of a time such as 1:02:03, after its first number. */
static bool take_clock(const char *at, double first, bool short_is_minutes, double *seconds)
{
    double parts[3] = {first};
    size_t count = 1;
    while (*at == ':' && count < COUNT_OF(parts))
        if (strspn(++at, DIGITS) != 2 || !take_number(&at, &parts[count]) || parts[count++] >= 60)
            return false;
    at += strspn(at, " ");
    bool half_day = !strcasecmp(at, "am") || !strcasecmp(at, "pm");
    if (half_day)
        parts[0] += (tolower((unsigned char)*at) == 'p' ? 12 : 0) - (first == 12 ? 12 : 0);
    *seconds = 3600 * parts[0] + 60 * parts[1] + parts[2];
    *seconds /= count == 2 && short_is_minutes && !half_day ? 60 : 1;
    return half_day ? first <= 12 : !*at;
}

/* In Python's "-1 days +23:00:00", the minus applies only to the days. */
bool duration_parse(const char *cell, double unit, double *value)
{
    double sign = *cell == '-' ? -1 : 1, total = 0, number;
    const char *at = cell + (sign < 0);
    bool iso = *at == 'P', in_time = !iso;
    at += iso;
    for (size_t terms = 0; *at || !terms; terms++) {
        in_time |= iso && *at == 'T';
        at += iso && *at == 'T';
        if (!take_number(&at, &number))
            return false;
        if (*at == ':') {
            double seconds;
            if (!take_clock(at, number, unit == 1 && !terms, &seconds))
                return false;
            total += (terms ? 1 : sign) * seconds;
            break;
        }
        at += *at == ' ';
        Label name = {""};
        for (size_t i = 0; isalpha((unsigned char)*at) && i < (iso ? 1 : sizeof name - 1); i++)
            name.text[i] = *at++;
        double size = strcasecmp(name.text, "m") ? duration_unit(name.text)
                      : in_time                  ? 60
                                                 : YEAR / 12;
        if (size == 0)
            return false;
        total += sign * number * size;
        at += strspn(at, ", +");
    }
    *value = total / unit;
    return true;
}
