/* The output view: what a script has printed, as its terminal would show it. */
#include <stdlib.h>

#include "ui/actions/steer.h"
#include "ui/app.h"

static Style style_of(Letter letter)
{
    static const Style styles[] = {
        [COLOUR_BLACK] = STYLE_FAINT,     [COLOUR_RED] = STYLE_BAD,
        [COLOUR_GREEN] = STYLE_GOOD,      [COLOUR_YELLOW] = STYLE_WARNING,
        [COLOUR_BLUE] = STYLE_SERIES,     [COLOUR_MAGENTA] = STYLE_SERIES + 3,
        [COLOUR_CYAN] = STYLE_SERIES + 4, [COLOUR_WHITE] = STYLE_PLAIN};
    Style style = styles[letter.colour];
    return style == STYLE_PLAIN && letter.bold ? STYLE_BOLD : style;
}

/* Wraps a line at the area's width, and returns how many rows it takes. Rows outside the area are
 * not drawn. */
static int draw_line(Area area, int top, const TranscriptLine *line, Buffer *text)
{
    int x = 0, y = top;
    for (size_t start = 0, end; start < line->count; start = end) {
        int width = 0;
        for (end = start; end < line->count; end++) {
            buffer_truncate(text, 0);
            transcript_text(line->letters + end, 1, text);
            int own = text->data ? canvas_text_width(area.canvas, text->data) : 0;
            if (end > start && (x + width + own > area.width ||
                                style_of(line->letters[end]) != style_of(line->letters[start])))
                break;
            if (end == start && x && x + own > area.width)
                x = 0, y++;
            width += own;
        }
        buffer_truncate(text, 0);
        transcript_text(line->letters + start, end - start, text);
        if (y >= 0 && y < area.height && text->data) {
            Area row = area_row(area, y);
            area_take_left(&row, x);
            area_write(&row, style_of(line->letters[start]), "%s", text->data);
        }
        x += width;
    }
    return y - top + 1;
}

/* Gives the numbers of the lines that pass the filter, and returns how many. */
static size_t find_lines(size_t *found, const Transcript *transcript, const char *filter,
                         Buffer *text)
{
    size_t count = 0;
    for (size_t i = 0, length = transcript_length(transcript); i < length; i++) {
        const TranscriptLine *line = transcript_line(transcript, i);
        buffer_truncate(text, 0);
        if (*filter)
            transcript_text(line->letters, line->count, text);
        if (!*filter || (text->data && strcasestr(text->data, filter)))
            found[count++] = i;
    }
    return count;
}

/* The selection counts lines back from the end. */
static void draw_lines(Area inside, ViewState *state, const Transcript *transcript, size_t *found)
{
    Buffer text = {0};
    size_t count = find_lines(found, transcript, state->filter, &text);
    /* Someone who has scrolled back stays on the same lines while more arrive. */
    for (size_t i = count;
         state->selected && i-- > 0 && transcript->dropped + found[i] > state->first;)
        state->selected++;
    state->first = count ? transcript->dropped + found[count - 1] : 0;
    state->page = (size_t)inside.height;
    Area nowhere = inside;
    nowhere.height = 0;
    size_t on_top = 0;
    for (int rows = 0; on_top < count; on_top++)
        if ((rows += draw_line(nowhere, 0, transcript_line(transcript, found[on_top]), &text)) >
            inside.height)
            break;
    state->count = count - MIN(count, MAX(on_top, 1)) + 1;
    state->selected = MIN(state->selected, state->count - 1);
    size_t end = count - state->selected, start = end;
    int rows = 0;
    while (start && rows < inside.height)
        rows += draw_line(nowhere, 0, transcript_line(transcript, found[--start]), &text);
    for (int y = MIN(0, inside.height - rows); start < end; start++)
        y += draw_line(inside, y, transcript_line(transcript, found[start]), &text);
    if (!count)
        area_remark(inside,
                    *state->filter ? "no line passes the filter; esc clears it" : "nothing yet");
    buffer_free(&text);
}

static void draw_output(App *app, ViewState *state, Area area)
{
    Watched *run = app_run(app);
    Area edge, inside = area_box(area, "output", false, &edge);
    size_t *found = malloc(TRANSCRIPT_LINES * sizeof *found);
    area_take_left(&inside, 1);
    if (found && inside.width > 0)
        draw_lines(inside, state, watched_output(run), found);
    free(found);
    if (state->selected)
        area_offer_right(&edge, STYLE_WARNING, " %zu more below; end: follow ", state->selected);
    area_offer(&edge, STYLE_FAINT, " %s ", run->status.script.command);
}

static bool handle_output(App *app, ViewState *state, Request request, int number)
{
    return request == DO_OPEN ? steer_handle(app, DO_STEER(COMMAND_INPUT))
                              : view_move(state, view_reversed(request), number);
}

const View output_view = {"output", draw_output, handle_output,
                          (const Hint[]){{DO_UP, "scroll"}, {DO_FILTER, "filter"}, {0}},
                          .filters = true};
