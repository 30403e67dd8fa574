#include "engine/script/printed/tokens.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "engine/base/memory.h"
#include "engine/run/read/transcript.h"

#define DIGITS "0123456789"
enum { LONGEST_NUMBER = 40, LONGEST_BRACKET = 16 };

/* Returns the ASCII character that a Unicode sign stands for, or 0 for a letter, which stays as it
 * is. */
static char ascii_form(int32_t character)
{
    static const struct {
        int32_t character;
        char form;
    } forms[] = {{0x2212, '-'},  {0x2502, '|'}, {0x2503, '|'}, {0x2551, '|'},
                 {0x2019, '\''}, {0x3001, ','}, {0x3010, '['}, {0x3011, ']'}};
    enum { FULL_WIDTH_FIRST = 0xFF01, FULL_WIDTH_LAST = 0xFF5E };
    if (character >= FULL_WIDTH_FIRST && character <= FULL_WIDTH_LAST)
        return (char)(character - FULL_WIDTH_FIRST + '!');
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].character == character)
            return forms[i].form;
    utf8proc_category_t category =
        character < 0 ? UTF8PROC_CATEGORY_CN : utf8proc_category(character);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_MC)
        return '\0';
    return category == UTF8PROC_CATEGORY_ZS ? ' ' : '*';
}

/* Rewrites the text so that only letters are outside ASCII, and tabs are the only control codes. */
static void simplify(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        const char *start = at;
        char form = *at;
        if ((unsigned char)form < 0x80)
            at++;
        else
            form = ascii_form(text_next(&at));
        if (form)
            *out++ = (char)(iscntrl((unsigned char)form) && form != '\t' ? ' ' : form);
        while (!form && start < at)
            *out++ = *start++;
    }
    *out = '\0';
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool is_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool is_foreign(char letter)
{
    return (unsigned char)letter >= 0x80;
}

