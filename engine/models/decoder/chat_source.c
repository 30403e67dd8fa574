/* The source for conversations, of which only the replies are learnt. */
#include <stdlib.h>

#include "engine/base/names.h"
#include "engine/models/decoder/chat_examples.h"

static bool chat_take(Source *source, const Sheet *sheet, bool labelled, Split *split, Error *error)
{
    Chat *chat = source->state;
    Layout layout;
    if (!labelled && source->restored) { /* the previous piece has been answered, so drop it */
        buffer_truncate(&chat->encoder.language.ids, 0);
        buffer_truncate(&chat->encoder.language.shown, 0);
        buffer_truncate(&chat->learnt, 0);
    }
    return layout_find(&layout, &source->recipe->data, sheet, labelled, false, error) &&
           chat_take_rows(source, sheet, &layout, labelled, split, error);
}

/* Collects the text of all messages, for a new tokenizer to learn from. */
static bool gather_text(const Sheet *sheet, const Layout *layout, Buffer *text, Error *error)
{
    buffer_add(text, PLAIN_TEMPLATE_TEXT);
    for (size_t row = 0, which = 0; row < sheet->rows; row += !which) {
        json_t *conversation = conversation_read(layout, sheet, row, which, true, error), *message;
        size_t i;
        which = (which + 1) % conversation_count(layout, sheet, row);
        if (!conversation)
            return false;
        json_array_foreach (json_object_get(conversation, "messages"), i, message) {
            char *calls = json_dumps(json_object_get(message, "tool_calls"), 0);
            buffer_printf(text, "%s%s\n", json_text_at(message, "content"), calls ? calls : "");
            free(calls);
        }
        json_decref(conversation);
    }
    return !text->failed || error_memory(error);
}

/* Without data.max_tokens, a batch's rows grow to the longest example as the files are read. */
static void start_shape(Source *source)
{
    BatchShape *shape = &source->shape;
    if (!chat_sizes_itself(source))
        return;
    shape->predicted = 1;
    if (!source->restored)
        shape->tokens = 1;
}

static bool open_encoder(Source *source, const Sheet *sheet, const Layout *layout, Error *error)
{
    LanguageData *language = source->state;
    Buffer text = {0};
    bool ok = (!language_is_new(source) || gather_text(sheet, layout, &text, error)) &&
              language_open(source, text.data, error) &&
              (chat_encoder_open(source, error) ||
               recipe_blame(source->recipe, "model.pretrained", error));
    buffer_free(&text);
    if (ok && chat_sizes_itself(source) && !json_object_get(source->earlier, source_name(source)))
        language->most_tokens = lengths_choose_limit(source, language_is_new(source));
    start_shape(source);
    return ok;
}

static bool report(Source *source, const Sheet *sheet, const Layout *layout, Error *error)
{
    json_t *columns = layout_report(layout, sheet), *column;
    NameList unused = {0};
    size_t i;
    json_array_foreach (columns, i, column)
        if (text_equal(json_text_at(column, "role"), "left out"))
            names_add(&unused, text_excerpt(json_text_at(column, "name")).text);
    if (unused.count)
        source_note(source, "no part of the conversations: %s", unused.text);
    source->report = sheet_source_report(sheet, columns);
    return !json_object_set_new(source->report, "example",
                                language_report_example(source, &source->train, error));
}

/* If a file is so short that its held-out share rounds to no rows, its last row is held out. */
static bool hold_out(Source *source, Error *error)
{
    size_t rows = source->train.rows;
    if (!text_equal(source->recipe->data.hold_out, "last") &&
        (double)rows * source_hold_out_plan(source).share >= 0.5)
        return source_hold_out_at_random(source, error);
    bool *held = memory_array(rows, sizeof *held, error);
    for (size_t row = language_trained_part(source, rows); held && row < rows; row++)
        held[row] = true;
    bool ok = held && source_hold_out(source, held, " (the last)", error);
    free(held);
    return ok;
}

static bool chat_open(Source *source, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = sheet_source_options(source);
    Arena arena = {0};
    Sheet sheet = {0};
    Layout layout;
    LanguageData *language = source->state;
    bool ok = conversations_expect(source, true, &options, &arena, error) &&
              sheet_source_load(source, &sheet, data->train, &options, &source->train, error) &&
              layout_find(&layout, data, &sheet, true, true, error) &&
              open_encoder(source, &sheet, &layout, error) &&
              chat_take_rows(source, &sheet, &layout, true, &source->train, error) &&
              report(source, &sheet, &layout, error) && (*data->valid || hold_out(source, error));
    sheet_free(&sheet);
    arena_free(&arena);
    if (!ok || !source_read_others(source, error))
        return false;
    if (chat_sizes_itself(source) && language_is_new(source))
        lengths_size_new_model(source);
    if (chat_sizes_itself(source))
        source_note(source, "the longest example has %zu tokens, and up to %zu would be read whole",
                    source->shape.tokens, language->most_tokens);
    return true;
}

