/* Widgets and curves: values in, cells out. */
#include <locale.h>

#include "t/support/picture.h"
#include "t/support/test.h"
#include "ui/draw/curve.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/histogram.h"
#include "ui/widgets/sparkline.h"

static Canvas canvas;

static Area begin(const char *glyphs, int width, int height)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    canvas.glyphs = glyphs_named(glyphs);
    canvas.unicode = !text_equal(glyphs, "ascii");
    return canvas_begin(&canvas, width, height);
}

static Line line_of(const double *values, size_t count)
{
    Line line = {calloc(count, sizeof(Point)), count, count};
    for (size_t i = 0; i < count; i++)
        line.points[i] = (Point){(int64_t)i, 0, values ? values[i] : 1};
    return line;
}

/* Frees the line. */
static void draw_line(Line line, TraceKind kind, bool logarithmic)
{
    Area area = begin("ascii", 28, 6);
    Curve curve = {0};
    Band raw[32], smoothed[32];
    Window window = {
        AXIS_STEP, 0, {0, fmax(1, (double)line.count - 1)}, chart_columns(area), logarithmic};
    curve_follow(&curve, &line, 0, 0);
    curve_reduce(&curve, &line, &window, raw, smoothed);
    chart_draw(area, &(Chart){&(Trace){raw, kind, STYLE_PLAIN}, 1, window.x.low, window.x.high,
                              false, logarithmic, -1});
    curve_free(&curve);
    free(line.points);
}

TEST(a_falling_line)
{
    draw_line(line_of((double[]){4, 2, 0}, 3), TRACE_LINE, false);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "     4 .\n"
        "        ''--.\n"
        "     2       ''--.\n"
        "                  ''--.\n"
        "     0                 ''--.\n"
        "       0         1         2\n");
    /* clang-format on */
}

TEST(a_log_axis_straightens_a_decay)
{
    draw_line(line_of((double[]){100, 1, 0.01}, 3), TRACE_LINE, true);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "   100 .\n"
        "        ''--.\n"
        "     1       ''--.\n"
        "                  ''--.\n"
        "  0.01                 ''--.\n"
        "       0         1         2\n");
    /* clang-format on */
}

TEST(a_constant_lies_in_the_middle)
{
    draw_line(line_of((double[]){5, 5, 5}, 3), TRACE_LINE, false);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "   5.5\n"
        "\n"
        "     5 .....................\n"
        "\n"
        "   4.5\n"
        "       0         1         2\n");
    /* clang-format on */
}

TEST(one_point)
{
    draw_line(line_of((double[]){0}, 1), TRACE_POINTS, true);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "     1\n"
        "\n"
        "     0 o\n"
        "\n"
        "    -1\n"
        "       0                   1\n");
    /* clang-format on */
}

TEST(values_that_are_not_finite_are_flagged_gaps)
{
    draw_line(line_of((double[]){1, 2, NAN, 2, 1, INFINITY}, 6), TRACE_LINE, false);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "     2     .   !   .       !\n"
        "          :'       ':\n"
        "   1.5   :'         ':\n"
        "        :'           ':\n"
        "     1 :'             ':\n"
        "       0                   5\n");
    /* clang-format on */
    draw_line(line_of((double[]){NAN, -INFINITY}, 2), TRACE_LINE, false);
    CONTAINS(picture_of(&canvas), "no finite values");
    draw_line(line_of((double[]){-1.7e308, 1.7e308, 5e-324}, 3), TRACE_LINE, false);
    CONTAINS(picture_of(&canvas), "1e+300");
}

TEST(one_step_in_a_million_shows)
{
    Line line = line_of(NULL, 1000000);
    line.points[654321].value = 9;
    draw_line(line, TRACE_LINE, false);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        "    10\n"
        "                    |\n"
        "     5              |\n"
        "                    |\n"
        "     0 -------------*-------\n"
        "       0       500k\n");
    /* clang-format on */
}

TEST(a_spike_is_marked_and_does_not_flatten_the_rest)
{
    Line line = line_of(NULL, 1000);
    for (size_t i = 0; i < line.count; i++)
        line.points[i].value = i == 600 ? 1e6 : 4 - 0.004 * (double)i;
    draw_line(line, TRACE_LINE, false);
    const char *picture = picture_of(&canvas);
    assert_true(text_starts_with(picture, "     4 "));
    assert_true(strchr(picture, '^') && strchr(picture, '^') < strchr(picture, '\n'));
    CONTAINS(picture, "\n     2 ");
}

