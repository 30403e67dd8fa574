/* Python's pickle format, protocols 2 to 5, read as a description. Where Python would import a name
 * or call it, this reader only records that the file asked for it. */
#ifndef STOKER_FORMATS_PICKLE_H
#define STOKER_FORMATS_PICKLE_H

#include "engine/base/memory.h"
#include "engine/formats/cursor.h"

typedef enum PickleKind {
    PICKLE_NONE,
    PICKLE_OPAQUE, /* a float, bytes or a huge integer, whose value is not kept */
    PICKLE_INTEGER,
    PICKLE_TEXT,
    PICKLE_SEQUENCE,  /* a tuple, list or set: `items` */
    PICKLE_DICT,      /* keys and values alternate in `items` */
    PICKLE_NAME,      /* `text` is "module.name" */
    PICKLE_OBJECT,    /* the result of calling `text` with `arguments`; may also have `items` */
    PICKLE_REFERENCE, /* a persistent id, described by `arguments` */
} PickleKind;

/* Values may be shared and may contain themselves, so a walk must bound its own depth. */
typedef struct PickleValue {
    PickleKind kind;
    int64_t integer;
    const char *text; /* never NULL */
    struct PickleValue **items;
    size_t count, capacity;
    const struct PickleValue *arguments, *state; /* never NULL */
} PickleValue;

/* Owns the values. Start from {0}, and free it even on failure. */
typedef struct Pickle {
    Arena arena;
    size_t bytes_used;
    PickleValue references; /* the `arguments` of every PICKLE_REFERENCE, as a sequence */
} Pickle;

/* Reads one pickle and leaves `input` just after it. `path` is for messages. */
const PickleValue *pickle_read(Pickle *pickle, Cursor *input, const char *path, Error *error);
void pickle_free(Pickle *pickle);

/* These return a PICKLE_NONE for an absent item, so calls can be chained. */
const PickleValue *pickle_item(const PickleValue *value, size_t index);
const PickleValue *pickle_lookup(const PickleValue *dict, const char *key);

#endif
