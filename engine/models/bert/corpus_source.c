/* The source for pre-training BERT on plain text. An example is a passage of consecutive sentences.
 * Each epoch draws afresh where it is cut in two, whether its second part is swapped for another
 * document's, and which tokens are masked. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/sheet/running_text.h"
#include "engine/models/bert/documents.h"

#define PREDICTED_SHARE 0.15
enum { SPECIAL_TOKENS = 3, OTHER_DOCUMENT_TRIES = 32 };
enum { DRAW_CUT, DRAW_SWAP, DRAW_OTHER, DRAW_PLACES, DRAW_FATE, DRAW_WORD };

typedef struct Passage {
    size_t document;
    size_t sentence, sentences;
    size_t first, length; /* in TokenizedText.ids */
} Passage;

typedef struct Corpus {
    TokenizedText tokenized;
    Documents documents;
} Corpus;

static size_t sentence_start(const Corpus *corpus, size_t sentence)
{
    return sentence < corpus->documents.sentence_count ? corpus->documents.sentences[sentence]
                                                       : tokenized_length(&corpus->tokenized);
}

/* The sentence after a document's last. */
static size_t document_end(const Documents *documents, size_t document)
{
    return document + 1 < documents->count ? documents->starts[document + 1]
                                           : documents->sentence_count;
}

/* Divides the documents from `document` on into passages, and returns their number. If `passages`
 * is NULL, it only counts them. */
static size_t cut_passages(const Corpus *corpus, size_t document, size_t room, Passage *passages)
{
    size_t count = 0;
    for (; document < corpus->documents.count; document++) {
        size_t end = document_end(&corpus->documents, document);
        for (size_t at = corpus->documents.starts[document], next; at < end; at = next) {
            size_t first = sentence_start(corpus, at);
            for (next = at + 1; next < end && sentence_start(corpus, next + 1) - first <= room;)
                next++;
            Passage passage = {document, at, next - at, first,
                               sentence_start(corpus, next) - first};
            if (passage.length > 1 && passages)
                passages[count] = passage;
            count += passage.length > 1;
        }
    }
    return count;
}

static bool has_two_documents(const Split *split)
{
    const Passage *passages = (const Passage *)split->records;
    return split->rows && passages[0].document != passages[split->rows - 1].document;
}

static bool corpus_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    Corpus *corpus = source->state;
    if (!labelled)
        return error_input(
            error, "a pre-training run predicts no labels; fine-tune it with --pretrained RUN");
    Buffer text = {0};
    const char *divided = "";
    size_t first = corpus->documents.count, tokens = tokenized_length(&corpus->tokenized),
           room = source->shape.tokens - SPECIAL_TOKENS;
    bool ok = running_text_read(source, path, &text, error);
    if (ok) {
        split_sign(split, crc32c(0, text.data, text.length), text.length);
        divided = documents_add(&corpus->documents, &corpus->tokenized, text.data, room, error);
        ok = divided || error_within(error, "%s", path);
    }
    buffer_free(&text);
    if (!ok || !split_init(split, cut_passages(corpus, first, room, NULL), sizeof(Passage), error))
        return false;
    cut_passages(corpus, first, room, (Passage *)split->records);
    for (size_t row = 0; row < split->rows; row++)
        split->lines[row] = row + 1;
    split->key = random_key((uint64_t)source->recipe->seed, RANDOM_VALID_EXAMPLES, 0);
    source_note(source, "%s: %zu tokens in %zu documents, %s; %zu examples", path_name(path).text,
                tokenized_length(&corpus->tokenized) - tokens, corpus->documents.count - first,
                divided, split->rows);
    return has_two_documents(split) ||
           error_input(error, "%s has fewer than two documents; put a blank line between documents",
                       path);
}

static bool finish_shape(Source *source, Error *error)
{
    source->shape.usual_tokens = source->shape.tokens;
    source->shape.predicted = (size_t)ceil(PREDICTED_SHARE * (double)source->shape.tokens);
    source->task.kind = TASK_PRETRAINING;
    return ((const Corpus *)source->state)->tokenized.mask >= 0 ||
           error_input(error, "pre-training needs a vocabulary with a [MASK] token");
}

/* Holds out the end of the text, so that few documents are on both sides of the split. */
static bool hold_out(Source *source, Error *error)
{
    Split *train = &source->train;
    size_t count = (size_t)(source->recipe->data.valid_share * (double)train->rows);
    bool *held = memory_array(train->rows, sizeof *held, error);
    if (held)
        memset(held + train->rows - count, true, count);
    bool ok = held && source_hold_out(source, held, "", error);
    source->valid.key = train->key;
    free(held);
    return ok;
}

