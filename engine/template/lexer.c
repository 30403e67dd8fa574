/* Cuts a template into lexemes, with Jinja's trim_blocks and lstrip_blocks. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/template/syntax.h"

static const char DIGITS[] = "0123456789";

typedef struct Lexer {
    Context *context;
    const char *start, *at;
    const char *counted; /* context->line is the line of this position */
    Lexeme *lexemes;
    size_t count;
} Lexer;

static Value between(const char *start, const char *end)
{
    return (Value){VALUE_STRING, (size_t)(end - start), .text = start};
}

static void count_lines(Lexer *lexer)
{
    for (; lexer->counted < lexer->at; lexer->counted++)
        lexer->context->line += *lexer->counted == '\n';
}

static void add(Lexer *lexer, LexemeKind kind, Value value)
{
    lexer->lexemes = context_grow(lexer->context, lexer->lexemes, lexer->count, sizeof(Lexeme));
    lexer->lexemes[lexer->count++] = (Lexeme){kind, lexer->context->line, value};
}

static void add_word(Lexer *lexer, LexemeKind kind, size_t length)
{
    char *word = memcpy(context_alloc(lexer->context, length + 1, 1), lexer->at, length);
    add(lexer, kind, value_string(word));
    lexer->at += length;
}

static const char *past_space(const char *text)
{
    for (const char *next = text; *text && character_is_space(text_next(&next));)
        text = next;
    return text;
}

/* Adds the text from here to `tag`, without what the tag strips. */
static void add_text(Lexer *lexer, const char *tag)
{
    Value text = between(lexer->at, tag);
    if (*tag && tag[2] == '-') {
        text = string_strip(lexer->context, text, UNDEFINED, SIDE_RIGHT);
    } else if (*tag && tag[2] != '+' && tag[1] != '{') {
        const char *line = tag;
        while (line > lexer->at && line[-1] != '\n')
            line--;
        if ((line == lexer->start || line[-1] == '\n') && past_space(line) == tag)
            text = between(lexer->at, line);
    }
    if (text.length)
        add(lexer, LEXEME_TEXT, text);
    lexer->at = tag;
    count_lines(lexer);
}

/*
 * If the tag's `end` is at `text`, returns the position after it and after any white space that it
 * strips. Otherwise returns NULL.
 */
static const char *past_end(const char *text, const char *end)
{
    bool is_block = *end != '}';
    if (*text == '-' && text_starts_with(text + 1, end))
        return past_space(text + 3);
    if (*text == '+' && is_block && text_starts_with(text + 1, end))
        return text + 3;
    return text_starts_with(text, end) ? text + 2 + (is_block && text[2] == '\n') : NULL;
}

static const char *inside(const char *tag)
{
    return tag + 2 + (tag[2] == '-' || tag[2] == '+');
}

/*
 * If `tag` is a block tag that holds only `word`, returns the position after it. Otherwise returns
 * NULL.
 */
static const char *past_lone(const char *tag, const char *word)
{
    const char *at = past_space(inside(tag));
    return tag[1] == '%' && text_starts_with(at, word)
               ? past_end(past_space(at + strlen(word)), "%}")
               : NULL;
}

static int32_t read_code(Lexer *lexer, int base, size_t fewest, size_t most)
{
    size_t length = MIN(strspn(text_label("%.8s", lexer->at).text,
                               base == 8 ? "01234567" : "0123456789abcdefABCDEF"),
                        most);
    long code = strtol(text_label("%.*s", (int)length, lexer->at).text, NULL, base);
    if (length < fewest || code > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code))
        context_fail(lexer->context, "a string has an escape that is no character");
    lexer->at += length;
    return (int32_t)code;
}

/* Reads an escape sequence, after its backslash. */
static void read_escape(Lexer *lexer, Writer *out)
{
    static const char letters[] = "abfnrtv\\'\"", codes[] = "\a\b\f\n\r\t\v\\'\"";
    char letter = *lexer->at;
    const char *known = letter ? strchr(letters, letter) : NULL;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    lexer->at += known || digits || letter == '\n';
    if (known)
        writer_character(out, codes[known - letters], 0);
    else if (digits)
        writer_character(out, read_code(lexer, 16, digits, digits), 0);
    else if (letter >= '0' && letter <= '7')
        writer_character(out, read_code(lexer, 8, 1, 3), 0);
    else if (letter == 'N' || !isascii(letter))
        context_fail(lexer->context, "this escape in a string is not implemented");
    else if (letter != '\n')
        writer_put(out, "\\");
}

static void read_string(Lexer *lexer)
{
    Writer out = {.context = lexer->context};
    for (char quote = *lexer->at++, byte; (byte = *lexer->at++) != quote;) {
        if (!byte)
            context_fail(lexer->context, "a string has no end");
        if (byte == '\\')
            read_escape(lexer, &out);
        else
            writer_add(&out, between(lexer->at - 1, lexer->at));
    }
    add(lexer, LEXEME_LITERAL, writer_string(&out));
}

