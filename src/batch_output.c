#include "src/batch_output.h"

#include <langinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "ui/widgets/batch.h"

enum { USUAL_WIDTH = 100, WIDEST = 1000, MOST_LINES = 3000 };

static void print_character(char32_t character)
{
    uint8_t bytes[4];
    if (character)
        fwrite(bytes, 1, (size_t)utf8proc_encode_char((int32_t)character, bytes), stdout);
}

static void print_line(const Cell *cells, int width)
{
    while (width && cells[width - 1].character == ' ' && cells[width - 1].style != STYLE_PIXELS)
        width--;
    for (const Cell *cell = cells; cell < cells + width; cell++) {
        if (cell->style == STYLE_PIXELS)
            printf("\033[38;5;%d;48;5;%dm", cell->upper, cell->lower);
        print_character(cell->character);
        print_character(cell->accent);
        if (cell->style == STYLE_PIXELS &&
            (cell + 1 == cells + width || cell[1].style != STYLE_PIXELS))
            fputs("\033[m", stdout);
    }
    putchar('\n');
}

void output_batch(const json_t *batch)
{
    struct winsize size = {0};
    const char *type = getenv("TERM"), *refusal = getenv("NO_COLOR");
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
    const Glyphs *glyphs = glyphs_named(getenv("STOKER_GLYPHS"));
    Canvas canvas = {glyphs ? glyphs : glyphs_named("block"),
                     text_equal(nl_langinfo(CODESET), "UTF-8"),
                     .has_256_colours =
                         is_terminal && type && strstr(type, "256color") && !(refusal && *refusal)};
    canvas.glyphs = canvas.unicode ? canvas.glyphs : glyphs_named("ascii");
    Area area =
        canvas_begin(&canvas, is_terminal ? MIN(size.ws_col, WIDEST) : USUAL_WIDTH, MOST_LINES);
    Area title = area_take_top(&area, 1);
    area_write(&title, STYLE_BOLD, "%s", batch_title(batch).text);
    batch_draw(&area, batch, &(BatchLayout){.is_whole = true});
    for (int y = 0; y < area.y; y++)
        print_line(canvas.cells + (size_t)y * (size_t)canvas.width, canvas.width);
    canvas_free(&canvas);
}
