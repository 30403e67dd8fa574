/* Reads a click log for prediction, a piece at a time, and warns of values that are new to the
 * model. */
#include <math.h>
#include <stdlib.h>

#include "engine/data/columns/unseen.h"
#include "engine/data/fields/fields.h"
#include "engine/data/table/sheet_source.h"

static void count_unseen(const Source *source, UnseenCells *unseen)
{
    const Fields *fields = source->state;
    const Reading *reading = &fields->readings[fields->reading_count - 1];
    const Log *log = &reading->log;
    const char **unknown = calloc(log->about.words + 1, sizeof *unknown);
    for (LogWord word = {0}; unknown && log_next_word(log, &word);)
        if (*word.text && (size_t)reading->ids[word.number] ==
                              fields->items[reading->columns[word.slot]].first_id)
            unknown[word.number] = word.text;
    for (size_t row = 0; unknown && row < log->about.rows; row++) {
        const uint32_t *cells = log_row(log, row);
        for (size_t slot = 0; slot < log->slots; slot++) {
            const Field *field = &fields->items[reading->columns[slot]];
            UnseenCells *own = &unseen[reading->columns[slot]];
            double value = log_number(cells[slot]);
            if (field->kind != SLOT_NUMBER && unknown[cells[slot]])
                unseen_add(own, cells[-1], unknown[cells[slot]]);
            else if (field->kind == SLOT_NUMBER &&
                     fabs(value - field->mean) > OUTLIER_DEVIATIONS * field->deviation)
                unseen_add(own, cells[-1], text_label("%g", value).text);
        }
    }
    free(unknown);
}

bool fields_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error)
{
    const Fields *fields = source->state;
    Lines lines;
    size_t *places = NULL, rows = 0;
    UnseenCells *unseen = NULL;
    bool ok = fields_open_lines(source, &lines, path, error) &&
              lines_keep_empty_rows(&lines, error) &&
              (places = sheet_source_find_kept(&lines.sample, pieces, error)) &&
              (unseen = memory_array(fields->names.count, sizeof *unseen, error));
    lines.kept = places;
    lines.kept_count = pieces->kept.count;
    for (bool more = true; ok && more;) {
        Split split;
        buffer_truncate(&lines.copies, 0);
        ok = fields_read_piece(source, &lines, &split, error);
        rows += split.rows;
        if ((more = ok && split.rows)) {
            count_unseen(source, unseen);
            ok = pieces->take(pieces->context, &split, lines.copies.data, error);
        }
        split_free(&split);
    }
    for (size_t i = 0; ok && i < fields->names.count; i++)
        unseen_warn(&unseen[i], source, path, rows, fields->items[i].name,
                    fields->items[i].kind == SLOT_NUMBER
                        ? "a value far from the training mean"
                        : "a value that training saw rarely or never");
    lines_close(&lines);
    free(unseen);
    free(places);
    return ok;
}
