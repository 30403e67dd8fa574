#include "engine/data/values/century.h"

#include <math.h>
#include <time.h>

#include "engine/base/machine.h"
#include "engine/data/values/date.h"

enum {
    CENTURY = 100,
    CALENDAR_CYCLE = 400, /* years, after which leap years repeat */
    DATES_THAT_SETTLE = 1000,
    YEARS_AHEAD = 15 /* a column that lies wholly in the future seldom reaches further */
};

typedef struct Years {
    bool seen[CENTURY]; /* the two-digit ones */
    size_t short_count, full_count;
    double full_sum;
} Years;

static int year_at(double seconds)
{
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)seconds}, &date);
    return date.tm_year + 1900;
}

/* A year counts as having two digits if its date changes with the choice of century. */
static Years find_years(const Dictionary *dates, bool day_first)
{
    Years years = {0};
    for (size_t i = 0; i < dates->count && (years.short_count || i < DATES_THAT_SETTLE); i++) {
        double days, later;
        if (!date_parse(dates->words[i], day_first, &days) ||
            !date_parse_since(dates->words[i], day_first, DATE_USUAL_FIRST_YEAR + CALENDAR_CYCLE,
                              &later))
            continue;
        int year = year_at(days * 86400);
        if (days == later) {
            years.full_count++;
            years.full_sum += year;
        } else {
            years.short_count++;
            years.seen[year % CENTURY] = true;
        }
    }
    return years;
}

static int gap_before(const Years *years, int year)
{
    int gap = 0;
    while (!years->seen[(year + 2 * CENTURY - gap - 1) % CENTURY])
        gap++;
    return gap;
}

int century_choose(const Dictionary *dates, bool day_first)
{
    Years years = find_years(dates, day_first);
    if (!years.short_count)
        return 0;
    /* The column begins after the longest gap. If there is none, it ends with the present year. */
    int now = year_at(machine_time()), first = 0, gap = -1;
    for (int year = now + 1; year <= now + CENTURY; year++) {
        if (years.seen[year % CENTURY] && gap_before(&years, year % CENTURY) > gap) {
            first = year;
            gap = gap_before(&years, year % CENTURY);
        }
    }
    if (years.full_count) {
        double middle = first + (CENTURY - gap) / 2.0;
        first +=
            CENTURY * (int)lround((years.full_sum / (double)years.full_count - middle) / CENTURY);
    } else if (first + CENTURY - 1 - gap > now + YEARS_AHEAD) {
        first -= CENTURY;
    }
    return first - gap / 2;
}
