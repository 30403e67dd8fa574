/*
 * The opcodes are those of Python's pickletools module. None of them jumps, so the work is bounded
 * by the input's length, and nesting uses an explicit stack, not recursion.
 */
#include "engine/formats/pickle.h"

#include <stdlib.h>

#include "engine/base/text.h"

enum { MOST_BYTES = 128 << 20, DEEPEST = 1 << 18, MOST_MEMOS = 1 << 22, LONGEST_NAME = 200 };
enum { STOP = '.', TO_MARK = -1 };

static const PickleValue NOTHING = {.text = "", .arguments = &NOTHING, .state = &NOTHING};

typedef struct Machine {
    Pickle *pickle;
    Cursor *input;
    PickleValue **stack; /* NULL is a mark */
    PickleValue **memos;
    size_t depth, stack_capacity, memo_count, memo_capacity;
    bool too_large;
} Machine;

typedef struct Opcode {
    bool (*run)(Machine *machine, const struct Opcode *opcode, uint64_t operand);
    uint8_t width; /* bytes of the number that follows the opcode */
    PickleKind kind;
    int count; /* values that it takes from the stack */
} Opcode;

static bool too_large(Machine *machine)
{
    machine->too_large = true;
    return false;
}

static void *allocate(Machine *machine, size_t bytes)
{
    Pickle *pickle = machine->pickle;
    pickle->bytes_used += bytes;
    void *memory = pickle->bytes_used <= MOST_BYTES ? arena_alloc(&pickle->arena, 1, bytes) : NULL;
    machine->too_large |= !memory;
    return memory;
}

static bool push(Machine *machine, PickleValue *value)
{
    if (machine->depth == DEEPEST || !memory_reserve(&machine->stack, &machine->stack_capacity,
                                                     machine->depth + 1, sizeof(PickleValue *)))
        return too_large(machine);
    machine->stack[machine->depth++] = value;
    return true;
}

static PickleValue *push_new(Machine *machine, PickleKind kind)
{
    PickleValue *value = allocate(machine, sizeof *value);
    if (!value || !push(machine, value))
        return NULL;
    *value = NOTHING;
    value->kind = kind;
    return value;
}

static PickleValue *top(const Machine *machine)
{
    return machine->depth > 0 ? machine->stack[machine->depth - 1] : NULL;
}

/* Pops `wanted` values, or all down to a mark. `popped` lasts until the next push. */
static bool pop(Machine *machine, int wanted, PickleValue *popped)
{
    size_t count = 0;
    for (; (wanted == TO_MARK || count < (size_t)wanted) && top(machine); count++)
        machine->depth--;
    *popped =
        (PickleValue){.items = count ? machine->stack + machine->depth : NULL, .count = count};
    if (wanted != TO_MARK)
        return count == (size_t)wanted;
    if (machine->depth == 0)
        return false;
    machine->depth--;
    return true;
}

static bool extend(Machine *machine, PickleValue *value, const PickleValue *more)
{
    if (value->count + more->count > value->capacity) {
        size_t capacity = 2 * value->count + more->count;
        PickleValue **items = allocate(machine, capacity * sizeof(PickleValue *));
        if (!items)
            return false;
        for (size_t i = 0; i < value->count; i++)
            items[i] = value->items[i];
        value->items = items;
        value->capacity = capacity;
    }
    for (size_t i = 0; i < more->count; i++)
        value->items[value->count++] = more->items[i];
    return true;
}

#define OPCODE(name)                                                                 \
    static bool name(Machine *machine, const Opcode *opcode __attribute__((unused)), \
                     uint64_t operand __attribute__((unused)))

OPCODE(run_pop)
{
    PickleValue popped;
    return pop(machine, opcode->count == 1 && !top(machine) ? TO_MARK : opcode->count, &popped);
}

OPCODE(run_mark)
{
    return push(machine, NULL);
}

OPCODE(run_scalar)
{
    PickleValue *value = push_new(machine, opcode->kind);
    if (value)
        value->integer = opcode->width == 4 ? (int32_t)operand : (int64_t)operand;
    return value;
}

OPCODE(run_long)
{
    Cursor digits = cursor_take(machine->input, operand);
    PickleValue *value = push_new(machine, digits.left <= 8 ? PICKLE_INTEGER : PICKLE_OPAQUE);
    if (value && digits.left > 0 && digits.left <= 8) {
        uint64_t sign = (uint64_t)1 << (8 * digits.left - 1);
        value->integer = (int64_t)((cursor_number(&digits, digits.left) ^ sign) - sign);
    }
    return value;
}

OPCODE(run_string)
{
    Cursor bytes = cursor_take(machine->input, operand);
    PickleValue *value = push_new(machine, opcode->kind);
    if (!value || opcode->kind != PICKLE_TEXT)
        return value;
    char *text = allocate(machine, bytes.left + 1);
    if (text)
        value->text = memcpy(text, bytes.at, bytes.left);
    return text;
}

