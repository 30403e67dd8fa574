/* A column as a run stores it, and as `inspect` shows it. */
#include "engine/data/columns/column.h"

static const char *const roles[] = {
    [USE_INPUT] = "input", [USE_TARGET] = "target", [USE_LEFT_OUT] = "left out"};

static const char *const percents[] = {[PERCENT_UNKNOWN] = "",
                                       [PERCENT_NONE] = "none",
                                       [PERCENT_POINTS] = "points",
                                       [PERCENT_FRACTION] = "fraction"};

static void notation_to_json(const Notation *notation, bool whole, json_t *json)
{
    if (*notation->currency.name)
        json_object_set_new(json, "currency", json_from_text(notation->currency.name));
    if (notation->has_marker)
        json_object_set_new(json, "marker", json_from_number(notation->marker));
    if (whole && notation->percent)
        json_object_set_new(json, "percent", json_string(percents[notation->percent]));
}

static Notation notation_from_json(const json_t *json)
{
    Notation notation = {.marker = json_number_at(json, "marker")};
    notation.has_marker = !isnan(notation.marker);
    TEXT_COPY(notation.currency.name, json_text_at(json, "currency"));
    for (unsigned i = 0; i < COUNT_OF(percents); i++)
        if (text_equal(json_text_at(json, "percent"), percents[i]))
            notation.percent = i;
    return notation;
}

const char *column_type_name(const Column *column)
{
    return column->is_date ? "date" : column->type == COLUMN_NUMBER ? "number" : "category";
}

json_t *column_to_json(const Column *column, bool whole)
{
    bool number = column->type == COLUMN_NUMBER;
    json_t *json = json_pack("{so ss ss sI}", "name", json_from_text(column->name), "type",
                             column_type_name(column), "role", roles[column->role], "missing",
                             (json_int_t)column->missing);
    if (!whole || column->role == USE_LEFT_OUT)
        json_object_set_new(json, "reason", json_string(column->reason));
    if (!whole)
        json_object_set_new(json, "setting", json_string(column->setting));
    if (number && column->forced)
        json_object_set_new(json, "forced", json_true());
    notation_to_json(&column->notation, whole, json);
    if (column->role != USE_INPUT)
        return json;
    if (column->first_year > 0)
        json_object_set_new(json, "first_year", json_integer(column->first_year));
    if (*column->unit.name)
        json_object_set_new(json, "unit", json_from_text(column->unit.name));
    if (column->order_known)
        json_object_set_new(json, "day_first", json_boolean(column->day_first));
    if (number) {
        json_object_set_new(json, "mean", json_from_number(column->mean));
        json_object_set_new(json, "deviation", json_from_number(column->deviation));
        json_object_set_new(json, "flagged", json_boolean(column->flagged));
        json_object_set_new(json, "least", json_from_number(column->least));
        json_object_set_new(json, "most", json_from_number(column->most));
        if (column->softened)
            json_object_set_new(json, "softened", json_true());
        if (whole)
            bins_to_json(&column->bins, json);
        else if (column->bins.count)
            json_object_set_new(json, "bins", json_integer((json_int_t)column->bins.count));
        calendar_to_json(&column->calendar, json);
    } else {
        json_object_set_new(json, "embedded", json_boolean(column->embedded));
        json_object_set_new(json, "categories",
                            whole ? json_from_words(&column->categories)
                                  : json_integer((json_int_t)column->categories.count));
        if (whole && column->spellings.count)
            json_object_set_new(json, "spellings", json_from_words(&column->spellings));
    }
    return json;
}

void column_describe_from_json(Column *column, const json_t *json)
{
    double first_year = json_number_at(json, "first_year");
    *column = (Column){
        .name = json_text_at(json, "name"),
        .type =
            text_among(json_text_at(json, "type"), "number|date") ? COLUMN_NUMBER : COLUMN_CATEGORY,
        .is_date = text_equal(json_text_at(json, "type"), "date"),
        .day_first = json_is_true(json_object_get(json, "day_first")),
        .order_known = json_object_get(json, "day_first"),
        .first_year = first_year > 0 && first_year < 10000 ? (int)first_year : 0,
        .role = USE_LEFT_OUT,
        .forced = json_is_true(json_object_get(json, "forced")),
        .notation = notation_from_json(json),
    };
    TEXT_COPY(column->unit.name, json_text_at(json, "unit"));
    for (unsigned role = 0; role < COUNT_OF(roles); role++)
        if (text_equal(json_text_at(json, "role"), roles[role]))
            column->role = role;
}

bool column_from_json(Column *column, const json_t *json)
{
    column_describe_from_json(column, json);
    column->mean = json_number_at(json, "mean");
    column->deviation = json_number_at(json, "deviation");
    column->least = json_number_at(json, "least");
    column->most = json_number_at(json, "most");
    column->softened = json_is_true(json_object_get(json, "softened"));
    column->flagged = json_is_true(json_object_get(json, "flagged"));
    calendar_from_json(&column->calendar, json);
    if (column->type == COLUMN_NUMBER)
        return column->role != USE_INPUT || (isfinite(column->mean) && column->deviation > 0 &&
                                             bins_from_json(&column->bins, json));
    column->embedded = json_is_true(json_object_get(json, "embedded"));
    return json_to_words(&column->categories, json_object_get(json, "categories")) &&
           json_to_words(&column->spellings, json_object_get(json, "spellings")) &&
           column->categories.count < COLUMN_MOST_CATEGORIES;
}
