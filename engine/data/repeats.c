#include "engine/data/repeats.h"

#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/data/hold_out.h"

enum {
    MOST_SAMPLED = 1000,
    FEWEST_REPEATS = 3,
    FILTER_SIZE = 1 << 15,
    ROWS_WORTH_THREADS = 1 << 14
};
#define HARMLESS_SHARE 0.05

uint64_t repeats_hash(const Source *source, const Split *split, uint64_t example, bool mixed)
{
    if (source->kind->hash)
        return source->kind->hash(source, split, example, mixed);
    const char *text = source->kind->show(source, split, example);
    return random_bits(strlen(text), crc32c(0, text, strlen(text)));
}

typedef struct Sample {
    uint64_t hash;
    bool mixed, in_training;
} Sample;

static int by_hash(const void *left, const void *right)
{
    uint64_t a = ((const Sample *)left)->hash, b = ((const Sample *)right)->hash;
    return (a > b) - (a < b);
}

/* Marks the samples that have this hash. They are sorted by hash. */
static void mark(Sample *samples, size_t count, uint64_t hash)
{
    Sample *found = bsearch(&(Sample){.hash = hash}, samples, count, sizeof *samples, by_hash);
    if (!found || found->in_training)
        return;
    while (found > samples && found[-1].hash == hash)
        found--;
    for (; found < samples + count && found->hash == hash; found++)
        found->in_training = true;
}

void repeats_warn(Source *source)
{
    const Split *train = &source->train, *valid = &source->valid;
    bool has_valid_file = *source->recipe->data.valid;
    if (!valid->rows || (!source->kind->hash && !source->kind->show) ||
        (!has_valid_file && !hold_out_ignores_copies(source->recipe)))
        return;
    Sample samples[2 * MOST_SAMPLED];
    size_t sampled = MIN(valid->rows, MOST_SAMPLED), count = 0, repeats = 0, by_chance = 0;
    for (size_t i = 0; i < sampled; i++) {
        size_t row = i * valid->rows / sampled;
        samples[count++] = (Sample){.hash = repeats_hash(source, valid, row, false)};
        if (source->kind->hash)
            samples[count++] =
                (Sample){.hash = repeats_hash(source, valid, row, true), .mixed = true};
    }
    qsort(samples, count, sizeof *samples, by_hash);
    bool may_be_sampled[FILTER_SIZE] = {0};
    for (size_t i = 0; i < count; i++)
        may_be_sampled[samples[i].hash % FILTER_SIZE] = true;
#pragma omp parallel for if (train->rows >= ROWS_WORTH_THREADS)
    for (size_t row = 0; row < train->rows; row++) {
        uint64_t hash = repeats_hash(source, train, row, false);
        if (may_be_sampled[hash % FILTER_SIZE]) {
#pragma omp critical
            mark(samples, count, hash);
        }
    }
    for (size_t i = 0; i < count; i++)
        *(samples[i].mixed ? &by_chance : &repeats) += samples[i].in_training;
    /* A table of a few categories has few possible rows, so repeats that chance explains are
     * fine. */
    if (repeats >= FEWEST_REPEATS &&
        (double)repeats > 2 * (double)by_chance + HARMLESS_SHARE * (double)sampled)
        source->suspicions.overlap = (double)repeats / (double)sampled;
    if (source->suspicions.overlap > 0)
        source_warn(source, "split-overlap",
                    "%s%.0f%% of the validation rows are also in training, so the scores will be "
                    "too good; %s",
                    sampled < valid->rows ? "about " : "", 100 * source->suspicions.overlap,
                    hold_out_could_heed_copies(source->recipe)
                        ? "data.hold_out=distinct keeps equal rows on one side"
                        : "remove them from the training data");
}
