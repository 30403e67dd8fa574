/* A table with a selected row. */
#include "ui/views/panes.h"

void list_draw(App *app, ViewState *state, Area inside, Table *table)
{
    state->count = table->rows;
    state->page = (size_t)MAX(inside.height - 1, 1);
    state->selected = MIN(state->selected, MAX(table->rows, 1) - 1);
    table->first_row = state->first =
        table_scroll(state->first, state->selected, table->rows, (int)state->page);
    table->skipped_columns = state->sideways = MIN(state->sideways, MAX(table->columns, 2) - 2);
    table_draw(inside, table);
    for (size_t row = state->first; row < MIN(table->rows, state->first + state->page); row++) {
        Area line = area_row(inside, (int)(row - state->first) + 1);
        app_hotspot(app, line, DO_PICK, (int)row);
        if (row == state->selected)
            area_restyle(line, STYLE_SELECTED);
    }
}
