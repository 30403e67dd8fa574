/* UTF-8 strings: bounded formatting, safe display, and "did you mean". */
#ifndef STOKER_BASE_TEXT_H
#define STOKER_BASE_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "engine/base/error.h"

/* A short string returned by value, to use within one expression: `f(number_count(n).text)`. */
typedef struct Label {
    char text[96];
} Label;

/* Like snprintf, but truncation never splits a character. */
void text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
void text_vformat(char *out, size_t size, const char *format, va_list arguments) PRINTF_LIKE(3, 0);
void text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
#define TEXT_COPY(array, text) text_format(array, sizeof(array), "%s", text)
Label text_label(const char *format, ...) PRINTF_LIKE(1, 2);

/* Decodes the character at *text and steps past it. An invalid byte comes back negated. */
int32_t text_next(const char **text);
/* Whether a terminal would act on this result of text_next instead of showing it. */
bool text_is_control(int32_t character);
/* Copies `text` with control codes and invalid bytes escaped, such as \x1b. */
void text_printable(char *out, size_t size, const char *text);

/* The start of a user's value, to quote in a message. */
Label text_excerpt(const char *text);
/* Strips ASCII white space and no-break spaces from both ends, in place. */
char *text_trim(char *text);
/* Turns no-break spaces into plain ones, in place. */
void text_plain_spaces(char *text);
/*
 * Returns the next word and sets *length, or returns NULL. Words are separated by any Unicode white
 * space. Steps *text past the word.
 */
const char *text_word(const char **text, size_t *length);
/*
 * Returns the next line and sets *length, which excludes the newline; NULL after the last line.
 * Steps *text past the line. *text may be NULL.
 */
const char *text_line(const char **text, int *length);
bool text_ends_with(const char *text, const char *end);
/* Whether `word` is one of `choices`, which has the form "a|b|c". */
bool text_among(const char *word, const char *choices);

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Finds the name that a misspelt one was meant to be. Start from {.wanted = name}. */
typedef struct Nearest {
    const char *wanted;
    const char *found; /* NULL until a close candidate is offered */
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *candidate);

#endif
