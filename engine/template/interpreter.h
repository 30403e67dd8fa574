/* Walks a template's tree. */
#ifndef STOKER_TEMPLATE_INTERPRETER_H
#define STOKER_TEMPLATE_INTERPRETER_H

#include "engine/template/syntax.h"

/* The template has one, and so has each turn of a loop, call of a macro, and captured body. */
typedef struct Scope {
    Value names; /* a dict */
    struct Scope *outer;
} Scope;

typedef struct Interpreter {
    Work work;
    Scope *scope;
    Writer *out;
    Writer page; /* the output itself, as against a macro's or a captured body's */
    TextSpan *generated;
    size_t generated_count;
} Interpreter;

/* Runs the template's body, in a new scope within the interpreter's. */
void interpreter_run(Interpreter *interpreter, const Node *body);

#endif
