#include "ui/view.h"

bool view_move(ViewState *state, Request request, int number)
{
    size_t last = MAX(state->count, 1) - 1;
    size_t stride = request == DO_PAGE_UP || request == DO_PAGE_DOWN ? MAX(state->page, 1) : 1;
    if (request == DO_UP || request == DO_PAGE_UP)
        state->selected -= MIN(state->selected, stride);
    else if (request == DO_DOWN || request == DO_PAGE_DOWN)
        state->selected = MIN(state->selected + stride, last);
    else if (request == DO_HOME || request == DO_END || request == DO_PICK)
        state->selected = request == DO_END ? last : MIN((size_t)number, last);
    else
        return false;
    return state->moved = true;
}

Request view_reversed(Request request)
{
    static const Request pairs[][2] = {
        {DO_UP, DO_DOWN}, {DO_PAGE_UP, DO_PAGE_DOWN}, {DO_HOME, DO_END}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (request == pairs[i][0] || request == pairs[i][1])
            return pairs[i][request == pairs[i][0]];
    return request;
}
