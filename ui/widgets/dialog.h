/* A box over the screen: some text, and a list to choose from or a line to type on. */
#ifndef STOKER_UI_WIDGETS_DIALOG_H
#define STOKER_UI_WIDGETS_DIALOG_H

#include "ui/base/canvas.h"
#include "ui/base/key.h"

enum { DIALOG_CHOICES = 256, DIALOG_INPUT_BYTES = 256 };

typedef struct Choice {
    Label text;
    char key; /* a key that chooses it at once, or 0 */
    int64_t value;
} Choice;

/* Start from {0}. */
typedef struct Dialog {
    Label title;
    char text[2048];
    bool columns; /* the text is short lines, to be set side by side if there is room */
    Choice choices[DIALOG_CHOICES];
    size_t choice_count, chosen, first;
    bool typing;
    char input[DIALOG_INPUT_BYTES];
    Area list; /* where the choices were drawn */
} Dialog;

typedef enum DialogOutcome { DIALOG_OPEN, DIALOG_ACCEPTED, DIALOG_CANCELLED } DialogOutcome;

void dialog_add_choice(Dialog *dialog, char key, int64_t value, const char *text);
void dialog_draw(Area screen, Dialog *dialog);
DialogOutcome dialog_key(Dialog *dialog, const Key *key);

/* The line to type on, for use outside a dialog. `input` has DIALOG_INPUT_BYTES. */
void dialog_draw_input(Area line, const char *input);
void dialog_type(char *input, int32_t code);

#endif
