/* The characters that the dashboard draws with, for three kinds of terminal. */
#ifndef STOKER_UI_BASE_GLYPHS_H
#define STOKER_UI_BASE_GLYPHS_H

#include <stdint.h>
#include <uchar.h>

enum { GLYPH_LEVELS = 8, GLYPH_SHADES = 4 };

typedef struct Glyphs {
    const char *name;
    int dots_across, dots_down;      /* of a chart's cell */
    char32_t (*dots)(unsigned bits); /* bit y * dots_across + x, from the top left */
    const char32_t *levels;          /* GLYPH_LEVELS heights */
    const char32_t *shades;          /* GLYPH_SHADES densities */
    const char32_t *box; /* the horizontal, the vertical, and then the corners in reading order */
    char32_t bar_full, bar_half, bar_empty, point, mark, ellipsis;
} Glyphs;

/* NULL for a name that is none of "braille", "block" and "ascii". */
const Glyphs *glyphs_named(const char *name);

#endif
