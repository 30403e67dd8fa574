/* Turning a column into model inputs. */
#include "engine/data/table/column.h"

#include <math.h>

#include "engine/data/table/cell.h"
#include "engine/data/task.h"

#define LARGEST_STANDARDISED 1e6

static bool fit_number(Column *column, const Cells *cells, const bool *training, Error *error)
{
    double count = 0, mean = 0, squares = 0, value;
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        if (!training[row])
            continue;
        if (!column_number(column, cells, row, &value, error))
            return false;
        if (isnan(value)) {
            column->flagged = true;
            continue;
        }
        double step = value - mean; /* Welford's method */
        mean += step / ++count;
        squares += step * (value - mean);
    }
    column->mean = mean;
    column->deviation = squares > 0 ? sqrt(squares / count) : 1;
    return true;
}

static const char *category_at(const Cells *cells, size_t row, Label *spare)
{
    const char *cell = cells_text(cells, row);
    return cell ? cell_folded(
                      cell_category(cell, sheet_decimal(cells->sheet, cells->column), spare), spare)
                : "";
}

/* An embedded column keeps the categories seen twice: the others train its "unknown" vector. */
static bool fit_categories(Column *column, const Cells *cells, const bool *training, Error *error)
{
    Dictionary all = {0}, repeated = {0};
    bool ok = true;
    for (size_t row = 0; ok && row < cells->sheet->rows; row++) {
        Label spare;
        const char *category = category_at(cells, row, &spare);
        size_t known = all.count, number = training[row] ? dictionary_add(&all, category) : known;
        if (number < known && repeated.count < COLUMN_MOST_CATEGORIES - 1)
            number = dictionary_add(&repeated, category);
        ok = number != DICTIONARY_ABSENT;
    }
    column->embedded = all.count > COLUMN_MOST_ONE_HOT;
    column->categories = column->embedded ? repeated : all;
    dictionary_free(column->embedded ? &all : &repeated);
    return ok || error_memory(error);
}

bool column_fit(Column *column, const Cells *cells, const bool *training, Error *error)
{
    return (column->type == COLUMN_NUMBER ? fit_number : fit_categories)(column, cells, training,
                                                                         error);
}

bool column_encode(const Column *column, const Cells *cells, size_t row, float *code, Error *error)
{
    if (column->type == COLUMN_CATEGORY) {
        Label spare;
        size_t number = dictionary_find(&column->categories, category_at(cells, row, &spare));
        *code = number == DICTIONARY_ABSENT ? -1 : (float)number;
        return true;
    }
    double value;
    if (!column_number(column, cells, row, &value, error))
        return false;
    value = (value - column->mean) / column->deviation;
    *code = isnan(value) ? NAN : (float)CLAMP(value, -LARGEST_STANDARDISED, LARGEST_STANDARDISED);
    return true;
}

size_t column_features(const Column *column)
{
    if (column->type == COLUMN_NUMBER)
        return column->flagged ? 2 : 1;
    return column->embedded ? 0 : column->categories.count;
}

void column_expand(const Column *column, float code, float *features)
{
    if (column->type == COLUMN_NUMBER) {
        features[0] = isnan(code) ? 0 : code;
        if (column->flagged)
            features[1] = isnan(code) ? 1 : 0;
        return;
    }
    memset(features, 0, column->categories.count * sizeof *features);
    if (code >= 0)
        features[(size_t)code] = 1;
}

static const char *const roles[] = {
    [USE_INPUT] = "input", [USE_TARGET] = "target", [USE_LEFT_OUT] = "left out"};

const char *column_type_name(const Column *column)
{
    return column->is_date ? "date" : column->type == COLUMN_NUMBER ? "number" : "category";
}

json_t *column_to_json(const Column *column, bool whole)
{
    bool number = column->type == COLUMN_NUMBER;
    json_t *json = json_pack("{so ss ss sI ss*}", "name", json_from_text(column->name), "type",
                             column_type_name(column), "role", roles[column->role], "missing",
                             (json_int_t)column->missing, "reason", column->reason);
    if (number && column->forced)
        json_object_set_new(json, "forced", json_true());
    if (column->role != USE_INPUT)
        return json;
    if (*column->unit.name)
        json_object_set_new(json, "unit", json_from_text(column->unit.name));
    if (column->order_known)
        json_object_set_new(json, "day_first", json_boolean(column->day_first));
    if (number) {
        json_object_set_new(json, "mean", json_from_number(column->mean));
        json_object_set_new(json, "deviation", json_from_number(column->deviation));
        json_object_set_new(json, "flagged", json_boolean(column->flagged));
    } else {
        json_object_set_new(json, "embedded", json_boolean(column->embedded));
        json_object_set_new(json, "categories",
                            whole ? json_from_words(&column->categories)
                                  : json_integer((json_int_t)column->categories.count));
    }
    return json;
}

bool column_from_json(Column *column, const json_t *json)
{
    *column = (Column){
        .name = json_text_at(json, "name"),
        .type =
            text_among(json_text_at(json, "type"), "number|date") ? COLUMN_NUMBER : COLUMN_CATEGORY,
        .is_date = text_equal(json_text_at(json, "type"), "date"),
        .day_first = json_is_true(json_object_get(json, "day_first")),
        .order_known = json_object_get(json, "day_first"),
        .role = USE_LEFT_OUT,
        .mean = json_number_at(json, "mean"),
        .deviation = json_number_at(json, "deviation"),
        .flagged = json_is_true(json_object_get(json, "flagged")),
        .forced = json_is_true(json_object_get(json, "forced")),
    };
    TEXT_COPY(column->unit.name, json_text_at(json, "unit"));
    for (unsigned role = 0; role < COUNT_OF(roles); role++)
        if (text_equal(json_text_at(json, "role"), roles[role]))
            column->role = role;
    if (column->type == COLUMN_NUMBER)
        return column->role != USE_INPUT || (isfinite(column->mean) && column->deviation > 0);
    column->embedded = json_is_true(json_object_get(json, "embedded"));
    return json_to_words(&column->categories, json_object_get(json, "categories")) &&
           column->categories.count < COLUMN_MOST_CATEGORIES;
}

void column_free(Column *column)
{
    dictionary_free(&column->categories);
}