TEST(ticks_are_evenly_spaced_at_every_height)
{
    Band bands[64];
    for (size_t i = 0; i < COUNT_OF(bands); i++) {
        bands[i] = band_empty();
        band_add(&bands[i], 0.37 + 0.031 * (double)i);
    }
    for (int height = 6; height < 50; height++) {
        chart_draw(begin(height % 2 ? "ascii" : "braille", 28, height),
                   &(Chart){&(Trace){bands, TRACE_LINE, STYLE_PLAIN}, 1, 0, 1, .cursor = -1});
        int last = -1, gap = 0;
        for (int y = 0; y < height - 1; y++) {
            if (canvas.cells[y * canvas.width + 5].character == ' ')
                continue;
            assert_true(!gap || y - last == gap);
            gap = last < 0 ? 0 : y - last;
            last = y;
        }
        assert_true(gap > 0);
    }
}

TEST(smoothing_is_debiased_and_follows_a_growing_line)
{
    Line line = line_of(NULL, 1000);
    for (size_t i = 1; i < line.count; i++)
        line.points[i].value = (double)(i % 7);
    Curve curve = {0};
    for (size_t count = 1; count <= line.count; count += 111)
        curve_follow(&curve, &(Line){line.points, count, count}, 0, 0.9);
    for (int at = 0; at < 1000; at += 333) {
        double sum = 0, weight = 0;
        for (int i = 0; i <= at; i++) {
            sum += pow(0.9, at - i) * line.points[i].value;
            weight += pow(0.9, at - i);
        }
        CLOSE(curve_read(&curve, &line, &(Window){0}, at + 0.3).smoothed, sum / weight, 1e-12);
    }
    curve_free(&curve);
    free(line.points);
}

TEST(sparklines_and_bars)
{
    Area area = begin("block", 10, 3);
    sparkline_draw(area_row(area, 0), (double[]){0, 1, 2, NAN, 7, INFINITY}, 6, STYLE_PLAIN);
    progress_bar_draw(area_row(area, 1), 0.35, STYLE_PLAIN);
    progress_bar_draw(area_row(area, 2), NAN, STYLE_PLAIN);
    LOOKS_LIKE(&canvas, "▁▂▃ █!\n███▌░░░░░░\n░░░░░░░░░░\n");
}

TEST(a_histogram_has_a_side_for_each_sign)
{
    Snapshot snapshot = {0};
    snapshot.shares[histogram_bucket(0.05F)] = 800;
    snapshot.shares[histogram_bucket(-3e-5F)] = 390;
    assert_int_equal(histogram_top(&snapshot), -1);
    histogram_draw(begin("block", 13, 1), &snapshot, -1, STYLE_PLAIN);
    LOOKS_LIKE(&canvas, "   ▄        █\n");
}

TEST(text_is_made_safe_and_cut_by_cells)
{
    Area area = begin("braille", 8, 4), lines[4];
    for (int i = 0; i < 4; i++)
        lines[i] = area_row(area, i);
    area_write(&lines[0], STYLE_PLAIN, "a\033[2J");
    area_write(&lines[1], STYLE_PLAIN, "日本語の文");
    area_offer_right(&lines[2], STYLE_PLAIN, "日本");
    area_put(area, 5, 2, 'x', STYLE_PLAIN);
    assert_false(area_offer(&lines[3], STYLE_PLAIN, "too long a text"));
    LOOKS_LIKE(&canvas, "a\\x1b[2J\n日本語…\n     x本\n\n");
    area = begin("ascii", 12, 1);
    area_write(&area, STYLE_PLAIN, "1e-6/Å² 日");
    LOOKS_LIKE(&canvas, "1e-6/A2 ?\n");
    canvas_free(&canvas);
}

RUN_TESTS(CASE(a_falling_line), CASE(a_log_axis_straightens_a_decay),
          CASE(a_constant_lies_in_the_middle), CASE(one_point),
          CASE(values_that_are_not_finite_are_flagged_gaps), CASE(one_step_in_a_million_shows),
          CASE(a_spike_is_marked_and_does_not_flatten_the_rest),
          CASE(ticks_are_evenly_spaced_at_every_height),
          CASE(smoothing_is_debiased_and_follows_a_growing_line), CASE(sparklines_and_bars),
          CASE(a_histogram_has_a_side_for_each_sign), CASE(text_is_made_safe_and_cut_by_cells))
