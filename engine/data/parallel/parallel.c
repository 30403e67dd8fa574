/* The source for translation. An example's first part is "<s> source </s>". Its second part is "<s>
 * target", from which the model predicts "target </s>". */
#include <stdlib.h>

#include "engine/data/parallel/pairs.h"
#include "engine/tokenize/tokenizer.h"

/* Without data.max_tokens, a side has room for a multiple of USUAL_POSITIONS tokens. */
enum { USUAL_POSITIONS = 1024, MOST_POSITIONS = 1 << 16 };

typedef struct Parallel {
    Tokenizer tokenizer;
    Buffer texts, ids;
    size_t most;    /* the tokens that one side of a pair may have */
    size_t longest; /* the most tokens that any side has had */
} Parallel;

static SentencePair *pair_at(const Split *split, size_t row)
{
    return (SentencePair *)split->records + row;
}

static const char *text_of(const Source *source, const Split *split, size_t row, size_t side)
{
    return ((const Parallel *)source->state)->texts.data + pair_at(split, row)->texts[side];
}

/* Makes room for sides of `wanted` tokens, unless data.max_tokens sets the limit. */
static void set_shape(Source *source, size_t wanted)
{
    Parallel *parallel = source->state;
    size_t given = (size_t)source->recipe->data.max_tokens;
    parallel->most =
        given ? given
              : USUAL_POSITIONS * CEIL_DIV(CLAMP(wanted, 1, MOST_POSITIONS), USUAL_POSITIONS);
    source->shape = (BatchShape){.ids = (size_t)parallel->tokenizer.shape.size,
                                 .tokens = 2 * parallel->most + 3,
                                 .predicted = parallel->most + 1,
                                 .usual_tokens = MAX(source->shape.usual_tokens, 1)};
}

static size_t stored_positions(const json_t *saved)
{
    return (size_t)json_integer_value(json_object_get(saved, "positions"));
}

static const char *limit_name(const Source *source)
{
    return source->recipe->data.max_tokens ? "data.max_tokens" : "the model's positions";
}

/* Returns whether a side was cut. */
static bool encode_pair(Source *source, Split *split, size_t row)
{
    Parallel *parallel = source->state;
    SentencePair *pair = pair_at(split, row);
    size_t most = parallel->most;
    bool cut = false;
    pair->first = parallel->ids.length / sizeof(int32_t);
    for (size_t side = 0; side < SIDES; side++) {
        size_t start = parallel->ids.length;
        tokenizer_encode(&parallel->tokenizer, text_of(source, split, row, side), &parallel->ids);
        size_t length = (parallel->ids.length - start) / sizeof(int32_t);
        cut |= length > most;
        pair->lengths[side] = MIN(length, most);
        parallel->longest = MAX(parallel->longest, pair->lengths[side]);
        buffer_truncate(&parallel->ids, start + pair->lengths[side] * sizeof(int32_t));
    }
    split->token_counts[row] = (uint32_t)pair->lengths[1] + 1;
    return cut;
}

