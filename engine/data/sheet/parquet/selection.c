#include "engine/data/sheet/parquet/selection.h"

#include <stdlib.h>

#include "engine/data/sheet/parquet/duckdb.h"

/* DuckDB 1.5 gives wrong values for wider decimals. */
enum { MOST_DIGITS = 38 };

typedef struct Selector {
    Selection *selection;
    Label file;         /* as SQL names it */
    json_t *pandas;     /* pandas' metadata for the table, or NULL */
    Buffer name, value; /* the current column or member: its name, and its value in SQL */
} Selector;

/* Copies a cell into `text`, so that it has a NUL after it. */
static const char *cell_text(const Query *query, size_t column, Buffer *text)
{
    size_t length;
    const char *cell = query_cell(query, column, &length);
    buffer_truncate(text, 0);
    buffer_append(text, cell, length);
    return text->failed ? "" : text->data;
}

/* Reads the JSON metadata that a library has left in the footer under its own name. `notes` stays
 * NULL if there is none. */
static bool read_notes(Selector *s, const char *library, json_t **notes, Error *error)
{
    Query query;
    Path sql = path_format("SELECT decode(value) FROM parquet_kv_metadata(%s) WHERE key = '%s'",
                           s->file.text, library);
    if (query_open(&query, sql.text, error) && query_next(&query, error)) {
        size_t length;
        const char *text = query_cell(&query, 0, &length);
        *notes = json_parse(text, length, 0, &(Error){0});
    }
    query_close(&query);
    return error->kind == ERROR_NONE;
}

/* `features` describes the columns, or the members of the struct whose name is in `s->name`. */
static void find_classes(Selector *s, json_t *features)
{
    size_t length = s->name.length;
    const char *name;
    json_t *feature;
    json_object_foreach (features, name, feature) {
        buffer_truncate(&s->name, length);
        buffer_printf(&s->name, "%s%s", length ? "." : "", name);
        const char *type = json_text_at(feature, "_type");
        if (!*type)
            find_classes(s, feature);
        else if (text_equal(type, "ClassLabel") && !s->name.failed)
            json_object_set(s->selection->classes, s->name.data, json_object_get(feature, "names"));
    }
}

static bool read_classes(Selector *s, Error *error)
{
    json_t *notes = NULL;
    bool ok = ((s->selection->classes = json_object()) || error_memory(error)) &&
              read_notes(s, "huggingface", &notes, error);
    buffer_truncate(&s->name, 0);
    find_classes(s, json_object_get(json_object_get(notes, "info"), "features"));
    json_decref(notes);
    return ok;
}

/* A footer counts the rows of the file and of each row group, and a damaged one may disagree. */
static bool count_rows(Selector *s, Error *error)
{
    Query query;
    Path sql = path_format(
        "SELECT greatest((SELECT max(num_rows) FROM parquet_file_metadata(%s)), (SELECT "
        "sum(abs(row_group_num_rows::DOUBLE)) FROM parquet_metadata(%s) WHERE column_id = "
        "0))::VARCHAR",
        s->file.text, s->file.text);
    if (query_open(&query, sql.text, error) && query_next(&query, error))
        s->selection->rows = strtod(cell_text(&query, 0, &s->name), NULL);
    query_close(&query);
    return error->kind == ERROR_NONE;
}

/* Reads the columns' names from the schema, which lists its tree depth first. A query's own names
 * cannot be used, because DuckDB changes those that differ only in case. */
static bool read_names(Selector *s, json_t *names, Error *error)
{
    Query query;
    Path sql = path_format(
        "SELECT name, num_children::VARCHAR, precision::VARCHAR FROM parquet_schema(%s)",
        s->file.text);
    bool ok = query_open(&query, sql.text, error) && query_next(&query, error); /* the root */
    for (long long within = 0; ok && query_next(&query, error);) {
        if (within)
            within--;
        else
            json_array_append_new(names, json_from_text(cell_text(&query, 0, &s->name)));
        within += strtoll(cell_text(&query, 1, &s->name), NULL, 10);
        if (strtoll(cell_text(&query, 2, &s->name), NULL, 10) > MOST_DIGITS)
            ok = error_input(error,
                             "column \"%s\" has decimals of over %d digits; store it as a double",
                             text_excerpt(cell_text(&query, 0, &s->name)).text, MOST_DIGITS);
    }
    query_close(&query);
    return error->kind == ERROR_NONE;
}

/* Parquet has no type for a duration, so pandas stores a count of ticks. Returns 0 for a column
 * that is not a duration. */
