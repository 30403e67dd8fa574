/*
 * Beam search over many sentences at once. An end token among a step's best `beam` candidates
 * finishes a hypothesis. A sentence is done once `beam` hypotheses have finished, so a beam of 1 is
 * greedy.
 */
#include <stdlib.h>

#include "engine/models/seq2seq/seq2seq.h"

enum { HYPOTHESES_AT_ONCE = 128, CACHED_TOKENS_AT_ONCE = 1 << 17 };

typedef struct Candidate {
    double score;
    int32_t parent, token;
} Candidate;

typedef struct Sentence {
    size_t limit, finished;
    double best;
} Sentence;

/* The live hypotheses of one step. */
typedef struct Hypotheses {
    size_t count;
    Extension *extensions;
    double *scores;
    int32_t *tokens; /* [count, longest] */
} Hypotheses;

typedef struct Searcher {
    Search search;
    Translations translations;
    int32_t start, end;
    size_t longest, entry_count, step;
    Sentence *sentences;
    Hypotheses now, next;
    TopKEntry *entries;
    Candidate *candidates;
} Searcher;

static int best_first(const void *a, const void *b)
{
    const Candidate *x = a, *y = b;
    if (x->score != y->score)
        return x->score < y->score ? 1 : -1;
    return x->parent != y->parent ? x->parent - y->parent : x->token - y->token;
}

static void finish(Searcher *s, size_t number, const Candidate *c)
{
    Sentence *sentence = &s->sentences[number];
    double score = c->score / pow((double)s->step + 1, s->search.length_penalty);
    if (sentence->finished++ && score <= sentence->best)
        return;
    sentence->best = score;
    int32_t *row = s->translations.rows + number * s->translations.stride;
    row[0] = (int32_t)s->step;
    memcpy(row + 1, s->now.tokens + (size_t)c->parent * s->longest, s->step * sizeof *row);
}

static void extend(Searcher *s, size_t sentence, const Candidate *c)
{
    size_t at = s->next.count++;
    int32_t *tokens = s->next.tokens + at * s->longest;
    s->next.extensions[at] = (Extension){(int32_t)sentence, c->parent, c->token};
    s->next.scores[at] = c->score;
    memcpy(tokens, s->now.tokens + (size_t)c->parent * s->longest, s->step * sizeof *tokens);
    tokens[s->step] = c->token;
}

/*
 * Advances by one step the sentence whose hypotheses start at `first`. Returns the index after its
 * last hypothesis.
 */
static size_t advance(Searcher *s, size_t first)
{
    size_t sentence = (size_t)s->now.extensions[first].sentence, end = first, count = 0,
           kept = s->next.count;
    for (; end < s->now.count && (size_t)s->now.extensions[end].sentence == sentence; end++)
        for (const TopKEntry *c = s->entries + end * s->entry_count;
             c < s->entries + (end + 1) * s->entry_count; c++)
            if ((int32_t)c->column != s->start && isfinite(c->log_probability))
                s->candidates[count++] = (Candidate){s->now.scores[end] + c->log_probability,
                                                     (int32_t)end, (int32_t)c->column};
    qsort(s->candidates, count, sizeof(Candidate), best_first);
    bool last = s->step == s->sentences[sentence].limit;
    for (size_t i = 0; i < count && s->next.count - kept < s->search.beam; i++) {
        if (s->candidates[i].token != s->end && !last)
            extend(s, sentence, &s->candidates[i]);
        else if (i < s->search.beam)
            finish(s, sentence, &s->candidates[i]);
    }
    if (s->sentences[sentence].finished >= s->search.beam)
        s->next.count = kept;
    return end;
}

static Hypotheses make_hypotheses(Tape *tape, size_t most, size_t longest)
{
    return (Hypotheses){0, tape_host(tape, most, sizeof(Extension)),
                        tape_host(tape, most, sizeof(double)),
                        tape_host(tape, most * longest, sizeof(int32_t))};
}

/* An empty source has an empty translation. */
static bool begin(Searcher *s, Tape *tape, const Batch *batch)
{
    size_t most = batch->rows * s->search.beam;
    for (size_t row = 0; row < batch->rows; row++)
        s->longest = MAX(s->longest, search_limit(batch->lengths[row].first - 2));
    s->start = batch->tokens[0];
    s->end = batch->tokens[batch->lengths[0].first - 1];
    /* two may be the start and end tokens */
    s->entry_count = MIN(s->search.beam + 2, batch->shape.ids);
    s->sentences = tape_host(tape, batch->rows, sizeof(Sentence));
    s->entries = tape_host(tape, most * s->entry_count, sizeof(TopKEntry));
    s->candidates = tape_host(tape, s->search.beam * s->entry_count, sizeof(Candidate));
    s->now = make_hypotheses(tape, most, s->longest);
    s->next = make_hypotheses(tape, most, s->longest);
    for (size_t row = 0; !tape->failed_bytes && row < batch->rows; row++) {
        s->sentences[row].limit = search_limit(batch->lengths[row].first - 2);
        s->translations.rows[row * s->translations.stride] = 0;
        if (batch->lengths[row].first > 2)
            s->now.extensions[s->now.count++] = (Extension){(int32_t)row, 0, s->start};
    }
    return !tape->failed_bytes;
}

static bool take_step(Searcher *s, Decoder *decoder, Error *error)
{
    Backend *backend = decoder->steps.backend;
    Tensor *logits = decoder_step(decoder, s->now.extensions, s->now.count);
    size_t count = s->now.count * s->entry_count;
    TopKEntry *entries = (TopKEntry *)tape_floats(&decoder->steps, 2 * count);
    if (logits && entries) {
        backend->ops->top_k(backend, entries, logits->data,
                            &(TopK){logits->rows, logits->columns, s->entry_count});
        backend->ops->download(backend, s->entries, entries, count * sizeof *entries);
    }
    if (!tape_check(&decoder->steps, error))
        return false;
    s->next.count = 0;
    for (size_t first = 0; first < s->now.count;)
        first = advance(s, first);
    Hypotheses spent = s->now;
    s->now = s->next;
    s->next = spent;
    s->step++;
    return true;
}

/*
 * Every hypothesis is allocated for the longest, so a very long sentence is searched with fewer
 * others.
 */
static size_t sentences_at_once(const Batch *batch, size_t first, size_t beam)
{
    size_t count = 0, longest = 0;
    for (; first + count < batch->rows && (count + 1) * beam <= HYPOTHESES_AT_ONCE; count++) {
        longest = MAX(longest, search_limit(batch->lengths[first + count].first - 2));
        if ((count + 1) * beam * longest > CACHED_TOKENS_AT_ONCE)
            break;
    }
    return MAX(count, 1);
}

bool seq2seq_translate(const Model *model, Tape *tape, const Batch *batch, Search search,
                       Translations translations, Error *error)
{
    bool ok = true;
    for (size_t first = 0, at_once; ok && first < batch->rows; first += at_once) {
        at_once = sentences_at_once(batch, first, search.beam);
        Batch part = batch_slice(batch, first, at_once);
        Searcher s = {search, .translations = {translations.rows + first * translations.stride,
                                               translations.stride}};
        Decoder decoder = {0};
        tape_begin(tape, (Pass){0});
        bool begun = begin(&s, tape, &part) && decoder_open(&decoder, tape, model->structure, &part,
                                                            part.rows * search.beam, s.longest + 1);
        ok = tape_check(tape, error) && begun;
        while (ok && s.now.count)
            ok = take_step(&s, &decoder, error);
        tape_free(&decoder.steps);
    }
    return ok;
}
