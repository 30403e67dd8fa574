/* The rows of a table as conversations, from the forms in which people keep them. */
#ifndef STOKER_MODELS_DECODER_CONVERSATIONS_H
#define STOKER_MODELS_DECODER_CONVERSATIONS_H

#include "engine/data/table/reading.h"

enum { MOST_PROMPT_COLUMNS = 8 };

/* Which columns hold what. Each is SHEET_ABSENT if there is none. */
typedef struct Layout {
    const char *name;                   /* of the form, for people */
    size_t messages;                    /* a whole conversation, in JSON */
    size_t prompt[MOST_PROMPT_COLUMNS]; /* what the user says, with a blank line between */
    size_t reply, system, tools;
} Layout;

/* The names that would give a header away. */
bool conversations_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                          Error *error);
/* By data.text and data.target, or else by the columns' names. `strict` allows only the first, if
 * the recipe has those settings. */
bool layout_find(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                 bool strict, Error *error);
/* For `inspect`. */
json_t *layout_report(const Layout *layout, const Sheet *sheet);

/* An object with "messages" and perhaps "tools", as a template takes them. Unless it is labelled,
 * it ends before its last reply. NULL on failure. */
json_t *conversation_read(const Layout *layout, const Sheet *sheet, size_t row, bool labelled,
                          Error *error);

#endif
