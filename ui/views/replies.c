/* A language model's replies to the same prompts, with a column for each of several steps. */
#include <inttypes.h>

#include "engine/run/events.h"
#include "ui/views/panes.h"

enum { MOST_COLUMNS = 5, LEAST_WIDTH = 30, GAP = 2, TEXT_BYTES = 512 };

typedef struct Columns {
    int64_t steps[MOST_COLUMNS];
    size_t count;
    int width;
} Columns;

static bool is_shown(const Note *note, int64_t last)
{
    return !note->abandoned && note->step <= last && text_equal(note->tag, TAG_SAMPLES);
}

/* Chooses evenly spread steps that include the first and the last. If only one fits, it is the
 * last. */
static Columns choose_columns(const History *history, int64_t last, int width)
{
    size_t all = 0;
    for (size_t i = 0; i < history->note_count; i++)
        all += is_shown(&history->notes[i], last);
    Columns columns = {.count = MIN(all, (size_t)CLAMP(width / LEAST_WIDTH, 1, MOST_COLUMNS))};
    for (size_t i = 0, seen = 0, next = 0; next < columns.count && i < history->note_count; i++)
        if (is_shown(&history->notes[i], last) &&
            seen++ == (columns.count > 1 ? next * (all - 1) / (columns.count - 1) : all - 1))
            columns.steps[next++] = history->notes[i].step;
    columns.width = width / (int)MAX(columns.count, 1);
    return columns;
}

static void copy_cell(char *text, const Report *report, size_t row, bool is_reply)
{
    const char *cell = row < report_rows(report) ? report_row(report, row) + 1 : "";
    cell += is_reply ? strcspn(cell, "|\n") : 0;
    cell += is_reply && *cell == '|';
    text_format(text, TEXT_BYTES, "%.*s", (int)strcspn(cell, "|\n"), cell);
}

static Area column_of(Area area, const Columns *columns, size_t index)
{
    area_take_left(&area, (int)index * columns->width + GAP);
    return area_take_left(&area, columns->width - GAP);
}

/* Takes what it needs from the top of the area, and no more than `most` rows for the replies. */
static void draw_prompt(Area *area, const Report *reports, const Columns *columns, size_t row,
                        int most)
{
    char text[TEXT_BYTES];
    Area heading = area_take_top(area, 1);
    copy_cell(text, &reports[columns->count - 1], row, false);
    area_write(&heading, STYLE_BOLD, "%s", text);
    int rows = 1;
    for (size_t i = 0; i < columns->count; i++) {
        copy_cell(text, &reports[i], row, true);
        rows = MAX(rows, canvas_wrapped_lines(area->canvas, text, columns->width - GAP));
    }
    Area replies = area_take_top(area, MIN(rows, most));
    for (size_t i = 0; i < columns->count; i++) {
        Area place = column_of(replies, columns, i);
        copy_cell(text, &reports[i], row, true);
        area_paragraph(&place, i + 1 == columns->count ? STYLE_SERIES : STYLE_PLAIN, text, 0);
    }
    area_take_top(area, 1);
}

void replies_draw(Area inside, const Watched *run, int64_t step, size_t first)
{
    area_take_left(&inside, 1);
    const Columns columns = choose_columns(&run->history, step, inside.width);
    Report reports[MOST_COLUMNS];
    Area headings = area_take_top(&inside, 1);
    for (size_t i = 0; i < columns.count; i++) {
        Area heading = column_of(headings, &columns, i);
        area_write(&heading, STYLE_FAINT, "step %" PRId64, columns.steps[i]);
        reports[i] = report_find(run, TAG_SAMPLES, columns.steps[i]);
    }
    for (size_t row = first;
         columns.count && row < report_rows(&reports[columns.count - 1]) && inside.height > 1;
         row++)
        draw_prompt(&inside, reports, &columns, row, inside.height - 1);
}
