/* The source for a table with one or two columns of text, and a class or a number to predict. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/names.h"
#include "engine/base/random.h"
#include "engine/data/table/sheet_source.h"
#include "engine/data/table/target.h"
#include "engine/models/bert/pretrained.h"

enum { MOST_TEXTS = 2, TARGET = MOST_TEXTS, USED_COLUMNS, SHOWN_BYTES = 200 };

typedef struct Example {
    size_t first, lengths[MOST_TEXTS]; /* in TokenizedText.ids */
    size_t shown;                      /* its offset in Texts.shown */
} Example;

typedef struct Texts {
    TokenizedText tokenized;
    Buffer shown;
    size_t longest; /* the most tokens of any example so far, with its special tokens */
    /* The training file's columns. */
    json_t *names;
    size_t places[USED_COLUMNS];
    bool has_header;
} Texts;

static size_t text_count(const Source *source)
{
    return source->recipe->data.text.count;
}

/* Tokenizes a row. If the row is too long, this truncates it and adds one to `cut`. */
static bool encode_row(Source *source, const Sheet *sheet, const size_t *places, size_t row,
                       Example *example, size_t *cut, Error *error)
{
    Texts *texts = source->state;
    TokenizedText *tokenized = &texts->tokenized;
    size_t count = text_count(source), whole[MOST_TEXTS] = {0};
    char shown[SHOWN_BYTES] = "";
    *example = (Example){tokenized_length(tokenized), .shown = texts->shown.length};
    for (size_t i = 0; i < MIN(count, MOST_TEXTS); i++) {
        const char *cell = sheet_cell(sheet, row, places[i]);
        if (!tokenized_add(tokenized, cell, error))
            return error_within(error, "%s:%zu", sheet->path, sheet_line(sheet, row));
        example->lengths[i] = whole[i] =
            tokenized_length(tokenized) - example->first - (i ? whole[0] : 0);
        text_append(shown, sizeof shown, "%s%s", i ? " / " : "", cell);
    }
    buffer_append(&texts->shown, shown, strlen(shown) + 1);
    size_t *kept = example->lengths,
           room = source->shape.tokens - tokenized_special_count(tokenized, count);
    texts->longest = MAX(texts->longest, MIN(whole[0] + whole[1], room) +
                                             tokenized_special_count(tokenized, count));
    if (whole[0] + whole[1] <= room)
        return true;
    ++*cut;
    pipeline_truncate_pair(&kept[0], &kept[1], room);
    int32_t *ids = (int32_t *)tokenized_ids(tokenized, example->first);
    bool left = pipeline_truncates_left(tokenized->pipeline);
    memmove(ids, ids + (left ? whole[0] - kept[0] : 0), kept[0] * sizeof *ids);
    memmove(ids + kept[0], ids + whole[0] + (left ? whole[1] - kept[1] : 0), kept[1] * sizeof *ids);
    buffer_truncate(&tokenized->ids, (example->first + kept[0] + kept[1]) * sizeof *ids);
    return true;
}

static void report_tokens(Source *source, const Sheet *sheet, size_t first, size_t rows, size_t cut)
{
    const TokenizedText *tokenized = source->state;
    size_t tokens = tokenized_length(tokenized) - first, unknown = 0;
    int32_t unknown_id = pipeline_role(tokenized->pipeline, "unk_token");
    for (size_t i = 0; i < tokens; i++)
        unknown += *tokenized_ids(tokenized, first + i) == unknown_id;
    size_t mean =
        CEIL_DIV(tokens, MAX(rows, 1)) + tokenized_special_count(tokenized, text_count(source));
    source->shape.usual_tokens = MAX(source->shape.usual_tokens, mean);
    Path name = path_name(sheet->path);
    source_note(
        source, "%s: about %zu tokens a row; %s", name.text, mean,
        cut ? text_label("%zu row%s cut to %zu", cut, text_plural(cut), source->shape.tokens).text
            : "no row is cut");
    if (cut && (10 * cut > rows || !source->report))
        source_warn(source, "rows-cut", "%s: %zu of %zu rows were cut to %zu tokens%s", name.text,
                    cut, rows, source->shape.tokens,
                    source->shape.tokens < source->positions
                        ? "; see data.max_tokens"
                        : ", since the model has no more positions");
    if (10 * unknown > tokens)
        source_warn(
            source, "unknown-tokens",
            "%s: the tokenizer does not know %zu%% of the tokens; is the model for this language?",
            name.text, 100 * unknown / tokens);
}

/* Tokenizes a sheet's rows, leaving out those whose target is NaN. Without `targets`, all rows
 * stay. */