OPCODE(run_collection)
{
    PickleValue popped, made = NOTHING, *value;
    made.kind = opcode->kind;
    if (!pop(machine, opcode->count, &popped) || !extend(machine, &made, &popped) ||
        !(value = push_new(machine, opcode->kind)))
        return false;
    *value = made;
    return true;
}

OPCODE(run_extend)
{
    PickleValue popped, *value;
    return pop(machine, opcode->count, &popped) && (value = top(machine)) &&
           (value->kind == opcode->kind || value->kind == PICKLE_OBJECT) &&
           (opcode->kind != PICKLE_DICT || popped.count % 2 == 0) &&
           extend(machine, value, &popped);
}

static bool push_name(Machine *machine, Cursor module, Cursor name)
{
    if (module.failed || name.failed || module.left + name.left > LONGEST_NAME)
        return false;
    char *text = allocate(machine, module.left + name.left + 2);
    PickleValue *value = text ? push_new(machine, PICKLE_NAME) : NULL;
    if (!value)
        return false;
    value->text = memcpy(text, module.at, module.left);
    text[module.left] = '.';
    memcpy(text + module.left + 1, name.at, name.left);
    return true;
}

static Cursor take_line(Cursor *input)
{
    const uint8_t *end = memchr(input->at, '\n', input->left);
    Cursor line = cursor_take(input, end ? (size_t)(end - input->at) : SIZE_MAX);
    cursor_take(input, 1);
    return line;
}

OPCODE(run_global)
{
    Cursor module = take_line(machine->input);
    return push_name(machine, module, take_line(machine->input));
}

static Cursor text_of(const PickleValue *value)
{
    return (Cursor){(const uint8_t *)value->text, strnlen(value->text, LONGEST_NAME + 1),
                    value->kind != PICKLE_TEXT};
}

OPCODE(run_stack_global)
{
    PickleValue popped;
    return pop(machine, 2, &popped) &&
           push_name(machine, text_of(pickle_item(&popped, 0)), text_of(pickle_item(&popped, 1)));
}

OPCODE(run_call)
{
    PickleValue popped, *value;
    if (!pop(machine, opcode->count, &popped))
        return false;
    const PickleValue *callee = pickle_item(&popped, 0), *arguments = pickle_item(&popped, 1);
    if (!(value = push_new(machine, PICKLE_OBJECT)))
        return false;
    value->text = callee->kind == PICKLE_NAME ? callee->text : "";
    value->arguments = arguments;
    return true;
}

OPCODE(run_build)
{
    PickleValue popped, *value;
    if (!pop(machine, 1, &popped) || !(value = top(machine)))
        return false;
    value->state = pickle_item(&popped, 0);
    return true;
}

OPCODE(run_reference)
{
    PickleValue popped, *value;
    if (!pop(machine, 1, &popped) || !extend(machine, &machine->pickle->references, &popped))
        return false;
    const PickleValue *description = pickle_item(&popped, 0);
    if ((value = push_new(machine, PICKLE_REFERENCE)))
        value->arguments = description;
    return value;
}

OPCODE(run_put)
{
    size_t index = opcode->width ? operand : machine->memo_count;
    if (index >= MOST_MEMOS ||
        !memory_reserve(&machine->memos, &machine->memo_capacity, index + 1, sizeof(PickleValue *)))
        return too_large(machine);
    while (machine->memo_count <= index)
        machine->memos[machine->memo_count++] = NULL;
    machine->memos[index] = top(machine);
    return top(machine);
}

OPCODE(run_get)
{
    return operand < machine->memo_count && machine->memos[operand] &&
           push(machine, machine->memos[operand]);
}

