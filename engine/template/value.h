/*
 * A template's values, which behave as Python's do, and the limits on creating them.
 *
 * Values are immutable, except namespaces, and live in one arena. Nothing is freed singly, so a
 * failure can longjmp straight out of the parser or the interpreter.
 */
#ifndef STOKER_TEMPLATE_VALUE_H
#define STOKER_TEMPLATE_VALUE_H

#include <setjmp.h>

#include "engine/base/text.h"
#include "engine/template/template.h"

/* The arena and limits of one parse or render. */
typedef struct Context {
    Arena *arena;
    size_t bytes, steps, depth; /* used so far */
    size_t line;                /* of the template, for a message */
    int64_t now;
    bool raised;
    Error *error;
    jmp_buf escape;
} Context;

/* Runs task(argument). Returns false if the task calls context_fail. */
bool context_try(Context *context, void (*task)(void *argument), void *argument);
_Noreturn void context_fail(Context *context, const char *format, ...) PRINTF_LIKE(2, 3);
/* Allocates zeroed memory in the arena. */
void *context_alloc(Context *context, size_t count, size_t size);
/*
 * Returns `items` with room for one more item. `items` has `count` items, and must have been
 * allocated only by this function.
 */
void *context_grow(Context *context, void *items, size_t count, size_t size);
void context_spend(Context *context, size_t steps);
/* Call context_enter and context_leave around each level of recursion. */
void context_enter(Context *context);

static inline void context_leave(Context *context)
{
    context->depth--;
}

typedef enum ValueType {
    VALUE_UNDEFINED, /* `text` is the name that was sought, if any */
    VALUE_NONE,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_VIEW,      /* a range, or a dict's keys, values or items */
    VALUE_DICT,      /* `items` has a key and a value for each of `length` */
    VALUE_GENERATOR, /* `inner` is a list, until it has been consumed */
    VALUE_NAMESPACE, /* `inner` is a dict */
    VALUE_LOOP,      /* `inner` is a list, and `length` the index in it */
    VALUE_MACRO,
    VALUE_FUNCTION, /* for a method, `inner` is its owner */
} ValueType;

/* The number, from 1, of the message that a byte of a string came from; 0 if it came from none. */
typedef uint16_t Origin;

typedef struct Value Value;
struct Value {
    ValueType type;
    size_t length;
    union {
        int64_t integer; /* also a boolean's value */
        double real;
        const char *text; /* UTF-8, with no NUL after it */
        Value *items, *inner;
        const struct Node *macro;
    };
    union {
        const Origin *origins; /* [length], or NULL for all 0 */
        struct Scope *scope;   /* the scope that a macro was defined in */
        const struct Builtin *builtin;
    };
    bool is_markup; /* a string from the filter `safe`, which escapes what is added to it */
};

#define UNDEFINED ((Value){.type = VALUE_UNDEFINED})

static inline Value value_boolean(bool truth)
{
    return (Value){VALUE_BOOLEAN, .integer = truth};
}

static inline Value value_integer(int64_t integer)
{
    return (Value){VALUE_INTEGER, .integer = integer};
}

/* Borrows the text. */
static inline Value value_string(const char *text)
{
    return (Value){VALUE_STRING, strlen(text), .text = text};
}

static inline bool value_is_whole(Value value)
{
    return value.type == VALUE_BOOLEAN || value.type == VALUE_INTEGER;
}

static inline bool value_is_number(Value value)
{
    return value_is_whole(value) || value.type == VALUE_REAL;
}

static inline double value_number(Value value)
{
    return value.type == VALUE_REAL ? value.real : (double)value.integer;
}

static inline bool value_has_items(Value value)
{
    return value.type >= VALUE_LIST && value.type <= VALUE_VIEW;
}

/* Whether an argument is there, and is not None. */
static inline bool value_is_given(Value value)
{
    return value.type > VALUE_NONE;
}

static inline bool value_spells(Value value, const char *word)
{
    return value.type == VALUE_STRING && value.length == strlen(word) &&
           memcmp(value.text, word, value.length) == 0;
}

/* The start of a string, or of an undefined value's name, to quote in a message. */
Label value_excerpt(Value value);
/* Fails: `use` cannot take a value of this type. */
_Noreturn void value_refuse(Context *context, Value value, const char *use);
/* These fail for any other type. */
int64_t value_need_integer(Context *context, Value value, const char *use);
Value value_need_string(Context *context, Value value, const char *use);

Value *value_box(Context *context, Value value);
Value value_pair(Context *context, Value first, Value second);
Value value_from_json(Context *context, const json_t *json, Origin origin);
bool value_is_true(Value value);
bool value_equal(Context *context, Value a, Value b);
/* Compares two values, and returns a negative number, zero or a positive number. */
int value_order(Context *context, Value a, Value b);
/* The items that a loop over `value` would visit, as a list. */
Value value_items(Context *context, Value value);

/* These two change a list or dict, so they are only for one that is still being built. */
void list_add(Context *context, Value *list, Value item);
void dict_set(Context *context, Value *dict, Value key, Value value);
/* Returns the value for `key`, or NULL. */
Value *dict_find(Context *context, Value dict, Value key);
/* A list of (key, value) tuples. */
Value dict_pairs(Context *context, Value dict);
/* A stable sort of tuples by their first members. Returns a new list. */
Value pairs_sort(Context *context, Value pairs, bool reverse);

/* A string builder. Start from {.context = context}. */
typedef struct Writer {
    Context *context;
    char *text;
    Origin *origins;
    size_t length, capacity;
} Writer;

void writer_add(Writer *writer, Value string);
void writer_put(Writer *writer, const char *text);
void writer_character(Writer *writer, int32_t character, Origin origin);
Value writer_string(const Writer *writer);

/* Bytes `start` to `end` of a string. */
Value string_part(Value string, size_t start, size_t end);
/* Decodes the character at byte *at, and steps past it. */
int32_t string_next(Value string, size_t *at);
/* The byte offset of the first `part` at or after `from`, or SIZE_MAX. */
size_t string_find(Context *context, Value string, Value part, size_t from);
/* The length in characters. */
size_t string_length(Context *context, Value string);

static inline Origin string_origin(Value string, size_t at)
{
    return string.origins ? string.origins[at] : 0;
}

typedef enum Side { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 } Side;
/* Strips `characters` from the string's ends, or white space if `characters` is not given. */
Value string_strip(Context *context, Value string, Value characters, Side side);
bool character_is_space(int32_t character);

#endif
