/* The source for plain text. Every token is learnt, a window at a time. */
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/sheet/json_rows.h"
#include "engine/data/table/sheet_source.h"
#include "engine/models/decoder/language_data.h"

enum { TOKENS_FROM_SCRATCH = 128, SHOWN_BYTES = 80 };
#define LONGEST_TEXT ((size_t)INT32_MAX)

/*
 * A window learns `count` of LanguageData.ids, from `first` on. Its first input is the model's
 * start token, or, if the model has none, the id before `first`.
 */
typedef struct Window {
    size_t first, count;
    size_t low, high; /* the bounds of `first`, which training shifts back in each epoch */
    size_t shown;
    bool is_prompt; /* the ids are then all inputs */
} Window;

/* A file's text: one document, or one for each row, each with a NUL after it. */
typedef struct Corpus {
    const char *path;
    Buffer text;
    Buffer lines; /* size_t: each row's line in the file; empty for plain text */
    Buffer spans; /* TokenSpan: where each token is in the text */
    size_t first; /* its first token in LanguageData.ids */
} Corpus;

static void corpus_free(Corpus *corpus)
{
    buffer_free(&corpus->text);
    buffer_free(&corpus->lines);
    buffer_free(&corpus->spans);
}

static bool read_plain(Source *source, Corpus *corpus, Split *split, Error *error)
{
    TextDecoding decoding = source_decoding(source);
    source_reading(source, corpus->path);
    if (!text_file_decode(corpus->path, LONGEST_TEXT, &decoding, &corpus->text, error))
        return false;
    split_sign(split, crc32c(0, corpus->text.data, corpus->text.length), corpus->text.length);
    source_warn_of_decoding(source, corpus->path, &decoding);
    if (json_rows_detect(corpus->text.data) != SHEET_DELIMITED)
        source_warn(source, "json-as-prose",
                    "%s is learnt as it is, JSON and all; data.text names one key of it",
                    path_name(corpus->path).text);
    return true;
}

static bool prose_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                         Error *error)
{
    (void)arena;
    (void)error;
    options->expected = source->recipe->data.text.items;
    options->expected_count = source->recipe->data.text.count;
    options->sentences = true;
    options->or_lines = !labelled;
    options->one_column = !options->expected_count;
    return true;
}

static bool find_column(const Source *source, const Sheet *sheet, size_t *column, Error *error)
{
    TextList names = source->recipe->data.text;
    *column = 0;
    return (sheet->width == 1 && (!names.count || sheet->format == SHEET_WHOLE_LINES)) ||
           sheet_need(sheet, names.count ? names.items[0] : "text", column, error);
}

static bool read_column(Source *source, Corpus *corpus, Split *split, Error *error)
{
    SheetOptions options = sheet_source_options(source);
    Sheet sheet = {0};
    size_t column;
    bool ok = prose_expect(source, true, &options, NULL, error) &&
              sheet_source_load(source, &sheet, corpus->path, &options, split, error) &&
              find_column(source, &sheet, &column, error);
    for (size_t row = 0; ok && row < sheet.rows; row++) {
        const char *cell = sheet_cell(&sheet, row, column);
        size_t line = sheet_line(&sheet, row);
        if (!*cell) {
            source_drop(source, corpus->path, line, "no text");
            continue;
        }
        buffer_append(&corpus->text, cell, strlen(cell) + 1);
        buffer_append(&corpus->lines, &line, sizeof line);
    }
    if (ok && sheet.width > 1)
        source_note(source, "%s: only the column \"%s\" is learnt", path_name(corpus->path).text,
                    text_excerpt(sheet.names.words[column]).text);
    sheet_free(&sheet);
    return ok && (!(corpus->text.failed || corpus->lines.failed) || error_memory(error)) &&
           ((corpus->text.length && corpus->text.length <= LONGEST_TEXT) ||
            error_input(error, "%s has no text, or over 2 GB of it", corpus->path));
}

