/* The BPE model: byte-pair encoding. A word starts as one symbol for each character or byte.
 * Neighbours are merged in the order of the file's list of merges, and from left to right for each
 * merge. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

enum { SEAM_BITS = 20, NOWHERE = -1, MOST_MERGES = 1 << 24 };

typedef struct Merge {
    int32_t left, right, result;
    uint32_t rank; /* from 1; 0 marks an empty slot */
} Merge;

struct Bpe {
    Merge *merges; /* open addressing, by the two ids */
    size_t slot_count;
    /* A seam is the last character of one token and the first of the next. Where no merge has that
     * seam, nothing can join the two sides, so a long word is merged a stretch at a time. */
    struct Edges {
        uint16_t first, last; /* the low bits of a token's outer characters */
    } * edges;
    uint8_t seams[(1 << SEAM_BITS) / 8];
    /* Each byte's id: for all bytes if the model is byte-level, and otherwise for ASCII. */
    int32_t of_byte[256];
    int32_t fallback[256]; /* the ids of <0x00> to <0xFF> */
    int32_t unknown;
    bool fuses_unknown, tries_whole_word;
};

typedef struct Symbol {
    int32_t id; /* NOWHERE once it is merged into the symbol before it */
    int32_t previous, next;
    uint32_t start, end;
} Symbol;

/* A merge that was possible when it was queued. */
typedef struct Candidate {
    uint64_t order; /* the rank, then the place of the left symbol */
    int32_t result;
} Candidate;

static Merge *slot_for(const Bpe *bpe, int32_t left, int32_t right)
{
    uint64_t key = (uint64_t)left << 32 | (uint32_t)right;
    for (size_t at = key * 0x9E3779B97F4A7C15U >> 36;; at++) {
        Merge *merge = &bpe->merges[at & (bpe->slot_count - 1)];
        if (!merge->rank || (merge->left == left && merge->right == right))
            return merge;
    }
}

uint32_t bpe_rank(const Bpe *bpe, int32_t left, int32_t right)
{
    return slot_for(bpe, left, right)->rank;
}

static uint32_t seam_of(const Bpe *bpe, int32_t left, int32_t right)
{
    uint32_t key = (uint32_t)bpe->edges[left].last << 16 | bpe->edges[right].first;
    return key * 0x9E3779B1U >> (32 - SEAM_BITS);
}

void bpe_read_merge(const Vocabulary *vocabulary, const json_t *merge, int32_t ids[3])
{
    const char *left = json_to_text(json_array_get(merge, 0));
    const char *right = json_to_text(json_array_get(merge, 1));
    size_t first = strlen(left);
    if (json_is_string(merge)) {
        left = json_to_text(merge);
        first = strcspn(left, " ");
        right = left + first + (left[first] != '\0');
    }
    size_t second = strlen(right);
    ids[0] = vocabulary_find(vocabulary, left, first);
    ids[1] = vocabulary_find(vocabulary, right, second);
    ids[2] = NOWHERE;
    if (ids[0] >= 0 && ids[1] >= 0) {
        char both[2 * VOCABULARY_LONGEST_TOKEN];
        mempcpy(mempcpy(both, left, first), right, second);
        ids[2] = vocabulary_find(vocabulary, both, first + second);
    }
}

static bool read_merges(Bpe *bpe, const Vocabulary *vocabulary, const json_t *merges, Error *error)
{
    size_t count = json_array_size(merges);
    if (!json_is_array(merges) || count > MOST_MERGES)
        return error_input(error, "merges must be a list of at most %d pairs", MOST_MERGES);
    for (bpe->slot_count = 2; bpe->slot_count < count + count / 2 + 1;)
        bpe->slot_count *= 2;
    bpe->merges = memory_array(bpe->slot_count, sizeof *bpe->merges, error);
    bpe->edges = memory_array(vocabulary->size, sizeof *bpe->edges, error);
    if (!bpe->merges || !bpe->edges)
        return false;
    for (size_t id = 0; id < vocabulary->size; id++) {
        const char *token = vocabulary_token(vocabulary, (int32_t)id);
        AlignedText text = {.bytes = token, .length = strlen(token)};
        if (text.length)
            bpe->edges[id] = (struct Edges){(uint16_t)aligned_next(text, &(size_t){0}),
                                            (uint16_t)aligned_previous(text, &text.length)};
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *merge = json_array_get(merges, i);
        if (text_starts_with(json_to_text(merge), "#version"))
            continue;
        int32_t ids[3];
        bpe_read_merge(vocabulary, merge, ids);
        if (ids[2] < 0)
            return error_input(error, "merge %zu is not two tokens that make a third", i + 1);
        *slot_for(bpe, ids[0], ids[1]) = (Merge){ids[0], ids[1], ids[2], (uint32_t)i + 1};
        uint32_t seam = seam_of(bpe, ids[0], ids[1]);
        bpe->seams[seam / 8] |= (uint8_t)(1 << seam % 8);
    }
    return true;
}

