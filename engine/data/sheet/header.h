/* Tells a table's header from its title lines and its data. */
#ifndef STOKER_DATA_SHEET_HEADER_H
#define STOKER_DATA_SHEET_HEADER_H

#include "engine/data/sheet/sheet.h"

/* Whether a record has at least `width` cells, and any further cells are empty. */
static inline bool record_fits(const Record *record, size_t width)
{
    return record->count >= width && record->used <= width;
}

bool header_has_words(const Records *records, const Record *header);
/* Returns the index of the header's record, or that of the first row if there is no header. */
size_t header_find(const Records *records, size_t width, const SheetOptions *options,
                   bool *has_header);
/* Scores how well the records' header matches the names that the options expect. The score is 0 for
 * no match. It is odd if the row does not look like a header, and counts as one only for those
 * names. */
size_t header_score(const Records *records, const SheetOptions *options);

/* header_rows.c: joins a header of several rows, which may have groups above its names and units
 * below them. On entry, `names` is the header's record and `end` the index after it. On return,
 * `names` has one name for each column, and `end` is the index of the first row of data. */
bool header_rows_join(Sheet *sheet, const SheetOptions *options, Record *names, size_t *end,
                      Error *error);
/* The index after the last row of a header that starts at `first`. */
size_t header_rows_end(const Records *records, size_t first, size_t width);

#endif
