#include "ui/widgets/scatter.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/dictionary.h"
#include "engine/base/number.h"
#include "engine/base/order.h"

enum { LABEL_WIDTH = 8, FEW_POINTS = 8 };
#define LOGARITHMIC_FROM 30
#define SHOWN_SHARE 0.75

typedef struct Scale {
    Dictionary names; /* the settings' values, unless all of them are numbers */
    double low, high;
    bool logarithmic;
} Scale;

static Scale scale_across(const ScatterPoint *points, size_t count)
{
    Scale scale = {.low = INFINITY, .high = -INFINITY};
    bool numbers = true;
    for (size_t i = 0; i < count; i++) {
        double x = NAN;
        numbers &= number_parse(points[i].x, &x);
        scale.low = fmin(scale.low, x);
        scale.high = fmax(scale.high, x);
    }
    for (size_t i = 0; !numbers && i < count; i++)
        dictionary_add(&scale.names, points[i].x);
    scale.logarithmic = scale.low > 0 && scale.high > LOGARITHMIC_FROM * scale.low;
    return scale;
}

/* Returns the horizontal position of a value, from 0 to 1. */
static double place_across(const Scale *scale, const char *text)
{
    double x = 0;
    if (scale->names.count)
        return ((double)dictionary_find(&scale->names, text) + 0.5) / (double)scale->names.count;
    number_parse(text, &x);
    return !(scale->high > scale->low) ? 0.5
           : scale->logarithmic        ? log(x / scale->low) / log(scale->high / scale->low)
                                       : (x - scale->low) / (scale->high - scale->low);
}

static void label_across(Area line, const Scale *scale)
{
    for (size_t i = 0; i < scale->names.count; i++) {
        Area part = area_take_left(&line, line.width / (int)(scale->names.count - i));
        area_take_left(
            &part, MAX(0, part.width - canvas_text_width(part.canvas, scale->names.words[i])) / 2);
        area_write(&part, STYLE_FAINT, "%s", scale->names.words[i]);
    }
    if (!scale->names.count && area_offer(&line, STYLE_FAINT, "%g ", scale->low) &&
        area_offer_right(&line, STYLE_FAINT, "%g", scale->high) && scale->logarithmic)
        area_remark(line, "log");
}

static bool find_extent(const ScatterPoint *points, size_t count, bool high_is_good, double *low,
                        double *high)
{
    double *values = calloc(count + 1, sizeof *values);
    size_t known = 0;
    for (size_t i = 0; values && i < count; i++)
        known += !isnan(values[known] = points[i].y);
    if (known) {
        qsort(values, known, sizeof *values, order_double);
        size_t shown = known <= FEW_POINTS ? known : (size_t)(SHOWN_SHARE * (double)known);
        *low = values[high_is_good ? known - shown : 0];
        *high = values[high_is_good ? known - 1 : shown - 1];
    }
    free(values);
    return known;
}

void scatter_draw(Area area, const ScatterPoint *points, size_t count, bool high_is_good)
{
    double low, high;
    if (!find_extent(points, count, high_is_good, &low, &high) || area.height < 3 ||
        area.width < 2 * LABEL_WIDTH) {
        area_remark(area, area.height < 3 || area.width < 2 * LABEL_WIDTH ? "" : "no scores yet");
        return;
    }
    Area labels = area_take_left(&area, LABEL_WIDTH);
    area_take_right(&area, 1);
    Scale scale = scale_across(points, count);
    label_across(area_take_bottom(&area, 1), &scale);
    Area top = area_row(labels, 0), bottom = area_row(labels, area.height - 1);
    area_offer_right(&top, STYLE_FAINT, "%s ", number_brief(high).text);
    area_offer_right(&bottom, STYLE_FAINT, "%s ", number_brief(low).text);
    for (int layer = 0; layer < 3; layer++) {
        for (const ScatterPoint *point = points; point < points + count; point++) {
            double up = high > low ? CLAMP((point->y - low) / (high - low), 0, 1) : 0.5;
            if (!isnan(point->y) && layer == (point->style == STYLE_FAINT    ? 0
                                              : point->style == STYLE_SERIES ? 1
                                                                             : 2))
                area_put(area, (int)lround(place_across(&scale, point->x) * (area.width - 1)),
                         (int)lround((1 - up) * (area.height - 1)), area.canvas->glyphs->point,
                         point->style);
        }
    }
    dictionary_free(&scale.names);
}
