/* What a template can do with values: operators, filters, tests, methods and functions. */
#ifndef STOKER_TEMPLATE_BUILTINS_H
#define STOKER_TEMPLATE_BUILTINS_H

#include "engine/template/print.h"

enum { MOST_PARAMETERS = 4 };

typedef struct Arguments {
    Value positional; /* the positional arguments, as a list */
    Value named;      /* the keyword arguments, as a dict */
} Arguments;

typedef struct Call {
    Context *context;
    const char *name;
    int variant;
    Value self;                /* a filter's or a test's subject, or a method's owner */
    Value at[MOST_PARAMETERS]; /* by parameter; undefined if it was not given */
    Arguments arguments;
} Call;

typedef struct Builtin {
    const char *name;
    const char *parameters; /* as "a b c"; NULL for one that reads Call.arguments itself */
    size_t required;
    Value (*run)(const Call *call);
    int variant; /* distinguishes builtins that share a function */
} Builtin;

/* Each ends with an empty row. */
extern const Builtin template_filters[], template_tests[], template_functions[], string_methods[],
    dict_methods[];

/* Returns the builtin called `name`, or NULL. */
const Builtin *builtin_find(const Builtin *table, Value name);
Value builtin_call(Context *context, const Builtin *builtin, Value self, Arguments arguments);
/* Applies the filter or test called `name`. */
Value builtin_apply(Context *context, const Builtin *table, Value name, Value self,
                    Arguments arguments);

/* + - * / // % ** ~ */
Value operator_binary(Context *context, const char *sign, Value a, Value b);
/* == != < <= > >= in, and "not" for `not in` */
bool operator_compare(Context *context, const char *sign, Value a, Value b);
/* owner.name and owner[key]: each tries the other if it finds nothing. */
Value operator_attribute(Context *context, Value owner, Value name);
Value operator_item(Context *context, Value owner, Value key);
/* A bound that is left out is None. */
Value operator_slice(Context *context, Value owner, Value start, Value stop, Value step);

/* What the filters share with the methods. */
typedef enum Casing {
    CASING_LOWER,
    CASING_UPPER,
    CASING_CAPITAL,
    CASING_TITLE,
    CASING_WORDS
} Casing;
Value string_recase(Context *context, Value string, Casing casing);
Value string_replace(Context *context, Value string, Value old, Value new, Value most);
Value string_lines(Context *context, Value string);

#endif
