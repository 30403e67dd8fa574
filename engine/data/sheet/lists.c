#include "engine/data/sheet/lists.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/data/values/cell.h"

#define NO_LIST SIZE_MAX
enum { FEW_CELLS = 20 };

/* Counts the numbers in a cell's list, or returns NO_LIST. An empty list counts as a missing
 * one. */
static size_t list_length(const char *cell)
{
    static const char *const words[] = {"null", "None", "NaN", "nan", "Infinity", "inf"};
    if (*cell != '[')
        return cell_is_missing(cell) ? 0 : NO_LIST;
    if (text_equal(cell, "[]"))
        return 0;
    for (size_t count = 1;; count++) {
        cell += 1 + strspn(cell + 1, " -");
        size_t length = (unsigned)(*cell - '0') <= 9 ? strspn(cell, "0123456789.eE+-") : 0;
        for (size_t i = 0; !length && i < COUNT_OF(words); i++)
            length = text_starts_with(cell, words[i]) ? strlen(words[i]) : 0;
        cell += length;
        if (!length || *cell != ',')
            return length && text_equal(cell, "]") ? count : NO_LIST;
    }
}

/* Returns the highest column number, from 1, that one of the names gives as a number; or 0. Sets
 * `named` if one of the names means `column`. */
static size_t search_names(const Sheet *sheet, const char *const *names, size_t count,
                           size_t column, bool *named)
{
    size_t last = 0, found;
    for (size_t i = 0; i < count; i++) {
        if (!*names[i] || !sheet_need(sheet, names[i], &found, &(Error){0}))
            continue;
        *named |= found == column;
        if (sheet_find(sheet, names[i]) == SHEET_ABSENT)
            last = MAX(last, found + 1);
    }
    return last;
}

/* Runs search_names over all the settings that name columns. */
static size_t search_settings(const Sheet *sheet, const DataSettings *data, size_t column,
                              bool *named)
{
    const char *const single[] = {data->target, data->split_by, data->split_time};
    const size_t lasts[] = {
        search_names(sheet, single, COUNT_OF(single), column, named),
        search_names(sheet, data->ignore.items, data->ignore.count, column, named),
        search_names(sheet, data->categorical.items, data->categorical.count, column, named),
        search_names(sheet, data->numeric.items, data->numeric.count, column, named)};
    return MAX(MAX(lasts[0], lasts[1]), MAX(lasts[2], lasts[3]));
}

static bool blame_length(const Sheet *sheet, size_t row, size_t column, size_t length, Error *error)
{
    size_t own = list_length(sheet_cell(sheet, row, column));
    return error_input(
        error, "%s:%zu: column \"%s\" needs a list of %zu number%s, but has %s", sheet->path,
        sheet_line(sheet, row), text_excerpt(sheet->names.words[column]).text, length,
        text_plural(length),
        own == NO_LIST
            ? text_label("\"%s\"", text_excerpt(sheet_cell(sheet, row, column)).text).text
            : text_label("one of %zu", own).text);
}

typedef struct Lengths {
    size_t lists, least, most;
    size_t strays; /* cells that are neither lists nor missing */
    size_t usual;  /* the length of most lists, if most have one length */
} Lengths;

/* Measures a column's lists. Returns {0} unless nine in ten of its present cells are lists. */
static Lengths find_lengths(const Sheet *sheet, size_t column)
{
    Lengths found = {.least = SIZE_MAX};
    size_t lead = 0; /* the leading length's lead, in Boyer and Moore's majority vote */
    for (size_t row = 0; row < sheet->rows; row++) {
        size_t length = list_length(sheet_cell(sheet, row, column));
        found.strays += length == NO_LIST;
        if (found.strays > found.lists + FEW_CELLS)
            return (Lengths){0};
        if (!length || length == NO_LIST)
            continue;
        found = (Lengths){found.lists + 1, MIN(found.least, length), MAX(found.most, length),
                          found.strays, lead ? found.usual : length};
        lead = length == found.usual ? lead + 1 : lead - 1;
    }
    return 9 * found.strays <= found.lists ? found : (Lengths){0};
}

bool lists_measure(Source *source, const Sheet *sheet, size_t column, size_t *length, Error *error)
{
    Lengths found = sheet->has_header ? find_lengths(sheet, column) : (Lengths){0};
    bool named = false;
    *length = 0;
    if (found.lists)
        search_settings(sheet, &source->recipe->data, column, &named);
    if (!found.lists || named)
        return true;
    if (found.least == found.most && !found.strays) {
        *length = found.most;
        return true;
    }
    size_t odd = 0, first_odd = 0;
    for (size_t row = 0; row < sheet->rows; row++) {
        size_t own = list_length(sheet_cell(sheet, row, column));
        if (own && own != found.usual && !odd++)
            first_odd = row;
    }
    if (found.least == found.most || (found.usual > 1 && 10 * odd <= found.lists)) {
        blame_length(sheet, first_odd, column, found.usual, error);
        text_append(error->message, sizeof error->message,
                    "; fix it, or name the column in data.ignore");
        return false;
    }
    source_warn(source, "ragged-lists",
                "column \"%s\" holds lists of %zu to %zu numbers; only lists of one length become "
                "inputs, so each list is read as one piece of text",
                text_excerpt(sheet->names.words[column]).text, found.least, found.most);
    return true;
}

/* Where the columns go once the lists are spread. A list's first number takes the list's place, and
 * the rest follow it. If that would move a column that a setting gives by its number, the rest go
 * at the end instead. */