static bool read_corpus(Source *source, Corpus *corpus, Split *split, Error *error)
{
    bool is_plain = !source->recipe->data.text.count ||
                    (split != &source->train && text_ends_with(corpus->path, ".txt"));
    return (is_plain ? read_plain : read_column)(source, corpus, split, error);
}

/* The token that the tokenizer puts before a text, or -1. */
static int32_t start_token(const LanguageData *language)
{
    PostProcessor processor = pipeline_post_processor(language->pipeline);
    return processor.before_count ? processor.before[0] : -1;
}

static void add_mark(LanguageData *language, Corpus *corpus, int32_t id, size_t byte)
{
    if (id < 0)
        return;
    buffer_append(&language->ids, &id, sizeof id);
    buffer_append(&corpus->spans, &(TokenSpan){(uint32_t)byte, (uint32_t)byte}, sizeof(TokenSpan));
}

/* A row's text is a whole document, so it has the start and end tokens around it. */
static bool encode(Source *source, Corpus *corpus, Error *error)
{
    LanguageData *language = source->state;
    corpus->first = ids_count(&language->ids);
    for (size_t at = 0, length; at < corpus->text.length; at += length + 1) {
        length = strlen(corpus->text.data + at);
        add_mark(language, corpus, start_token(language), at);
        size_t token = corpus->spans.length / sizeof(TokenSpan);
        if (!pipeline_encode(language->pipeline, corpus->text.data + at, length, &language->ids,
                             &corpus->spans, error))
            return error_within(error, "%s", corpus->path);
        for (; token < corpus->spans.length / sizeof(TokenSpan); token++)
            ((TokenSpan *)corpus->spans.data)[token].start += (uint32_t)at;
        if (corpus->lines.length && source->stop_count)
            add_mark(language, corpus, source->stops[0], at + length);
    }
    if (language->ids.failed || corpus->spans.failed)
        return error_memory(error);
    language_warn_of_unknown(source, corpus->path, corpus->first);
    return ids_count(&language->ids) - corpus->first > 1 ||
           error_input(error, "%s is too short: training needs at least two tokens", corpus->path);
}

static size_t byte_of(const Corpus *corpus, size_t token)
{
    return ((const TokenSpan *)corpus->spans.data)[token - corpus->first].start;
}

/* Stores the first quarter of a window, in whole words if possible, as a prompt for samples. */
static size_t show_start(LanguageData *language, const Corpus *corpus, size_t first, size_t count)
{
    size_t start = byte_of(corpus, first), end = byte_of(corpus, first + count / 4);
    const char *text = corpus->text.data + start;
    size_t length = strnlen(text, CLAMP(end - start, 4, SHOWN_BYTES));
    const char *space = memrchr(text, ' ', length);
    return language_show(language, text, space && space > text ? (size_t)(space - text) : length);
}

/*
 * Makes windows that learn the ids from `first` to `end` - 1. Training windows are all full, and
 * there is one extra, so that they cover every id however far they are shifted.
 */
static bool make_windows(Source *source, const Corpus *corpus, size_t first, size_t end,
                         Split *split, Error *error)
{
    LanguageData *language = source->state;
    size_t width = MIN(language->most_tokens, end - first), byte = 0, ends = 0;
    bool moves = split == &source->train && width < end - first;
    size_t rows = CEIL_DIV(end - first + (moves ? width - 1 : 0), width);
    if (!split_init(split, rows, sizeof(Window), error) ||
        !(split->token_counts = memory_array(rows, sizeof(uint32_t), error)))
        return false;
    for (size_t row = 0; row < rows; row++) {
        size_t start = first + row * width, place = moves ? MIN(start, end - width) : start;
        size_t count = MIN(width, end - place);
        ((Window *)split->records)[row] =
            (Window){start, count, moves ? first : place, moves ? end - width : place,
                     .shown = show_start(language, corpus, place - 1, count)};
        for (; byte < byte_of(corpus, place); byte++)
            ends += corpus->text.data[byte] == (corpus->lines.length ? '\0' : '\n');
        split->lines[row] = corpus->lines.length ? ((size_t *)corpus->lines.data)[ends] : ends + 1;
        split->token_counts[row] = (uint32_t)count;
    }
    return !language->shown.failed || error_memory(error);
}

