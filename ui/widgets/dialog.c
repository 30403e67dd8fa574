#include "ui/widgets/dialog.h"

#include <utf8proc.h>

#include "ui/widgets/table.h"

enum { WIDTH = 60, COLUMN_WIDTH = 38, MARGIN = 2 };

void dialog_add_choice(Dialog *dialog, char key, int64_t value, const char *text)
{
    if (dialog->choice_count < DIALOG_CHOICES)
        dialog->choices[dialog->choice_count++] = (Choice){text_label("%s", text), key, value};
}

static Area draw_frame(Area screen, const Dialog *dialog, int width, int rows)
{
    Area box = area_centred(screen, width + 2 * MARGIN, rows + 2);
    area_fill(box, ' ', STYLE_PLAIN);
    box = area_box(box, dialog->title.text, true, NULL);
    area_take_left(&box, MARGIN - 1);
    area_take_right(&box, MARGIN - 1);
    return box;
}

static void draw_columns(Area screen, Dialog *dialog)
{
    int columns = screen.width >= 2 * COLUMN_WIDTH + 2 * MARGIN ? 2 : 1;
    int rows = CEIL_DIV(canvas_wrapped_lines(screen.canvas, dialog->text, COLUMN_WIDTH), columns);
    Area inside = draw_frame(screen, dialog, columns * COLUMN_WIDTH, rows);
    dialog->first = MIN(dialog->first, (size_t)(rows - inside.height));
    for (int i = 0; i < columns; i++) {
        Area column = area_take_left(&inside, COLUMN_WIDTH);
        area_paragraph(&column, STYLE_PLAIN, dialog->text, i * rows + (int)dialog->first);
    }
}

void dialog_draw_input(Area line, const char *input)
{
    area_write(&line, STYLE_BOLD, "> ");
    while (*input && canvas_text_width(line.canvas, input) >= line.width)
        text_next(&input);
    area_write(&line, STYLE_PLAIN, "%s", input);
    area_put(line, 0, 0, ' ', STYLE_SELECTED);
}

void dialog_draw(Area screen, Dialog *dialog)
{
    if (dialog->columns) {
        draw_columns(screen, dialog);
        return;
    }
    int width = CLAMP(screen.width - 2 * MARGIN, 1, WIDTH);
    int lines = canvas_wrapped_lines(screen.canvas, dialog->text, width);
    int below = dialog->typing ? 1 : (int)dialog->choice_count, gap = lines && below;
    Area inside = draw_frame(screen, dialog, width, lines + gap + below);
    Area text = area_take_top(&inside, MIN(lines + gap, inside.height - MIN(below, 3)));
    area_paragraph(&text, STYLE_PLAIN, dialog->text, 0);
    if (dialog->typing)
        dialog_draw_input(inside, dialog->input);
    dialog->list = inside;
    dialog->first =
        table_scroll(dialog->first, dialog->chosen, dialog->choice_count, inside.height);
    for (size_t i = dialog->first; i < dialog->choice_count && inside.height > 0; i++) {
        const Choice *choice = &dialog->choices[i];
        Area row = area_take_top(&inside, 1), line = row;
        if (choice->key)
            area_write(&line, STYLE_BOLD, " %c ", choice->key);
        area_write(&line, STYLE_PLAIN, " %s", choice->text.text);
        if (i == dialog->chosen)
            area_restyle(row, STYLE_SELECTED);
    }
}

void dialog_type(char *input, int32_t code)
{
    size_t length = strlen(input);
    if (code == PRESS_ERASE_LINE)
        length = 0;
    else if (code == PRESS_BACKSPACE)
        while (length > 0 && ((unsigned char)input[--length] & 0xC0) == 0x80)
            continue;
    else if (code < PRESS_UP && !text_is_control(code) && length + 4 < DIALOG_INPUT_BYTES)
        length += (size_t)utf8proc_encode_char(code, (uint8_t *)input + length);
    input[length] = '\0';
}

static DialogOutcome choose(Dialog *dialog, const Key *key)
{
    const Area *list = &dialog->list;
    size_t count = dialog->choice_count;
    if (key->code == PRESS_UP || key->code == 'k')
        dialog->chosen = (dialog->chosen + count - 1) % count;
    if (key->code == PRESS_DOWN || key->code == 'j' || key->code == PRESS_TAB)
        dialog->chosen = (dialog->chosen + 1) % count;
    for (size_t i = 0; i < count; i++) {
        bool clicked = key->code == PRESS_CLICK && key->x >= list->x &&
                       key->x < list->x + list->width && key->y >= list->y &&
                       key->y < list->y + list->height &&
                       (size_t)(key->y - list->y) + dialog->first == i;
        if (clicked || (key->code && key->code == dialog->choices[i].key)) {
            dialog->chosen = i;
            return DIALOG_ACCEPTED;
        }
    }
    return DIALOG_OPEN;
}

DialogOutcome dialog_key(Dialog *dialog, const Key *key)
{
    if (key->code == PRESS_ESCAPE)
        return DIALOG_CANCELLED;
    if (key->code == PRESS_ENTER)
        return DIALOG_ACCEPTED;
    if (dialog->typing)
        dialog_type(dialog->input, key->code);
    else if (dialog->choice_count)
        return choose(dialog, key);
    else if (key->code == PRESS_DOWN || key->code == PRESS_UP)
        dialog->first =
            key->code == PRESS_DOWN ? dialog->first + 1 : dialog->first - (dialog->first > 0);
    else if (key->code)
        return DIALOG_CANCELLED;
    return DIALOG_OPEN;
}
