#include "ui/base/canvas.h"

#include <stdlib.h>
#include <utf8proc.h>
#include <wchar.h>

enum { LINE_BYTES = 2048 };

Area canvas_begin(Canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    bool room = RESERVE(canvas->cells, canvas->capacity, count);
    canvas->width = room ? width : 0;
    canvas->height = room ? height : 0;
    for (size_t i = 0; room && i < count; i++)
        canvas->cells[i] = (Cell){' ', .style = STYLE_PLAIN};
    return (Area){canvas, 0, 0, canvas->width, canvas->height};
}

void canvas_free(Canvas *canvas)
{
    free(canvas->cells);
    canvas->cells = NULL;
    canvas->capacity = 0;
}

/* The next character as this canvas can show it. */
static char32_t next_shown(const Canvas *canvas, const char **text, int *width)
{
    int32_t character = text_next(text), parts[4] = {0};
    *width = 1;
    if (text_is_control(character))
        return '?';
    if (character < 0x80)
        return (char32_t)character;
    if (canvas->unicode && wcwidth((wchar_t)character) >= 0) {
        *width = wcwidth((wchar_t)character);
        return (char32_t)character;
    }
    utf8proc_decompose_char(character, parts, COUNT_OF(parts), UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT,
                            &(int){0});
    return parts[0] > ' ' && parts[0] < 0x7F ? (char32_t)parts[0] : '?';
}

static int printable_width(const Canvas *canvas, const char *text)
{
    int total = 0;
    for (int width; *text; total += width)
        next_shown(canvas, &text, &width);
    return total;
}

int canvas_text_width(const Canvas *canvas, const char *text)
{
    char printable[LINE_BYTES];
    text_printable(printable, sizeof printable, text);
    return printable_width(canvas, printable);
}

size_t canvas_wrap(const Canvas *canvas, const char *text, int width)
{
    const char *at = text, *after_word = NULL;
    for (int used = 0, cells; *at && *at != '\n';) {
        const char *next = at, *peek = at;
        next_shown(canvas, &next, &cells);
        used += text_is_control(text_next(&peek)) ? (int)strlen("\\x00") : cells;
        if (*at == ' ')
            after_word = next;
        else if (used > width && at > text)
            return (size_t)((after_word ? after_word : at) - text);
        at = next;
    }
    return (size_t)(at - text) + (*at == '\n');
}

int canvas_wrapped_lines(const Canvas *canvas, const char *text, int width)
{
    int lines = 0;
    for (; *text; lines++)
        text += canvas_wrap(canvas, text, width);
    return lines;
}

Area area_take_top(Area *area, int rows)
{
    Area strip = *area;
    strip.height = CLAMP(rows, 0, area->height);
    area->y += strip.height;
    area->height -= strip.height;
    return strip;
}

Area area_take_left(Area *area, int columns)
{
    Area strip = *area;
    strip.width = CLAMP(columns, 0, area->width);
    area->x += strip.width;
    area->width -= strip.width;
    return strip;
}

Area area_take_bottom(Area *area, int rows)
{
    Area strip = *area;
    *area = area_take_top(&strip, strip.height - rows);
    return strip;
}

Area area_take_right(Area *area, int columns)
{
    Area strip = *area;
    *area = area_take_left(&strip, strip.width - columns);
    return strip;
}

Area area_row(Area area, int row)
{
    area_take_top(&area, row < 0 ? area.height : row);
    return area_take_top(&area, 1);
}

Area area_centred(Area area, int width, int height)
{
    area_take_left(&area, (area.width - width) / 2);
    area_take_top(&area, (area.height - height) / 2);
    area = area_take_left(&area, width);
    return area_take_top(&area, height);
}

static Cell *cell_at(Area area, int x, int y)
{
    if (x < 0 || y < 0 || x >= area.width || y >= area.height)
        return NULL;
    return &area.canvas
                ->cells[(size_t)(area.y + y) * (size_t)area.canvas->width + (size_t)(area.x + x)];
}

