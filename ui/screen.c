#include "ui/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "engine/base/path.h"
#include "ui/ui.h"

enum { ESCAPE_MILLISECONDS = 30, LARGEST_SIDE = 1000 };

#define PUSH_TITLE "\033[22;2t"
#define POP_TITLE "\033[23;2t"

struct Screen {
    bool has_title;
    SCREEN *curses;
    FILE *output;
    Canvas shown;
    attr_t attributes[STYLE_COUNT];
    short pairs[STYLE_COUNT];
};

/* Mid tones on the terminal's own background, which read on light and dark alike. */
static const struct {
    short of_256, of_8; /* the colour among 256 and among 8; -1 is the terminal's default */
    attr_t always, without_colour;
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {-1, -1, A_NORMAL, A_NORMAL},
    [STYLE_FAINT] = {243, -1, A_NORMAL, A_DIM},
    [STYLE_BOLD] = {-1, -1, A_BOLD, A_NORMAL},
    [STYLE_SELECTED] = {-1, -1, A_REVERSE, A_NORMAL},
    [STYLE_GOOD] = {35, COLOR_GREEN, A_BOLD, A_NORMAL},
    [STYLE_WARNING] = {172, COLOR_YELLOW, A_BOLD, A_NORMAL},
    [STYLE_BAD] = {203, COLOR_RED, A_BOLD, A_NORMAL},
    [STYLE_PIXELS] = {-1, -1, A_NORMAL, A_NORMAL},
    [STYLE_SERIES] = {33, COLOR_CYAN, A_NORMAL, A_NORMAL},
    {166, COLOR_MAGENTA, A_NORMAL, A_BOLD},
    {35, COLOR_GREEN, A_NORMAL, A_DIM},
    {170, COLOR_YELLOW, A_NORMAL, A_NORMAL},
    {37, COLOR_BLUE, A_NORMAL, A_BOLD},
    {136, COLOR_RED, A_NORMAL, A_DIM},
};

static bool can_address_cursor(const char *type)
{
    int problem;
    if (setupterm(type, STDOUT_FILENO, &problem) != OK)
        return false;
    bool can = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return can;
}

/* A remote machine often lacks the terminfo entry of a new terminal. Nearly all terminals are
 * xterms, so that is the fallback. */
static const char *terminal_type(void)
{
    const char *own = getenv("TERM");
    const char *const types[] = {own && *own ? own : "vt100", "xterm-256color", "xterm", "vt100"};
    for (size_t i = 0; i < COUNT_OF(types) && !text_equal(types[0], "dumb"); i++)
        if (can_address_cursor(types[i]))
            return types[i];
    return NULL;
}

bool ui_is_possible(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           (foreground < 0 || foreground == getpgrp()) && terminal_type();
}

/* Returns whether the terminal has the colours for images. */
static bool choose_looks(Screen *screen)
{
    const char *refusal = getenv("NO_COLOR");
    bool colour =
        !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int style = 0; style < STYLE_COUNT; style++) {
        int number = !colour ? -1 : COLORS >= 256 ? looks[style].of_256 : looks[style].of_8;
        screen->attributes[style] =
            looks[style].always | (number < 0 ? looks[style].without_colour : 0);
        if (number >= 0 && init_pair((short)style, (short)number, -1) == OK)
            screen->pairs[style] = (short)style;
    }
    return colour && COLORS >= 256 && COLOR_PAIRS > 256;
}

