/* Expressions, by recursive descent, with Jinja's precedence. */
#include "engine/template/syntax.h"

bool parser_sees(const Parser *parser, const char *words)
{
    const Lexeme *next = parser->next;
    for (size_t length; next->kind >= LEXEME_NAME && *words; words += length + !!words[length]) {
        length = strcspn(words, " ");
        if (length == next->value.length && memcmp(words, next->value.text, length) == 0)
            return true;
    }
    return false;
}

bool parser_takes(Parser *parser, const char *words)
{
    bool seen = parser_sees(parser, words);
    parser->next += seen;
    return seen;
}

static _Noreturn void refuse(Parser *parser, const char *wanted)
{
    const Lexeme *next = parser->next;
    parser->context->line = next->line;
    context_fail(parser->context, "%s is expected before %s", wanted,
                 next->kind >= LEXEME_NAME
                     ? text_label("\"%s\"", value_excerpt(next->value).text).text
                 : next->kind ? "this value"
                              : "the end");
}

void parser_expect(Parser *parser, const char *word)
{
    if (!parser_takes(parser, word))
        refuse(parser, text_label("\"%s\"", word).text);
}

Value parser_name(Parser *parser)
{
    if (parser->next->kind != LEXEME_NAME)
        refuse(parser, "a name");
    return parser->next++->value;
}

Node *parser_add(Parser *parser, Node *node, Node *part)
{
    node->parts = context_grow(parser->context, (void *)node->parts, node->count, sizeof(Node *));
    node->parts[node->count++] = part;
    return node;
}

Node *parser_node(Parser *parser, NodeKind kind, Value value, Node *first)
{
    Node *node = context_alloc(parser->context, 1, sizeof *node);
    parser->context->line = parser->next->line;
    *node = (Node){kind, parser->next->line, .value = value};
    return first ? parser_add(parser, node, first) : node;
}

/*
 * Call before each item of a list. Returns false at the closing bracket. A trailing comma is
 * allowed.
 */
static bool has_more(Parser *parser, bool is_first, const char *close)
{
    if (!is_first && !parser_sees(parser, close))
        parser_expect(parser, ",");
    return !parser_takes(parser, close);
}

static Node *parse_literal(Parser *parser)
{
    Value value = parser->next++->value;
    Writer joined = {.context = parser->context};
    if (value.type == VALUE_STRING) {
        writer_add(&joined, value);
        while (parser->next->kind == LEXEME_LITERAL && parser->next->value.type == VALUE_STRING)
            writer_add(&joined, parser->next++->value);
        value = writer_string(&joined);
    }
    return parser_node(parser, NODE_CONSTANT, value, NULL);
}

static Node *parse_primary(Parser *parser)
{
    if (parser->next->kind == LEXEME_LITERAL)
        return parse_literal(parser);
    bool truth = parser_sees(parser, "true True");
    if (parser_takes(parser, "true True false False"))
        return parser_node(parser, NODE_CONSTANT, value_boolean(truth), NULL);
    if (parser_takes(parser, "none None"))
        return parser_node(parser, NODE_CONSTANT, (Value){.type = VALUE_NONE}, NULL);
    if (parser->next->kind == LEXEME_NAME)
        return parser_node(parser, NODE_NAME, parser_name(parser), NULL);
    if (parser_takes(parser, "(")) {
        Node *inner = parser_sees(parser, ")") ? parser_node(parser, NODE_TUPLE, UNDEFINED, NULL)
                                               : parse_expressions(parser, false);
        parser_expect(parser, ")");
        return inner;
    }
    bool is_dict = parser_sees(parser, "{");
    if (!parser_takes(parser, "[ {"))
        refuse(parser, "a value");
    Node *node = parser_node(parser, is_dict ? NODE_DICT : NODE_LIST, UNDEFINED, NULL);
    while (has_more(parser, !node->count, is_dict ? "}" : "]")) {
        parser_add(parser, node, parse_expression(parser));
        if (is_dict) {
            parser_expect(parser, ":");
            parser_add(parser, node, parse_expression(parser));
        }
    }
    return node;
}

/* Parses a call's arguments, after the opening bracket. */
static Node *parse_arguments(Parser *parser, Node *call)
{
    for (bool first = true, named = false; has_more(parser, first, ")"); first = false) {
        const Lexeme *next = parser->next;
        if (next->kind == LEXEME_NAME && next[1].kind == LEXEME_SIGN &&
            value_spells(next[1].value, "=")) {
            parser->next += 2;
            named = true;
            parser_add(parser, call,
                       parser_node(parser, NODE_KEYWORD, next->value, parse_expression(parser)));
        } else if (parser_takes(parser, "**")) {
            named = true;
            parser_add(parser, call,
                       parser_node(parser, NODE_KEYWORD, UNDEFINED, parse_expression(parser)));
        } else if (named) {
            refuse(parser, "an argument's name");
        } else {
            parser_add(parser, call, parse_expression(parser));
        }
    }
    return call;
}

