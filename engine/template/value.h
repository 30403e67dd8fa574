/* A template's values, which behave as Python's do, and the budget that making them draws on.
 *
 * Values never change, a namespace aside, and lie in one arena. Nothing is freed singly, so a
 * failure can leap straight out of the parser or the interpreter. */
#ifndef STOKER_TEMPLATE_VALUE_H
#define STOKER_TEMPLATE_VALUE_H

#include <setjmp.h>

#include "engine/base/text.h"
#include "engine/template/template.h"

/* One parsing or rendering. */
typedef struct Work {
    Arena *arena;
    size_t bytes, steps, depth; /* used so far */
    size_t line;                /* of the template, for a message */
    int64_t now;
    bool raised;
    Error *error;
    jmp_buf escape;
} Work;

/* False if `task` has called work_fail. */
bool work_try(Work *work, void (*task)(void *context), void *context);
_Noreturn void work_fail(Work *work, const char *format, ...) PRINTF_LIKE(2, 3);
/* Zeroed. */
void *work_alloc(Work *work, size_t count, size_t size);
/* An array of `count` items that only this has made, with room for one more. */
void *work_grow(Work *work, void *items, size_t count, size_t size);
void work_spend(Work *work, size_t steps);
/* Around each level of a recursion. */
void work_enter(Work *work);

static inline void work_leave(Work *work)
{
    work->depth--;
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
    VALUE_GENERATOR, /* `inner` is a list, until it has been gone through */
    VALUE_NAMESPACE, /* `inner` is a dict */
    VALUE_LOOP,      /* `inner` is a list, and `length` the place in it */
    VALUE_MACRO,
    VALUE_FUNCTION, /* for a method, `inner` is its owner */
} ValueType;

/* The message that a byte of a string came from, from 1; or 0. */
typedef uint16_t Origin;

typedef struct Value Value;
struct Value {
    ValueType type;
    size_t length;
    union {
        int64_t integer; /* of a boolean too */
        double real;
        const char *text; /* UTF-8, with no NUL after it */
        Value *items, *inner;
        const struct Node *macro;
    };
    union {
        const Origin *origins; /* [length], or NULL for all 0 */
        struct Scope *scope;   /* that a macro was defined in */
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

/* The start of a string, or of an undefined value's name, for a message. */
Label value_excerpt(Value value);
/* Fails: `use` cannot take a value of this type. */
_Noreturn void value_refuse(Work *work, Value value, const char *use);
/* These fail for any other type. */
int64_t value_need_integer(Work *work, Value value, const char *use);
Value value_need_string(Work *work, Value value, const char *use);

Value *value_box(Work *work, Value value);
Value value_pair(Work *work, Value first, Value second);
Value value_from_json(Work *work, const json_t *json, Origin origin);
bool value_is_true(Value value);
bool value_equal(Work *work, Value a, Value b);
/* Negative, zero or positive. */
int value_order(Work *work, Value a, Value b);
/* A list of what a loop over the value would meet. */
Value value_items(Work *work, Value value);

/* These two are for a list or a dict that is still being made. */
void list_add(Work *work, Value *list, Value item);
void dict_set(Work *work, Value *dict, Value key, Value value);
/* Or NULL. */
Value *dict_find(Work *work, Value dict, Value key);
/* A list of (key, value) tuples. */
Value dict_pairs(Work *work, Value dict);
/* Sorts tuples by their first members, keeping equal ones in order. Returns a new list. */
Value pairs_sort(Work *work, Value pairs, bool reverse);

/* A string in the making. Start from {.work = work}. */
typedef struct Writer {
    Work *work;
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
/* The first byte from `from` on at which `part` lies, or SIZE_MAX. */
size_t string_find(Work *work, Value string, Value part, size_t from);
/* In characters. */
size_t string_length(Work *work, Value string);

static inline Origin string_origin(Value string, size_t at)
{
    return string.origins ? string.origins[at] : 0;
}

typedef enum Side { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 } Side;
/* Of those characters, or of white space if none are given. */
Value string_strip(Work *work, Value string, Value characters, Side side);
bool character_is_space(int32_t character);

#endif
