#include "engine/diagnose/curves.h"

#include <ctype.h>
#include <math.h>

#include "engine/base/text.h"
#include "engine/run/events.h"

#define VALIDATION_WORDS "val|valid|validation|eval|evaluation|test|dev|valloss|testloss"
/* A tag made only of these words is the whole loss, and not one of its terms. */
#define WHOLE_LOSS_WORDS \
    VALIDATION_WORDS "|script|train|training|loss|total|avg|average|mean|running|batch|step|epoch"
/* Terms that may well rise in a healthy run. */
#define FREE_TERM_WORDS "kl|kld|entropy|policy|value|actor|critic|reg|aux|scale"
#define ADVERSARY_WORDS "d|disc|discriminator|netd|critic|adv|adversarial|gan"

#define CLEAR_GAIN 0.2 /* of a score's first level */
enum { PARTS = 4, ENOUGH_FOR_NOISE = 12, DEVIATIONS = 4 };

/* Takes the next word, in lower case. "valLoss/top_1" has val, loss, top and 1. */
static bool take_word(const char **tag, Label *word)
{
    const unsigned char *at = (const unsigned char *)*tag;
    size_t length = 0;
    while (*at && !isalnum(*at))
        at++;
    for (; isalnum(*at) && !(length > 1 && islower(at[-1]) && isupper(*at)); at++)
        if (length + 1 < sizeof word->text)
            word->text[length++] = (char)tolower(*at);
    word->text[length] = '\0';
    *tag = (const char *)at;
    return length;
}

static bool has_word(const char *tag, const char *words)
{
    for (Label word; take_word(&tag, &word);)
        if (text_among(word.text, words))
            return true;
    return false;
}

static bool has_only_words(const char *tag, const char *words)
{
    for (Label word; take_word(&tag, &word);)
        if (!text_among(word.text, words))
            return false;
    return true;
}

/* A layer may be called "score" or "loss_head". */
static bool is_of_a_layer(const char *tag)
{
    return text_starts_with(tag, TAG_UPDATE_RATIO) || text_starts_with(tag, TAG_DEAD_UNITS) ||
           text_starts_with(tag, "grad");
}

static bool is_loss(const char *tag)
{
    return strcasestr(tag, "loss") && !is_of_a_layer(tag);
}

Line line_after(Line line, int64_t step)
{
    if (!line.count)
        return line;
    size_t first = line_index_at(&line, step);
    first += line.points[first].step <= step;
    return (Line){.points = line.points + first, .count = line.count - first};
}

/* Prefers Stoker's own tag, then the longest curve of a whole loss, then that of a term of the
 * loss. */
Line curves_loss(const History *history, bool of_validation)
{
    const Series *own = history_find(history, of_validation ? "valid/loss" : "train/loss");
    Line whole = {0}, term = {0};
    for (size_t i = 0; !own && i < history->tags.count; i++) {
        const Series *series = &history->series[i];
        if (!is_loss(series->tag) || has_word(series->tag, FREE_TERM_WORDS) ||
            has_word(series->tag, VALIDATION_WORDS) != of_validation)
            continue;
        Line *longest = has_only_words(series->tag, WHOLE_LOSS_WORDS) ? &whole : &term;
        *longest = series->line.count > longest->count ? series->line : *longest;
    }
    return own ? own->line : whole.count ? whole : term;
}

Line curves_rate(const History *history)
{
    const Series *own = history_find(history, "train/lr");
    Line longest = {0};
    for (size_t i = 0; !own && i < history->tags.count; i++) {
        const Series *series = &history->series[i];
        if ((has_word(series->tag, "lr") || strcasestr(series->tag, "learning_rate")) &&
            !has_word(series->tag, "momentum|decay") && series->line.count > longest.count)
            longest = series->line;
    }
    return own ? own->line : longest;
}

bool curves_are_adversarial(const History *history)
{
    for (size_t i = 0; i < history->tags.count; i++)
        if (is_loss(history->series[i].tag) && has_word(history->series[i].tag, ADVERSARY_WORDS))
            return true;
    return false;
}

/* The standard error of the mean of `size` points, from the differences between neighbours. */
static double noise_of_mean(Line line, size_t size)
{
    double squares = 0;
    for (size_t i = 1; i < line.count; i++)
        squares += pow(line.points[i].value - line.points[i - 1].value, 2);
    return sqrt(squares / (2 * (double)(line.count - 1) * (double)size));
}

static bool has_risen(Line line)
{
    size_t parts = MIN(PARTS, line.count);
    double first = NAN, last = NAN, best = -INFINITY;
    for (size_t part = 0; part < parts; part++) {
        size_t from = part * line.count / parts, to = (part + 1) * line.count / parts;
        last = 0;
        for (size_t i = from; i < to; i++)
            last += line.points[i].value / (double)(to - from);
        first = part ? first : last;
        best = fmax(best, last);
    }
    double least = line.count < ENOUGH_FOR_NOISE
                       ? CLEAR_GAIN * fabs(first)
                       : DEVIATIONS * M_SQRT2 * noise_of_mean(line, line.count / parts);
    return last - first > fmin(least, fabs(first)) && last > (first + best) / 2;
}

bool curves_score_rises(const History *history, const char *words, int64_t step)
{
    for (size_t i = 0; i < history->tags.count; i++) {
        const Series *series = &history->series[i];
        if (has_word(series->tag, words) && !is_loss(series->tag) && !is_of_a_layer(series->tag) &&
            has_risen(line_after(series->line, step)))
            return true;
    }
    return false;
}
