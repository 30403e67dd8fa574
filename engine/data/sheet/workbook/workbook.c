#include "engine/data/sheet/workbook/workbook.h"

#include <stdlib.h>

#include "engine/data/sheet/header.h"
#include "engine/data/sheet/workbook/worksheet.h"
#include "engine/data/values/cell.h"

#define CONTENTS "xl/workbook.xml"
#define LINKS "xl/_rels/workbook.xml.rels"

typedef struct Tab {
    const char *name, *link; /* `link` is the id under which LINKS gives the tab's member */
    const char *member;      /* the tab's file in the archive; NULL for a chart */
    bool hidden;
} Tab;

typedef struct Workbook {
    Package package;
    Arena arena;
    Tab *tabs;
    size_t count, capacity;
    const char *strings_member, *styles_member; /* or NULL */
    Strings strings;
    Styles styles;
} Workbook;

static bool note_tab(void *context, const char *name, const char **attributes, Error *error)
{
    Workbook *book = context;
    if (text_equal(name, "workbookPr"))
        book->styles.counts_from_1904 |=
            text_among(xml_attribute(attributes, "date1904"), "1|true");
    if (!text_equal(name, "sheet"))
        return true;
    Tab tab = {arena_string(&book->arena, xml_attribute(attributes, "name")),
               arena_string(&book->arena, xml_attribute(attributes, "id")),
               .hidden = text_among(xml_attribute(attributes, "state"), "hidden|veryHidden")};
    if (!tab.name || !tab.link || !RESERVE(book->tabs, book->capacity, book->count + 1))
        return error_memory(error);
    book->tabs[book->count++] = tab;
    return true;
}

static bool note_link(void *context, const char *name, const char **attributes, Error *error)
{
    Workbook *book = context;
    if (!text_equal(name, "Relationship"))
        return true;
    const char *type = xml_attribute(attributes, "Type");
    Path target = path_join("xl", xml_attribute(attributes, "Target"));
    const char *member = arena_string(&book->arena, target.text + (*target.text == '/'));
    if (text_ends_with(type, "/sharedStrings"))
        book->strings_member = member;
    if (text_ends_with(type, "/styles"))
        book->styles_member = member;
    for (size_t i = 0; text_ends_with(type, "/worksheet") && i < book->count; i++)
        if (text_equal(book->tabs[i].link, xml_attribute(attributes, "Id")))
            book->tabs[i].member = member;
    return member || error_memory(error);
}

static bool open_workbook(Workbook *book, const TableFile *file, Error *error)
{
    Package *package = &book->package;
    uint64_t number, size;
    if (!archive_open(&package->archive, file->place.text, error))
        return error->kind == ERROR_INPUT &&
               error_input(error, "%s is damaged: the zip archive is cut short or malformed",
                           package->path);
    if (!archive_find(&package->archive, CONTENTS, &number, &size))
        return error_input(
            error,
            "%s is a zip archive but not an .xlsx workbook; unpack it, or save it as "
            ".xlsx or CSV",
            package->path);
    return xml_walk(package, CONTENTS, (XmlVisitor){note_tab, NULL, book}, error) &&
           xml_walk(package, LINKS, (XmlVisitor){note_link, NULL, book}, error) &&
           (!book->strings_member ||
            strings_read_shared(&book->strings, package, book->strings_member, error)) &&
           (!book->styles_member ||
            styles_read(&book->styles, package, book->styles_member, error));
}

static bool refuse(const Workbook *book, const char *name, Error *error)
{
    char tabs[600] = "";
    for (size_t i = 0; i < book->count; i++)
        text_append(tabs, sizeof tabs, "%s\"%s\"%s", i ? ", " : "",
                    text_excerpt(book->tabs[i].name).text, book->tabs[i].hidden ? " (hidden)" : "");
    if (!*name)
        return error_input(error, "%s has no values in any visible sheet; its sheets are %s",
                           book->package.path, tabs);
    return error_input(error,
                       "%s has no sheet \"%s\" with values (see data.sheet); its sheets are %s",
                       book->package.path, text_excerpt(name).text, tabs);
}