/* Only the training split drops pairs, so that a score covers the whole file. */
static bool encode(Source *source, Split *split, const char *path, Error *error)
{
    Parallel *parallel = source->state;
    bool drops = split == &source->train;
    size_t kept = 0, cut = 0, first = parallel->ids.length / sizeof(int32_t), unknown = 0;
    const char *too_long =
        source->recipe->data.max_tokens ? "over data.max_tokens" : "over the model's positions";
    buffer_extend(&parallel->ids, 0);
    if (!(split->token_counts = memory_array(split->rows, sizeof *split->token_counts, error)))
        return false;
    for (size_t row = 0; row < split->rows; row++) {
        *pair_at(split, kept) = *pair_at(split, row);
        split->lines[kept] = split->lines[row];
        bool is_cut = encode_pair(source, split, kept);
        bool is_empty = !pair_at(split, kept)->lengths[0] || !pair_at(split, kept)->lengths[1];
        if (drops && (is_empty || is_cut))
            source_drop(source, path, split->lines[kept], is_empty ? "an empty side" : too_long);
        cut += is_cut && !drops;
        kept += !drops || !(is_empty || is_cut);
    }
    if (parallel->ids.failed)
        return error_memory(error);
    size_t tokens = parallel->ids.length / sizeof(int32_t) - first;
    for (size_t i = first; i < first + tokens; i++)
        unknown += ((const int32_t *)parallel->ids.data)[i] == parallel->tokenizer.shape.unknown;
    Path name = path_name(path);
    if (cut)
        source_warn(source, "rows-cut", "%s: %zu sentence%s cut to %zu tokens (%s)", name.text, cut,
                    cut == 1 ? " is" : "s are", parallel->most, limit_name(source));
    source_note(source, "%s: %zu pair%s, %zu tokens, %.1f%% of them unknown", name.text, kept,
                text_plural(kept), tokens, 100 * (double)unknown / (double)MAX(tokens, 1));
    /* Each token passes through only one half of the model. */
    source->shape.usual_tokens = MAX(source->shape.usual_tokens, tokens / MAX(SIDES * kept, 1) + 2);
    split->rows = kept;
    return kept ||
           error_input(error, "%s has no pair that is neither empty nor %s", path, too_long);
}

static bool read_files(Source *source, const char *first, const char *second, bool labelled,
                       Split *split, Error *error)
{
    return pairs_read(source, first, second, labelled, &((Parallel *)source->state)->texts, split,
                      error) &&
           encode(source, split, first, error);
}

static bool parallel_read(Source *source, const char *path, bool labelled, Split *split,
                          Error *error)
{
    const char *comma = labelled && !path_exists(path) ? strchrnul(path, ',') : strchr(path, '\0');
    return read_files(source, path_format("%.*s", (int)(comma - path), path).text,
                      comma + (*comma != '\0'), labelled, split, error);
}

static bool learn(Source *source, Error *error)
{
    Parallel *parallel = source->state;
    if (source->earlier)
        return tokenizer_restore(&parallel->tokenizer, json_object_get(source->earlier, "parallel"),
                                 error);
    size_t count = SIDES * source->train.rows;
    const char **sentences = memory_array(count, sizeof *sentences, error);
    for (size_t i = 0; sentences && i < count; i++)
        sentences[i] = text_of(source, &source->train, i / SIDES, i % SIDES);
    source_set_phase(source, "learning the vocabulary");
    bool ok = sentences &&
              tokenizer_learn(&parallel->tokenizer, &source->recipe->data, sentences, count, error);
    free((void *)sentences);
    return ok;
}

static bool parallel_open(Source *source, Error *error)
{
    source->task.kind = TASK_TRANSLATION;
    Parallel *parallel = source->state;
    const DataSettings *data = &source->recipe->data;
    if (!pairs_read(source, data->train, data->train_second, true, &parallel->texts, &source->train,
                    error))
        return false;
    source->report =
        json_pack("{sI s[{ss ss ss} {ss ss ss}]}", "rows", (json_int_t)source->train.rows,
                  "columns", "name", "source", "type", "text", "role", "input", "name", "target",
                  "type", "text", "role", "target");
    if (!(*data->valid || source_hold_out_at_random(source, error)) || !learn(source, error))
        return false;
    const json_t *earlier = json_object_get(source->earlier, "parallel");
    set_shape(source, earlier ? stored_positions(earlier) : MOST_POSITIONS);
    source_note(source, "a vocabulary of %zu %s", source->shape.ids,
                parallel->tokenizer.pieces ? "subwords" : "words");
    bool ok =
        encode(source, &source->train, data->train, error) &&
        (*data->valid
             ? read_files(source, data->valid, data->valid_second, true, &source->valid, error)
             : !source->valid.rows || encode(source, &source->valid, "held out", error)) &&
        (!*data->test ||
         read_files(source, data->test, data->test_second, true, &source->test, error));
    if (!earlier)
        set_shape(source, parallel->longest);
    return ok;
}