static long long ticks_per_day(const Selector *s)
{
    static const char *const types[] = {"timedelta64[s]", "timedelta64[ms]", "timedelta64[us]",
                                        "timedelta64[ns]"};
    size_t i;
    const json_t *column;
    json_array_foreach (json_object_get(s->pandas, "columns"), i, column) {
        if (!text_equal(json_text_at(column, "field_name"), s->name.data))
            continue;
        long long ticks = 86400;
        for (size_t unit = 0; unit < COUNT_OF(types); unit++, ticks *= 1000)
            if (text_equal(json_text_at(column, "numpy_type"), types[unit]))
                return ticks;
    }
    return 0;
}

static void write_cell(const Selector *s, TypeKind kind)
{
    Buffer *sql = &s->selection->sql;
    const char *value = s->value.data;
    long long ticks = kind == TYPE_BIGINT ? ticks_per_day(s) : 0;
    if (ticks)
        buffer_printf(sql, "regexp_replace((%s / %lld)::VARCHAR, '[.]0$', '') || ' days'", value,
                      ticks);
    else if (kind == TYPE_BOOLEAN && s->pandas)
        buffer_printf(sql, "CASE %s WHEN true THEN 'True' WHEN false THEN 'False' END", value);
    else if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE)
        buffer_printf(sql, "CASE WHEN NOT isnan(%s) THEN %s::VARCHAR END", value, value);
    else if (kind == TYPE_ZONED_TIMESTAMP) /* a cast would go by this machine's zone */
        buffer_printf(sql, "make_timestamp(epoch_us(%s))::VARCHAR || '+00:00'", value);
    else if (kind == TYPE_LIST || kind == TYPE_ARRAY || kind == TYPE_MAP)
        buffer_printf(sql, "to_json(%s)::VARCHAR", value);
    else
        buffer_printf(sql, "%s::VARCHAR", value);
}

/* Adds a column to the query, or one for each member of a struct. It frees the type. */
static bool select_value(Selector *s, Type *type, Error *error)
{
    Dictionary *names = &s->selection->names;
    size_t name_length = s->name.length, value_length = s->value.length, count = names->count;
    bool ok = !(s->name.failed || s->value.failed) || error_memory(error);
    bool nests = type_kind(type) == TYPE_STRUCT;
    for (size_t i = 0; ok && nests && i < type_member_count(type); i++) {
        buffer_truncate(&s->name, name_length);
        buffer_truncate(&s->value, value_length);
        buffer_add(&s->name, ".");
        buffer_printf(&s->value, ".struct_extract_at(%zu)", i + 1);
        ok = select_value(s, type_member(type, i, &s->name), error);
    }
    if (ok && !nests) {
        ok = dictionary_add(names, s->name.data) == count ||
             error_input(error, "two columns are called \"%s\"", text_excerpt(s->name.data).text);
        buffer_add(&s->selection->sql, count ? ", " : "SELECT ");
        write_cell(s, type_kind(type));
    }
    type_free(type);
    return ok;
}

static bool is_index(const Selector *s, const json_t *name)
{
    size_t i;
    const json_t *index;
    json_array_foreach (json_object_get(s->pandas, "index_columns"), i, index)
        if (json_equal(index, name))
            return true;
    return false;
}

/* pandas stores its index last, and writes it first in a CSV file. */
static bool select_columns(Selector *s, const json_t *names, Error *error)
{
    Query query;
    Label table = text_label("FROM read_parquet(%s, hive_partitioning = false)", s->file.text);
    bool ok = query_open(&query, path_format("%s LIMIT 0", table.text).text, error) &&
              (query_width(&query) == json_array_size(names) ||
               error_input(error, "its schema does not match its columns"));
    for (int turn = 0; turn < 2; turn++) {
        for (size_t i = 0; ok && i < json_array_size(names); i++) {
            if (is_index(s, json_array_get(names, i)) != (turn == 0))
                continue;
            buffer_truncate(&s->name, 0);
            buffer_truncate(&s->value, 0);
            buffer_add(&s->name, json_to_text(json_array_get(names, i)));
            buffer_printf(&s->value, "(#%zu)", i + 1);
            ok = select_value(s, query_type(&query, i), error);
        }
    }
    query_close(&query);
    buffer_printf(&s->selection->sql, " %s", table.text);
    return ok && (!s->selection->sql.failed || error_memory(error));
}

bool selection_make(Selection *selection, int descriptor, Error *error)
{
    /* DuckDB would take a user's file name for a pattern or an address. */
    Selector s = {selection, .file = text_label("'/proc/self/fd/%d'", descriptor)};
    json_t *names = json_array();
    bool ok = read_notes(&s, "pandas", &s.pandas, error) && read_classes(&s, error) &&
              count_rows(&s, error) && read_names(&s, names, error) &&
              select_columns(&s, names, error);
    json_decref(names);
    json_decref(s.pandas);
    buffer_free(&s.name);
    buffer_free(&s.value);
    return ok;
}

void selection_free(Selection *selection)
{
    dictionary_free(&selection->names);
    buffer_free(&selection->sql);
    json_decref(selection->classes);
}
