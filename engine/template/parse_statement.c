/* Tags, and the bodies between them. */
#include "engine/template/syntax.h"

static Node *parse_body(Parser *parser, const char *ends);

/*
 * Parses the rest of a tag, its body, and its end tag's name. A `break` cannot leave such a body.
 */
static Node *parse_closed(Parser *parser, NodeKind kind, const char *end)
{
    bool in_loop = parser->in_loop;
    parser->in_loop = false;
    parser_expect(parser, "%}");
    Node *node = parser_node(parser, kind, UNDEFINED, parse_body(parser, end));
    parser_expect(parser, end);
    parser->in_loop = in_loop;
    return node;
}

static Node *parse_if(Parser *parser)
{
    Node *node = parser_node(parser, NODE_IF, UNDEFINED, NULL);
    for (bool last = false;;) {
        parser_add(parser, node, last ? NULL : parse_expressions(parser, true));
        parser_expect(parser, "%}");
        parser_add(parser, node, parse_body(parser, last ? "endif" : "endif elif else"));
        if (parser_takes(parser, "endif"))
            return node;
        last = value_spells(parser_name(parser), "else");
    }
}

/* A name, or a tuple of targets. */
static Node *parse_target(Parser *parser)
{
    Node *tuple = parser_node(parser, NODE_TUPLE, UNDEFINED, NULL);
    context_enter(parser->context);
    do {
        bool nested = parser_takes(parser, "(");
        parser_add(parser, tuple,
                   nested ? parse_target(parser)
                          : parser_node(parser, NODE_NAME, parser_name(parser), NULL));
        if (nested)
            parser_expect(parser, ")");
    } while (parser_takes(parser, ","));
    context_leave(parser->context);
    return tuple->count == 1 ? tuple->parts[0] : tuple;
}

static Node *parse_for(Parser *parser)
{
    Node *node = parser_node(parser, NODE_FOR, UNDEFINED, parse_target(parser));
    bool in_loop = parser->in_loop;
    parser_expect(parser, "in");
    parser_add(parser, node, parse_expressions(parser, true));
    parser_add(parser, node, parser_takes(parser, "if") ? parse_expression(parser) : NULL);
    parser_expect(parser, "%}");
    parser->in_loop = true;
    parser_add(parser, node, parse_body(parser, "endfor else"));
    parser->in_loop = in_loop;
    bool has_else = parser_takes(parser, "else");
    if (has_else)
        parser_expect(parser, "%}");
    parser_add(parser, node, has_else ? parse_body(parser, "endfor") : NULL);
    parser_expect(parser, "endfor");
    return node;
}

/* Parses the remaining filters in the tag, which apply to the output of the tag's body. */
static Node *parse_filtered(Parser *parser, bool has_filter, const char *end)
{
    Node *subject = parser_node(parser, NODE_CAPTURE, UNDEFINED, NULL), *node = subject;
    for (; has_filter; has_filter = parser_takes(parser, "|"))
        node = parse_filter(parser, node);
    *subject = *parse_closed(parser, NODE_CAPTURE, end);
    return node;
}

static Node *parse_set(Parser *parser)
{
    Node *target = parse_target(parser);
    if (target->kind == NODE_NAME && parser_takes(parser, "."))
        target = parser_node(parser, NODE_ATTRIBUTE, parser_name(parser), target);
    Node *node = parser_node(parser, NODE_SET, UNDEFINED, target);
    return parser_add(parser, node,
                      parser_takes(parser, "=")
                          ? parse_expressions(parser, false)
                          : parse_filtered(parser, parser_takes(parser, "|"), "endset"));
}

static Node *parse_macro(Parser *parser)
{
    Node *node =
        parser_add(parser, parser_node(parser, NODE_MACRO, parser_name(parser), NULL), NULL);
    parser_expect(parser, "(");
    while (!parser_takes(parser, ")")) {
        if (node->count > 1)
            parser_expect(parser, ",");
        Node *parameter = parser_node(parser, NODE_KEYWORD, parser_name(parser), NULL);
        parser_add(parser, parameter, parser_takes(parser, "=") ? parse_expression(parser) : NULL);
        parser_add(parser, node, parameter);
    }
    node->parts[0] = parse_closed(parser, NODE_CAPTURE, "endmacro");
    return node;
}

/* Parses from a tag's name to just before the "%}" that ends the statement. */
static Node *parse_statement(Parser *parser)
{
    parser->context->line = parser->next->line;
    if (parser_takes(parser, "if"))
        return parse_if(parser);
    if (parser_takes(parser, "for"))
        return parse_for(parser);
    if (parser_takes(parser, "set"))
        return parse_set(parser);
    if (parser_takes(parser, "macro"))
        return parse_macro(parser);
    if (parser_takes(parser, "filter"))
        return parse_filtered(parser, true, "endfilter");
    if (parser_takes(parser, "generation"))
        return parse_closed(parser, NODE_GENERATION, "endgeneration");
    NodeKind jump = parser_sees(parser, "break") ? NODE_BREAK : NODE_CONTINUE;
    if (parser->in_loop && parser_takes(parser, "break continue"))
        return parser_node(parser, jump, UNDEFINED, NULL);
    context_fail(parser->context, "the tag \"%s\" is out of place, or is not implemented",
                 value_excerpt(parser_name(parser)).text);
}

/* Stops at the name of one of the tags in `ends`, or, if that is "", at the template's end. */
static Node *parse_body(Parser *parser, const char *ends)
{
    Node *body = parser_node(parser, NODE_BODY, UNDEFINED, NULL);
    context_enter(parser->context);
    for (;;) {
        if (parser->next->kind == LEXEME_TEXT) {
            Value text = parser->next++->value;
            parser_add(parser, body, parser_node(parser, NODE_CONSTANT, text, NULL));
        } else if (parser_takes(parser, "{{")) {
            parser_add(parser, body, parse_expressions(parser, false));
            parser_expect(parser, "}}");
        } else if (parser_takes(parser, "{%") && !parser_sees(parser, ends)) {
            parser_add(parser, body, parse_statement(parser));
            parser_expect(parser, "%}");
        } else {
            break;
        }
    }
    context_leave(parser->context);
    parser->context->line = body->line;
    if (*ends && parser->next->kind == LEXEME_END)
        context_fail(parser->context, "this block has no %.*s", (int)strcspn(ends, " "), ends);
    return body;
}

Node *parse_template(Context *context, const char *source)
{
    return parse_body(&(Parser){context, .next = lexer_read(context, source)}, "");
}