/* Reads digits with any groups, decimals and exponent, and returns their end. */
static const char *read_decimal(const char *text, Token *token)
{
    const char *digits = text + (*text == '-' || *text == '+'),
               *at = digits + strspn(digits, DIGITS);
    bool may_group = at > digits && at - digits <= 3 && *digits != '0', grouped = false;
    for (; may_group && *at == ',' && strspn(at + 1, DIGITS) == 3; at += 4)
        grouped = true;
    const char *whole_end = at;
    size_t decimals = *at == '.' ? strspn(at + 1, DIGITS) : 0;
    /* NumPy writes [11.] for a float with no decimals. */
    at += decimals || text_starts_with(at, ".]") || text_starts_with(at, ".)") ? 1 + decimals : 0;
    double exponent = 0;
    if ((*at == 'e' || *at == 'E') && is_digit(at[1 + (at[1] == '-' || at[1] == '+')])) {
        char *end;
        exponent = (double)strtol(at + 1, &end, 10);
        at = end;
    }
    char plain[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (const char *letter = text; letter < at && length < LONGEST_NUMBER; letter++)
        if (*letter != ',')
            plain[length++] = *letter;
    plain[length] = '\0';
    token->kind = length < LONGEST_NUMBER ? TOKEN_NUMBER : TOKEN_OTHER;
    token->value = strtod(plain, NULL);
    token->is_whole = at == whole_end;
    token->is_grouped = grouped && token->is_whole;
    token->rounding = token->is_whole ? 0 : 0.5 * pow(10, exponent - (double)decimals);
    return at;
}

/* Reads the "/10" or " of 10" after a number, if it is there. */
static const char *read_total(const char *at, Token *token)
{
    const char *next = at + strspn(at, " ");
    size_t link = *next == '/' ? 1 : text_starts_with(next, "of ") && token->is_whole ? 2 : 0;
    next += link + strspn(next + link, " ");
    if (!link || !is_digit(*next))
        return at;
    Token total = {0};
    const char *end = read_decimal(next, &total);
    token->total = total.is_whole ? total.value : 0;
    return end;
}

/* Whether the text continues like a time, a date or a version. */
static bool goes_on(const char *at)
{
    return is_letter(*at) || (*at && strchr(":.-/", *at) && is_letter(at[1]) &&
                              (is_digit(at[1]) || *at == '/' || *at == '.'));
}

static const char *read_number(const char *text, Token *token)
{
    const char *at = read_total(read_decimal(text, token), token);
    if (text_starts_with(at, "%|") || text_starts_with(at, "% ***")) {
        token->kind = TOKEN_BAR;
        const char *end = at[1] == '|' ? strchrnul(at + 2, '|') : at + 1 + strspn(at + 2, "*");
        return end + (*end != '\0');
    }
    if (*at == '%') {
        token->is_whole = false;
        return at + 1;
    }
    at += text_starts_with(at, "dB") ? 2 : 0;
    for (; goes_on(at); at++)
        token->kind = TOKEN_OTHER;
    return at;
}

/* The length of a "nan" or "inf" that stands alone, with its sign; or 0. */
static size_t nonfinite_length(const char *text)
{
    size_t sign = *text == '-' || *text == '+';
    if (strncasecmp(text + sign, "nan", 3) != 0 && strncasecmp(text + sign, "inf", 3) != 0)
        return 0;
    size_t length = sign + (strncasecmp(text + sign, "infinity", 8) == 0 ? 8 : 3);
    return is_letter(text[length]) ? 0 : length;
}

static size_t wrapper_length(const char *text)
{
    static const char *const wrappers[] = {"tensor(", "np.float32(", "np.float64(",
                                           "Array(",  "array(",      "tf.Tensor("};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (*text == *wrappers[i] && text_starts_with(text, wrappers[i]))
            return strlen(wrappers[i]);
    return 0;
}

/* The length of brackets that belong to the word before them, as in "D(G(z))", "Epoch(val)" and
 * "accuracy (%):"; or 0. */
static size_t bracket_length(const char *text)
{
    size_t space = *text == ' ', at = space;
    if (text[at] != '(' || is_digit(text[at + 1]))
        return 0;
    for (int depth = 0; at < LONGEST_BRACKET; at++) {
        depth += (text[at] == '(') - (text[at] == ')');
        if (!depth)
            return !space || text[at + 1] == ':' || text[at + 1] == '=' ? at + 1 : 0;
        if (!is_letter(text[at]) && (!text[at] || !strchr("()%", text[at])))
            break;
    }
    return 0;
}

static const char *word_end(const char *start)
{
    const char *at = start;
    if (is_foreign(*at)) {
        while (is_foreign(*at))
            at++;
        return at;
    }
    while (isalpha((unsigned char)*at))
        at++;
    /* "Epoch3" is a counter and its number. */
    if (is_digit(*at) && words_kinds(start, (size_t)(at - start)) & WORD_COUNTER)
        return at;
    for (;; at++) {
        bool joins = *at && strchr("/-@.", *at) && (is_letter(at[1]) || text_starts_with(at, "@."));
        bool is_range = *at == ':' && at - start > 2 && text_starts_with(at - 2, ".5") &&
                        (text_starts_with(at, ":.95") || text_starts_with(at, ":0.95"));
        if (!is_letter(*at) && !joins && !is_range)
            return at;
    }
}

/* Copies a word in lower case. Each run of signs other than "/@." becomes an underscore, and an
 * underscore is also put before `split`. */
static void copy_word(char *out, const char *start, const char *end, const char *split)
{
    bool parted = false;
    for (const char *at = start; at < end; at++) {
        bool stays = is_letter(*at) || is_foreign(*at) || strchr("/@.", *at);
        if (stays && (parted || at == split))
            *out++ = '_';
        if (stays)
            *out++ = (char)(is_foreign(*at) ? *at : tolower((unsigned char)*at));
        parted = !stays;
    }
    *out = '\0';
}

/* Where the second word of a name such as "valLoss" begins; or NULL. */
static const char *after_joined_role(const char *start, const char *end)
{
    const char *at = start + 1;
    while (at < end && islower((unsigned char)*at))
        at++;
    bool is_joined = at < end && isupper((unsigned char)*at) &&
                     words_kinds(start, (size_t)(at - start)) & WORD_HELD_OUT;
    return is_joined ? at : NULL;
}

static const char *read_word(const char *start, Token *token, char *text)
{
    const char *end = word_end(start);
    /* The bracket of "Test (EMA):" is a label for the whole line. */
    if (*end != ' ' || !(words_kinds(start, (size_t)(end - start)) & WORD_ROLE))
        end += bracket_length(end);
    copy_word(text, start, end, after_joined_role(start, end));
    const char *dot = strrchr(text, '.');
    /* "decode.loss_ce" is a name, and "loss.png" is a file. */
    bool is_path = dot && !strchr(text, '@') && !(words_meaning(dot + 1).any & WORD_METRIC);
    token->kind = is_path || strlen(text) > LONGEST_NAME ? TOKEN_OTHER : TOKEN_WORD;
    if (token->kind == TOKEN_WORD)
        token->meaning = words_meaning(text);
    if (text_starts_with(end, "'s") && !is_letter(end[2]))
        return end + 2;
    bool is_short = token->meaning.whole & WORD_ABBREVIATION && *end == '.' && end[1] != '.';
    return end + is_short;
}

/* Reads the token at `at`, writes any text of it to `text`, and returns its end. */
static const char *read_token(const char *at, Token *token, char *text)
{
    const char *digits = at + (*at == '-' || *at == '+');
    size_t nonfinite = nonfinite_length(at);
    *text = '\0';
    if (nonfinite) {
        token->kind = TOKEN_NUMBER;
        token->value = strtod(at, NULL);
        return at + nonfinite + (at[nonfinite] == '%');
    }
    if (is_digit(digits[*digits == '.'])) {
        const char *end = read_number(at, token);
        *(char *)mempcpy(text, at, (size_t)(end - at)) = '\0';
        return end;
    }
    if (is_letter(*at) || is_foreign(*at))
        return read_word(at, token, text);
    token->kind = TOKEN_MARK;
    token->mark = *at;
    /* A rule, or the drawing of a bar, is one mark. */
    while (at[1] == *at && strchr("*-=.#>", *at))
        at++;
    return at + 1;
}

/* Steps past spaces, which it counts, and past what means nothing. */
static const char *skip_gap(const char *at, int *gap)
{
    for (;; at++) {
        at += wrapper_length(at);
        if (*at == ' ' || *at == '\t')
            *gap += *at == ' ' ? 1 : 2;
        else if (*at != '\'' && *at != '"' && !(*at == '#' && is_digit(at[1])))
            return at;
    }
}

void tokens_split(Tokens *tokens, const char *line)
{
    char plain[LINE_BYTES], *text = tokens->texts;
    transcript_strip(plain, sizeof plain, line);
    simplify(plain);
    tokens->indent = strspn(plain, " \t|");
    tokens->opening = plain[strspn(plain, " \t")];
    tokens->count = 0;
    tokens->shape = tokens->opening == '{';
    tokens->has_numbers = false;
    bool after_bar = false;
    for (const char *at = plain; tokens->count < MOST_TOKENS; tokens->count++) {
        Token *token = &tokens->items[tokens->count];
        *token = (Token){.text = text};
        if (!*(at = skip_gap(at, &token->gap)))
            break;
        at = read_token(at, token, text);
        if (tokens->count && token[-1].meaning.whole & WORD_STATISTIC && token->gap == 1 &&
            text_among(text, "val|dev") && (*at == ':' || *at == '='))
            token->meaning = (Meaning){0};
        for (; *text; text++)
            if (token->kind == TOKEN_WORD)
                tokens->shape = tokens->shape * 31 + (unsigned char)*text;
        text++;
        after_bar |= token->kind == TOKEN_BAR;
        tokens->has_numbers |= token->kind == TOKEN_NUMBER && !after_bar;
    }
    for (size_t i = 0; i < COUNT_OF(tokens->items) - MOST_TOKENS; i++)
        tokens->items[tokens->count + i] = (Token){.text = ""};
}
