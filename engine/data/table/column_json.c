/* A column as a run stores it, and as `inspect` shows it. */
#include "engine/data/table/column.h"

static const char *const roles[] = {
    [USE_INPUT] = "input", [USE_TARGET] = "target", [USE_LEFT_OUT] = "left out"};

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
        .least = json_number_at(json, "least"),
        .most = json_number_at(json, "most"),
        .softened = json_is_true(json_object_get(json, "softened")),
        .flagged = json_is_true(json_object_get(json, "flagged")),
        .forced = json_is_true(json_object_get(json, "forced")),
    };
    TEXT_COPY(column->unit.name, json_text_at(json, "unit"));
    for (unsigned role = 0; role < COUNT_OF(roles); role++)
        if (text_equal(json_text_at(json, "role"), roles[role]))
            column->role = role;
    calendar_from_json(&column->calendar, json);
    if (column->type == COLUMN_NUMBER)
        return column->role != USE_INPUT || (isfinite(column->mean) && column->deviation > 0 &&
                                             bins_from_json(&column->bins, json));
    column->embedded = json_is_true(json_object_get(json, "embedded"));
    return json_to_words(&column->categories, json_object_get(json, "categories")) &&
           json_to_words(&column->spellings, json_object_get(json, "spellings")) &&
           column->categories.count < COLUMN_MOST_CATEGORIES;
}
