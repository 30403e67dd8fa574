#include "ui/widgets/time_bar.h"

#include <math.h>

Style time_phase_style(TimePhase phase)
{
    static const size_t series[TIME_PHASES] = {
        [TIME_DATA] = 1,       [TIME_FORWARD] = 0, [TIME_BACKWARD] = 4, [TIME_OPTIMIZER] = 2,
        [TIME_VALIDATION] = 3, [TIME_SAVING] = 5,  [TIME_GPU] = 0};
    return phase == TIME_OTHER || phase == TIME_WAITING ? STYLE_FAINT
                                                        : style_of_series(series[phase]);
}

void time_bar_draw(Area line, const PhaseTimes *shares)
{
    static const char *const short_names[TIME_PHASES] = {"data", "fwd",   "bwd",  "opt", "val",
                                                         "save", "other", "wait", "gpu"};
    double total = phase_times_total(shares), sum = 0;
    int width = line.width, used = 0;
    for (TimePhase phase = 0; total > 0 && phase < TIME_PHASES; phase++) {
        sum += shares->of[phase] / total;
        Area part = area_take_left(&line, (int)lround(sum * width) - used);
        Style style = time_phase_style(phase);
        double percent = 100 * shares->of[phase] / total;
        used += part.width;
        area_take_right(&part, part.width > 1); /* a gap, so that it reads without colours too */
        if (area_offer(&part, style, "%s %.0f%%", time_phase_name(phase), percent) ||
            area_offer(&part, style, "%s %.0f%%", short_names[phase], percent) ||
            area_offer(&part, style, "%s", short_names[phase]))
            area_take_left(&part, 1);
        area_fill(part, line.canvas->glyphs->bar_full, style);
    }
}
