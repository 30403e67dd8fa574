/* Autoregressive generation from prompts, with a KV cache. */
#include <stdlib.h>

#include "engine/base/random.h"
#include "engine/models/decoder/decoder.h"

enum { TOP_K = 50 };

typedef struct Sequence {
    Buffer ids;    /* int32_t: the model's context so far */
    size_t cached; /* how many of `ids` are in the cache */
    bool has_ended;
} Sequence;

typedef struct Generator {
    const Model *model;
    const Source *source;
    const GenerationRequest *request;
    Sequence *sequences;
    size_t capacity; /* tokens of each sequence in the cache */
    float *memory;
    Tensor *tensors;
    KeysValues *cache;
    size_t choices;
    TopKEntry *top; /* [count, choices] */
} Generator;

static size_t length_of(const Buffer *ids)
{
    return ids->length / sizeof(int32_t);
}

/* A sequence that outgrows the model's positions continues from its second half. */
static void make_room(Sequence *sequence, size_t capacity)
{
    if (length_of(&sequence->ids) <= capacity)
        return;
    size_t kept = (sequence->cached ? CEIL_DIV(capacity, 2) : capacity) * sizeof(int32_t);
    memmove(sequence->ids.data, sequence->ids.data + sequence->ids.length - kept, kept);
    buffer_truncate(&sequence->ids, kept);
    sequence->cached = 0;
}

static bool open_cache(Generator *g, Backend *backend, Error *error)
{
    const DecoderConfig *c = &((const Decoder *)g->model->structure)->config;
    const GenerationRequest *request = g->request;
    for (size_t i = 0; i < request->count; i++) {
        buffer_append(&g->sequences[i].ids, request->prompts[i].data, request->prompts[i].length);
        if (g->sequences[i].ids.failed)
            return error_memory(error);
        g->sequences[i].has_ended = !request->prompts[i].length;
        g->capacity = MIN(MAX(g->capacity, length_of(&request->prompts[i]) + request->most_tokens),
                          c->positions);
    }
    size_t rows = request->count * g->capacity, width = c->key_heads * c->head_width;
    if (!(g->memory = backend_floats(backend, 2 * c->layers * rows * width, error)) ||
        !(g->tensors = memory_array(2 * c->layers, sizeof *g->tensors, error)) ||
        !(g->cache = memory_array(c->layers, sizeof *g->cache, error)))
        return false;
    for (size_t i = 0; i < 2 * c->layers; i++) {
        g->tensors[i] = (Tensor){g->memory + i * rows * width, .rows = rows, .columns = width};
        *(i % 2 ? &g->cache[i / 2].values : &g->cache[i / 2].keys) = &g->tensors[i];
    }
    g->choices = request->temperature > 0 ? MIN(TOP_K, c->words) : 1;
    return (g->top = memory_array(request->count, g->choices * sizeof *g->top, error));
}

/* Packs the tokens that are not yet in the cache, for the sequences that have not ended. */
static Packing pack(Generator *g, Tape *tape)
{
    size_t count = g->request->count, room = count * g->capacity, live = 0;
    int32_t *ids = tape_host(tape, 3 * room + count, sizeof *ids), at = 0;
    AttentionSpan *spans = tape_host(tape, count, sizeof *spans);
    if (!ids || !spans)
        return (Packing){0};
    int32_t *positions = ids + room, *cached = positions + room, *read = cached + room;
    for (size_t i = 0; i < count; i++) {
        Sequence *s = &g->sequences[i];
        if (s->has_ended)
            continue;
        make_room(s, g->capacity);
        size_t length = length_of(&s->ids);
        spans[live] = (AttentionSpan){at, (int32_t)(length - s->cached), (int32_t)(i * g->capacity),
                                      (int32_t)length};
        for (; s->cached < length; s->cached++, at++) {
            ids[at] = ((const int32_t *)s->ids.data)[s->cached];
            positions[at] = (int32_t)s->cached;
            cached[at] = (int32_t)(i * g->capacity + s->cached);
        }
        read[live++] = at - 1;
    }
    Packing packing = {ids, positions, (size_t)at,
                       .sequences = sequences_upload(tape, spans, live, true), .cache = g->cache};
    packing.read = selection_upload(tape, read, live, 0);
    packing.cached = selection_upload(tape, cached, (size_t)at, 0);
    return packing;
}

static int32_t choose(const Generator *g, const TopKEntry *top, double uniform)
{
    double weights[TOP_K], total = 0;
    size_t chosen = 0;
    for (size_t i = 0; g->choices > 1 && i < g->choices; i++)
        total += weights[i] =
            exp((top[i].log_probability - top->log_probability) / g->request->temperature);
    for (double left = uniform * total; chosen + 1 < g->choices && (left -= weights[chosen]) >= 0;)
        chosen++;
    return (int32_t)top[chosen].column;
}

static bool advance(Generator *g, Tape *tape, size_t turn, Error *error)
{
    const Decoder *d = g->model->structure;
    Backend *backend = tape->backend;
    tape_begin(tape, (Pass){0});
    const Packing packing = pack(g, tape);
    Tensor *logits = project_forward(tape, &d->head.table->tensor, d->head.table,
                                     decoder_forward(tape, g->model, &packing));
    size_t entries = packing.read.count * g->choices;
    TopKEntry *device = logits ? (TopKEntry *)tape_floats(tape, 2 * entries) : NULL;
    if (!device)
        return tape_check(tape, error) && error_memory(error);
    backend->ops->top_k(backend, device, logits->data,
                        &(TopK){logits->rows, logits->columns, g->choices});
    backend->ops->download(backend, g->top, device, entries * sizeof *device);
    const TopKEntry *top = g->top;
    for (size_t i = 0; i < g->request->count; i++) {
        Sequence *s = &g->sequences[i];
        if (s->has_ended)
            continue;
        int32_t id = choose(g, top, random_uniform(random_bits(g->request->key, i), turn));
        top += g->choices;
        for (size_t stop = 0; stop < g->source->stop_count; stop++)
            s->has_ended |= id == g->source->stops[stop];
        if (s->has_ended)
            continue;
        buffer_append(&s->ids, &id, sizeof id);
        buffer_append(&g->request->replies[i], &id, sizeof id);
        if (s->ids.failed || g->request->replies[i].failed)
            return error_memory(error);
    }
    return tape_check(tape, error);
}

static bool any_unfinished(const Generator *g)
{
    for (size_t i = 0; i < g->request->count; i++)
        if (!g->sequences[i].has_ended)
            return true;
    return false;
}

bool decoder_generate(const Model *model, Tape *tape, const Source *source,
                      const GenerationRequest *request, Error *error)
{
    Generator g = {model, source, request,
                   .sequences = memory_array(request->count, sizeof(Sequence), error)};
    bool ok = g.sequences && open_cache(&g, tape->backend, error);
    for (size_t turn = 0; ok && turn < request->most_tokens && any_unfinished(&g); turn++)
        if ((ok = advance(&g, tape, turn, error)) && request->on_tokens &&
            !request->on_tokens(request->context))
            break;
    for (size_t i = 0; g.sequences && i < request->count; i++)
        buffer_free(&g.sequences[i].ids);
    tape->backend->ops->release(tape->backend, g.memory);
    free(g.sequences);
    free(g.tensors);
    free(g.cache);
    free(g.top);
    return ok;
}
