/* The forward pass with teacher forcing, on a batch packed with no padding. */
#include "engine/models/seq2seq/seq2seq.h"

BlockStyle seq2seq_style(const Seq2seq *s)
{
    const ModelSettings *m = &s->recipe->model;
    double inner = recipe_given(s->recipe, "model.inner_dropout") ? m->inner_dropout : m->dropout;
    return (BlockStyle){(size_t)m->heads,
                        ACTIVATION_RELU,
                        m->norm_first,
                        .attention_dropout = inner,
                        .activation_dropout = inner,
                        .attention_output_dropout = m->dropout,
                        .feed_forward_output_dropout = m->dropout};
}

Tensor *seq2seq_embed(Tape *tape, const Seq2seq *s, const int32_t *ids, const int32_t *positions,
                      Range tokens)
{
    size_t reach = 0;
    for (size_t i = 0; positions && i < tokens.count; i++)
        reach = MAX(reach, (size_t)positions[i] + 1);
    Tensor *table =
        tape_input(tape, s->sinusoids, MIN(tape_token_rows(tape, reach), s->positions), s->width);
    Tensor *x = select_forward(tape, table,
                               selection_of_tokens(tape, positions, tokens.count, tokens.offset));
    x = scale_onto(tape, x,
                   embedding_select(tape, &s->words,
                                    selection_of_tokens(tape, ids, tokens.count, tokens.offset),
                                    FLOAT_32),
                   sqrt((double)s->width));
    return activation_forward(tape, x, ACTIVATION_NONE, s->recipe->model.dropout);
}

typedef enum Side { SOURCE, TARGET } Side;

static size_t count_of(TokenCounts counts, Side side)
{
    return side == SOURCE ? counts.first : counts.second;
}

static Tensor *embed_side(Tape *tape, const Seq2seq *s, const Batch *batch, Side side)
{
    size_t count = count_of(batch_count(batch), side), at = 0;
    int32_t *ids = tape_host(tape, 2 * count, sizeof *ids);
    if (!ids)
        return NULL;
    for (size_t row = 0; row < batch->rows; row++) {
        const int32_t *tokens =
            batch_tokens(batch, row) + (side == TARGET ? batch->lengths[row].first : 0);
        for (size_t i = 0; i < count_of(batch->lengths[row], side); i++, at++) {
            ids[at] = tokens[i];
            ids[count + at] = (int32_t)i;
        }
    }
    return seq2seq_embed(tape, s, ids, ids + count, (Range){count_of(batch->before, side), count});
}

static Sequences attending(Tape *tape, const Batch *batch, Side queries, Side keys)
{
    AttentionSpan *spans = tape_host(tape, batch->rows, sizeof *spans), span = {0};
    for (size_t row = 0; spans && row < batch->rows; row++)
        span = spans[row] = (AttentionSpan){
            span.first_query + span.queries, (int32_t)count_of(batch->lengths[row], queries),
            span.first_key + span.keys, (int32_t)count_of(batch->lengths[row], keys)};
    return sequences_upload(tape, spans, batch->rows, keys == TARGET);
}

Tensor *seq2seq_encode(Tape *tape, const Seq2seq *s, const Batch *batch)
{
    const BlockStyle style = seq2seq_style(s);
    const Sequences within = attending(tape, batch, SOURCE, SOURCE);
    Tensor *x = embed_side(tape, s, batch, SOURCE);
    for (const EncoderLayer *layer = s->encoder; layer < s->encoder + s->layers; layer++) {
        x = block_attend_self(tape, &style, &layer->attention, x, &within);
        x = block_feed_forward(tape, &style, &layer->feed_forward, x);
    }
    return norm_forward(tape, &s->encoder_norm, x);
}

Tensor *seq2seq_decode(Tape *tape, const Seq2seq *s, const Batch *batch)
{
    const BlockStyle style = seq2seq_style(s);
    const Sequences within = attending(tape, batch, TARGET, TARGET),
                    across = attending(tape, batch, TARGET, SOURCE);
    Tensor *source = seq2seq_encode(tape, s, batch), *x = embed_side(tape, s, batch, TARGET);
    for (const DecoderLayer *layer = s->decoder; layer < s->decoder + s->layers; layer++) {
        x = block_attend_self(tape, &style, &layer->attention, x, &within);
        x = block_attend_to(tape, &style, &layer->cross, x,
                            keys_values_forward(tape, &layer->cross, source), &across);
        x = block_feed_forward(tape, &style, &layer->feed_forward, x);
    }
    return norm_forward(tape, &s->decoder_norm, x);
}

/* The model has no per-example output; seq2seq_loss runs the whole model. */
static Tensor *seq2seq_predict(const Model *model, Tape *tape, const Batch *batch)
{
    (void)model;
    return tape_tensor(tape, batch->rows, 0);
}

static void seq2seq_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs)
{
    (void)outputs;
    const Seq2seq *s = model->structure;
    Tensor *states = seq2seq_decode(tape, s, batch);
    token_loss_forward(tape, &s->words, NULL, states, model_answers(tape, batch),
                       model->criterion.smoothing);
}

static void seq2seq_fill_defaults(Recipe *recipe)
{
    const TextList *metrics = &recipe->eval.metrics;
    model_default_transformer_size(recipe);
    recipe_default(recipe, "model.dropout", 0.1);
    recipe_default(recipe, "data.valid_share", 0.05);
    recipe_default(recipe, "train.batch_size", 64);
    if (!recipe_given(recipe, "eval.monitor") &&
        (*recipe->data.valid || recipe->data.valid_share > 0))
        recipe->eval.monitor = metrics->count ? metrics->items[0] : "bleu";
}

static bool seq2seq_check(const Recipe *recipe, Error *error)
{
    const LossSettings *loss = &recipe->loss;
    const SettingRule rules[] = {
        {loss->balanced || loss->class_weights.count,
         loss->balanced ? "loss.balanced" : "loss.class_weights",
         "is for classes, not for translation"},
    };
    return recipe_check_rules(recipe, rules, COUNT_OF(rules), error);
}

const ModelFamily seq2seq_family = {
    .kind = {.names = "seq2seq",
             .settings = "layers|width|heads|feed_forward|norm_first|inner_dropout",
             .features = FEATURE_BEAM_SEARCH,
             .sources = (const Kind *const[]){&parallel_source.kind, NULL},
             .fill_defaults = seq2seq_fill_defaults,
             .check = seq2seq_check},
    .build = seq2seq_build,
    .predict = seq2seq_predict,
    .loss = seq2seq_loss,
    .translate = seq2seq_translate,
};