void area_put(Area area, int x, int y, char32_t character, Style style)
{
    Cell *cell = cell_at(area, x, y);
    if (!cell)
        return;
    /* Overwriting half of a wide character must blank its other half. */
    if (character && !cell->character && area.x + x > 0)
        cell[-1].character = ' ';
    if (area.x + x + 1 < area.canvas->width && !cell[1].character)
        cell[1].character = ' ';
    *cell = (Cell){character, .style = style};
}

void area_put_pixels(Area area, int x, int y, uint8_t upper, uint8_t lower)
{
    area_put(area, x, y, U'▀', STYLE_PIXELS);
    Cell *cell = cell_at(area, x, y);
    if (cell)
        *cell = (Cell){upper == lower ? ' ' : cell->character, 0, STYLE_PIXELS, upper, lower};
}

void area_fill(Area area, char32_t character, Style style)
{
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++)
            area_put(area, x, y, character, style);
}

void area_restyle(Area area, Style style)
{
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++)
            cell_at(area, x, y)->style = style;
}

static void write_printable(Area *line, Style style, const char *text)
{
    bool cut = printable_width(line->canvas, text) > line->width;
    Cell *previous = NULL;
    while (*text) {
        int width;
        char32_t character = next_shown(line->canvas, &text, &width);
        if (width > line->width - cut)
            break;
        if (!width && previous)
            previous->accent = character;
        for (int x = 0; x < width; x++)
            area_put(*line, x, 0, x ? 0 : character, style);
        previous = width ? cell_at(*line, 0, 0) : previous;
        area_take_left(line, width);
    }
    if (cut)
        area_put(area_take_left(line, line->width), 0, 0, line->canvas->glyphs->ellipsis, style);
}

#define FORMAT_PRINTABLE(text, format)                \
    char raw[LINE_BYTES], (text)[LINE_BYTES];         \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    text_vformat(raw, sizeof raw, format, arguments); \
    va_end(arguments);                                \
    text_printable(text, sizeof(text), raw)

void area_write(Area *line, Style style, const char *format, ...)
{
    FORMAT_PRINTABLE(text, format);
    write_printable(line, style, text);
}

bool area_offer(Area *line, Style style, const char *format, ...)
{
    FORMAT_PRINTABLE(text, format);
    if (printable_width(line->canvas, text) > line->width)
        return false;
    write_printable(line, style, text);
    return true;
}

bool area_offer_right(Area *line, Style style, const char *format, ...)
{
    FORMAT_PRINTABLE(text, format);
    int width = printable_width(line->canvas, text);
    if (width > line->width)
        return false;
    Area end = area_take_right(line, width);
    write_printable(&end, style, text);
    return true;
}

void area_paragraph(Area *area, Style style, const char *text, int skip)
{
    for (size_t length; *text && area->height > 0; text += length) {
        size_t shown = length = canvas_wrap(area->canvas, text, area->width);
        while (shown > 0 && (text[shown - 1] == ' ' || text[shown - 1] == '\n'))
            shown--;
        if (skip-- > 0)
            continue;
        Area line = area_take_top(area, 1);
        area_write(&line, style, "%.*s", (int)shown, text);
    }
}

void area_remark(Area area, const char *text)
{
    Area line = area_centred(area, canvas_text_width(area.canvas, text), 1);
    area_write(&line, STYLE_FAINT, "%s", text);
}

Area area_box(Area area, const char *title, bool focused, Area *rest)
{
    const char32_t *box = area.canvas->glyphs->box;
    Style border = focused ? STYLE_PLAIN : STYLE_FAINT;
    bool small = area.width < 8 || area.height < 3;
    Area edges[] = {area_take_top(&area, !small), area_take_bottom(&area, !small)};
    for (int i = 0; i < 2; i++) {
        area_fill(area_take_left(&edges[i], 1), box[2 + 2 * i], border);
        area_fill(area_take_right(&edges[i], 1), box[3 + 2 * i], border);
        area_fill(edges[i], box[0], border);
    }
    area_fill(area_take_left(&area, !small), box[1], border);
    area_fill(area_take_right(&area, !small), box[1], border);
    if (*title)
        area_write(&edges[0], focused ? STYLE_SELECTED : STYLE_BOLD, " %s ", title);
    if (rest)
        *rest = edges[0];
    return area;
}
