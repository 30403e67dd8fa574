/* Unicode's four normal forms. A text is normalized a few characters at a time, so that each
 * character keeps its origin. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

enum { MOST_PARTS = 18, COMBINING_CLASSES = 256 };

/* The tokenizers library has the tables of Unicode 9, so it leaves these later characters alone. */
static const int32_t unknown_ranges[][2] = {
#include "engine/tokenize/pipeline/steps/unicode_forms.inc"
};

static int compare_with_range(const void *key, const void *item)
{
    int32_t character = *(const int32_t *)key;
    const int32_t *range = item;
    return (character > range[1]) - (character < range[0]);
}

static bool is_left_alone(int32_t character)
{
    return character >= unknown_ranges[0][0] &&
           bsearch(&character, unknown_ranges, COUNT_OF(unknown_ranges), sizeof *unknown_ranges,
                   compare_with_range);
}

static int combining_class(int32_t character)
{
    return utf8proc_get_property(character)->combining_class;
}

/* Whether a character may combine, or change places, with what comes before it. That is so for a
 * mark, and for the vowel or final consonant of a Hangul syllable. */
static bool is_attached(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
           (character >= 0x1161 && character <= 0x11C2);
}

/* Sorts a run of marks by class, keeping the order of equals. utf8proc's own sort is quadratic. */
static void sort_marks(int32_t *marks, size_t count, Buffer *spare)
{
    buffer_truncate(spare, 0);
    buffer_append(spare, marks, count * sizeof *marks);
    if (spare->failed)
        return;
    const int32_t *old = (const int32_t *)spare->data;
    size_t places[COMBINING_CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[combining_class(old[i]) + 1]++;
    for (size_t i = 1; i < COMBINING_CLASSES; i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        marks[places[combining_class(old[i])]++] = old[i];
}

/* Adds the normal form of `old`, whose characters lie decomposed in encoding->scratch. */
static void put_cluster(const Step *step, Encoding *encoding, AlignedText old, Draft *out)
{
    size_t count = encoding->scratch.length / sizeof(int32_t);
    if (!count || !buffer_extend(&encoding->scratch, 1)) /* utf8proc ends its result with a NUL */
        return;
    int32_t *parts = (int32_t *)encoding->scratch.data;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && combining_class(parts[end]);)
            end++;
        if (end - start > 1)
            sort_marks(parts + start, end - start, &encoding->queue);
    }
    ssize_t length = utf8proc_reencode(parts, (ssize_t)count, step->mode | UTF8PROC_STABLE);
    draft_replace(out, old, (const char *)parts, (size_t)MAX(length, 0));
    buffer_truncate(&encoding->scratch, 0);
}

bool unicode_forms_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    buffer_truncate(&encoding->scratch, 0);
    size_t start = 0; /* of the current cluster */
    for (size_t at = 0, next; at < text.length; at = next) {
        /* A run of ASCII is kept as it is, except for its last character, which a mark may
         * follow. */
        for (next = at; next < text.length && (uint8_t)text.bytes[next] < 0x80;)
            next++;
        next -= next > at && next < text.length;
        int32_t character = next > at ? 0 : aligned_next(text, &next);
        if (!character || is_left_alone(character)) {
            put_cluster(step, encoding, aligned_part(text, start, at), out);
            draft_keep(out, aligned_part(text, at, next));
            start = next;
            continue;
        }
        int32_t parts[MOST_PARTS];
        ssize_t count = utf8proc_decompose_char(character, parts, MOST_PARTS, step->mode, NULL);
        if (!is_attached(parts[0])) {
            put_cluster(step, encoding, aligned_part(text, start, at), out);
            start = at;
        }
        buffer_append(&encoding->scratch, parts,
                      (size_t)CLAMP(count, 0, MOST_PARTS) * sizeof *parts);
    }
    put_cluster(step, encoding, aligned_part(text, start, text.length), out);
    return !(encoding->scratch.failed || encoding->queue.failed) || error_memory(encoding->error);
}