static void read_number(Lexer *lexer)
{
    const char *start = lexer->at, *whole = start + strspn(start, DIGITS), *end = whole;
    if (start[-1] != '.') { /* as in pairs.0.1 */
        if (*end == '.' && isdigit((uint8_t)end[1]))
            end += 1 + strspn(end + 1, DIGITS);
        const char *power = *end == 'e' || *end == 'E' ? end + 1 : "";
        power += *power == '+' || *power == '-';
        if (isdigit((uint8_t)*power))
            end = power + strspn(power, DIGITS);
    }
    errno = 0;
    Value number = end == whole ? value_integer(strtoll(start, NULL, 10))
                                : (Value){VALUE_REAL, .real = strtod(start, NULL)};
    if (errno || *end == '_' || (end == whole && *start == '0' && number.integer))
        context_fail(lexer->context, "a number is too large, or of a form that is not implemented");
    add(lexer, LEXEME_LITERAL, number);
    lexer->at = end;
}

/* Reads one lexeme. *open counts the open brackets. */
static void read_lexeme(Lexer *lexer, long *open)
{
    const char *at = lexer->at;
    size_t letters = 0;
    while (isalnum((uint8_t)at[letters]) || at[letters] == '_')
        letters++;
    if (!*at)
        context_fail(lexer->context, "a tag has no end");
    if (*at == '"' || *at == '\'') {
        read_string(lexer);
    } else if (isdigit((uint8_t)*at)) {
        read_number(lexer);
    } else if (letters) {
        add_word(lexer, LEXEME_NAME, letters);
    } else if (text_among(text_label("%.2s", at).text, "//|**|==|!=|<=|>=")) {
        add_word(lexer, LEXEME_SIGN, 2);
    } else if (strchr("+-*/%~[](){}<>=.:|,", *at)) {
        *open += !!strchr("[({", *at) - !!strchr("])}", *at);
        add_word(lexer, LEXEME_SIGN, 1);
    } else {
        context_fail(lexer->context, "\"%s\" is not expected", text_excerpt(at).text);
    }
}

static void read_tag(Lexer *lexer)
{
    const char *end = lexer->at[1] == '{' ? "}}" : "%}", *past;
    add(lexer, LEXEME_SIGN, value_string(*end == '}' ? "{{" : "{%"));
    lexer->at = inside(lexer->at);
    for (long open = 0;; read_lexeme(lexer, &open)) {
        lexer->at = past_space(lexer->at);
        count_lines(lexer);
        if (open <= 0 && (past = past_end(lexer->at, end)))
            break;
    }
    add(lexer, LEXEME_SIGN, value_string(end));
    lexer->at = past;
}

static void skip_comment(Lexer *lexer)
{
    const char *at = inside(lexer->at);
    while (!(lexer->at = past_end(at, "#}")))
        if (!*at++)
            context_fail(lexer->context, "a comment has no end");
}

static void read_raw(Lexer *lexer, const char *text)
{
    /* Jinja does not trim the newline after {% raw %}. */
    bool trimmed = text[-1] == '\n' && text[-2] == '}' && text[-4] != '-';
    const char *tag = lexer->at = text - trimmed;
    while ((tag = strstr(tag, "{%")) && !past_lone(tag, "endraw"))
        tag++;
    if (!tag)
        context_fail(lexer->context, "a raw block has no end");
    add_text(lexer, tag);
    lexer->at = past_lone(tag, "endraw");
}

/* Copies the source, converting line ends to "\n" and dropping the last one. */
static char *plain_copy(Context *context, const char *source)
{
    size_t length = strnlen(source, TEMPLATE_MOST_BYTES + 1), used = 0;
    if (length > TEMPLATE_MOST_BYTES)
        context_fail(context, "it is longer than %d kB", TEMPLATE_MOST_BYTES >> 10);
    for (const char *at = source; *at;)
        if (text_next(&at) < 0)
            context_fail(context, "it is not UTF-8");
    char *copy = context_alloc(context, length + 1, 1);
    for (const char *at = source; *at; at++)
        if (*at != '\r' || at[1] != '\n')
            copy[used++] = (char)(*at == '\r' ? '\n' : *at);
    if (used && copy[used - 1] == '\n')
        copy[used - 1] = '\0';
    return copy;
}

const Lexeme *lexer_read(Context *context, const char *source)
{
    const char *text = plain_copy(context, source), *raw;
    Lexer lexer = {context, .start = text, .at = text, .counted = text};
    while (*lexer.at) {
        const char *tag = lexer.at;
        while (*(tag = strchrnul(tag, '{')) && !(tag[1] && strchr("{%#", tag[1])))
            tag++;
        add_text(&lexer, tag);
        if (!*tag)
            break;
        if (tag[1] == '#')
            skip_comment(&lexer);
        else if ((raw = past_lone(tag, "raw")))
            read_raw(&lexer, raw);
        else
            read_tag(&lexer);
    }
    add(&lexer, LEXEME_END, UNDEFINED);
    return lexer.lexemes;
}
