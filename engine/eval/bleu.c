#include "engine/eval/bleu.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/base/text.h"

/* Replaces in place, so `with` must not be longer than `what`. */
static void replace_all(char *text, const char *what, const char *with)
{
    char *to = text;
    while (*text) {
        bool found = text_starts_with(text, what);
        to = mempcpy(to, found ? with : (char[]){*text}, found ? strlen(with) : 1);
        text += found ? strlen(what) : 1;
    }
    *to = '\0';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The rules of mteval-v13a, each a pass whose matches do not overlap. */
typedef enum Rule { AROUND_MARKS, STOP_AFTER_WORD, STOP_BEFORE_WORD, DASH_AFTER_DIGIT, RULES } Rule;

static void apply(Rule rule, const char *text, Buffer *out)
{
    for (; *text; text++) {
        char a = text[0], b = text[1];
        if (rule == AROUND_MARKS && strchr("{|}~[\\]^_` !\"#$%&()*+:;<=>?@/", a))
            buffer_append(out, (char[]){' ', a, ' '}, 3);
        else if ((rule == STOP_AFTER_WORD && !is_digit(a) && (b == '.' || b == ',')) ||
                 (rule == DASH_AFTER_DIGIT && is_digit(a) && b == '-'))
            buffer_append(out, (char[]){a, ' ', *++text, ' '}, 4);
        else if (rule == STOP_BEFORE_WORD && (a == '.' || a == ',') && b && !is_digit(b))
            buffer_append(out, (char[]){' ', a, ' ', *++text}, 4);
        else
            buffer_append(out, text, 1);
    }
}

static void split_marks(Buffer *text)
{
    static const char *const replacements[][2] = {{"<skipped>", ""}, {"-\n", ""},
                                                  {"&quot;", "\""},  {"&amp;", "&"},
                                                  {"&lt;", "<"},     {"&gt;", ">"}};
    for (size_t i = 0; !text->failed && i < COUNT_OF(replacements); i++)
        replace_all(text->data, replacements[i][0], replacements[i][1]);
    for (Rule rule = 0; !text->failed && rule < RULES; rule++) {
        Buffer out = {0};
        apply(rule, text->data, &out);
        buffer_free(text);
        *text = out;
    }
}

/* A hash for each word. */
static Buffer words_of(const char *sentence, BleuTokens tokens)
{
    Buffer text = {0}, words = {0};
    buffer_printf(&text, " %s ", sentence);
    if (tokens == BLEU_13A)
        split_marks(&text);
    size_t length;
    for (const char *rest = text.failed ? "" : text.data, *word;
         (word = text_word(&rest, &length));) {
        uint64_t hash = 0;
        while (length--)
            hash = random_bits(hash, (uint8_t)*word++);
        buffer_append(&words, &hash, sizeof hash);
    }
    words.failed |= text.failed;
    buffer_free(&text);
    return words;
}

static size_t occurrences(const char *gram, size_t bytes, const char *words, size_t length)
{
    size_t count = 0;
    for (size_t at = 0; at + bytes <= length; at += sizeof(uint64_t))
        count += memcmp(gram, words + at, bytes) == 0;
    return count;
}

bool bleu_add(Bleu *bleu, BleuTokens tokens, const char *hypothesis, const char *reference,
              Error *error)
{
    Buffer ours = words_of(hypothesis, tokens), theirs = words_of(reference, tokens);
    bleu->reference_words += (double)theirs.length / sizeof(uint64_t);
    for (size_t n = 0; n < BLEU_ORDER; n++) {
        size_t bytes = (n + 1) * sizeof(uint64_t);
        for (size_t at = 0; at + bytes <= ours.length; at += sizeof(uint64_t)) {
            bleu->hypothesis[n]++;
            bleu->matched[n] += occurrences(ours.data + at, bytes, ours.data, at + bytes) <=
                                occurrences(ours.data + at, bytes, theirs.data, theirs.length);
        }
    }
    bool ok = !(ours.failed || theirs.failed) || error_memory(error);
    buffer_free(&ours);
    buffer_free(&theirs);
    return ok;
}

/* The first order with no match counts half a match, the next a quarter, and so on. */
double bleu_score(const Bleu *bleu)
{
    if (bleu->matched[0] == 0 || bleu->hypothesis[BLEU_ORDER - 1] == 0)
        return 0;
    double logs = 0, smoothed = 1;
    for (size_t n = 0; n < BLEU_ORDER; n++) {
        smoothed /= bleu->matched[n] > 0 ? 1 : 2;
        logs += log((bleu->matched[n] > 0 ? bleu->matched[n] : smoothed) / bleu->hypothesis[n]);
    }
    return 100 * exp(logs / BLEU_ORDER + fmin(0, 1 - bleu->reference_words / bleu->hypothesis[0]));
}
