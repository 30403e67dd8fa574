/* Conveniences over Jansson: files, values that JSON cannot hold, and structs described by tables.
 */
#ifndef STOKER_BASE_JSON_H
#define STOKER_BASE_JSON_H

#include <jansson.h>
#include <stddef.h>

#include "engine/base/dictionary.h"
#include "engine/base/file.h"

/* Parsed JSON can take eighty times the memory of its text, so JSON from outside Stoker is measured
 * first. The largest real tokenizers have 35 MB of text, and take 250 MB once parsed. */
enum { JSON_MOST_TEXT = 100000000, JSON_MOST_MEMORY = 400000000 };

/* Fails if the text's first value would take more than JSON_MOST_MEMORY once it is parsed. */
bool json_check_size(const char *text, size_t length, Error *error);
/*
 * json_loadb after json_check_size. On failure it returns NULL, and `error` gives the limit, or the
 * line and the reason.
 */
json_t *json_parse(const char *text, size_t length, size_t flags, Error *error);
/* Jansson's reason for a failure, or "out of memory", for which Jansson gives no text. */
const char *json_reason(const json_error_t *problem);

/* Reads the JSON object in a file that Stoker wrote. Returns NULL on failure. */
json_t *json_read_file(const char *path, Error *error);
/*
 * Like json_read_file, for a file from elsewhere, such as a model's config.json. The limits above
 * apply.
 */
json_t *json_read_foreign_file(const char *path, Error *error);
bool json_write_file(const char *path, const json_t *value, Durability durability, Error *error);
/* Durably writes a file that only its owner can read, such as a command line with API tokens. */
bool json_write_private_file(const char *path, const json_t *value, Error *error);

/* Parses JSON as Python writes it: NaN, Infinity and -Infinity become strings, which
 * json_to_python_number reads. Returns NULL with the line and the reason in `error`. */
json_t *json_parse_python(const char *text, size_t length, Error *error);
/*
 * The first step of json_parse_python: appends `text` with NaN, Infinity and -Infinity in quotes.
 */
void json_quote_python_words(const char *text, size_t length, Buffer *quoted);
/* Reads a number, or the string "NaN", "Infinity" or "-Infinity". False for any other value. */
bool json_to_python_number(const json_t *value, double *number);

/* A number, or null for one that is not finite. */
json_t *json_from_number(double value);
/* A JSON string. Bytes that are not valid UTF-8 are written as escapes, such as \xff. */
json_t *json_from_text(const char *text);
/* A JSON number or boolean if `text` spells one, and otherwise a string. */
json_t *json_from_setting(const char *text);
/* NaN for anything but a number. */
double json_to_number(const json_t *value);
/* "" for anything but a string. */
const char *json_to_text(const json_t *value);

json_t *json_from_numbers(const double *numbers, size_t count);
/* Copies at most `most` numbers from `array`, and returns how many it copied. */
size_t json_to_numbers(const json_t *array, double *numbers, size_t most);

/*
 * Convert between a dictionary and an array of strings. json_to_words returns false unless the
 * array holds distinct strings.
 */
json_t *json_from_words(const Dictionary *words);
bool json_to_words(Dictionary *words, const json_t *array);

static inline double json_number_at(const json_t *object, const char *key)
{
    return json_to_number(json_object_get(object, key));
}

static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_to_text(json_object_get(object, key));
}

typedef enum FieldType { FIELD_COUNT, FIELD_NUMBER, FIELD_FLAG, FIELD_TEXT } FieldType;

/* One member of a struct, stored under its own name. */
typedef struct JsonField {
    const char *key;
    FieldType type;
    size_t offset, size;
} JsonField;

/* clang-format off */
#define JSON_FIELD(Type, member) \
    {#member, \
     _Generic(((Type *)0)->member, int64_t: FIELD_COUNT, double: FIELD_NUMBER, bool: FIELD_FLAG, \
              char *: FIELD_TEXT), \
     offsetof(Type, member), sizeof(((Type *)0)->member)}
/* clang-format on */

json_t *json_from_fields(const void *record, const JsonField *fields, size_t count);
/* An absent or mistyped member reads as 0, NaN, false or "". Counts are never negative. */
void json_to_fields(const json_t *object, void *record, const JsonField *fields, size_t count);

#endif
