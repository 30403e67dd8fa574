/* From a template's source to tokens, and from those to a tree. */
#ifndef STOKER_TEMPLATE_SYNTAX_H
#define STOKER_TEMPLATE_SYNTAX_H

#include "engine/template/value.h"

typedef enum LexemeKind {
    LEXEME_END,
    LEXEME_TEXT,    /* text between tags, without the white space that they strip */
    LEXEME_LITERAL, /* a string or a number */
    LEXEME_NAME,
    LEXEME_SIGN, /* an operator, a bracket, or a tag's "{{", "}}", "{%" or "%}" */
} LexemeKind;

typedef struct Lexeme {
    LexemeKind kind;
    size_t line;
    Value value; /* a name or a sign is a string with a NUL after it */
} Lexeme;

/*
 * Returns the lexemes, ending with LEXEME_END. They are in the context's arena, and do not point
 * into `source`.
 */
const Lexeme *lexer_read(Context *context, const char *source);

/* The comments give each kind's parts. One that is left out is NULL. */
typedef enum NodeKind {
    NODE_CONSTANT,
    NODE_NAME,
    NODE_LIST,      /* items... */
    NODE_TUPLE,     /* items... */
    NODE_DICT,      /* key, value, ... */
    NODE_ATTRIBUTE, /* owner */
    NODE_ITEM,      /* owner, key */
    NODE_SLICE,     /* owner, start, stop, step */
    NODE_CALL,      /* function, arguments... */
    NODE_FILTER,    /* subject, arguments... */
    NODE_TEST,      /* subject, arguments... */
    NODE_KEYWORD,   /* a parameter's default, an argument's value, or, with no name, a **dict */
    NODE_NOT,       /* operand */
    NODE_SIGN,      /* operand */
    NODE_BINARY,    /* left, right */
    NODE_AND,       /* left, right */
    NODE_OR,        /* left, right */
    NODE_COMPARE,   /* left, then a NODE_KEYWORD for each operator with its right side */
    NODE_CHOICE,    /* condition, then, otherwise */
    NODE_CAPTURE,   /* body: its output, as a string */

    NODE_BODY,       /* statements..., among which an expression is printed */
    NODE_IF,         /* condition, body, ...; an `else` has no condition */
    NODE_FOR,        /* target, items, condition, body, else */
    NODE_SET,        /* target, value */
    NODE_MACRO,      /* a NODE_CAPTURE, then a NODE_KEYWORD for each parameter */
    NODE_GENERATION, /* body */
    NODE_BREAK,
    NODE_CONTINUE,
} NodeKind;

typedef struct Node {
    NodeKind kind;
    size_t line;
    Value value; /* a constant, or else the name or the operator */
    struct Node **parts;
    size_t count;
} Node;

typedef struct Parser {
    Context *context;
    const Lexeme *next;
    bool in_loop;
} Parser;

/* Whether the next lexeme is one of the names or signs in "a b c". */
bool parser_sees(const Parser *parser, const char *words);
/* Like parser_sees, but also consumes the lexeme if it matches. */
bool parser_takes(Parser *parser, const char *words);
void parser_expect(Parser *parser, const char *word);
Value parser_name(Parser *parser);
/* Makes a node. `first` becomes its first part, unless it is NULL. */
Node *parser_node(Parser *parser, NodeKind kind, Value value, Node *first);
/* Appends `part` to `node`, and returns `node`. */
Node *parser_add(Parser *parser, Node *node, Node *part);

Node *parse_expression(Parser *parser);
/* One expression, or a tuple of them without brackets. With `plain`, an `if` ends it. */
Node *parse_expressions(Parser *parser, bool plain);
/* Parses one filter, starting at its name. */
Node *parse_filter(Parser *parser, Node *subject);
Node *parse_template(Context *context, const char *source);

#endif
