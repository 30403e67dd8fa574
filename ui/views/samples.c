/* A validation's translations, each under its source and reference; or its replies to prompts. */
#include "ui/views/panes.h"

enum { LABEL_WIDTH = 11, TEXT_BYTES = 512 };

static const struct {
    const char *label;
    Style style;
} parts[] = {{"source", STYLE_PLAIN},
             {"reference", STYLE_FAINT},
             {"model", STYLE_SERIES},
             {"prompt", STYLE_PLAIN},
             {"model", STYLE_SERIES}};
enum { FIRST_OF_REPLY = 3 };

/* Returns whether the whole sample fits. With `draws`, it draws what fits and cuts that off the
 * area. */
static bool place_sample(Area *area, const char *line, bool is_reply, bool wraps, bool draws)
{
    int rows = 0, room = area->height;
    for (size_t i = is_reply ? FIRST_OF_REPLY : 0;
         i < (is_reply ? COUNT_OF(parts) : FIRST_OF_REPLY); i++) {
        char text[TEXT_BYTES];
        line += *line == '|';
        size_t length = strcspn(line, "|\n");
        text_format(text, sizeof text, "%.*s", (int)length, line);
        line += length;
        int own =
            wraps ? MAX(1, canvas_wrapped_lines(area->canvas, text, area->width - LABEL_WIDTH)) : 1;
        rows += own;
        if (!draws)
            continue;
        Area rest = area_take_top(area, own), label = area_take_left(&rest, LABEL_WIDTH);
        area_write(&label, STYLE_FAINT, " %s", parts[i].label);
        if (wraps)
            area_paragraph(&rest, parts[i].style, text, 0);
        else
            area_write(&rest, parts[i].style, "%s", text);
    }
    return rows <= room;
}

void samples_draw(Area inside, const Report *samples, size_t first)
{
    for (size_t i = first; i < report_rows(samples); i++) {
        bool fits =
            place_sample(&inside, report_row(samples, i), report_has_replies(samples), true, false);
        if (!fits && i > first)
            return;
        place_sample(&inside, report_row(samples, i), report_has_replies(samples), fits, true);
        area_take_top(&inside, 1);
    }
}
