#include "engine/base/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/text.h"

enum { JSON_FILE_LIMIT = 1 << 30 };
#define LARGEST_COUNT ((int64_t)1 << 53)

/* Estimates the bytes that Jansson allocates for the first value in `text`. Stops above `most`. */
static double parsed_bytes(const char *text, size_t length, double most)
{
    static const unsigned char costs[256] = {
        ['{'] = 240, ['['] = 160, [':'] = 48, [','] = 48, ['"'] = 32};
    double bytes = 0;
    size_t depth = 0;
    for (size_t at = 0; at < length && bytes <= most; at++) {
        char mark = text[at];
        bytes += costs[(unsigned char)mark];
        if (mark == '"') {
            size_t start = at;
            for (at++; at < length && text[at] != '"'; at++)
                at += text[at] == '\\';
            bytes += (double)(at - start);
        }
        depth += mark == '{' || mark == '[';
        if ((mark == '}' || mark == ']') && depth-- <= 1)
            break;
    }
    return bytes;
}

bool json_check_size(const char *text, size_t length, Error *error)
{
    const double most = JSON_MOST_MEMORY;
    enum { MOST_GROWTH = 240 };
    return (double)length * MOST_GROWTH <= most || parsed_bytes(text, length, most) <= most ||
           error_input(
               error,
               "its JSON has too many values: they would take more than the limit of %s of memory",
               number_bytes(most).text);
}

const char *json_reason(const json_error_t *problem)
{
    return *problem->text ? problem->text : "out of memory";
}

/* Jansson reports a string that it could not allocate as an invalid token, so check errno too. */
static json_t *load(const char *text, size_t length, size_t flags, json_error_t *problem)
{
    errno = 0;
    json_t *value = json_loadb(text ? text : "", length, flags, problem);
    if (!value && errno == ENOMEM)
        *problem->text = '\0';
    return value;
}

json_t *json_parse(const char *text, size_t length, size_t flags, Error *error)
{
    if (!json_check_size(text, length, error))
        return NULL;
    json_error_t problem;
    json_t *value = load(text, length, flags, &problem);
    if (!value && !*problem.text)
        error_set(error, ERROR_FAILED, "out of memory");
    else if (!value)
        error_set(error, ERROR_INPUT, "line %d: %s", problem.line, problem.text);
    return value;
}

static json_t *object_of_file(const Buffer *text, const char *path, Error *error)
{
    json_error_t problem;
    json_t *value = load(text->data, text->length, 0, &problem);
    if (json_is_object(value))
        return value;
    if (value || *problem.text)
        error_set(error, ERROR_INPUT, "%s is damaged: %s", path,
                  value ? "not a JSON object" : problem.text);
    else
        error_set(error, ERROR_FAILED, "cannot read %s: out of memory", path);
    json_decref(value);
    return NULL;
}

json_t *json_read_file(const char *path, Error *error)
{
    Buffer text = {0};
    json_t *value = file_read_from(path, 0, JSON_FILE_LIMIT, &text, error)
                        ? object_of_file(&text, path, error)
                        : NULL;
    buffer_free(&text);
    return value;
}

json_t *json_read_foreign_file(const char *path, Error *error)
{
    Buffer text = {0};
    bool ok = file_read(path, JSON_MOST_TEXT, &text, error) &&
              (json_check_size(text.data, text.length, error) || error_within(error, "%s", path));
    json_t *value = ok ? object_of_file(&text, path, error) : NULL;
    buffer_free(&text);
    return value;
}

/* Returns the contents of a JSON file, to free(). They end in a newline and have no NUL. */
static char *file_contents(const json_t *value, size_t *length, Error *error)
{
    char *text = json_dumps(value, JSON_INDENT(1));
    if (!text) {
        error_set(error, ERROR_FAILED, "out of memory");
        return NULL;
    }
    *length = strlen(text) + 1;
    text[*length - 1] = '\n';
    return text;
}

bool json_write_file(const char *path, const json_t *value, Durability durability, Error *error)
{
    size_t length;
    char *text = file_contents(value, &length, error);
    bool ok = text && file_replace(path, text, length, durability, error);
    free(text);
    return ok;
}

