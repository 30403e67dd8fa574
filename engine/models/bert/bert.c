/* BERT's forward pass (Devlin et al. 2019), on a batch packed with no padding. */
#include "engine/models/bert/bert.h"
#include "engine/nn/recompute.h"

enum { USUAL_PASS_TOKENS = 4096 };

BertConfig bert_current_config(const Bert *bert)
{
    BertConfig config = bert->config;
    if (recipe_given(bert->recipe, "model.dropout"))
        config.dropout = config.attention_dropout = config.head_dropout =
            bert->recipe->model.dropout;
    return config;
}

/* A batch's tokens, packed end to end. The last layer computes only the rows that the heads read:
 * each example's first token, followed by the tokens that it predicts. */
typedef struct Packing {
    Selection words, positions, segments;
    Sequences all, read;
    Selection read_rows;         /* indices among all tokens */
    Selection firsts, predicted; /* indices among the rows that are read */
    Tensor *answers;
} Packing;

static void pack_tokens(Tape *tape, const Bert *bert, const Batch *batch, Packing *packing)
{
    size_t count = token_total(batch_count(batch)), first = token_total(batch->before);
    int32_t *ids = tape_host(tape, 3 * count, sizeof *ids);
    AttentionSpan *spans = tape_host(tape, batch->rows, sizeof *spans);
    if (!ids || !spans)
        return;
    int32_t *positions = ids + count, *segments = positions + count, at = 0;
    /* RoBERTa skips a padding token when it counts positions. That token's position is its id. */
    int32_t padding = (int32_t)bert->config.first_position - 1;
    bool has_segments = bert->config.segments > 1 && !bert->config.roberta;
    for (size_t row = 0; row < batch->rows; row++) {
        int32_t position = padding;
        int32_t length = (int32_t)token_total(batch->lengths[row]);
        spans[row] = (AttentionSpan){at, length, at, length};
        for (int32_t i = 0; i < length; i++, at++) {
            ids[at] = batch_tokens(batch, row)[i];
            positions[at] = ids[at] == padding ? padding : ++position;
            segments[at] = (size_t)i >= batch->lengths[row].first && has_segments;
        }
    }
    packing->words = selection_of_tokens(tape, ids, count, first);
    packing->positions = selection_of_tokens(tape, positions, count, first);
    packing->segments = selection_of_tokens(tape, segments, count, first);
    packing->all = sequences_upload(tape, spans, batch->rows, false);
}

static void pack_read_rows(Tape *tape, const Batch *batch, Packing *packing)
{
    size_t predicted = batch_count(batch).predicted, count = batch->rows + predicted;
    int32_t *rows = tape_host(tape, 2 * count, sizeof *rows);
    AttentionSpan *spans = tape_host(tape, batch->rows, sizeof *spans);
    if (!rows || !spans)
        return;
    int32_t *firsts = rows + count, *others = firsts + batch->rows, *other = others, at = 0,
            start = 0;
    for (size_t row = 0; row < batch->rows; row++) {
        TokenCounts counts = batch->lengths[row];
        spans[row] =
            (AttentionSpan){at, 1 + (int32_t)counts.predicted, start, (int32_t)token_total(counts)};
        firsts[row] = at;
        rows[at++] = start;
        for (size_t i = 0; i < counts.predicted; i++) {
            *other++ = at;
            rows[at++] = start + batch->places[row * batch->shape.predicted + i];
        }
        start += spans[row].keys;
    }
    packing->read = sequences_upload(tape, spans, batch->rows, false);
    packing->read_rows = (predicted ? selection_of_tokens : selection_upload)(
        tape, rows, count, tape->pass.first_row + batch->before.predicted);
    if (!predicted)
        return;
    packing->firsts = selection_upload(tape, firsts, batch->rows, tape->pass.first_row);
    packing->predicted = selection_of_tokens(tape, others, predicted, batch->before.predicted);
    packing->answers = model_answers(tape, batch);
}

static Tensor *embed(Tape *tape, const Bert *bert, const Packing *packing, double dropout)
{
    DType dtype = tape->pass.dtype;
    Tensor *x = embedding_select(tape, &bert->words, packing->words, dtype);
    if (bert->config.segments)
        x = add_onto(tape, x, embedding_select(tape, &bert->segments, packing->segments, dtype));
    x = add_onto(tape, x, embedding_select(tape, &bert->positions, packing->positions, dtype));
    return activation_forward(tape, norm_forward(tape, &bert->embedding_norm, x), ACTIVATION_NONE,
                              dropout);
}

typedef struct LayerPass {
    const EncoderLayer *layer;
    const BlockStyle *style;
    const Sequences *sequences;
} LayerPass;

static Tensor *layer_forward(Tape *tape, const void *context, Tensor *x)
{
    const LayerPass *pass = context;
    Tensor *mixed =
        block_attend_self(tape, pass->style, &pass->layer->attention, x, pass->sequences);
    tape_discard(tape, x);
    Tensor *y = block_feed_forward(tape, pass->style, &pass->layer->feed_forward, mixed);
    tape_discard(tape, mixed);
    return y;
}

