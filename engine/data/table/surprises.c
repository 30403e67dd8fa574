/* Warning of cells in a later file that the training rows have not prepared the model for. */
#include <time.h>

#include "engine/base/number.h"
#include "engine/data/table/column.h"

#define DEVIATIONS_WITHOUT_RANGE 5

static bool is_far(const Column *column, double value)
{
    if (isnan(column->least))
        return fabs(value - column->mean) > DEVIATIONS_WITHOUT_RANGE * column->deviation;
    double margin = MAX(column->deviation, (column->most - column->least) / 10);
    return value < column->least - margin || value > column->most + margin;
}

void column_count_surprises(Column *column, const Cells *cells)
{
    Surprises *surprises = &column->surprises;
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        double value = parsed_value(cells->parsed, row);
        if ((column->type == COLUMN_NUMBER ? is_far(column, value) : value < 0) &&
            !surprises->count++)
            *surprises = (Surprises){1, sheet_line(cells->sheet, row),
                                     text_excerpt(sheet_cell(cells->sheet, row, cells->column))};
    }
}

static Label shown(const Column *column, double value)
{
    Label label = number_brief(value);
    struct tm date;
    if (column->is_date && fabs(value) < 1e7 && gmtime_r(&(time_t){(time_t)(value * 86400)}, &date))
        strftime(label.text, sizeof label.text, "%Y-%m-%d", &date);
    return label;
}

void column_warn_of_surprises(Column *column, const char *path, size_t rows, Source *source)
{
    const Surprises *surprises = &column->surprises;
    Label what =
        column->type == COLUMN_CATEGORY
            ? text_label("a category that training %s",
                         column->embedded ? "saw once or never" : "never saw")
        : isnan(column->least)
            ? text_label("a value far from the training mean of %s",
                         shown(column, column->mean).text)
            : text_label("a value far outside the training range of %s to %s",
                         shown(column, column->least).text, shown(column, column->most).text);
    if (surprises->count)
        source_warn(source, "%s:%zu: in %zu of %zu rows, column \"%s\" has %s, such as \"%s\"",
                    path_name(path).text, surprises->line, surprises->count, rows,
                    text_excerpt(column->name).text, what.text, surprises->first.text);
    column->surprises = (Surprises){0};
}
