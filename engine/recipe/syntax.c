/*
 * libconfig 1.5 wraps integers beyond 32 bits silently, refuses [0.9, 1] and trailing commas, says
 * only "syntax error" for an unquoted word, and exits the process on some @include lines. One pass
 * over the tokens, which keeps every line in its place, fixes or explains each of these.
 */
#include "engine/recipe/syntax.h"

#include <ctype.h>
#include <strings.h>

#include "engine/base/memory.h"
#include "engine/base/number.h"

#define NO_BREAK_SPACE "\xC2\xA0" /* common in text copied from a web page */

/* libconfig's time is quadratic in the number of settings in a group. */
enum { DEEPEST_NESTING = 32, MOST_SETTINGS = 2000 };

typedef struct Scanner {
    const char *at;
    char previous; /* the first character of the last token */
    int depth, settings;
    Buffer out;
} Scanner;

/* Past any white space and comments. */
static const char *skip_blank(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n\r\f");
        if (text_starts_with(at, NO_BREAK_SPACE))
            at += strlen(NO_BREAK_SPACE);
        else if (*at == '#' || text_starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (text_starts_with(at, "/*") && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static void copy(Scanner *scanner, size_t length)
{
    buffer_append(&scanner->out, scanner->at, length);
    scanner->at += length;
}

static bool scan_string(Scanner *scanner, Error *error)
{
    const char *end = scanner->at + 1;
    for (; *end != '"'; end += end[0] == '\\' && end[1] ? 2 : 1)
        if (!*end || *end == '\n')
            return error_input(error, "this string has no closing quote");
    copy(scanner, (size_t)(end + 1 - scanner->at));
    return true;
}

static bool scan_word(Scanner *scanner, Error *error)
{
    size_t length = strcspn(scanner->at, " \t\n\r\f=:;,()[]{}\"#");
    const char *space = memmem(scanner->at, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));
    length = space ? (size_t)(space - scanner->at) : length;
    Label word = text_label("%.*s", (int)MIN(length, 80), scanner->at);
    bool is_value = scanner->previous && strchr("=:[(,", scanner->previous) &&
                    !(scanner->previous == ',' &&
                      strpbrk("=:", (char[]){*skip_blank(scanner->at + length), 0}));
    bool is_flag = !strcasecmp(word.text, "true") || !strcasecmp(word.text, "false");
    if (is_value && !is_flag)
        return error_input(error, "text needs double quotes: write \"%s\"", word.text);
    copy(scanner, length);
    return true;
}

static bool scan_number(Scanner *scanner, Error *error)
{
    size_t length = strspn(scanner->at, "0123456789+-.abcdefABCDEFxXL_");
    Label word = text_label("%.*s", (int)MIN(length, 80), scanner->at);
    if (isalpha((unsigned char)scanner->at[length]) || scanner->at[length] == '/')
        return scan_word(scanner, error);
    bool whole = !word.text[strspn(word.text, "0123456789+-")];
    int64_t value;
    if (whole && !number_parse_integer(word.text, &value))
        return error_input(error, "%s is not a number that fits 64 bits", word.text);
    copy(scanner, length);
    if (whole)
        buffer_add(&scanner->out, "L");
    return true;
}

/* Arrays become lists, which may mix types. */
static bool scan_punctuation(Scanner *scanner, Error *error)
{
    char mark = *scanner->at++, next = *skip_blank(scanner->at);
    scanner->depth += !!strchr("([{", mark) - !!strchr(")]}", mark);
    if (scanner->depth > DEEPEST_NESTING)
        return error_input(error, "brackets nest more than %d deep", DEEPEST_NESTING);
    if (strchr("=:", mark) && ++scanner->settings > MOST_SETTINGS)
        return error_input(error, "a recipe can have at most %d settings", MOST_SETTINGS);
    if (mark == '[' || mark == ']')
        mark = mark == '[' ? '(' : ')';
    if (mark != ',' || (next != ']' && next != ')'))
        buffer_append(&scanner->out, &mark, 1);
    return true;
}

static bool scan_token(Scanner *scanner, Error *error)
{
    char first = *scanner->at;
    if (first == '"')
        return scan_string(scanner, error);
    if (first == '@')
        return error_input(error, "a recipe cannot @include another; use --set to vary one");
    if (strchr("0123456789+-.", first))
        return scan_number(scanner, error);
    if (strchr("=:;,()[]{}", first))
        return scan_punctuation(scanner, error);
    return scan_word(scanner, error);
}

static int line_of(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

bool syntax_parse(config_t *config, const char *text, const char *name, Error *error)
{
    Scanner scanner = {.at = text};
    bool ok = true;
    while (ok) {
        /* Comments are dropped: an @include inside one must not reach the library either. */
        for (const char *end = skip_blank(scanner.at); scanner.at < end; scanner.at++)
            buffer_add(&scanner.out, *scanner.at == '\n' ? "\n" : " ");
        char first = *scanner.at;
        if (!first)
            break;
        ok = scan_token(&scanner, error) ||
             error_within(error, "%s:%d", name, line_of(text, scanner.at));
        scanner.previous = first;
    }
    buffer_add(&scanner.out, "\n");
    if (ok && scanner.out.failed)
        ok = error_memory(error);
    if (ok && !config_read_string(config, scanner.out.data))
        ok = error_input(
            error, "%s:%d: %s%s", name, MIN(config_error_line(config), line_of(text, scanner.at)),
            config_error_text(config), scanner.depth > 0 ? "; a bracket is never closed" : "");
    buffer_free(&scanner.out);
    return ok;
}