/* A sheet with no values gives no records. */
static bool read_tab(Workbook *book, const Tab *tab, Sheet *sheet, const SheetOptions *options,
                     Error *error)
{
    sheet_free(sheet);
    sheet->crc = 0;
    sheet->length = 0;
    sheet->origin = text_label("Excel sheet \"%s\"", text_excerpt(tab->name).text);
    if (book->count > 1)
        text_append(sheet->origin.text, sizeof(Label), " of %zu", book->count);
    return worksheet_read(sheet, &book->package, tab->member, &book->strings, &book->styles,
                          options, error);
}

/* Reads the sheet of that name, or with no name the first that has values. If the workbook has only
 * one sheet, any name fits it, so new data may call its sheet anything. */
static bool read_first(Workbook *book, Sheet *sheet, const char *name, const SheetOptions *options,
                       Error *error)
{
    for (size_t i = 0; i < book->count; i++) {
        const Tab *tab = &book->tabs[i];
        bool wanted = *name ? book->count == 1 || cell_names_match(tab->name, name) : !tab->hidden;
        if (!wanted || !tab->member)
            continue;
        if (!read_tab(book, tab, sheet, options, error))
            return false;
        sheet->has_other_tabs = !*name && book->count > 1;
        if (sheet->records.count)
            return true;
    }
    return refuse(book, name, error);
}

/* The sheets whose headers have most of the expected names. */
typedef struct Choice {
    size_t score, count;
    const char *first;
    char names[600];
    Error failure; /* why the first unreadable sheet failed; ERROR_NONE if all were read */
} Choice;

/* Scores every sheet's header, and leaves the first sheet with the best score in `sheet`. */
static void compare_tabs(Workbook *book, Sheet *sheet, const SheetOptions *options, Choice *choice)
{
    for (const Tab *tab = book->tabs; tab < book->tabs + book->count; tab++) {
        Sheet other = {sheet->path, .format = sheet->format, .decoding = sheet->decoding};
        Error failure;
        bool ok = tab->hidden || !tab->member || read_tab(book, tab, &other, options, &failure);
        if (!ok && choice->failure.kind == ERROR_NONE)
            choice->failure = failure;
        size_t score = ok && other.records.count ? header_score(&other.records, options) : 0;
        if (score > choice->score) {
            *choice = (Choice){score, .first = tab->name, .failure = choice->failure};
            Sheet beaten = *sheet;
            *sheet = other;
            other = beaten;
        }
        if (score && score == choice->score)
            text_append(choice->names, sizeof choice->names, "%s\"%s\"",
                        choice->count++ ? ", " : "", text_excerpt(tab->name).text);
        sheet_free(&other);
    }
}

static bool read_chosen(Workbook *book, Sheet *sheet, const SheetOptions *options, Error *error)
{
    const char *name = options->tab ? options->tab : "";
    Choice choice = {0};
    if (!*name && book->count > 1 && options->follows.headers && options->expected_count)
        compare_tabs(book, sheet, options, &choice);
    /* A sheet that could not be read may be the table, unless another plainly is. */
    if (choice.failure.kind != ERROR_NONE && choice.score % 2) {
        *error = choice.failure;
        return false;
    }
    if (choice.count > 1)
        return error_input(error,
                           "%s has several sheets with the columns that are needed: %s; choose "
                           "one, as with --set data.sheet=%s",
                           sheet->path, choice.names, path_quoted(choice.first).text);
    return choice.count || read_first(book, sheet, name, options, error);
}

bool workbook_read(Sheet *sheet, const TableFile *file, const SheetOptions *options, Error *error)
{
    Workbook book = {.package = {sheet->path, .room = sheet_room()}};
    bool ok = open_workbook(&book, file, error) && read_chosen(&book, sheet, options, error);
    archive_close(&book.package.archive);
    arena_free(&book.arena);
    free(book.tabs);
    strings_free(&book.strings);
    buffer_free(&book.styles.meanings);
    return ok;
}
