/* A text that the user scrolls. */
#include "ui/views/panes.h"

void text_draw(Area inside, const char *text, ViewState *state, bool from_end)
{
    area_take_left(&inside, 1);
    int hidden = MAX(0, canvas_wrapped_lines(inside.canvas, text, inside.width) - inside.height),
        offset = 0;
    if (state) {
        state->count = (size_t)hidden + 1;
        state->page = (size_t)inside.height;
        state->selected = MIN(state->selected, (size_t)hidden);
        offset = (int)state->selected;
    }
    if (!*text)
        area_remark(inside, "nothing here");
    area_paragraph(&inside, STYLE_PLAIN, text, from_end ? hidden - offset : offset);
}
