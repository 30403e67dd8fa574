/* A grid of cells to draw a frame on, and areas of that grid. All drawing is clipped to its area,
 * an area may be empty, and text is made printable here. Callers need not check any of that. */
#ifndef STOKER_UI_BASE_CANVAS_H
#define STOKER_UI_BASE_CANVAS_H

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "ui/base/glyphs.h"

enum { SERIES_STYLES = 6 };

typedef enum Style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_BOLD,
    STYLE_SELECTED,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_PIXELS, /* the cell's own two colours: see area_put_pixels */
    STYLE_SERIES,
    STYLE_COUNT = STYLE_SERIES + SERIES_STYLES,
} Style;

static inline Style style_of_series(size_t index)
{
    return (Style)(STYLE_SERIES + index % SERIES_STYLES);
}

typedef struct Cell {
    char32_t character; /* 0 in the second cell of a wide character */
    char32_t accent;    /* a combining character, or 0 */
    Style style;
    uint16_t upper, lower; /* for STYLE_PIXELS: among the terminal's 256 colours */
} Cell;

/* Start from {.glyphs = ..., .unicode = ...}. */
typedef struct Canvas {
    const Glyphs *glyphs;
    bool unicode; /* otherwise text is brought down to ASCII */
    bool has_256_colours;
    int width, height;
    Cell *cells;
    size_t capacity;
} Canvas;

typedef struct Area {
    Canvas *canvas;
    int x, y, width, height;
} Area;

/* Blanks the canvas at that size, and returns all of it. */
Area canvas_begin(Canvas *canvas, int width, int height);
void canvas_free(Canvas *canvas);
int canvas_text_width(const Canvas *canvas, const char *text);
/* How many bytes of `text` make a line of that width, broken after a word if possible. */
size_t canvas_wrap(const Canvas *canvas, const char *text, int width);
int canvas_wrapped_lines(const Canvas *canvas, const char *text, int width);

/* Each of these cuts a strip off one side of the area and returns it. A small area is taken
 * whole. */
Area area_take_top(Area *area, int rows);
Area area_take_bottom(Area *area, int rows);
Area area_take_left(Area *area, int columns);
Area area_take_right(Area *area, int columns);
Area area_row(Area area, int row);
Area area_centred(Area area, int width, int height);

void area_put(Area area, int x, int y, char32_t character, Style style);
/* Draws two pixels, one above the other. The canvas must have 256 colours and Unicode. */
void area_put_pixels(Area area, int x, int y, uint8_t upper, uint8_t lower);
void area_fill(Area area, char32_t character, Style style);
void area_restyle(Area area, Style style);

/* These write on the first row, and cut the cells that they used off the area. area_write shortens
 * its text with an ellipsis if it must. The others write either all of the text or nothing, and
 * return whether they wrote it. */
void area_write(Area *line, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
bool area_offer(Area *line, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
bool area_offer_right(Area *line, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Writes wrapped text, leaving out its first `skip` rows, and cuts the rows that it used off the
 * area. */
void area_paragraph(Area *area, Style style, const char *text, int skip);
/* A faint remark in the middle of an area that has nothing to show. */
void area_remark(Area area, const char *text);

/* Draws a border with a title, and returns its inside. `rest`, if not NULL, gets what is left of
 * the top edge. A very small area gets no border. */
Area area_box(Area area, const char *title, bool focused, Area *rest);

#endif