static bool corpus_open(Source *source, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    Task *task = &source->task;
    task->target_count = 1;
    task->targets[0] = (Target){"second part", .deviation = 1};
    if (dictionary_add(&task->labels, "follows") != 0 ||
        dictionary_add(&task->labels, "random") != 1)
        return error_memory(error);
    if (!pretrained_open(source, error) || !finish_shape(source, error) ||
        !corpus_read(source, data->train, true, &source->train, error))
        return false;
    source->report = json_pack("{sI s[{ss ss ss}]}", "rows", (json_int_t)source->train.rows,
                               "columns", "name", "text", "type", "text", "role", "input");
    bool ok = (*data->valid || hold_out(source, error)) && source_read_others(source, error);
    source->train.key = random_key((uint64_t)source->recipe->seed, RANDOM_TRAIN_EXAMPLES, 0);
    return ok;
}

static bool corpus_restore(Source *source, const json_t *saved, Error *error)
{
    return pretrained_restore(source, saved, error) && finish_shape(source, error);
}

/* Draws where a passage's second part starts. That is the start of a sentence, unless the passage
 * has only one. */
static size_t draw_cut(const Corpus *corpus, const Passage *passage, uint64_t bits)
{
    if (passage->sentences == 1)
        return 1 + bits % (passage->length - 1);
    return sentence_start(corpus, passage->sentence + 1 + bits % (passage->sentences - 1)) -
           passage->first;
}

/* Draws a false second part: the end of a passage from another document. It takes the longest one
 * that fits, so that the length gives little away. */
static bool draw_other(const Corpus *corpus, const Split *split, const Passage *own, uint64_t key,
                       size_t room, size_t *first, size_t *length)
{
    size_t best = 0;
    for (uint64_t try = 0; try < OTHER_DOCUMENT_TRIES && best < room; try++) {
        const Passage *other =
            (const Passage *)split->records + random_bits(key, 2 * try) % split->rows;
        size_t cut = draw_cut(corpus, other, random_bits(key, 2 * try + 1)),
               rest = other->length - cut;
        if (other->document == own->document || (best && (rest > room || rest <= *length)))
            continue;
        *first = other->first + cut;
        *length = MIN(rest, room);
        best = rest > room ? 1 : rest;
    }
    return best > 0;
}

static void mask(const Source *source, uint64_t key, Batch *batch, size_t row)
{
    const TokenizedText *tokenized = source->state;
    size_t vocabulary = pipeline_size(tokenized->pipeline);
    TokenCounts *counts = &batch->lengths[row];
    int32_t *tokens = batch_tokens(batch, row);
    size_t words = token_total(*counts) - SPECIAL_TOKENS, at = row * batch->shape.predicted;
    /* The count is rounded at random, so that the share holds for short examples too. */
    double wanted =
        PREDICTED_SHARE * (double)words + random_uniform(random_bits(key, DRAW_PLACES), words);
    counts->predicted = CLAMP((size_t)wanted, 1, batch->shape.predicted);
    for (size_t i = 0; i < counts->predicted; i++) {
        size_t place = 1 + random_permuted(random_bits(key, DRAW_PLACES), i, words);
        place += place + 1 >= counts->first;
        batch->places[at + i] = (int32_t)place;
        batch->answers[at + i] = (float)tokens[place];
        double fate = random_uniform(random_bits(key, DRAW_FATE), i);
        int32_t word = (int32_t)(random_bits(random_bits(key, DRAW_WORD), i) % vocabulary);
        if (fate < 0.9)
            tokens[place] = fate < 0.8 || pipeline_is_special(tokenized->pipeline, word)
                                ? tokenized->mask
                                : word;
    }
}

static void corpus_fill(const Source *source, const Split *split, uint64_t example, Batch *batch,
                        size_t row)
{
    const Corpus *corpus = source->state;
    const Passage *passage = (const Passage *)split->records + example;
    uint64_t key = random_bits(random_bits(split->key, batch->epoch), example);
    size_t cut = draw_cut(corpus, passage, random_bits(key, DRAW_CUT));
    size_t first = passage->first + cut, length = passage->length - cut;
    bool swapped =
        random_uniform(key, DRAW_SWAP) < 0.5 &&
        draw_other(corpus, split, passage, random_bits(key, DRAW_OTHER), length, &first, &length);
    pretrained_fill(source, tokenized_ids(&corpus->tokenized, passage->first), cut,
                    tokenized_ids(&corpus->tokenized, first), length, batch, row);
    batch->targets[row] = swapped;
    mask(source, key, batch, row);
}

static void corpus_close(Source *source)
{
    pretrained_close(source);
    documents_free(&((Corpus *)source->state)->documents);
}

const SourceKind corpus_source = {
    .kind = {.names = "corpus",
             .settings =
                 "train|valid|test|valid_share|encoding|sheet|conventions|trim|vocab|max_tokens",
             .required = "train"},
    .state_bytes = sizeof(Corpus),
    .open = corpus_open,
    .save = pretrained_save,
    .restore = corpus_restore,
    .read = corpus_read,
    .fill = corpus_fill,
    .decode = pretrained_decode,
    .export = pretrained_export,
    .close = corpus_close,
};