static bool encode(Source *source, const Sheet *sheet, const size_t *places, const double *targets,
                   Split *split, Error *error)
{
    Texts *texts = source->state;
    size_t first = tokenized_length(&texts->tokenized), cut = 0;
    if (!split_init(split, sheet->rows, sizeof(Example), error))
        return false;
    buffer_extend(&texts->tokenized.ids, 0);
    split->rows = 0;
    for (size_t row = 0; row < sheet->rows; row++) {
        if (targets && isnan(targets[row]))
            continue;
        Example *example = (Example *)split->records + split->rows;
        if (!encode_row(source, sheet, places, row, example, &cut, error))
            return false;
        sheet_source_add_row(source, sheet, targets, row, split);
    }
    if (texts->tokenized.ids.failed || texts->shown.failed)
        return error_memory(error);
    report_tokens(source, sheet, first, split->rows, cut);
    return true;
}

static const char *column_name(const Texts *texts, size_t used)
{
    return json_to_text(json_array_get(texts->names, texts->places[used]));
}

/* Finds the text and target columns in another file. They go by name if both files have a header.
 * Otherwise they go by position, and the file may have all the training file's columns, all but the
 * target, or only the texts. */
static bool match_columns(const Source *source, const Sheet *sheet, bool labelled, size_t *places,
                          Error *error)
{
    const Texts *texts = source->state;
    size_t width = json_array_size(texts->names), count = text_count(source);
    for (size_t i = 0; i < USED_COLUMNS; i++) {
        size_t place = texts->places[i];
        if (i == TARGET ? !labelled : i >= count)
            continue;
        if (texts->has_header && sheet->has_header)
            places[i] = sheet_find(sheet, column_name(texts, i));
        else
            places[i] = sheet->width == width       ? place
                        : labelled                  ? SHEET_ABSENT
                        : sheet->width == count     ? i
                        : sheet->width + 1 == width ? place - (place > texts->places[TARGET])
                                                    : SHEET_ABSENT;
        if (places[i] == SHEET_ABSENT)
            return error_input(error, "%s has no column \"%s\", which %s", sheet->path,
                               text_excerpt(column_name(texts, i)).text,
                               i == TARGET ? "is the target" : "holds the text");
    }
    return true;
}

static bool text_expect(const Source *source, bool labelled, SheetOptions *options, Arena *arena,
                        Error *error)
{
    const Texts *texts = source->state;
    const char **names = arena_alloc(arena, text_count(source), sizeof *names);
    for (size_t i = 0; names && i < text_count(source); i++)
        names[i] = column_name(texts, i);
    options->expected = names;
    options->expected_count = texts->has_header ? text_count(source) : 0;
    options->or_lines = !labelled && text_count(source) == 1;
    if (!texts->has_header && options->header == HEADER_DETECT)
        options->header = HEADER_ABSENT;
    return names || error_memory(error);
}

static bool text_take(Source *source, const Sheet *sheet, bool labelled, Split *split, Error *error)
{
    Texts *texts = source->state;
    size_t places[USED_COLUMNS] = {0};
    double *targets = NULL;
    if (!labelled) { /* the piece before this one has been predicted */
        buffer_truncate(&texts->tokenized.ids, 0);
        buffer_truncate(&texts->shown, 0);
    }
    bool ok =
        match_columns(source, sheet, labelled, places, error) &&
        (!labelled ||
         (targets = target_read(
              source, &(ColumnCells){sheet, places[TARGET], .settings = &source->recipe->data},
              error))) &&
        encode(source, sheet, places, targets, split, error);
    free(targets);
    return ok;
}

static bool is_input(const Source *source, size_t column)
{
    const size_t *places = ((const Texts *)source->state)->places;
    return column == places[0] || column == places[text_count(source) - 1];
}

static void report_columns(Source *source, const Sheet *sheet)
{
    const Texts *texts = source->state;
    json_t *columns = json_array();
    NameList unused = {0};
    for (size_t i = 0; i < sheet->width; i++) {
        bool target = i == texts->places[TARGET], text = is_input(source, i);
        if (!target && !text)
            names_add(&unused, text_excerpt(sheet->names.words[i]).text);
        json_array_append_new(columns, json_pack("{so ss ss ss ss}", "name",
                                                 json_from_text(sheet->names.words[i]), "type",
                                                 !target                       ? "text"
                                                 : task_classes(&source->task) ? "category"
                                                                               : "number",
                                                 "role",
                                                 target ? "target"
                                                 : text ? "input"
                                                        : "left out",
                                                 "reason",
                                                 target ? "named as the target"
                                                 : text ? "named as text"
                                                        : "a model of text reads only text",
                                                 "setting", target ? "data.task" : "data.text"));
    }
    source->report = sheet_source_report(sheet, columns);
    if (unused.count)
        source_warn(source, "unused-columns",
                    "a model of text reads only the text, and does not use %zu other column%s: %s",
                    unused.count, text_plural(unused.count), unused.text);
}

static bool choose_columns(Source *source, const Sheet *sheet, Error *error)
{
    Texts *texts = source->state;
    const DataSettings *data = &source->recipe->data;
    texts->names = json_from_words(&sheet->names);
    texts->has_header = sheet->has_header;
    if (!sheet_need(sheet, data->target, &texts->places[TARGET], error))
        return false;
    for (size_t i = 0; i < data->text.count; i++)
        if (!sheet_need(sheet, data->text.items[i], &texts->places[i], error) ||
            !(texts->places[i] != texts->places[TARGET] ||
              error_input(error, "names the target's column")))
            return recipe_blame(source->recipe, "data.text", error);
    if (!target_infer_task(source, &(ColumnCells){sheet, texts->places[TARGET], .settings = data},
                           false, error))
        return false;
    report_columns(source, sheet);
    return true;
}