typedef struct Spreading {
    const size_t *lengths;
    size_t *first, *second; /* for each old column, the places of its first two numbers */
    size_t width;
} Spreading;

static size_t place_of(const Spreading *plan, size_t column, size_t item)
{
    return item ? plan->second[column] + item - 1 : plan->first[column];
}

static void place_columns(Spreading *plan, const Sheet *sheet, const DataSettings *data)
{
    size_t fixed = search_settings(sheet, data, SHEET_ABSENT, &(bool){false});
    for (size_t column = 0; column < sheet->width; column++) {
        plan->first[column] = plan->width++;
        plan->second[column] = plan->width;
        plan->width += plan->lengths[column] && column >= fixed ? plan->lengths[column] - 1 : 0;
    }
    for (size_t column = 0; column < fixed; column++) {
        plan->second[column] = plan->width;
        plan->width += plan->lengths[column] ? plan->lengths[column] - 1 : 0;
    }
}

/* Splits each list of a row in place, in the records' text. `empty` is the offset of an empty
 * cell. */
static bool spread_row(const Spreading *plan, Sheet *sheet, size_t row, size_t empty, size_t *cells,
                       Error *error)
{
    const Record *record = &sheet->records.items[row];
    char *text = sheet->records.text.data;
    for (size_t column = 0; column < sheet->width; column++) {
        size_t at = column < record->count ? sheet->records.cells[record->first + column] : empty;
        size_t length = plan->lengths[column], own = length ? list_length(text + at) : 0;
        if (own && own != length)
            return blame_length(sheet, row, column, length, error);
        cells[plan->first[column]] = at;
        for (size_t item = 0; item < length; item++) {
            if (own)
                at += 1 + strspn(text + at + 1, " ");
            cells[place_of(plan, column, item)] = own ? at : empty;
            if (own)
                text[at += strcspn(text + at, ",]")] = '\0';
        }
    }
    return true;
}

static bool spread_rows(const Spreading *plan, Sheet *sheet, Error *error)
{
    Records *records = &sheet->records;
    size_t empty = records->text.length, count = sheet->rows * plan->width;
    if (plan->width > SHEET_MOST_COLUMNS)
        return error_input(error, "%s has %zu columns with its lists' numbers; the limit is %d",
                           sheet->path, plan->width, SHEET_MOST_COLUMNS);
    if (count > sheet_room() / sizeof(size_t))
        return error_input(error, "%s: its lists make %zu cells, too many for the free memory",
                           sheet->path, count);
    buffer_append(&records->text, "", 1);
    size_t *cells = memory_array(count, sizeof *cells, error);
    bool ok = cells && (!records->text.failed || error_memory(error));
    for (size_t row = 0; ok && row < sheet->rows; row++)
        ok = spread_row(plan, sheet, row, empty, cells + row * plan->width, error);
    if (!ok) {
        free(cells);
        return false;
    }
    for (size_t row = 0; row < sheet->rows; row++) {
        records->items[row].first = row * plan->width;
        records->items[row].count = records->items[row].used = plan->width;
    }
    free(records->cells);
    records->cells = cells;
    records->cell_count = records->cell_capacity = count;
    records->count = sheet->rows;
    sheet->header = (Record){0};
    return true;
}

static const char *item_name(Arena *arena, const char *list, size_t item)
{
    return arena_string(arena, path_format("%.1000s[%zu]", list, item).text);
}

/* Names the new columns, and moves each column's decimal mark with it. A list's numbers always have
 * points. */
static bool spread_names(const Spreading *plan, Sheet *sheet, Error *error)
{
    Arena arena = {0};
    Dictionary names = {0};
    const char **words = arena_alloc(&arena, plan->width, sizeof *words);
    int *leanings = memory_array(plan->width, sizeof *leanings, error);
    bool ok = (words && leanings) || error_memory(error);
    for (size_t column = 0; ok && column < sheet->width; column++) {
        words[plan->first[column]] = sheet->names.words[column];
        leanings[plan->first[column]] = sheet->leanings ? sheet->leanings[column] : 0;
        for (size_t item = 0; item < plan->lengths[column]; item++) {
            words[place_of(plan, column, item)] =
                item_name(&arena, sheet->names.words[column], item);
            leanings[place_of(plan, column, item)] = -1;
        }
    }
    for (size_t i = 0; ok && i < plan->width; i++) {
        size_t number = words[i] ? dictionary_add(&names, words[i]) : DICTIONARY_ABSENT;
        ok = number == i || (number == DICTIONARY_ABSENT
                                 ? error_memory(error)
                                 : error_input(error, "%s has both a list and a column \"%s\"",
                                               sheet->path, text_excerpt(words[i]).text));
    }
    arena_free(&arena);
    dictionary_free(&sheet->names);
    free(sheet->leanings);
    sheet->names = names;
    sheet->leanings = leanings;
    sheet->width = names.count;
    return ok;
}

bool lists_spread(Sheet *sheet, const size_t *lengths, const DataSettings *data, Error *error)
{
    size_t lists = 0;
    for (size_t column = 0; column < sheet->width; column++)
        lists += lengths[column] > 0;
    if (!lists)
        return true;
    Spreading plan = {lengths, .first = memory_array(2 * sheet->width, sizeof(size_t), error)};
    if (!plan.first)
        return false;
    plan.second = plan.first + sheet->width;
    place_columns(&plan, sheet, data);
    bool ok = spread_rows(&plan, sheet, error) && spread_names(&plan, sheet, error);
    free(plan.first);
    return ok;
}
