/* Which of a table's columns hold which part of a conversation. */
#include <strings.h>

#include "engine/models/decoder/conversations.h"
#include "engine/models/decoder/messages.h"

#define PAIRS "preference pairs"

/* The known layouts, in the order that they are tried. */
static const struct {
    const char *name, *messages, *prompt, *input, *reply;
} forms[] = {
    {"messages", .messages = "messages"},
    {"ShareGPT", .messages = "conversations"},
    {"ShareGPT", .messages = "conversation"},
    {"Alpaca", NULL, "instruction", "input", "output"},
    {"prompt and completion", NULL, "prompt", NULL, "completion"},
    {PAIRS, NULL, "question", NULL, NULL},
    {PAIRS, NULL, "input", NULL, NULL},
};

bool conversations_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                          Error *error)
{
    const DataSettings *data = &source->recipe->data;
    const char **names = arena_alloc(arena, data->text.count + 1 + COUNT_OF(forms), sizeof *names);
    if (!names)
        return error_memory(error);
    for (size_t i = 0; i < data->text.count; i++)
        names[options->expected_count++] = data->text.items[i];
    if (*data->target)
        names[options->expected_count++] = data->target;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].messages || forms[i].reply || data_follows(data, "preferences"))
            names[options->expected_count++] =
                forms[i].messages ? forms[i].messages : forms[i].prompt;
    if (data_follows(data, "preferences"))
        names[options->expected_count++] = "chosen";
    options->expected = names;
    options->sentences = true;
    options->or_lines = !labelled;
    return true;
}

static size_t column_named(const Sheet *sheet, const char *name)
{
    return name ? sheet_find(sheet, name) : SHEET_ABSENT;
}

/* The column with the first of these names that the sheet has. The list ends with NULL. */
static size_t column_among(const Sheet *sheet, const char *const *names)
{
    while (*names && sheet_find(sheet, *names) == SHEET_ABSENT)
        names++;
    return column_named(sheet, *names);
}

static Layout layout_named(const char *name, const Sheet *sheet)
{
    Layout layout = {name, .system = sheet_find(sheet, "system"),
                     .tools = sheet_find(sheet, "tools")};
    layout.messages = layout.reply = layout.history = SHEET_ABSENT;
    layout.chosen = layout.rejected = layout.label = SHEET_ABSENT;
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++)
        layout.prompt[i] = SHEET_ABSENT;
    return layout;
}

static const char *use_of(const Layout *layout, size_t column)
{
    const struct {
        size_t column;
        const char *use;
    } uses[] = {
        {layout->messages, "the conversation"},
        {layout->chosen, "the reply that was preferred"},
        {layout->reply, "the reply"},
        {layout->system, "the system's message"},
        {layout->tools, "the tools, for the chat template"},
        {layout->history, "the earlier turns"},
        {layout->label, "whether the reply is wanted"},
    };
    for (size_t i = 0; i < MOST_PROMPT_COLUMNS; i++)
        if (layout->prompt[i] == column)
            return "what the user says";
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (uses[i].column == column)
            return uses[i].use;
    return NULL;
}

static bool is_free(const Layout *layout, size_t column)
{
    return column != SHEET_ABSENT && !use_of(layout, column);
}

/* 1 for true, 0 for false, and -1 for a cell that is neither. */
static int flag_of(const char *cell, bool takes_digits)
{
    Label word = text_excerpt(cell);
    const char *text = text_trim(word.text);
    if (strcasecmp(text, "true") == 0 || (takes_digits && text_among(text, "1|1.0")))
        return 1;
    return strcasecmp(text, "false") == 0 || (takes_digits && text_among(text, "0|0.0")) ? 0 : -1;
}

/*
 * Whether a column holds booleans. It may have a few odd cells if most are true or false, but 0 and
 * 1 count only if the column has nothing else.
 */
static bool holds_flags(const Sheet *sheet, size_t column, bool takes_digits)
{
    size_t words = 0, flags = 0, filled = 0;
    for (size_t row = 0; column != SHEET_ABSENT && row < sheet->rows; row++) {
        const char *cell = sheet_cell(sheet, row, column);
        words += flag_of(cell, false) >= 0;
        flags += flag_of(cell, takes_digits) >= 0;
        filled += !conversation_cell_is_blank(cell);
    }
    return 2 * words > filled || (flags && flags == filled);
}