static bool encode_training(Source *source, const Sheet *sheet, const double *targets,
                            const bool *training, Error *error)
{
    (void)training;
    return encode(source, sheet, ((const Texts *)source->state)->places, targets, &source->train,
                  error);
}

static bool text_open(Source *source, Error *error)
{
    const Texts *texts = source->state;
    const DataSettings *data = &source->recipe->data;
    SheetOptions options = sheet_source_options(source);
    options.expected = data->text.items;
    options.expected_count = data->text.count;
    Sheet sheet = {0};
    bool ok = sheet_source_load(source, &sheet, data->train, &options, &source->train, error) &&
              choose_columns(source, &sheet, error) && pretrained_open(source, error) &&
              sheet_source_read_training(
                  source, &(ColumnCells){&sheet, texts->places[TARGET], .settings = data}, is_input,
                  encode_training, error);
    sheet_free(&sheet);
    return ok && source_read_others(source, error) &&
           pretrained_fit_positions(source, texts->longest, error);
}

static json_t *text_save(const Source *source)
{
    const Texts *texts = source->state;
    json_t *saved = pretrained_save(source);
    json_object_update_new(
        saved, json_pack("{sO sb s[III]}", "columns", texts->names, "header", texts->has_header,
                         "places", (json_int_t)texts->places[0], (json_int_t)texts->places[1],
                         (json_int_t)texts->places[TARGET]));
    return saved;
}

static bool text_restore(Source *source, const json_t *saved, Error *error)
{
    Texts *texts = source->state;
    texts->names = json_incref(json_object_get(saved, "columns"));
    texts->has_header = json_is_true(json_object_get(saved, "header"));
    for (size_t i = 0; i < USED_COLUMNS; i++) {
        texts->places[i] =
            (size_t)json_integer_value(json_array_get(json_object_get(saved, "places"), i));
        if (texts->places[i] >= json_array_size(texts->names) || source->task.target_count != 1)
            return error_input(error, "the columns are damaged");
    }
    return pretrained_restore(source, saved, error);
}

static void text_fill(const Source *source, const Split *split, uint64_t number, Batch *batch,
                      size_t row)
{
    const Example *example = (const Example *)split->records + number;
    const int32_t *ids = tokenized_ids(source->state, example->first);
    pretrained_fill(source, ids, example->lengths[0],
                    text_count(source) > 1 ? ids + example->lengths[0] : NULL, example->lengths[1],
                    batch, row);
    batch->targets[row] = split->targets[number];
}

static const char *text_show(const Source *source, const Split *split, uint64_t number)
{
    return ((const Texts *)source->state)->shown.data +
           ((const Example *)split->records)[number].shown;
}

/* Hashes the tokens, because the text that is kept for showing is cut short. Two texts are not
 * equal by chance. */
static uint64_t text_hash(const Source *source, const Split *split, uint64_t number, bool mixed)
{
    const Example *example = (const Example *)split->records + number;
    const int32_t *ids = tokenized_ids(source->state, example->first);
    uint64_t hash = random_bits(mixed, example->lengths[0]);
    for (size_t i = 0; i < example->lengths[0] + example->lengths[1]; i++)
        hash = random_bits(hash, (uint64_t)ids[i]);
    return hash;
}

static void text_close(Source *source)
{
    Texts *texts = source->state;
    pretrained_close(source);
    buffer_free(&texts->shown);
    json_decref(texts->names);
}

/* A limit of 0 stands for the model's positions. */
static void text_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "data.max_tokens", 0);
}

static bool text_check(const Recipe *recipe, Error *error)
{
    size_t columns = recipe->data.text.count;
    const SettingRule rules[] = {
        {columns < 1 || columns > 2, "data.text", "name one column of text, or two"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const SourceKind text_source = {
    .kind = {.names = "text",
             .settings = "train|valid|test|valid_share|hold_out|target|task|sheet|conventions|trim|"
                         "separator|header|decimal|relabel|fold_use|"
                         "split_by|split_time|folds|fold|encoding|missing|text|vocab|max_tokens",
             .required = "train|target",
             .fill_defaults = text_fill_defaults,
             .check = text_check},
    .reports_lines = true,
    .takes_other_data = true,
    .state_bytes = sizeof(Texts),
    .open = text_open,
    .save = text_save,
    .restore = text_restore,
    .read = sheet_source_read,
    .read_pieces = sheet_source_read_pieces,
    .sheets = &(const SheetReader){text_expect, text_take, NULL},
    .fill = text_fill,
    .show = text_show,
    .decode = pretrained_decode,
    .hash = text_hash,
    .export = pretrained_export,
    .close = text_close,
};