/* Outside training, a layer's memory is reused by the next. */
static Tensor *encode(Tape *tape, const Bert *bert, const BlockStyle *style, const Packing *packing,
                      Tensor *x)
{
    const EncoderLayer *layer = bert->layers;
    for (; x && layer + 1 < bert->layers + bert->config.layers; layer++) {
        const LayerPass pass = {layer, style, &packing->all};
        x = tape->pass.training
                ? layer_forward(tape, &pass, x)
                : recompute_forward(tape, (Recomputed){layer_forward, &pass, NULL, x->rows}, x);
    }
    if (!x)
        return NULL;
    Tensor *read = select_forward(tape, x, packing->read_rows);
    read = block_attend(tape, style, &layer->attention, read, read,
                        keys_values_forward(tape, &layer->attention, x), &packing->read);
    return block_feed_forward(tape, style, &layer->feed_forward, read);
}

static Tensor *bert_predict(const Model *model, Tape *tape, const Batch *batch)
{
    const Bert *bert = model->structure;
    const BertConfig config = bert_current_config(bert);
    const BlockStyle style = {config.heads, config.relu ? ACTIVATION_RELU : ACTIVATION_GELU,
                              .attention_dropout = config.attention_dropout,
                              .attention_output_dropout = config.distilled ? 0 : config.dropout,
                              .feed_forward_output_dropout = config.dropout};
    Packing packing = {0};
    pack_tokens(tape, bert, batch, &packing);
    pack_read_rows(tape, batch, &packing);
    Tensor *x = encode(tape, bert, &style, &packing, embed(tape, bert, &packing, config.dropout));
    if (bert->pretrains) {
        Tensor *hidden =
            linear_forward(tape, &bert->transform, select_forward(tape, x, packing.predicted),
                           style.activation, 0);
        token_loss_forward(tape, &bert->words, bert->word_bias,
                           norm_forward(tape, &bert->transform_norm, hidden), packing.answers,
                           model->criterion.smoothing);
        x = select_forward(tape, x, packing.firsts);
    }
    if (config.roberta)
        x = activation_forward(tape, x, ACTIVATION_NONE, config.head_dropout);
    x = linear_forward(tape, &bert->pooler, x, config.distilled ? ACTIVATION_RELU : ACTIVATION_TANH,
                       bert->pretrains ? 0 : config.head_dropout);
    return linear_forward(tape, &bert->classifier, x, ACTIVATION_NONE, 0);
}

static void bert_fill_defaults(Recipe *recipe)
{
    bool from_scratch = !*recipe->model.pretrained;
    if (from_scratch)
        model_default_transformer_size(recipe);
    if (!recipe->train.max_steps)
        recipe_default(recipe, "train.epochs", 3);
    if (!recipe->train.batch_size)
        recipe_default(recipe, "train.batch_size", 32);
    recipe_default(recipe, "optimizer.lr", from_scratch ? 2e-4 : recipe->lora.rank ? 5e-4 : 5e-5);
}

/* A batch of long texts is taken in several passes. The update is the same, in less memory. */
static bool bert_fill_data_defaults(Recipe *recipe, const Source *source, Error *error)
{
    (void)error;
    if (recipe_given(recipe, "train.batch_size") || recipe_given(recipe, "train.accumulate"))
        return true;
    int64_t *rows = &recipe->train.batch_size;
    while (*rows > 1 && (size_t)*rows * source->shape.usual_tokens > USUAL_PASS_TOKENS) {
        *rows /= 2;
        recipe->train.accumulate *= 2;
    }
    return true;
}

static bool bert_check(const Recipe *recipe, Error *error)
{
    bool pretrained = *recipe->model.pretrained;
    const char *size = recipe_first_given(
        recipe, (const char *const[]){"model.layers", "model.width", "model.heads",
                                      "model.feed_forward", NULL});
    const SettingRule rules[] = {
        {!pretrained && !*recipe->data.vocab, "model.pretrained",
         "name a model with --pretrained, or give data.vocab to start from random weights"},
        {pretrained && size, size, "the size is that of model.pretrained"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const ModelFamily bert_family = {
    .kind = {.names = "bert",
             .settings = "layers|width|heads|feed_forward|pretrained",
             .only_if_given = "dropout", /* otherwise it is the config's */
             .features = FEATURE_LORA,
             .sources = (const Kind *const[]){&text_source.kind, &corpus_source.kind, NULL},
             .fill_defaults = bert_fill_defaults,
             .check = bert_check},
    .fill_data_defaults = bert_fill_data_defaults,
    .build = bert_build,
    .predict = bert_predict,
    .loss = model_supervised_loss,
    .import = bert_import,
    .load_base = bert_load_base,
    .export = bert_export,
};
