/* Splitting a printed line into words, numbers and marks. */
#ifndef STOKER_SCRIPT_PRINTED_TOKENS_H
#define STOKER_SCRIPT_PRINTED_TOKENS_H

#include "engine/script/printed/words.h"

enum { LINE_BYTES = 4096, MOST_TOKENS = 512, LONGEST_NAME = 48 };

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_MARK,
    TOKEN_BAR,  /* the drawing of a progress bar, such as "45%|####  |" */
    TOKEN_OTHER /* a path, date, time, version, or a number with a unit */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    char mark;        /* a mark's ASCII form, or '*'; 0 for other tokens */
    int gap;          /* spaces before it, with a tab as two */
    const char *text; /* a word in lower case, or a number as printed */
    Meaning meaning;  /* of a word */
    double value;
    double total;    /* the 10 of a fraction such as 3/10, or 0 */
    double rounding; /* half a unit of the last digit */
    bool is_whole;   /* printed with no decimals or percent sign */
    bool is_grouped; /* 1,234, which may also be two numbers or have a decimal comma */
} Token;

typedef struct Tokens {
    /* Several TOKEN_END tokens follow the last one, so a reader may look a few ahead. */
    Token items[MOST_TOKENS + 8];
    size_t count;
    size_t indent;    /* the column of the first token that is not a table's border */
    char opening;     /* the first character that is no space */
    bool has_numbers; /* there are numbers before any bar */
    uint64_t shape;   /* a hash of the words, and of whether the line is a dict */
    /* Each token may gain an underscore and a terminator. */
    char texts[LINE_BYTES + 2 * MOST_TOKENS];
} Tokens;

/* Quotes and wrappers such as "tensor(" are dropped. Only the start of a very long line is read. */
void tokens_split(Tokens *tokens, const char *line);

/* Whether the token is one of the marks in `marks`. */
static inline bool token_is(const Token *token, const char *marks)
{
    return token->mark && strchr(marks, token->mark);
}

#endif
