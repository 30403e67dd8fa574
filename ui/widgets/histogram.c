#include "ui/widgets/histogram.h"

#include <inttypes.h>

enum { DECADES = 6, MOST_SIDE = 200, LABEL_WIDTH = 7 };

/* Returns log10 of the inner edge of the bucket that is `away` buckets from the middle. */
static double inner_edge(int away)
{
    return (HISTOGRAM_LEAST_EXPONENT + 0.5 * (away - 1)) * M_LN2 / M_LN10;
}

int histogram_top(const Snapshot *snapshot)
{
    int away = HISTOGRAM_SIDE;
    while (away > 0 && !snapshot->shares[HISTOGRAM_SIDE + away] &&
           !snapshot->shares[HISTOGRAM_SIDE - away])
        away--;
    return (int)ceil(inner_edge(away));
}

/* Adds the buckets' shares to 2 * side + 1 cells. Each bucket is spread over the cells that it
 * covers. */
static void fold(const Snapshot *snapshot, int top, int side, double *cells)
{
    cells[side] += snapshot->shares[HISTOGRAM_SIDE];
    for (int away = 1; away <= HISTOGRAM_SIDE; away++) {
        double positive = snapshot->shares[HISTOGRAM_SIDE + away],
               negative = snapshot->shares[HISTOGRAM_SIDE - away];
        if (positive + negative == 0 || !side)
            continue;
        double from = (inner_edge(away) - top + DECADES) / DECADES * side;
        double to = (inner_edge(away + 1) - top + DECADES) / DECADES * side;
        for (int cell = (int)floor(from); cell < to; cell++) {
            double part = (fmin(to, cell + 1) - fmax(from, cell)) / (to - from);
            int out = CLAMP(cell + 1, 0, side);
            cells[side + out] += part * positive;
            cells[side - out] += part * negative;
        }
    }
}

/* The middle cell is left out, because inactive units often make it by far the tallest. */
static double tallest(const double *cells, int side)
{
    double most = 0;
    for (int i = 0; i <= 2 * side; i++)
        most = i == side ? most : fmax(most, cells[i]);
    return most > 0 ? most : cells[side];
}

static int side_for(int cells)
{
    return CLAMP((cells - 1) / 2, 0, MOST_SIDE);
}

static int level_of(double value, double most, int levels)
{
    return MIN((int)(fmin(value / most, 1) * levels), levels - 1);
}

void histogram_draw(Area line, const Snapshot *snapshot, int top, Style style)
{
    double cells[2 * MOST_SIDE + 1] = {0};
    int side = side_for(line.width);
    fold(snapshot, top, side, cells);
    double most = tallest(cells, side);
    for (int x = 0; x <= 2 * side; x++)
        if (cells[x] > 0)
            area_put(line, x, 0,
                     line.canvas->glyphs->levels[level_of(cells[x], most, GLYPH_LEVELS)],
                     x == side ? STYLE_FAINT : style);
}

static void put_label(Area line, int centre, Label label)
{
    int width = (int)strlen(label.text);
    area_take_left(&line, CLAMP(centre - width / 2, 0, line.width - width));
    area_offer(&line, STYLE_FAINT, "%s", label.text);
}

void histogram_draw_axis(Area line, int top)
{
    int side = side_for(line.width), stride = side >= 40 ? 2 : side >= 22 ? 3 : DECADES;
    put_label(line, side, (Label){" 0 "});
    for (int decade = DECADES; side >= 10 && decade > 0; decade -= stride) {
        int out = decade * side / DECADES, exponent = top - DECADES + decade;
        put_label(line, side - out, text_label(" -1e%d ", exponent));
        put_label(line, side + out, text_label(" +1e%d ", exponent));
    }
}

void histogram_draw_history(Area area, const Snapshot *snapshots, size_t count, Style style)
{
    Area steps = area_take_bottom(&area, area.height > 3),
         labels = area_take_left(&area, area.width > 3 * LABEL_WIDTH ? LABEL_WIDTH : 0);
    int top = INT32_MIN, side = side_for(area.height);
    size_t width = (size_t)area.width;
    if (!count || !width)
        return;
    for (size_t x = 0; x < width; x++)
        top = MAX(top, histogram_top(&snapshots[x * count / width]));
    for (size_t x = 0; x < width; x++) {
        double cells[2 * MOST_SIDE + 1] = {0};
        size_t first = x * count / width;
        for (size_t i = first; i < MAX(first + 1, (x + 1) * count / width); i++)
            fold(&snapshots[i], top, side, cells);
        double most = tallest(cells, side);
        for (int i = 0; i <= 2 * side; i++)
            if (cells[i] > most / 100)
                area_put(area, (int)x, 2 * side - i,
                         area.canvas->glyphs->shades[level_of(cells[i], most, GLYPH_SHADES)],
                         i == side ? STYLE_FAINT : style);
    }
    Area ends[] = {area_row(labels, 0), area_row(labels, 2 * side), area_row(labels, side)};
    for (int i = 0; side > 0 && i < 3; i++)
        area_offer_right(&ends[i], STYLE_FAINT, "%s ",
                         i == 2 ? "0" : text_label("%c1e%d", "+-"[i], top).text);
    area_take_left(&steps, labels.width);
    area_offer(&steps, STYLE_FAINT, "step %" PRId64, snapshots[0].step);
    area_offer_right(&steps, STYLE_FAINT, " %" PRId64, snapshots[count - 1].step);
}
