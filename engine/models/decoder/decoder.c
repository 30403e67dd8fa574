/* The decoder family: a batch's loss, and the defaults. */
#include "engine/models/decoder/decoder.h"

#include "engine/models/base_weights.h"
#include "engine/models/decoder/language.h"

enum {
    SHORTEST_PREFIX = 4,
    USUAL_RANK = 16,
    VALIDATIONS = 4,
    FEWEST_STEPS_BETWEEN = 25,
    STEPS_FROM_SCRATCH = 2000
};

static const int32_t *places_of(const Batch *batch, size_t row)
{
    return batch->places + row * batch->shape.predicted;
}

/* The number of a row's input tokens that affect the loss: up to the last one that predicts. */
static int32_t length_of(const Batch *batch, size_t row)
{
    return places_of(batch, row)[batch->lengths[row].predicted - 1] + 1;
}

/*
 * The length of the prefix, such as a system turn, that all rows share before any of them predicts.
 * With dropout, each row has its own masks, so nothing is shared.
 */
static int32_t shared_prefix(const Tape *tape, const Decoder *d, const Batch *batch)
{
    const DecoderConfig c = decoder_current_config(d);
    if (batch->rows < 2 ||
        (tape->pass.training &&
         c.dropout + c.attention_dropout + c.embedding_dropout + d->recipe->lora.dropout > 0))
        return 0;
    int32_t length = *places_of(batch, 0);
    for (size_t row = 1; row < batch->rows; row++) {
        int32_t most = MIN(length, *places_of(batch, row));
        for (length = 0;
             length < most && batch_tokens(batch, row)[length] == batch->tokens[length];)
            length++;
    }
    return length >= SHORTEST_PREFIX ? length : 0;
}

/* A shared prefix comes first, as a sequence of its own, and each row then attends to its keys too.
 */
static Packing pack(Tape *tape, const Decoder *d, const Batch *batch)
{
    TokenCounts counts = batch_count(batch);
    int32_t prefix = shared_prefix(tape, d, batch);
    size_t room = counts.first + (size_t)prefix, sequences = 0;
    int32_t *ids = tape_host(tape, 3 * room + counts.predicted, sizeof *ids);
    AttentionSpan *spans = tape_host(tape, batch->rows + 1, sizeof *spans);
    if (!ids || !spans)
        return (Packing){0};
    int32_t *positions = ids + room, *keys = positions + room, *read = keys + room, at = 0, key = 0,
            *next = read;
    if (prefix)
        spans[sequences++] = (AttentionSpan){0, prefix, 0, prefix};
    for (; at < prefix; at++) {
        ids[at] = batch->tokens[at];
        positions[at] = keys[key++] = at;
    }
    for (size_t row = 0; row < batch->rows; row++) {
        int32_t length = length_of(batch, row), start = at - prefix;
        spans[sequences++] = (AttentionSpan){at, length - prefix, key, length};
        for (int32_t i = 0; i < length; i++)
            keys[key++] = i < prefix ? i : start + i;
        for (int32_t i = prefix; i < length; i++, at++) {
            ids[at] = batch_tokens(batch, row)[i];
            positions[at] = i;
        }
        for (size_t i = 0; i < batch->lengths[row].predicted; i++)
            *next++ = start + places_of(batch, row)[i];
    }
    Packing packing = {ids, positions, (size_t)at, batch->before.first,
                       .sequences = sequences_upload(tape, spans, sequences, true)};
    packing.keys = prefix ? selection_of_tokens(tape, keys, (size_t)key, 0) : (Selection){0};
    packing.read = selection_of_tokens(tape, read, counts.predicted, batch->before.predicted);
    return packing;
}

/* A decoder has no per-example output; decoder_loss runs the whole model. */
static Tensor *decoder_predict(const Model *model, Tape *tape, const Batch *batch)
{
    (void)model;
    return tape_tensor(tape, batch->rows, 0);
}

static void decoder_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs)
{
    (void)outputs;
    const Decoder *d = model->structure;
    const Packing packing = pack(tape, d, batch);
    Tensor *states = decoder_forward(tape, model, &packing);
    token_loss_forward(tape, &d->head, NULL, states, model_answers(tape, batch),
                       model->criterion.smoothing);
}

