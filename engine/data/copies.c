#include "engine/data/copies.h"

#include <stdlib.h>

#include "engine/base/memory.h"

enum { ROWS_WORTH_THREADS = 1 << 14, CROWDED_GROUP = 8 };
#define COMMON_SHARE 0.25 /* of the rows; fewer repeats can be kept together at no cost */
#define AS_VARIED_AS_CHANCE 0.85
#define DISSENTING_SHARE 0.1

void copies_free(Copies *copies)
{
    free(copies->sizes);
    free(copies->next);
    *copies = (Copies){0};
}

/* Links the rows of equal hash, with an open-addressed table of each group's first row plus 1. */
static bool link_equal_rows(Copies *copies, const RowSet *rows, bool mixed, Error *error)
{
    size_t room = 16;
    while (room < 2 * rows->count)
        room *= 2;
    uint64_t *hashes = memory_array(rows->count, sizeof *hashes, error);
    size_t *firsts = hashes ? memory_array(room, sizeof *firsts, error) : NULL;
    bool ok = firsts && (copies->sizes = memory_array(rows->count, sizeof(size_t), error)) &&
              (copies->next = memory_array(rows->count, sizeof(size_t), error));
    size_t count = ok ? rows->count : 0;
#pragma omp parallel for if (count >= ROWS_WORTH_THREADS)
    for (size_t row = 0; row < count; row++)
        hashes[row] = rows->hash(rows->context, row, mixed);
    for (size_t row = 0; row < count; row++) {
        size_t slot = hashes[row] & (room - 1);
        while (firsts[slot] && hashes[firsts[slot] - 1] != hashes[row])
            slot = (slot + 1) & (room - 1);
        if (firsts[slot]) {
            copies->next[row] = copies->next[firsts[slot] - 1];
            copies->next[firsts[slot] - 1] = row;
        } else {
            firsts[slot] = row + 1;
            copies->groups++;
        }
        copies->sizes[firsts[slot] - 1]++;
    }
    free(firsts);
    free(hashes);
    return ok;
}

/* Whether rows with equal inputs often differ in their targets, as separate observations do. */
static bool targets_differ(const Copies *copies, const RowSet *rows)
{
    size_t differing = 0;
    for (size_t row = 0; row < rows->count; row++)
        differing += copies->next[row] && rows->targets[row] != rows->targets[copies->next[row]];
    return (double)differing > DISSENTING_SHARE * (double)(rows->count - copies->groups);
}

static bool repeats_are_common(const Copies *copies, const RowSet *rows)
{
    return (double)(rows->count - copies->groups) > COMMON_SHARE * (double)rows->count;
}

/* Whether equal rows are mere coincidence. `mixed` has the groups that independent columns would
 * give. Columns that depend on each other, such as a town and its country, give fewer and larger
 * groups. */
static bool agree_by_chance(const Copies *copies, const Copies *mixed, const RowSet *rows)
{
    bool has_few_possible_rows = repeats_are_common(mixed, rows);
    if (rows->count > CROWDED_GROUP * copies->groups)
        return has_few_possible_rows || targets_differ(copies, rows);
    return has_few_possible_rows &&
           (double)copies->groups >= AS_VARIED_AS_CHANCE * (double)mixed->groups;
}

bool copies_find(Copies *copies, const RowSet *rows, Error *error)
{
    *copies = (Copies){0};
    if (!rows->hash)
        return true;
    Copies mixed = {0};
    bool ok = link_equal_rows(copies, rows, false, error);
    bool may_be_chance = ok && rows->has_columns && repeats_are_common(copies, rows);
    ok = ok && (!may_be_chance || link_equal_rows(&mixed, rows, true, error));
    if (ok &&
        (copies->groups == rows->count || (may_be_chance && agree_by_chance(copies, &mixed, rows))))
        copies_free(copies);
    copies_free(&mixed);
    return ok;
}
