/* What a cell stands for: numbers and dates, checked against the C library; durations; and bins. */
#include <time.h>

#include "engine/base/number.h"
#include "engine/base/random.h"
#include "engine/data/columns/bins.h"
#include "engine/data/columns/calendar.h"
#include "engine/data/values/date.h"
#include "engine/data/values/duration.h"
#include "t/support/test.h"

TEST(short_numbers_have_the_bits_that_strtod_gives)
{
    for (uint64_t i = 0; i < 100000; i++) {
        Label text =
            text_label("%.*f", (int)(i % 13), random_normal(1, i) * pow(10, (double)(i % 11)));
        double value, wanted = strtod(text.text, NULL);
        assert_true(number_parse(text.text, &value));
        assert_memory_equal(&value, &wanted, sizeof value);
    }
    const char *others[] = {"", "-", ".", "1.2.3", "1-", "1,5", "1e3", "1234567890123456"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(number_parse_short(others[i], '.', &(double){0}));
}

TEST(dates_and_their_calendars_are_gmtimes)
{
    for (time_t time = -30000000000; time < 20000000000;
         time += 3600L * 211 + (time % 2 ? 0 : 3599)) {
        struct tm wanted;
        char text[32];
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", gmtime_r(&time, &wanted));
        double days;
        int parts[CALENDAR_PARTS];
        assert_true(date_parse(text, false, &days));
        assert_int_equal(llround(days * 86400), time);
        calendar_split(days, parts);
        assert_int_equal(parts[CALENDAR_WEEKDAY], (wanted.tm_wday + 6) % 7);
        assert_int_equal(parts[CALENDAR_MONTH], wanted.tm_mon);
        assert_int_equal(parts[CALENDAR_HOUR], wanted.tm_hour);
    }
    const char *unsound[] = {"1900-02-29", "2023-02-29", "2024-04-31", "2024-13-01", "2024-01-00"};
    for (size_t i = 0; i < COUNT_OF(unsound); i++)
        assert_false(date_parse(unsound[i], false, &(double){0}));
}

TEST(durations_are_read_as_people_and_programs_write_them)
{
    static const struct {
        const char *cell;
        double seconds;
    } cases[] = {{"1:02:03", 3723},
                 {"100:00:00.5", 360000.5},
                 {"12:30", 750},
                 {"-0:00:05", -5},
                 {"435 days", 435 * 86400},
                 {"1h 30m", 5400},
                 {"1h30m15s", 5415},
                 {"1.5 Hours", 5400},
                 {"2 days, 3:04:05", 183845},
                 {"0 days 01:02:03", 3723},
                 {"-1 days +23:00:00", -3600},
                 {"PT1H30M", 5400},
                 {"P1DT1M", 86460},
                 {"P1M", 2629800},
                 {"1:30 PM", 48600},
                 {"12:05 am", 300},
                 {"16:9", NAN},
                 {"1:75", NAN},
                 {"5", NAN},
                 {"5 kg", NAN},
                 {"P", NAN},
                 {"", NAN},
                 {"1:00:00:00", NAN}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double value;
        assert_int_equal(duration_parse(cases[i].cell, 1, &value), !isnan(cases[i].seconds));
        if (!isnan(cases[i].seconds))
            test_close(value, cases[i].seconds, 1e-12, cases[i].cell, __FILE__, __LINE__);
    }
    double minutes;
    assert_true(duration_parse("12:30", 60, &minutes) && minutes == 750);
}

TEST(bins_follow_the_quantiles_and_have_no_mean)
{
    enum { COUNT = 1001, MOST = 8 };
    double sample[COUNT], sums[MOST] = {0};
    for (size_t i = 0; i < COUNT; i++)
        sample[i] = (double)(i * 37 % COUNT);
    Bins bins = {0};
    SUCCEEDS(bins_fit(&bins, sample, COUNT, MOST, &error));
    assert_int_equal(bins.count, MOST);
    for (size_t i = 0; i <= MOST; i++)
        CLOSE(bins.edges[i], 125.0 * (double)i, 0);
    float features[MOST];
    for (size_t row = 0; row < COUNT; row++) {
        bins_expand(&bins, (float)row, features);
        for (size_t i = 0; i < MOST; i++)
            sums[i] += features[i];
    }
    bins_expand(&bins, 150, features);
    for (size_t i = 0; i < MOST; i++) {
        CLOSE(sums[i] / COUNT, 0, 1e-6);
        CLOSE(features[i] + bins.centres[i], i == 0 ? 1 : i == 1 ? 0.2 : 0, 1e-6);
    }
    bins_free(&bins);

    /* A column that is nearly all 0 still spends its bins on the rest. */
    for (size_t i = 0; i < COUNT; i++)
        sample[i] = i % 20 ? 0 : (double)i;
    bins = (Bins){0};
    SUCCEEDS(bins_fit(&bins, sample, COUNT, MOST, &error));
    assert_int_equal(bins.count, MOST);
    bins_free(&bins);
}

RUN_TESTS(CASE(short_numbers_have_the_bits_that_strtod_gives),
          CASE(dates_and_their_calendars_are_gmtimes),
          CASE(durations_are_read_as_people_and_programs_write_them),
          CASE(bins_follow_the_quantiles_and_have_no_mean))
