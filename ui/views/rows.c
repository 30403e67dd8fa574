/* The rows view: what `stoker rows` has listed, from which rows can be dropped. */
#include <inttypes.h>

#include "engine/base/number.h"
#include "ui/actions/steer.h"
#include "ui/views/panes.h"

enum { OWN_COLUMNS = 4, SCORE_COLUMN = 3, WIDEST_CELL = 60 };

static Label line_of(const RowList *list, size_t row)
{
    return text_label("%.0f", json_number_at(json_array_get(list->rows, row), "line"));
}

static TableCell row_cell(const void *context, size_t row, size_t column)
{
    const RowList *list = context;
    json_t *object = json_array_get(list->rows, row == TABLE_HEADING ? 0 : row);
    void *member = json_object_iter(object);
    for (size_t i = 0; i < column; i++)
        member = json_object_iter_next(object, member);
    const json_t *value = json_object_iter_value(member);
    TableCell cell = {.left = column && column != SCORE_COLUMN};
    if (row == TABLE_HEADING) {
        cell.text = text_label("%s", column == SCORE_COLUMN && list->step ? "loss"
                                     : member ? json_object_iter_key(member)
                                              : "");
        return cell;
    }
    bool dropped = dictionary_find(&list->dropped, line_of(list, row).text) != DICTIONARY_ABSENT;
    cell.style = dropped ? STYLE_FAINT : column < OWN_COLUMNS ? STYLE_BOLD : STYLE_PLAIN;
    cell.text = !column                  ? line_of(list, row)
                : column != SCORE_COLUMN ? text_label("%s", json_to_text(value))
                : dropped
                    ? (Label){"dropped"}
                    : number_logged(json_is_number(value) ? json_number_value(value) : INFINITY);
    return cell;
}

static void draw_rows(App *app, ViewState *state, Area area)
{
    const RowList *list = &app->rows;
    Label title = list->step ? text_label("the rows of update %" PRId64 ", by loss", list->step)
                             : (Label){"training rows most likely mislabelled or broken"};
    list_draw(app, state, area_box(area, title.text, true, NULL),
              &(Table){.rows = json_array_size(list->rows),
                       .columns = json_object_size(json_array_get(list->rows, 0)),
                       .cell = row_cell,
                       .context = list,
                       .widest = WIDEST_CELL});
}

static bool handle_rows(App *app, ViewState *state, Request request, int number)
{
    if (request == DO_LEFT || request == DO_RIGHT) {
        state->sideways = request == DO_RIGHT ? state->sideways + 1 : MAX(state->sideways, 1) - 1;
    } else if (request == DO_DELETE && !watched_is_live(app_run(app))) {
        app_say(app, STYLE_PLAIN, "the run has ended; fork it with data.drop=%s",
                line_of(&app->rows, state->selected).text);
    } else if (request == DO_DELETE && state->count) {
        Label line = line_of(&app->rows, state->selected);
        steer_send(app, text_label("drop %s", line.text).text);
        dictionary_add(&app->rows.dropped, line.text);
        view_move(state, DO_DOWN, 0);
    } else {
        return view_move(state, request, number);
    }
    return true;
}

const View rows_view = {
    "rows", draw_rows, handle_rows,
    (const Hint[]){{DO_UP, "choose"}, {DO_DELETE, "drop"}, {DO_BACK, "back"}, {0}},
    .filters = false};