bool json_write_private_file(const char *path, const json_t *value, Error *error)
{
    size_t length;
    char *text = file_contents(value, &length, error);
    bool ok = text && file_replace_private(path, text, length, error);
    free(text);
    return ok;
}

json_t *json_from_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_from_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    Path printable;
    text_printable(printable.text, sizeof printable.text, text);
    return json_string(printable.text);
}

double json_to_number(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_to_text(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

json_t *json_from_numbers(const double *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_from_number(numbers[i]));
    return array;
}

size_t json_to_numbers(const json_t *array, double *numbers, size_t most)
{
    size_t count = MIN(json_array_size(array), most);
    for (size_t i = 0; i < count; i++)
        numbers[i] = json_to_number(json_array_get(array, i));
    return count;
}

static json_t *from_field(const void *member, FieldType type)
{
    switch (type) {
    case FIELD_COUNT:
        return json_integer(*(const int64_t *)member);
    case FIELD_NUMBER:
        return json_from_number(*(const double *)member);
    case FIELD_FLAG:
        return json_boolean(*(const bool *)member);
    default:
        return json_from_text(member);
    }
}

json_t *json_from_fields(const void *record, const JsonField *fields, size_t count)
{
    json_t *object = json_object();
    for (const JsonField *field = fields; field < fields + count; field++)
        json_object_set_new(object, field->key,
                            from_field((const char *)record + field->offset, field->type));
    return object;
}

void json_to_fields(const json_t *object, void *record, const JsonField *fields, size_t count)
{
    for (const JsonField *field = fields; field < fields + count; field++) {
        void *member = (char *)record + field->offset;
        const json_t *value = json_object_get(object, field->key);
        if (field->type == FIELD_COUNT)
            *(int64_t *)member = CLAMP(json_integer_value(value), 0, LARGEST_COUNT);
        else if (field->type == FIELD_NUMBER)
            *(double *)member = json_to_number(value);
        else if (field->type == FIELD_FLAG)
            *(bool *)member = json_is_true(value);
        else
            text_printable(member, field->size, json_to_text(value));
    }
}

json_t *json_from_words(const Dictionary *words)
{
    json_t *array = json_array();
    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(array, json_from_text(words->words[i]));
    return array;
}

bool json_to_words(Dictionary *words, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));
        if (!word || dictionary_add(words, word) != i)
            return false;
    }
    return true;
}

static const struct {
    const char *word;
    double number;
} python_words[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};

void json_quote_python_words(const char *text, size_t length, Buffer *quoted)
{
    const char *copied = text, *end = text + length;
    bool in_string = false;
    for (const char *at = text; at < end; at++) {
        in_string ^= *at == '"';
        at += in_string && *at == '\\';
        for (size_t i = 0; !in_string && strchr("NI-", *at) && i < COUNT_OF(python_words); i++) {
            size_t letters = strlen(python_words[i].word);
            if ((size_t)(end - at) < letters || memcmp(at, python_words[i].word, letters) != 0)
                continue;
            buffer_append(quoted, copied, (size_t)(at - copied));
            buffer_printf(quoted, "\"%s\"", python_words[i].word);
            copied = at + letters;
            at = copied - 1;
            break;
        }
    }
    buffer_append(quoted, copied, (size_t)(end - copied));
}

json_t *json_parse_python(const char *text, size_t length, Error *error)
{
    Buffer quoted = {0};
    json_quote_python_words(text, length, &quoted);
    json_t *value = NULL;
    if (quoted.failed)
        error_set(error, ERROR_FAILED, "out of memory");
    else
        value = json_parse(quoted.data, quoted.length, JSON_DECODE_INT_AS_REAL, error);
    buffer_free(&quoted);
    return value;
}

bool json_to_python_number(const json_t *value, double *number)
{
    *number = json_to_number(value);
    for (size_t i = 0; json_is_string(value) && i < COUNT_OF(python_words); i++) {
        if (text_equal(json_string_value(value), python_words[i].word)) {
            *number = python_words[i].number;
            return true;
        }
    }
    return json_is_number(value);
}

json_t *json_from_setting(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    if (json_is_number(value) || json_is_boolean(value))
        return value;
    json_decref(value);
    return json_from_text(text);
}