static const Opcode opcodes[256] = {
    [0x80] = {run_pop, .width = 1},                         /* PROTO */
    [0x95] = {run_pop, .width = 8},                         /* FRAME */
    ['0'] = {run_pop, .count = 1},                          /* POP */
    ['1'] = {run_pop, .count = TO_MARK},                    /* POP_MARK */
    ['('] = {.run = run_mark},                              /* MARK */
    ['N'] = {run_scalar, .kind = PICKLE_NONE},              /* NONE */
    [0x88] = {run_scalar, .kind = PICKLE_OPAQUE},           /* NEWTRUE */
    [0x89] = {run_scalar, .kind = PICKLE_OPAQUE},           /* NEWFALSE */
    ['G'] = {run_scalar, 8, .kind = PICKLE_OPAQUE},         /* BINFLOAT */
    ['K'] = {run_scalar, 1, .kind = PICKLE_INTEGER},        /* BININT1 */
    ['M'] = {run_scalar, 2, .kind = PICKLE_INTEGER},        /* BININT2 */
    ['J'] = {run_scalar, 4, .kind = PICKLE_INTEGER},        /* BININT */
    [0x8A] = {run_long, .width = 1},                        /* LONG1 */
    [0x8B] = {run_long, .width = 4},                        /* LONG4 */
    ['U'] = {run_string, 1, .kind = PICKLE_TEXT},           /* SHORT_BINSTRING */
    ['T'] = {run_string, 4, .kind = PICKLE_TEXT},           /* BINSTRING */
    [0x8C] = {run_string, 1, .kind = PICKLE_TEXT},          /* SHORT_BINUNICODE */
    ['X'] = {run_string, 4, .kind = PICKLE_TEXT},           /* BINUNICODE */
    [0x8D] = {run_string, 8, .kind = PICKLE_TEXT},          /* BINUNICODE8 */
    ['C'] = {run_string, 1, .kind = PICKLE_OPAQUE},         /* SHORT_BINBYTES */
    ['B'] = {run_string, 4, .kind = PICKLE_OPAQUE},         /* BINBYTES */
    [0x8E] = {run_string, 8, .kind = PICKLE_OPAQUE},        /* BINBYTES8 */
    [0x96] = {run_string, 8, .kind = PICKLE_OPAQUE},        /* BYTEARRAY8 */
    [')'] = {run_collection, 0, PICKLE_SEQUENCE, 0},        /* EMPTY_TUPLE */
    [']'] = {run_collection, 0, PICKLE_SEQUENCE, 0},        /* EMPTY_LIST */
    [0x8F] = {run_collection, 0, PICKLE_SEQUENCE, 0},       /* EMPTY_SET */
    ['}'] = {run_collection, 0, PICKLE_DICT, 0},            /* EMPTY_DICT */
    [0x85] = {run_collection, 0, PICKLE_SEQUENCE, 1},       /* TUPLE1 */
    [0x86] = {run_collection, 0, PICKLE_SEQUENCE, 2},       /* TUPLE2 */
    [0x87] = {run_collection, 0, PICKLE_SEQUENCE, 3},       /* TUPLE3 */
    ['t'] = {run_collection, 0, PICKLE_SEQUENCE, TO_MARK},  /* TUPLE */
    [0x91] = {run_collection, 0, PICKLE_SEQUENCE, TO_MARK}, /* FROZENSET */
    ['a'] = {run_extend, 0, PICKLE_SEQUENCE, 1},            /* APPEND */
    ['e'] = {run_extend, 0, PICKLE_SEQUENCE, TO_MARK},      /* APPENDS */
    [0x90] = {run_extend, 0, PICKLE_SEQUENCE, TO_MARK},     /* ADDITEMS */
    ['s'] = {run_extend, 0, PICKLE_DICT, 2},                /* SETITEM */
    ['u'] = {run_extend, 0, PICKLE_DICT, TO_MARK},          /* SETITEMS */
    ['c'] = {.run = run_global},                            /* GLOBAL */
    [0x93] = {.run = run_stack_global},                     /* STACK_GLOBAL */
    ['R'] = {run_call, .count = 2},                         /* REDUCE */
    [0x81] = {run_call, .count = 2},                        /* NEWOBJ */
    [0x92] = {run_call, .count = 3},                        /* NEWOBJ_EX */
    ['b'] = {.run = run_build},                             /* BUILD */
    ['Q'] = {.run = run_reference},                         /* BINPERSID */
    ['q'] = {run_put, .width = 1},                          /* BINPUT */
    ['r'] = {run_put, .width = 4},                          /* LONG_BINPUT */
    [0x94] = {.run = run_put},                              /* MEMOIZE */
    ['h'] = {run_get, .width = 1},                          /* BINGET */
    ['j'] = {run_get, .width = 4},                          /* LONG_BINGET */
};

static const PickleValue *run(Machine *machine)
{
    for (uint64_t code; (code = cursor_number(machine->input, 1)) != STOP;) {
        const Opcode *opcode = &opcodes[code];
        uint64_t operand = cursor_number(machine->input, opcode->width);
        if (machine->input->failed || !opcode->run || !opcode->run(machine, opcode, operand))
            return NULL;
    }
    return top(machine);
}

const PickleValue *pickle_read(Pickle *pickle, Cursor *input, const char *path, Error *error)
{
    Machine machine = {.pickle = pickle, .input = input};
    const PickleValue *value = run(&machine);
    free(machine.stack);
    free(machine.memos);
    if (!value)
        error_set(error, ERROR_INPUT, "%s is damaged: its pickle is %s", path,
                  machine.too_large ? "too large or too deep"
                  : input->failed   ? "cut short"
                                    : "malformed, or older than protocol 2");
    return value;
}

void pickle_free(Pickle *pickle)
{
    arena_free(&pickle->arena);
    *pickle = (Pickle){0};
}

const PickleValue *pickle_item(const PickleValue *value, size_t index)
{
    return index < value->count ? value->items[index] : &NOTHING;
}

const PickleValue *pickle_lookup(const PickleValue *dict, const char *key)
{
    for (size_t i = 0; dict->kind != PICKLE_SEQUENCE && i + 1 < dict->count; i += 2)
        if (dict->items[i]->kind == PICKLE_TEXT && text_equal(dict->items[i]->text, key))
            return dict->items[i + 1];
    return &NOTHING;
}