static bool read_options(Pipeline *pipeline, const json_t *model, Error *error)
{
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (*json_text_at(model, affixes[i]))
            return error_input(error, "%s is not supported", affixes[i]);
    if (json_number_at(model, "dropout") > 0)
        return error_input(error, "dropout is not supported");
    Bpe *bpe = pipeline->model;
    const Vocabulary *vocabulary = &pipeline->vocabulary;
    const char *unknown = json_text_at(model, "unk_token");
    bpe->unknown = vocabulary_find(vocabulary, unknown, strlen(unknown));
    if (*unknown && bpe->unknown < 0)
        return error_input(error, "the unk_token \"%s\" is not in the vocab",
                           text_excerpt(unknown).text);
    bpe->fuses_unknown = json_flag_at(model, "fuse_unk", false);
    bpe->tries_whole_word = json_flag_at(model, "ignore_merges", false);
    bool falls_back = json_flag_at(model, "byte_fallback", false);
    for (int byte = 0; byte < 256; byte++) {
        uint8_t text[4];
        int32_t letter = pipeline->byte_level ? byte_to_character((uint8_t)byte) : byte;
        size_t length = (size_t)utf8proc_encode_char(letter, text);
        bpe->of_byte[byte] = vocabulary_find(vocabulary, (const char *)text, length);
        bpe->fallback[byte] =
            falls_back ? vocabulary_find_byte(vocabulary, (uint8_t)byte) : NOWHERE;
        if (pipeline->byte_level && falls_back && bpe->of_byte[byte] < 0)
            return error_input(error, "byte_fallback after ByteLevel is not supported");
    }
    return true;
}

static bool bpe_read(Pipeline *pipeline, const json_t *model, Error *error)
{
    json_t *tokens = json_object_get(model, "vocab"), *id;
    if (!json_is_object(tokens))
        return error_input(error, "a BPE's vocab must be an object of tokens and their ids");
    const char *token;
    json_object_foreach (tokens, token, id)
        if (!vocabulary_add(&pipeline->vocabulary, token,
                            json_is_integer(id) ? json_integer_value(id) : NOWHERE, error))
            return false;
    pipeline->model = memory_array(1, sizeof(Bpe), error);
    return pipeline->model && read_options(pipeline, model, error) &&
           read_merges(pipeline->model, &pipeline->vocabulary, json_object_get(model, "merges"),
                       error);
}

static void bpe_release(void *state)
{
    Bpe *bpe = state;
    free(bpe->merges);
    free(bpe->edges);
    free(bpe);
}