Screen *screen_open(int output, const char *glyphs, Canvas *canvas)
{
    const char *type = terminal_type();
    Screen *screen = type ? calloc(1, sizeof *screen) : NULL;
    if (!screen)
        return NULL;
    screen->output = fdopen(fcntl(output, F_DUPFD_CLOEXEC, 0), "w");
    if (!screen->output || !(screen->curses = newterm(type, screen->output, stdin))) {
        screen_close(screen);
        return NULL;
    }
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    leaveok(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(ESCAPE_MILLISECONDS);
    curs_set(0);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    canvas->has_256_colours = choose_looks(screen);

    canvas->unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
    canvas->glyphs = glyphs_named(canvas->unicode ? glyphs : "ascii");
    if (!canvas->glyphs) /* the console's fonts have no braille */
        canvas->glyphs = glyphs_named(text_starts_with(type, "linux") ? "block" : "braille");
    return screen;
}

static void send_now(Screen *screen, const char *sequence)
{
    fputs(sequence, screen->output);
    fflush(screen->output);
}

/* The Linux console and real DEC terminals would print such a command. */
static bool takes_commands(void)
{
    return !text_starts_with(termname(), "linux") && !text_starts_with(termname(), "vt");
}

void screen_set_title(Screen *screen, const char *title)
{
    if (!takes_commands())
        return;
    send_now(screen,
             path_format("%s\033]2;%s\033\\", screen->has_title ? "" : PUSH_TITLE, title).text);
    screen->has_title = true;
}

void screen_alert(Screen *screen, const char *text)
{
    /* tmux passes on a sequence that is wrapped like this, with its escapes doubled. */
    if (takes_commands())
        send_now(screen, path_format(getenv("TMUX") ? "\033Ptmux;\033\033]9;Stoker: %s\a\033\\"
                                                    : "\033]9;Stoker: %s\a",
                                     text)
                             .text);
    send_now(screen, "\a");
}

void screen_close(Screen *screen)
{
    if (screen->has_title)
        send_now(screen, "\033]2;\033\\" POP_TITLE);
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    if (screen->output)
        fclose(screen->output);
    canvas_free(&screen->shown);
    free(screen);
}

void screen_repaint(Screen *screen)
{
    canvas_begin(&screen->shown, 0, 0);
}

void screen_suspend(Screen *screen)
{
    endwin();
    kill(getpid(), SIGSTOP);
    screen_repaint(screen);
}

Area screen_begin(Screen *screen, Canvas *canvas)
{
    struct winsize size;
    if (ioctl(fileno(screen->output), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col))
        resize_term(size.ws_row, size.ws_col);
    return canvas_begin(canvas, MIN(getmaxx(stdscr), LARGEST_SIDE),
                        MIN(getmaxy(stdscr), LARGEST_SIDE));
}

/* Estimates the bytes that a row takes, which curses does not report: characters, cursor moves and
 * colour changes. */
static size_t bytes_to_send(const Cell *row, const Cell *shown, size_t width)
{
    enum { MOVE_BYTES = 6, COLOUR_BYTES = 14 };
    size_t bytes = 0, next = SIZE_MAX;
    Style style = STYLE_PLAIN;
    for (size_t x = 0; x < width; x++) {
        if (memcmp(&row[x], &shown[x], sizeof *row) == 0)
            continue;
        bytes += (row[x].character < 0x80 ? 1 : 3) + (x == next ? 0 : MOVE_BYTES) +
                 (row[x].style == STYLE_PIXELS ? 2 : row[x].style != style) * (size_t)COLOUR_BYTES;
        style = row[x].style;
        next = x + 1;
    }
    return bytes;
}

size_t screen_show(Screen *screen, const Canvas *canvas)
{
    if (screen->shown.width != canvas->width || screen->shown.height != canvas->height) {
        canvas_begin(&screen->shown, canvas->width, canvas->height);
        wclear(stdscr);
    }
    size_t width = (size_t)canvas->width, bytes = 0;
    for (int y = 0; y < screen->shown.height; y++) {
        const Cell *row = canvas->cells + (size_t)y * width;
        Cell *shown = screen->shown.cells + (size_t)y * width;
        if (memcmp(row, shown, width * sizeof *row) == 0)
            continue;
        bytes += bytes_to_send(row, shown, width);
        memcpy(shown, row, width * sizeof *row);
        for (int x = 0; x < canvas->width; x++) {
            cchar_t cell;
            /* A space in the plain style lets curses erase whole stretches. */
            bool has_background = row[x].style == STYLE_SELECTED || row[x].style == STYLE_PIXELS;
            Style style = row[x].character == ' ' && !has_background ? STYLE_PLAIN : row[x].style;
            int pair = style == STYLE_PIXELS ? MAX(0, alloc_pair(row[x].upper, row[x].lower))
                                             : screen->pairs[style];
            setcchar(&cell, (wchar_t[]){(wchar_t)row[x].character, (wchar_t)row[x].accent, 0},
                     screen->attributes[style], 0, &pair);
            if (row[x].character)
                mvwadd_wch(stdscr, y, x, &cell);
        }
    }
    wrefresh(stdscr);
    return bytes;
}

static int32_t decode(wint_t code, Key *key)
{
    static const int32_t named[][2] = {
        {KEY_UP, PRESS_UP},
        {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP},
        {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},
        {KEY_END, PRESS_END},
        {KEY_DC, PRESS_DELETE},
        {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_ENTER, PRESS_ENTER},
    };
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if ((int32_t)code == named[i][0])
            return named[i][1];
    MEVENT mouse;
    if (code != KEY_MOUSE || getmouse(&mouse) != OK)
        return 0;
    key->x = mouse.x;
    key->y = mouse.y;
    return mouse.bstate & BUTTON4_PRESSED   ? PRESS_WHEEL_UP
           : mouse.bstate & BUTTON5_PRESSED ? PRESS_WHEEL_DOWN
           : mouse.bstate & BUTTON1_PRESSED ? PRESS_CLICK
                                            : 0;
}

bool screen_key(Screen *screen, Key *key)
{
    (void)screen;
    wint_t code;
    int kind = wget_wch(stdscr, &code);
    *key = (Key){0};
    if (kind == KEY_CODE_YES)
        key->code = decode(code, key);
    else if (kind == OK)
        key->code = code == '\n' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : (int32_t)code;
    return kind != ERR;
}
