/* Walks a template's tree. */
#ifndef STOKER_TEMPLATE_INTERPRETER_H
#define STOKER_TEMPLATE_INTERPRETER_H

#include "engine/template/syntax.h"

/*
 * A scope of variables. The template has one, as does each loop iteration, macro call and captured
 * body.
 */
typedef struct Scope {
    Value names; /* a dict */
    struct Scope *outer;
} Scope;

typedef struct Interpreter {
    Context context;
    Scope *scope;
    Writer *out;
    Writer page; /* the template's output, as opposed to a macro's or a capture's */
    TextSpan *generated;
    size_t generated_count;
} Interpreter;

/* Runs the template's body, in a new scope within the interpreter's. */
void interpreter_run(Interpreter *interpreter, const Node *body);

#endif