static bool chat_restore(Source *source, const json_t *saved, Error *error)
{
    bool ok = language_restore(source, saved, error) && chat_encoder_open(source, error);
    start_shape(source);
    return ok;
}

static const Example *example_at(const Split *split, uint64_t number)
{
    return (const Example *)split->records + number;
}

static void chat_fill(const Source *source, const Split *split, uint64_t number, Batch *batch,
                      size_t row)
{
    const Chat *chat = source->state;
    const Example *example = example_at(split, number);
    const int32_t *ids = ids_from(&chat->encoder.language.ids, example->first);
    size_t inputs = example->count - (example->learnt > 0), next = row * batch->shape.predicted;
    memcpy(batch_tokens(batch, row), ids, inputs * sizeof *ids);
    for (size_t i = 1; example->learnt && i < example->count; i++) {
        if (chat->learnt.data[example->first + i]) {
            batch->places[next] = (int32_t)i - 1;
            batch->answers[next++] = (float)ids[i];
        }
    }
    batch->lengths[row] = (TokenCounts){inputs, 0, example->learnt};
}

static const char *chat_show(const Source *source, const Split *split, uint64_t number)
{
    return ((const LanguageData *)source->state)->shown.data + example_at(split, number)->shown;
}

static uint64_t chat_hash(const Source *source, const Split *split, uint64_t number, bool mixed)
{
    const Example *example = example_at(split, number);
    return language_hash(source, example->first, example->hashed, mixed);
}

static Label describe_cuts(PromptCuts cuts)
{
    if (cuts.of_system)
        return text_label("the end of the system prompt");
    if (cuts.tokens)
        return text_label("%sthe first %zu tokens of this message",
                          cuts.messages ? "all earlier turns and " : "", cuts.tokens);
    return cuts.messages ? text_label("the earliest %zu messages", cuts.messages) : (Label){""};
}

static bool chat_prompt(const Source *source, const json_t *messages, Buffer *ids, Label *dropped,
                        Error *error)
{
    json_t *conversation = json_pack("{sO}", "messages", messages);
    Encoded encoded = {0};
    PromptCuts cuts;
    bool ok = lengths_fit_prompt(source, conversation, language_prompt_room(source), &encoded,
                                 &cuts, error);
    if (dropped)
        *dropped = describe_cuts(cuts);
    if (ok)
        buffer_append(ids, encoded.ids.data, encoded.ids.length);
    encoded_free(&encoded);
    json_decref(conversation);
    return ok && (!ids->failed || error_memory(error));
}

static void chat_close(Source *source)
{
    chat_encoder_close(source);
    buffer_free(&((Chat *)source->state)->learnt);
}

static bool chat_check(const Recipe *recipe, Error *error)
{
    const DataSettings *data = &recipe->data;
    const SettingRule rules[] = {
        {*data->target && !data->text.count, "data.target",
         "also name the column of what the user says, with --text or data.text"},
        {data->text.count > 1 && !*data->target, "data.text",
         "name one column of conversations, or the replies' column as data.target"},
        {data->text.count > MOST_PROMPT_COLUMNS, "data.text", "name at most 8 columns"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error) &&
           language_check_recipe(recipe, error);
}

const SourceKind chat_source = {
    .kind = {.names = "chat",
             .settings = "target|hold_out|" LANGUAGE_SETTINGS,
             .required = "train",
             .only_if_given = "max_tokens|" LANGUAGE_OWN,
             .fill_defaults = language_fill_defaults,
             .check = chat_check},
    .reports_lines = true,
    .takes_other_data = true,
    .state_bytes = sizeof(Chat),
    .open = chat_open,
    .save = language_save,
    .restore = chat_restore,
    .read = sheet_source_read,
    .read_pieces = sheet_source_read_pieces,
    .sheets = &(const SheetReader){conversations_expect, chat_take, NULL},
    .fill = chat_fill,
    .show = chat_show,
    .hash = chat_hash,
    .decode = language_decode,
    .prompt = chat_prompt,
    .export = language_export,
    .close = chat_close,
};