/* Counts the blocks' activations, and the current block's activations and gradients. */
static size_t decoder_token_floats(const Model *model, bool recomputes)
{
    const Decoder *d = model->structure;
    const DecoderConfig *c = &d->config;
    size_t block = 4 * c->width + 3 * c->feed_forward +
                   (3 * c->heads + 4 * c->key_heads) * c->head_width +
                   7 * (size_t)d->recipe->lora.rank;
    return 2 * block + c->layers * (recomputes ? c->width : block);
}

static void decoder_fill_defaults(Recipe *recipe)
{
    bool pretrained = *recipe->model.pretrained;
    if (!pretrained) {
        recipe_default(recipe, "model.width", 128);
        model_default_transformer_size(recipe);
        recipe_default(recipe, "model.heads",
                       recipe->model.width % 32 ? 1 : (double)recipe->model.width / 32);
        recipe_default(recipe, "model.feed_forward", 8 * ceil((double)recipe->model.width / 3));
    }
    base_default_lora(recipe, pretrained ? USUAL_RANK : 0);
    if (!recipe->train.max_steps && !recipe->train.epochs)
        recipe_default(recipe, pretrained ? "train.epochs" : "train.max_steps",
                       pretrained ? 1 : STEPS_FROM_SCRATCH);
    recipe_default(recipe, "train.batch_size", 8);
    recipe_default(recipe, "data.valid_share", 0.1);
    recipe_default(recipe, "optimizer.lr", !pretrained ? 1e-3 : recipe->lora.rank ? 3e-4 : 2e-5);
    recipe_default(recipe, "eval.temperature", text_equal(recipe->data.kind, "prose") ? 0.8 : 0);
}

/* Sets eval.every, since a run of one epoch would otherwise show no replies until its end. */
static bool decoder_fill_data_defaults(Recipe *recipe, const Source *source, Error *error)
{
    int64_t epoch =
        CEIL_DIV((int64_t)source->train.rows, recipe->train.batch_size * recipe->train.accumulate);
    double steps = recipe->train.epochs ? (double)recipe->train.epochs * (double)epoch : INFINITY;
    steps = recipe->train.max_steps ? fmin(steps, (double)recipe->train.max_steps) : steps;
    double every = FEWEST_STEPS_BETWEEN * ceil(steps / VALIDATIONS / FEWEST_STEPS_BETWEEN);
    return recipe_given(recipe, "eval.every") || 2 * every > (double)epoch ||
           recipe_set(recipe, "eval.every", text_label("%.0f", every).text, "the default", error);
}

static bool decoder_check(const Recipe *recipe, Error *error)
{
    const ModelSettings *model = &recipe->model;
    const LossSettings *loss = &recipe->loss;
    const char *size = recipe_first_given(
        recipe, (const char *const[]){"model.layers", "model.width", "model.heads",
                                      "model.feed_forward", NULL});
    const SettingRule rules[] = {
        {*model->pretrained && size, size, "the size is that of model.pretrained"},
        {model->heads && model->width % (2 * model->heads), "model.heads",
         "must divide model.width into heads of an even width"},
        {loss->balanced || loss->class_weights.count,
         loss->balanced ? "loss.balanced" : "loss.class_weights",
         "is for classes, not for a language model"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const ModelFamily decoder_family = {
    .kind = {.names = "decoder",
             .settings = "layers|width|heads|feed_forward|pretrained",
             .only_if_given = "dropout|eval.every", /* dropout defaults to the config's */
             .features = FEATURE_LORA | FEATURE_RECOMPUTE,
             .sources = (const Kind *const[]){&chat_source.kind, &prose_source.kind, NULL},
             .fill_defaults = decoder_fill_defaults,
             .check = decoder_check},
    .recognise = language_is_decoder,
    .build = decoder_build,
    .predict = decoder_predict,
    .loss = decoder_loss,
    .correct_config = decoder_correct_config,
    .import = decoder_import,
    .load_base = decoder_load,
    .token_floats = decoder_token_floats,
    .generate = decoder_generate,
    .export_as = decoder_export,
    .fill_data_defaults = decoder_fill_data_defaults,
};