static bool prose_prompt(const Source *source, const json_t *messages, Buffer *ids, Label *dropped,
                         Error *error)
{
    (void)dropped;
    const LanguageData *language = source->state;
    const char *text =
        json_text_at(json_array_get(messages, json_array_size(messages) - 1), "content");
    int32_t start = start_token(language);
    if (start >= 0)
        buffer_append(ids, &start, sizeof start);
    else if (!*text)
        text = "\n"; /* a model needs at least one token to continue from */
    return pipeline_encode(language->pipeline, text, strlen(text), ids, NULL, error);
}

/*
 * Reads prompts, one per row; labelled data never comes here. A prompt that is too long keeps its
 * end.
 */
static bool take_prompts(Source *source, const Sheet *sheet, bool labelled, Split *split,
                         Error *error)
{
    LanguageData *language = source->state;
    size_t column, cut = 0, first = ids_count(&language->ids);
    bool ok = !labelled && find_column(source, sheet, &column, error) &&
              split_init(split, sheet->rows, sizeof(Window), error) &&
              (split->token_counts = memory_array(sheet->rows, sizeof(uint32_t), error));
    for (size_t row = 0; ok && row < sheet->rows; row++) {
        const char *cell = sheet_cell(sheet, row, column);
        json_t *messages = json_pack("[{so}]", "content", json_from_text(cell));
        size_t start = ids_count(&language->ids);
        ok = prose_prompt(source, messages, &language->ids, NULL, error);
        json_decref(messages);
        size_t end = ids_count(&language->ids), count = MIN(end - start, source->shape.tokens);
        cut += count < end - start;
        ((Window *)split->records)[row] =
            (Window){end - count, count, .shown = language_show(language, cell, SIZE_MAX),
                     .is_prompt = true};
        split->lines[row] = sheet_line(sheet, row);
    }
    if (cut)
        source_warn(source, "rows-cut", "%s: %zu row%s cut to the last %zu tokens",
                    path_name(sheet->path).text, cut, text_plural(cut), source->shape.tokens);
    language_warn_of_unknown(source, sheet->path, first);
    return ok && (!(language->ids.failed || language->shown.failed) || error_memory(error));
}

static bool prose_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    if (!labelled)
        return sheet_source_read(source, path, false, split, error);
    Corpus corpus = {.path = path};
    bool ok = read_corpus(source, &corpus, split, error) && encode(source, &corpus, error) &&
              make_windows(source, &corpus, corpus.first + 1,
                           ids_count(&((LanguageData *)source->state)->ids), split, error);
    corpus_free(&corpus);
    return ok;
}

static bool open_language(Source *source, const Corpus *corpus, Error *error)
{
    Buffer text = {0};
    if (language_is_new(source))
        buffer_append(&text, corpus->text.data, corpus->text.length);
    for (size_t i = 0; i < text.length; i++)
        if (!text.data[i])
            text.data[i] = '\n';
    bool ok = (!text.failed || error_memory(error)) && language_open(source, text.data, error);
    buffer_free(&text);
    return ok;
}

static bool divide(Source *source, const Corpus *corpus, Error *error)
{
    size_t end = ids_count(&((LanguageData *)source->state)->ids);
    size_t cut = MAX(language_trained_part(source, end), 2);
    if (!make_windows(source, corpus, 1, cut, &source->train, error) ||
        (cut < end && !make_windows(source, corpus, cut, end, &source->valid, error)))
        return false;
    source->shape.usual_tokens = source->train.token_counts[0];
    source_note(source, "%s: %zu tokens, in windows of %zu", path_name(corpus->path).text, end,
                source->shape.usual_tokens);
    if (cut < end)
        source_note(source, "holding out the last %zu tokens for validation, training on %zu",
                    end - cut, cut);
    source->report = json_pack("{sI sI s[] so}", "rows",
                               (json_int_t)source->train.rows + (json_int_t)source->valid.rows,
                               "tokens", (json_int_t)end, "columns", "example",
                               language_report_example(source, &source->train, error));
    return source->report;
}