/* Whether each label always has the same reply, as when the reply spells out a class. */
static bool labels_are_classes(const Sheet *sheet, size_t label, size_t reply)
{
    const char *replies[2] = {NULL, NULL};
    for (size_t row = 0; row < sheet->rows; row++) {
        const char **first = &replies[flag_of(sheet_cell(sheet, row, label), true) != 0];
        const char *cell = sheet_cell(sheet, row, reply);
        *first = *first ? *first : cell;
        if (!text_equal(*first, cell))
            return false;
    }
    return true;
}

/*
 * Finds KTO's label column. Many tables have a "label" that does not judge the reply, so KTO's
 * other column names must be there too.
 */
static size_t find_label(const Layout *layout, const DataSettings *data, const Sheet *sheet)
{
    size_t tag = column_among(sheet, (const char *const[]){"kto_tag", "chosen", NULL});
    size_t label = sheet_find(sheet, "label");
    bool completes =
        layout->reply != SHEET_ABSENT && layout->reply == sheet_find(sheet, "completion");
    if (is_free(layout, tag) && holds_flags(sheet, tag, true))
        return tag;
    if (!is_free(layout, label) || (*data->target && !completes))
        return SHEET_ABSENT;
    bool takes_digits = completes && !labels_are_classes(sheet, label, layout->reply);
    return holds_flags(sheet, label, takes_digits) ? label : SHEET_ABSENT;
}

const char *layout_objection(const Layout *layout, const Sheet *sheet, size_t row)
{
    const char *cell = layout->label == SHEET_ABSENT ? "" : sheet_cell(sheet, row, layout->label);
    if (conversation_cell_is_blank(cell) || flag_of(cell, true) == 1)
        return NULL;
    return flag_of(cell, true) ? "a label that is neither true nor false"
                               : "a reply labelled as unwanted";
}

/* A Parquet file gives each key of a message a column, such as chosen.value. */
static void find_pair(Layout *layout, const DataSettings *data, const Sheet *sheet)
{
    static const char *const chosen[] = {"chosen",       "chosen_response", "preferred_output",
                                         "chosen.value", "chosen.content",  NULL};
    size_t column = column_among(sheet, chosen);
    if (!data_follows(data, "preferences") || holds_flags(sheet, column, true))
        return;
    layout->chosen = column;
    layout->rejected = sheet_find(sheet, "rejected");
}

/* The column's first non-blank cell, without its leading white space, or "". */
static const char *first_cell(const Sheet *sheet, size_t column)
{
    for (size_t row = 0; row < sheet->rows; row++) {
        const char *cell = sheet_cell(sheet, row, column);
        if (!conversation_cell_is_blank(cell))
            return cell + strspn(cell, " \t\r\n");
    }
    return "";
}

static bool has_real_lists(const Sheet *sheet)
{
    return sheet->format == SHEET_JSON_LINES || sheet->format == SHEET_JSON_ARRAY ||
           sheet->format == SHEET_PARQUET;
}

/*
 * JSON and Parquet give a real list as compact JSON. A list with any other spacing was a string in
 * the file, as in data that teaches a model to answer in JSON.
 */
static bool holds_reply_lists(const Sheet *sheet, size_t column)
{
    size_t lists = 0, longer_lists = 0, others = 0;
    if (column == SHEET_ABSENT || !has_real_lists(sheet))
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        const char *cell = sheet_cell(sheet, row, column);
        json_t *replies = conversation_replies(cell);
        bool is_list = replies != NULL;
        longer_lists += json_array_size(replies) > 1;
        json_decref(replies);
        if (is_list && (strstr(cell, "\", \"") || strstr(cell, "\": [") || strchr(cell, '\n')))
            return false;
        lists += is_list;
        others += !is_list && *cell;
    }
    return longer_lists || (lists && !others);
}

bool layout_may_list_replies(const Layout *layout, const Sheet *sheet)
{
    const char *cell = layout->reply == SHEET_ABSENT ? "" : first_cell(sheet, layout->reply);
    return !has_real_lists(sheet) &&
           (text_starts_with(cell, "[\"") || text_starts_with(cell, "['"));
}

