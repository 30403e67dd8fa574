/*
 * Reads a table's rows as conversations, in the common layouts: messages, ShareGPT, Alpaca and
 * others.
 */
#ifndef STOKER_MODELS_DECODER_CONVERSATIONS_H
#define STOKER_MODELS_DECODER_CONVERSATIONS_H

#include "engine/data/table/sheet_source.h"

enum { MOST_PROMPT_COLUMNS = 8 };

/* Which column holds each part of a conversation. A missing column is SHEET_ABSENT. */
typedef struct Layout {
    const char *name; /* the layout's name, for messages */
    size_t messages;  /* a whole conversation, in JSON */
    /* the user's message: these columns, joined by blank lines */
    size_t prompt[MOST_PROMPT_COLUMNS];
    size_t reply, system, tools;
    size_t history;          /* the exchanges before the prompt */
    size_t chosen, rejected; /* the replies of a preference pair */
    size_t label;            /* a column that is false if the row's reply is unwanted */
    bool opens_cells;   /* a prompt or reply cell may hold messages, in any supported spelling */
    bool lists_replies; /* each reply cell is a list of texts, each of which gives an example */
    /* whether the chat template writes tool_calls: [0] without tools, [1] with */
    bool takes_calls[2];
} Layout;

/* Sets `options` with the column names by which a header row is recognised. */
bool conversations_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                          Error *error);
/*
 * Finds the layout from data.text and data.target, or else from the columns' names. With `strict`,
 * the names are not tried if the recipe has those settings.
 */
bool layout_find(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                 bool strict, Error *error);
/* If the row's label says not to train on its reply, returns the reason; otherwise NULL. */
const char *layout_objection(const Layout *layout, const Sheet *sheet, size_t row);
/* Whether the replies look like lists, in a format that cannot tell a list from a text. */
bool layout_may_list_replies(const Layout *layout, const Sheet *sheet);
/* Describes each column's use, for `stoker inspect`. */
json_t *layout_report(const Layout *layout, const Sheet *sheet);

bool conversation_cell_is_blank(const char *cell);
/*
 * The distinct texts in a cell that holds a list of texts, or SQuAD's answers; NULL for any other
 * cell.
 */
json_t *conversation_replies(const char *cell);
/* How many conversations a row gives: one, or one for each of its replies. */
size_t conversation_count(const Layout *layout, const Sheet *sheet, size_t row);
/*
 * Returns conversation `which` of row `number`, or NULL. It is an object with "messages" and
 * perhaps "tools", as a template takes them. Unless `labelled`, it ends before its last reply.
 */
json_t *conversation_read(const Layout *layout, const Sheet *sheet, size_t number, size_t which,
                          bool labelled, Error *error);

#endif
