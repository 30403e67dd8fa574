#include "engine/data/columns/unseen.h"

#include <time.h>

#include "engine/base/number.h"
#include "engine/data/columns/column.h"

void unseen_warn(UnseenCells *unseen, Source *source, const char *path, size_t rows,
                 const char *column, const char *what)
{
    if (unseen->count)
        source_warn(source, "unseen-values",
                    "%s:%zu: in %zu of %zu rows, column \"%s\" has %s, such as \"%s\"",
                    path_name(path).text, unseen->line, unseen->count, rows,
                    text_excerpt(column).text, what, unseen->first.text);
    *unseen = (UnseenCells){0};
}

bool column_is_outlier(const Column *column, double value)
{
    if (isnan(column->least))
        return fabs(value - column->mean) > OUTLIER_DEVIATIONS * column->deviation;
    double margin = MAX(column->deviation, (column->most - column->least) / 10);
    return value < column->least - margin || value > column->most + margin;
}

void column_count_unseen(Column *column, const ColumnCells *cells)
{
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        double value = parsed_value(cells->parsed, row);
        if (column->type == COLUMN_NUMBER ? column_is_outlier(column, value) : value < 0)
            unseen_add(&column->unseen, sheet_line(cells->sheet, row),
                       sheet_cell(cells->sheet, row, cells->column));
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

void column_warn_of_unseen(Column *column, const char *path, size_t rows, Source *source)
{
    Label what =
        column->type == COLUMN_CATEGORY
            ? text_label("a category that training %s",
                         column->embedded ? "saw once or never" : "never saw")
        : isnan(column->least)
            ? text_label("a value far from the training mean of %s",
                         shown(column, column->mean).text)
            : text_label("a value far outside the training range of %s to %s",
                         shown(column, column->least).text, shown(column, column->most).text);
    unseen_warn(&column->unseen, source, path, rows, column->name, what.text);
}
