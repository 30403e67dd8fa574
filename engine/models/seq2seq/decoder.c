/*
 * Each step gathers every hypothesis's keys and values again: its parent's, and then its own. That
 * one copy reorders the beam, drops finished sentences and keeps the cache packed.
 */
#include "engine/models/seq2seq/seq2seq.h"

bool decoder_open(Decoder *d, Tape *tape, const Seq2seq *s, const Batch *batch,
                  size_t most_hypotheses, size_t most_steps)
{
    *d = (Decoder){s, .steps.backend = tape->backend};
    Tensor *source = seq2seq_encode(tape, s, batch);
    if (!(d->sources = tape_host(tape, batch->rows, sizeof *d->sources)) ||
        !(d->of_source = tape_host(tape, s->layers, sizeof *d->of_source)) ||
        !(d->cached = tape_host(tape, 2 * s->layers, sizeof *d->cached)))
        return false;
    for (size_t row = 0, first = 0; row < batch->rows; first += batch->lengths[row++].first)
        d->sources[row] = (AttentionSpan){.first_key = (int32_t)first,
                                          .keys = (int32_t)batch->lengths[row].first};
    for (size_t i = 0; i < s->layers; i++)
        d->of_source[i] = keys_values_forward(tape, &s->decoder[i].cross, source);
    size_t floats = most_hypotheses * most_steps * s->width;
    for (size_t i = 0; i < 2 * s->layers; i++)
        d->cached[i] = tape_floats(tape, floats);
    d->spare = tape_floats(tape, floats);
    return !tape->failed_bytes;
}

typedef struct StepPacking {
    Tensor *x;
    Selection cached_rows; /* indices into the cache's rows, followed by this step's */
    Sequences within, across;
} StepPacking;

static StepPacking pack(Decoder *d, const Extension *extensions, size_t count)
{
    Tape *tape = &d->steps;
    int32_t past = (int32_t)d->position, length = past + 1;
    int32_t *ids = tape_host(tape, count * (3 + d->position), sizeof *ids);
    AttentionSpan *within = tape_host(tape, 2 * count, sizeof *within);
    if (!ids || !within)
        return (StepPacking){0};
    int32_t *positions = ids + count, *rows = positions + count;
    AttentionSpan *across = within + count;
    size_t sentences = 0;
    for (int32_t h = 0; h < (int32_t)count; h++) {
        ids[h] = extensions[h].token;
        positions[h] = past;
        for (int32_t i = 0; i < length; i++)
            rows[h * length + i] =
                i < past ? extensions[h].parent * past + i : (int32_t)d->hypotheses * past + h;
        within[h] = (AttentionSpan){h, 1, h * length, length};
        if (!h || extensions[h].sentence != extensions[h - 1].sentence) {
            across[sentences] = d->sources[extensions[h].sentence];
            across[sentences++].first_query = h;
        }
        across[sentences - 1].queries++;
    }
    return (StepPacking){seq2seq_embed(tape, d->model, ids, positions, (Range){0, count}),
                         selection_upload(tape, rows, count * (size_t)length, 0),
                         sequences_upload(tape, within, count, false),
                         sequences_upload(tape, across, sentences, false)};
}

static Tensor *update_cache(Decoder *d, float **cached, const Tensor *fresh, Selection rows)
{
    Backend *backend = d->steps.backend;
    Tensor *all = fresh ? tape_host(&d->steps, 1, sizeof *all) : NULL;
    if (!all)
        return NULL;
    *all = (Tensor){d->spare, .rows = rows.count, .columns = fresh->columns};
    backend->ops->copy(backend, *cached + d->hypotheses * d->position * all->columns, fresh->data,
                       tensor_count(fresh) * sizeof(float));
    backend->ops->lookup_forward(backend, all->data, NULL, *cached,
                                 &(Lookup){rows.count, 0, 1, all->columns, .ids = rows.rows});
    d->spare = *cached;
    *cached = all->data;
    return all;
}

Tensor *decoder_step(Decoder *d, const Extension *extensions, size_t count)
{
    const Seq2seq *s = d->model;
    const BlockStyle style = seq2seq_style(s);
    Tape *tape = &d->steps;
    tape_begin(tape, (Pass){0});
    StepPacking packing = pack(d, extensions, count);
    Tensor *x = packing.x;
    for (size_t i = 0; i < s->layers; i++) {
        const DecoderLayer *layer = &s->decoder[i];
        Tensor *input = block_input(tape, &style, &layer->attention.norm, x);
        KeysValues kv = keys_values_forward(tape, &layer->attention, input);
        kv.keys = update_cache(d, &d->cached[2 * i], kv.keys, packing.cached_rows);
        kv.values = update_cache(d, &d->cached[2 * i + 1], kv.values, packing.cached_rows);
        x = block_attend(tape, &style, &layer->attention, x, input, kv, &packing.within);
        x = block_attend_to(tape, &style, &layer->cross, x, d->of_source[i], &packing.across);
        x = block_feed_forward(tape, &style, &layer->feed_forward, x);
    }
    d->position++;
    d->hypotheses = count;
    return project_forward(tape, &s->words.table->tensor, s->words.table,
                           norm_forward(tape, &s->decoder_norm, x));
}