static json_t *parallel_save(const Source *source)
{
    const Parallel *parallel = source->state;
    json_t *saved = tokenizer_save(&parallel->tokenizer);
    if (!source->recipe->data.max_tokens)
        json_object_set_new(saved, "positions", json_integer((json_int_t)parallel->most));
    return saved;
}

static bool parallel_restore(Source *source, const json_t *saved, Error *error)
{
    bool ok = tokenizer_restore(&((Parallel *)source->state)->tokenizer, saved, error);
    set_shape(source, stored_positions(saved));
    return ok &&
           (source->task.kind == TASK_TRANSLATION || error_input(error, "the targets are damaged"));
}

static void parallel_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                          size_t row)
{
    const Parallel *parallel = source->state;
    const SentencePair *pair = pair_at(split, example);
    const int32_t *ids = (const int32_t *)parallel->ids.data + pair->first,
                  *target = ids + pair->lengths[0];
    PiecesShape marks = parallel->tokenizer.shape;
    int32_t *tokens = batch_tokens(batch, row);
    *tokens++ = marks.start;
    tokens = mempcpy(tokens, ids, pair->lengths[0] * sizeof *ids);
    *tokens++ = marks.end;
    *tokens++ = marks.start;
    memcpy(tokens, target, pair->lengths[1] * sizeof *ids);
    for (size_t i = 0; i <= pair->lengths[1]; i++)
        batch->answers[row * batch->shape.predicted + i] =
            (float)(i < pair->lengths[1] ? target[i] : marks.end);
    batch->lengths[row] =
        (TokenCounts){pair->lengths[0] + 2, pair->lengths[1] + 1, pair->lengths[1] + 1};
}

static const char *parallel_show(const Source *source, const Split *split, uint64_t example)
{
    return text_of(source, split, example, 0);
}

static const char *parallel_reference(const Source *source, const Split *split, uint64_t example)
{
    return text_of(source, split, example, 1);
}

static void parallel_decode(const Source *source, const int32_t *ids, size_t count, Buffer *text)
{
    tokenizer_decode(&((const Parallel *)source->state)->tokenizer, ids, count, text);
}

static bool parallel_export(const Source *source, const char *folder, Error *error)
{
    return tokenizer_export(&((const Parallel *)source->state)->tokenizer, folder, error);
}

static void parallel_close(Source *source)
{
    Parallel *parallel = source->state;
    tokenizer_free(&parallel->tokenizer);
    buffer_free(&parallel->texts);
    buffer_free(&parallel->ids);
}

static void parallel_fill_defaults(Recipe *recipe)
{
    recipe_default(recipe, "data.max_tokens", 0); /* the data decides: see set_shape */
    if (!recipe_given(recipe, "data.tokenizer") && text_ends_with(recipe->data.vocab, ".model"))
        recipe->data.tokenizer = "sentencepiece";
}

static bool parallel_check(const Recipe *recipe, Error *error)
{
    const DataSettings *data = &recipe->data;
    const SettingRule rules[] = {
        {data->text.count > 2 || (data->text.count == 2 && *data->target), "data.text",
         "name the source's column, then the target's"},
        {text_equal(data->tokenizer, "characters"), "data.tokenizer",
         "a translator takes words or sentencepiece"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const SourceKind parallel_source = {
    .kind = {.names = "parallel",
             .settings = "train|valid|test|valid_share|target|sheet|conventions|trim|separator|"
                         "header|hold_out|min_count|text|vocab|"
                         "encoding|tokenizer|vocab_size|max_tokens",
             .required = "train",
             .features = FEATURE_FILE_PAIRS | FEATURE_TOKEN_COUNTS,
             .fill_defaults = parallel_fill_defaults,
             .check = parallel_check},
    .takes_other_data = true,
    .state_bytes = sizeof(Parallel),
    .open = parallel_open,
    .save = parallel_save,
    .restore = parallel_restore,
    .read = parallel_read,
    .fill = parallel_fill,
    .show = parallel_show,
    .reference = parallel_reference,
    .decode = parallel_decode,
    .export = parallel_export,
    .close = parallel_close,
};