/* Parses an index or a slice, after the opening bracket. */
static Node *parse_subscript(Parser *parser, Node *owner)
{
    Node *node = parser_node(parser, NODE_ITEM, UNDEFINED, owner);
    parser_add(parser, node, parser_sees(parser, ":") ? NULL : parse_expression(parser));
    if (parser_sees(parser, ":"))
        node->kind = NODE_SLICE;
    while (node->kind == NODE_SLICE && node->count < 4)
        parser_add(parser, node,
                   parser_takes(parser, ":") && !parser_sees(parser, ": ]")
                       ? parse_expression(parser)
                       : NULL);
    parser_expect(parser, "]");
    return node;
}

static Node *parse_postfix(Parser *parser, Node *node)
{
    for (;;) {
        if (parser_takes(parser, "["))
            node = parse_subscript(parser, node);
        else if (parser_takes(parser, "("))
            node = parse_arguments(parser, parser_node(parser, NODE_CALL, UNDEFINED, node));
        else if (!parser_takes(parser, "."))
            return node;
        else if (parser->next->value.type == VALUE_INTEGER)
            node = parser_add(parser, parser_node(parser, NODE_ITEM, UNDEFINED, node),
                              parse_literal(parser));
        else
            node = parser_node(parser, NODE_ATTRIBUTE, parser_name(parser), node);
    }
}

Node *parse_filter(Parser *parser, Node *subject)
{
    Node *node = parser_node(parser, NODE_FILTER, parser_name(parser), subject);
    return parser_takes(parser, "(") ? parse_arguments(parser, node) : node;
}

/* Parses a test, after the `is`. A single argument needs no brackets. */
static Node *parse_test(Parser *parser, Node *subject)
{
    bool negated = parser_takes(parser, "not");
    Node *node = parser_node(parser, NODE_TEST, parser_name(parser), subject);
    LexemeKind next = parser->next->kind;
    if (parser_takes(parser, "("))
        parse_arguments(parser, node);
    else if (next == LEXEME_LITERAL || parser_sees(parser, "[ {") ||
             (next == LEXEME_NAME && !parser_sees(parser, "else or and")))
        parser_add(parser, node, parse_postfix(parser, parse_primary(parser)));
    return negated ? parser_node(parser, NODE_NOT, UNDEFINED, node) : node;
}

static Node *parse_unary(Parser *parser, bool with_filters)
{
    Value sign = parser->next->value;
    context_enter(parser->context);
    Node *node =
        parse_postfix(parser, parser_takes(parser, "- +")
                                  ? parser_node(parser, NODE_SIGN, sign, parse_unary(parser, false))
                                  : parse_primary(parser));
    while (with_filters && parser_sees(parser, "| is"))
        node = (parser->next++->kind == LEXEME_SIGN ? parse_filter : parse_test)(parser, node);
    context_leave(parser->context);
    return node;
}

/* From the lowest precedence to the highest. All are left-associative. */
static const struct {
    const char *operators;
    NodeKind kind;
} levels[] = {{"or", NODE_OR},           {"and", NODE_AND},
              {"not", NODE_NOT},         {"== != < <= > >= in not", NODE_COMPARE},
              {"+ -", NODE_BINARY},      {"~", NODE_BINARY},
              {"* / // %", NODE_BINARY}, {"**", NODE_BINARY}};

static Node *parse_level(Parser *parser, size_t level)
{
    if (level == COUNT_OF(levels))
        return parse_unary(parser, true);
    NodeKind kind = levels[level].kind;
    if (kind == NODE_NOT && parser_takes(parser, "not")) {
        context_enter(parser->context);
        Node *operand = parse_level(parser, level);
        context_leave(parser->context);
        return parser_node(parser, kind, UNDEFINED, operand);
    }
    Node *node = parse_level(parser, level + 1);
    for (bool first = true; kind != NODE_NOT && parser_sees(parser, levels[level].operators);
         first = false) {
        Value sign = parser->next++->value;
        if (value_spells(sign, "not"))
            parser_expect(parser, "in");
        if (first || kind != NODE_COMPARE)
            node = parser_node(parser, kind, sign, node);
        Node *right = parse_level(parser, level + 1);
        parser_add(parser, node,
                   kind == NODE_COMPARE ? parser_node(parser, NODE_KEYWORD, sign, right) : right);
    }
    return node;
}

Node *parse_expression(Parser *parser)
{
    context_enter(parser->context);
    Node *node = parse_level(parser, 0);
    while (parser_takes(parser, "if")) {
        node = parser_add(
            parser, parser_node(parser, NODE_CHOICE, UNDEFINED, parse_level(parser, 0)), node);
        parser_add(parser, node, parser_takes(parser, "else") ? parse_expression(parser) : NULL);
    }
    context_leave(parser->context);
    return node;
}

Node *parse_expressions(Parser *parser, bool plain)
{
    Node *node = plain ? parse_level(parser, 0) : parse_expression(parser);
    if (parser_sees(parser, ","))
        node = parser_node(parser, NODE_TUPLE, UNDEFINED, node);
    while (parser_takes(parser, ",") && !parser_sees(parser, ") }} %}"))
        parser_add(parser, node, plain ? parse_level(parser, 0) : parse_expression(parser));
    return node;
}