/* Queues the merge of a symbol with the next, if there is one. The queue is a binary heap. */
static void offer(const Bpe *bpe, Buffer *queue, const Symbol *symbols, int32_t place)
{
    if (place == NOWHERE || symbols[place].next == NOWHERE)
        return;
    const Merge *merge = slot_for(bpe, symbols[place].id, symbols[symbols[place].next].id);
    if (!merge->rank || !buffer_extend(queue, sizeof(Candidate)))
        return;
    Candidate *heap = (Candidate *)queue->data;
    Candidate new = {(uint64_t)merge->rank << 32 | (uint32_t)place, merge->result};
    size_t at = queue->length / sizeof new - 1;
    for (; at > 0 && heap[(at - 1) / 2].order > new.order; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = new;
}

static Candidate take_first(Buffer *queue)
{
    Candidate *heap = (Candidate *)queue->data, first = heap[0];
    queue->length -= sizeof first;
    size_t count = queue->length / sizeof first, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].order < heap[child].order;
        if (heap[child].order >= heap[count].order)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

/* Merges the pending symbols, and adds the results as tokens. */
static void flush(Encoding *encoding, AlignedText word)
{
    const Bpe *bpe = encoding->pipeline->model;
    Symbol *symbols = (Symbol *)encoding->symbols.data;
    int32_t count = (int32_t)(encoding->symbols.length / sizeof *symbols);
    if (!count)
        return;
    symbols[count - 1].next = NOWHERE;
    Buffer *queue = &encoding->queue;
    queue->length = 0;
    for (int32_t i = 0; i + 1 < count; i++)
        offer(bpe, queue, symbols, i);
    while (queue->length) {
        Candidate candidate = take_first(queue);
        int32_t place = (int32_t)(uint32_t)candidate.order;
        Symbol *left = &symbols[place];
        if (left->id == NOWHERE || left->next == NOWHERE)
            continue;
        Symbol *right = &symbols[left->next];
        const Merge *merge = slot_for(bpe, left->id, right->id);
        if (!merge->rank || merge->result != candidate.result)
            continue;
        *left = (Symbol){merge->result, left->previous, right->next, MIN(left->start, right->start),
                         MAX(left->end, right->end)};
        right->id = NOWHERE;
        if (left->next != NOWHERE)
            symbols[left->next].previous = place;
        offer(bpe, queue, symbols, left->previous);
        offer(bpe, queue, symbols, place);
    }
    for (int32_t i = 0; i != NOWHERE; i = symbols[i].next)
        encoding_add(encoding, symbols[i].id, word, symbols[i].start, symbols[i].end);
    encoding->symbols.length = 0;
}

static void add_symbol(Encoding *encoding, AlignedText word, int32_t id, size_t start, size_t end)
{
    const Bpe *bpe = encoding->pipeline->model;
    Buffer *symbols = &encoding->symbols;
    if (symbols->length) {
        uint32_t seam = seam_of(bpe, ((Symbol *)(symbols->data + symbols->length))[-1].id, id);
        if (!(bpe->seams[seam / 8] >> seam % 8 & 1))
            flush(encoding, word);
    }
    int32_t place = (int32_t)(symbols->length / sizeof(Symbol));
    Symbol *symbol = (Symbol *)buffer_extend(symbols, sizeof *symbol);
    if (symbol)
        *symbol = (Symbol){id, place - 1, place + 1, (uint32_t)start, (uint32_t)end};
}

static bool add_as_bytes(Encoding *encoding, AlignedText word, size_t start, size_t end)
{
    const int32_t *ids = ((const Bpe *)encoding->pipeline->model)->fallback;
    for (size_t at = start; at < end; at++)
        if (ids[(uint8_t)word.bytes[at]] < 0)
            return false;
    for (size_t at = start; at < end; at++)
        add_symbol(encoding, word, ids[(uint8_t)word.bytes[at]], at, at + 1);
    return true;
}

static int32_t find_whole(Encoding *encoding, AlignedText word)
{
    const Pipeline *pipeline = encoding->pipeline;
    if (!pipeline->byte_level || word.length > VOCABULARY_LONGEST_TOKEN)
        return vocabulary_find(&pipeline->vocabulary, word.bytes, word.length);
    uint8_t spelt[2 * VOCABULARY_LONGEST_TOKEN];
    size_t length = 0;
    for (size_t i = 0; i < word.length; i++)
        length +=
            (size_t)utf8proc_encode_char(byte_to_character((uint8_t)word.bytes[i]), spelt + length);
    return vocabulary_find(&pipeline->vocabulary, (const char *)spelt, length);
}

static bool bpe_encode(Encoding *encoding, AlignedText word)
{
    const Pipeline *pipeline = encoding->pipeline;
    const Bpe *bpe = pipeline->model;
    int32_t id = bpe->tries_whole_word ? find_whole(encoding, word) : NOWHERE;
    if (id >= 0) {
        encoding_add(encoding, id, word, 0, word.length);
        return true;
    }
    /* Unknown characters are held back until a known one comes. As in the tokenizers library, a
     * character that falls back to bytes is added ahead of them. */
    size_t unknown_start = 0, unknown_end = 0;
    for (size_t at = 0, end = 0; at < word.length; at = end) {
        uint8_t byte = (uint8_t)word.bytes[at];
        if (pipeline->byte_level || byte < 0x80) {
            id = bpe->of_byte[byte];
            end++;
        } else {
            aligned_next(word, &end);
            id = vocabulary_find(&pipeline->vocabulary, word.bytes + at, end - at);
        }
        if (id < 0 && (add_as_bytes(encoding, word, at, end) || bpe->unknown < 0))
            continue;
        if (unknown_end && (id >= 0 || !bpe->fuses_unknown)) {
            add_symbol(encoding, word, bpe->unknown, unknown_start, unknown_end);
            unknown_end = 0;
        }
        if (id >= 0) {
            add_symbol(encoding, word, id, at, end);
        } else {
            unknown_start = unknown_end ? unknown_start : at;
            unknown_end = end;
        }
    }
    if (unknown_end)
        add_symbol(encoding, word, bpe->unknown, unknown_start, unknown_end);
    flush(encoding, word);
    return !(encoding->symbols.failed || encoding->queue.failed) || error_memory(encoding->error);
}

const TokenModelKind bpe_model = {"BPE", bpe_read, bpe_encode, bpe_release, .takes_bytes = true};