static bool prose_open(Source *source, Error *error)
{
    Corpus corpus = {.path = source->recipe->data.train};
    bool ok = read_corpus(source, &corpus, &source->train, error) &&
              open_language(source, &corpus, error) && encode(source, &corpus, error) &&
              divide(source, &corpus, error);
    corpus_free(&corpus);
    return ok && source_read_others(source, error);
}

static const Window *window_at(const Split *split, uint64_t number)
{
    return (const Window *)split->records + number;
}

/* All windows shift by the same amount in an epoch, so that no token is missed. */
static size_t first_in_epoch(const Source *source, const Window *window, uint64_t epoch)
{
    uint64_t key = random_key((uint64_t)source->recipe->seed, RANDOM_TRAIN_EXAMPLES, epoch);
    size_t back = random_bits(key, 0) % window->count;
    return CLAMP(window->first - MIN(back, window->first), window->low, window->high);
}

static void prose_fill(const Source *source, const Split *split, uint64_t number, Batch *batch,
                       size_t row)
{
    const LanguageData *language = source->state;
    const Window *window = window_at(split, number);
    int32_t *inputs = batch_tokens(batch, row), start = start_token(language);
    batch->lengths[row] = (TokenCounts){window->count, 0, window->is_prompt ? 0 : window->count};
    if (window->is_prompt) {
        memcpy(inputs, ids_from(&language->ids, window->first), window->count * sizeof *inputs);
        return;
    }
    const int32_t *ids = ids_from(&language->ids, first_in_epoch(source, window, batch->epoch));
    memcpy(inputs, ids - 1, window->count * sizeof *ids);
    inputs[0] = start >= 0 ? start : inputs[0];
    for (size_t i = 0, at = row * batch->shape.predicted; i < window->count; i++, at++) {
        batch->places[at] = (int32_t)i;
        batch->answers[at] = (float)ids[i];
    }
}

static const char *prose_show(const Source *source, const Split *split, uint64_t number)
{
    return ((const LanguageData *)source->state)->shown.data + window_at(split, number)->shown;
}

static uint64_t prose_hash(const Source *source, const Split *split, uint64_t number, bool mixed)
{
    const Window *window = window_at(split, number);
    return language_hash(source, MIN(window->first, window->high), window->count, mixed);
}

static void prose_fill_defaults(Recipe *recipe)
{
    language_fill_defaults(recipe);
    if (!*recipe->model.pretrained)
        recipe_default(recipe, "data.max_tokens", TOKENS_FROM_SCRATCH);
}

static bool prose_check(const Recipe *recipe, Error *error)
{
    const SettingRule rules[] = {{recipe->data.text.count > 1, "data.text", "name one column"}};
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error) &&
           language_check_recipe(recipe, error);
}

const SourceKind prose_source = {
    .kind = {.names = "prose",
             .settings = LANGUAGE_SETTINGS,
             .required = "train",
             .only_if_given = LANGUAGE_OWN,
             .fill_defaults = prose_fill_defaults,
             .check = prose_check},
    .state_bytes = sizeof(LanguageData),
    .open = prose_open,
    .save = language_save,
    .restore = language_restore,
    .read = prose_read,
    .read_pieces = sheet_source_read_pieces,
    .sheets = &(const SheetReader){prose_expect, take_prompts, NULL},
    .fill = prose_fill,
    .show = prose_show,
    .hash = prose_hash,
    .decode = language_decode,
    .prompt = prose_prompt,
    .export = language_export,
    .close = language_close,
};
