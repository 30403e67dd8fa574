/* The Unigram model. Of all the ways to split a word into tokens, Viterbi's algorithm finds the one
 * whose scores have the greatest sum. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/tokenize/pipeline/stages.h"

#define UNKNOWN_PENALTY 10.0
#define HASH_START 0xCBF29CE484222325U

enum { BITS_PER_TOKEN = 64 };

typedef struct Unigram {
    double *scores, unknown_score;
    int32_t unknown; /* or -1 */
    bool falls_back;
    /* A bit is set for the hash of every prefix of every token. This ends a search as early as a
     * trie would, in a fraction of the memory. */
    uint8_t *starts;
    size_t bit_count, longest;
} Unigram;

/* The best way to split the word up to some byte: its score, and its last token. */
typedef struct Best {
    double score;
    uint32_t length; /* 0 while there is no way */
    int32_t id;
} Best;

static size_t hash_next(const Unigram *unigram, uint64_t *hash, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        *hash = (*hash ^ (uint8_t)bytes[i]) * 0x100000001B3U;
    return (*hash ^ *hash >> 32) & (unigram->bit_count - 1);
}

static void mark_starts(Unigram *unigram, const char *token)
{
    AlignedText text = {.bytes = token, .length = strlen(token)};
    uint64_t hash = HASH_START;
    for (size_t at = 0, end = 0; at < text.length; at = end) {
        aligned_next(text, &end);
        size_t bit = hash_next(unigram, &hash, token + at, end - at);
        unigram->starts[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    unigram->longest = MAX(unigram->longest, text.length);
}

/* Repeats the rounding of the tokenizers library. It reads a number's digits as an integer, rounds
 * that, and divides by a power of ten. With 16 digits or more the last bit may be off, and that bit
 * decides ties, as in a row of dashes. A model's own class in Transformers passes the scores on
 * exactly. */
static double as_the_library_reads(double score)
{
    char text[32];
    int decimals = 14;
    do
        snprintf(text, sizeof text, "%.*e", ++decimals, fabs(score));
    while (decimals < 16 && strtod(text, NULL) != fabs(score));
    uint64_t digits = 0;
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            digits = 10 * digits + (uint64_t)(*at - '0');
    long places = decimals - strtol(at + 1, NULL, 10);
    for (; digits && digits % 10 == 0; digits /= 10)
        places--;
    return places > 0 && places <= 22 ? copysign((double)digits / pow(10, (double)places), score)
                                      : score;
}

static bool unigram_read(Pipeline *pipeline, const json_t *model, Error *error)
{
    const json_t *tokens = json_object_get(model, "vocab");
    size_t count = json_array_size(tokens);
    if (!count)
        return error_input(error, "a Unigram's vocab must be a list of tokens and their scores");
    Unigram *unigram = pipeline->model = memory_array(1, sizeof *unigram, error);
    if (!unigram)
        return false;
    for (unigram->bit_count = 8; unigram->bit_count < BITS_PER_TOKEN * count;)
        unigram->bit_count *= 2;
    unigram->scores = memory_array(count, sizeof *unigram->scores, error);
    unigram->starts = memory_array(unigram->bit_count / 8, 1, error);
    if (!unigram->scores || !unigram->starts)
        return false;
    bool exact = !text_equal(json_text_at(pipeline->config, "tokenizer_class"), GENERIC_CLASS);
    double least = INFINITY;
    for (size_t id = 0; id < count; id++) {
        const json_t *entry = json_array_get(tokens, id);
        const char *token = json_to_text(json_array_get(entry, 0));
        unigram->scores[id] = json_to_number(json_array_get(entry, 1));
        if (isnan(unigram->scores[id]))
            return error_input(error, "token %zu has no score", id);
        if (!exact)
            unigram->scores[id] = as_the_library_reads(unigram->scores[id]);
        if (!vocabulary_add(&pipeline->vocabulary, token, (int64_t)id, error))
            return false;
        mark_starts(unigram, token);
        least = fmin(least, unigram->scores[id]);
    }
    unigram->unknown_score = least - UNKNOWN_PENALTY;
    unigram->falls_back = json_flag_at(model, "byte_fallback", false);
    double unknown = json_number_at(model, "unk_id");
    if (unknown < 0 || unknown >= (double)count)
        return error_input(error, "unk_id is not in the vocab");
    unigram->unknown = isnan(unknown) ? -1 : (int32_t)unknown;
    return true;
}

static void unigram_release(void *state)
{
    Unigram *unigram = state;
    free(unigram->scores);
    free(unigram->starts);
    free(unigram);
}

static void consider(Best *best, size_t start, size_t end, int32_t id, double score)
{
    score += best[start].score;
    if (!best[end].length || score > best[end].score)
        best[end] = (Best){score, (uint32_t)(end - start), id};
}

/* Tries each token that begins at `start`. The word's next character begins at `second`. */
static void extend(const Pipeline *pipeline, AlignedText word, size_t start, size_t second,
                   Best *best)
{
    const Unigram *unigram = pipeline->model;
    uint64_t hash = HASH_START;
    bool known = false;
    for (size_t at = start, end = start; at < word.length && at - start < unigram->longest;
         at = end) {
        aligned_next(word, &end);
        size_t bit = hash_next(unigram, &hash, word.bytes + at, end - at);
        if (!(unigram->starts[bit / 8] >> bit % 8 & 1))
            break;
        int32_t id = vocabulary_find(&pipeline->vocabulary, word.bytes + start, end - start);
        if (id >= 0)
            consider(best, start, end, id, unigram->scores[id]);
        known |= id >= 0 && end == second;
    }
    if (!known)
        consider(best, start, second, unigram->unknown, unigram->unknown_score);
}

/* A run of unknown characters is one token, or one for each byte. */
static bool add_unknown(Encoding *encoding, AlignedText word, size_t start, size_t end)
{
    const Unigram *unigram = encoding->pipeline->model;
    const Vocabulary *vocabulary = &encoding->pipeline->vocabulary;
    if (unigram->unknown < 0)
        return error_input(encoding->error, "the tokenizer has no unk_id, and no token for \"%s\"",
                           text_label("%.*s", (int)(end - start), word.bytes + start).text);
    int32_t id = vocabulary_find(vocabulary, word.bytes + start, end - start);
    bool as_bytes = unigram->falls_back && id < 0;
    for (size_t at = start; as_bytes && at < end; at++)
        as_bytes = vocabulary_find_byte(vocabulary, (uint8_t)word.bytes[at]) >= 0;
    for (size_t at = start; as_bytes && at < end; at++)
        encoding_add(encoding, vocabulary_find_byte(vocabulary, (uint8_t)word.bytes[at]), word,
                     start, end);
    if (!as_bytes)
        encoding_add(encoding, id < 0 ? unigram->unknown : id, word, start, end);
    return true;
}

static bool unigram_encode(Encoding *encoding, AlignedText word)
{
    size_t size = (word.length + 1) * sizeof(Best);
    buffer_truncate(&encoding->scratch, 0);
    Best *best = (Best *)buffer_extend(&encoding->scratch, size);
    if (!best)
        return error_memory(encoding->error);
    memset(best, 0, size);
    for (size_t at = 0, next = 0; at < word.length; at = next) {
        aligned_next(word, &next);
        extend(encoding->pipeline, word, at, next, best);
    }
    /* Walks back along the best way, and moves each token from its end to its start. */
    Best token = best[word.length];
    for (size_t at = word.length; at > 0;) {
        at -= token.length;
        Best earlier = best[at];
        best[at] = token;
        token = earlier;
    }
    int32_t unknown = ((const Unigram *)encoding->pipeline->model)->unknown;
    for (size_t at = 0, end; at < word.length; at = end) {
        end = at + best[at].length;
        while (best[at].id == unknown && end < word.length && best[end].id == unknown)
            end += best[end].length;
        if (best[at].id != unknown)
            encoding_add(encoding, best[at].id, word, at, end);
        else if (!add_unknown(encoding, word, at, end))
            return false;
    }
    return true;
}

const TokenModelKind unigram_model = {"Unigram", unigram_read, unigram_encode,
                                      .release = unigram_release};