static bool find_given(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                       Error *error)
{
    *layout = layout_named("data.text and data.target", sheet);
    layout->system = layout->tools = SHEET_ABSENT;
    if (!*data->target) {
        layout->name = "data.text";
        return sheet_need(sheet, data->text.items[0], &layout->messages, error);
    }
    if (labelled && !sheet_need(sheet, data->target, &layout->reply, error))
        return false;
    for (size_t i = 0; i < data->text.count; i++) {
        if (!sheet_need(sheet, data->text.items[i], &layout->prompt[i], error))
            return false;
        if (layout->prompt[i] == layout->reply)
            return error_input(error, "data.text and data.target name the same column");
    }
    return true;
}

static bool find_by_names(Layout *layout, const DataSettings *data, const Sheet *sheet,
                          bool labelled)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        *layout = layout_named(forms[i].name, sheet);
        layout->messages = column_named(sheet, forms[i].messages);
        layout->prompt[0] = column_named(sheet, forms[i].prompt);
        layout->prompt[1] = column_named(sheet, forms[i].input);
        layout->reply = column_named(sheet, forms[i].reply);
        find_pair(layout, data, sheet);
        bool answered =
            layout->chosen != SHEET_ABSENT || layout->reply != SHEET_ABSENT || !labelled;
        if (layout->messages != SHEET_ABSENT || (layout->prompt[0] != SHEET_ABSENT && answered))
            return true;
    }
    *layout = layout_named(PAIRS, sheet); /* the prompt may be within both replies */
    find_pair(layout, data, sheet);
    return layout->chosen != SHEET_ABSENT;
}

static bool find_form(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                      bool strict, Error *error)
{
    Error lacking = {0};
    if (data->text.count && find_given(layout, data, sheet, labelled, &lacking)) {
        Layout paired = *layout;
        find_pair(&paired, data, sheet);
        if (paired.chosen == layout->reply || !*data->target)
            *layout = paired;
        return true;
    }
    if (!(lacking.kind && strict) && find_by_names(layout, data, sheet, labelled))
        return true;
    if (!labelled && sheet->width == 1) {
        *layout = layout_named("one prompt a row", sheet);
        layout->prompt[0] = 0;
        layout->system = layout->tools = SHEET_ABSENT;
        return true;
    }
    if (lacking.kind) {
        *error = lacking;
        return false;
    }
    if (!labelled)
        return error_input(error,
                           "%s has no column called prompt, instruction, messages or conversations",
                           sheet->path);
    return error_input(
        error,
        "%s has no messages, conversations, instruction and output, prompt and "
        "completion, or chosen; name the columns with --text QUESTION --target ANSWER, or "
        "learn one as prose with --text alone",
        sheet->path);
}

bool layout_find(Layout *layout, const DataSettings *data, const Sheet *sheet, bool labelled,
                 bool strict, Error *error)
{
    if (!find_form(layout, data, sheet, labelled, strict, error))
        return false;
    size_t history = sheet_find(sheet, "history");
    if (data_follows(data, "history") && layout->prompt[0] != SHEET_ABSENT &&
        is_free(layout, history) && *first_cell(sheet, history) == '[')
        layout->history = history;
    if (labelled && data_follows(data, "preferences"))
        layout->label = find_label(layout, data, sheet);
    if (layout->chosen != SHEET_ABSENT && !data->text.count)
        layout->name = PAIRS;
    layout->opens_cells = data_follows(data, "replies");
    layout->lists_replies = labelled && layout->opens_cells && layout->chosen == SHEET_ABSENT &&
                            holds_reply_lists(sheet, layout->reply);
    return true;
}

json_t *layout_report(const Layout *layout, const Sheet *sheet)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < sheet->width; i++) {
        const char *use = use_of(layout, i);
        bool is_reply = i == layout->reply || i == layout->chosen;
        json_array_append_new(
            columns, json_pack("{so ss ss ss ss}", "name", json_from_text(sheet->names.words[i]),
                               "type", "text", "role",
                               is_reply ? "target"
                               : use    ? "input"
                                        : "left out",
                               "reason", use ? use : "no part of the conversation", "setting",
                               is_reply ? "data.target" : "data.text"));
    }
    return columns;
}
