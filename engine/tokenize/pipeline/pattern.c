#include "engine/tokenize/pipeline/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "engine/base/text.h"

enum { LONGEST_PATTERN = 4096, LEAST_STEPS = 100000, STEPS_PER_BYTE = 64 };

/* PCRE2's own \s also takes U+180E, which Unicode no longer calls a space. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

/* The next two functions translate the piece of a pattern at `at` into PCRE2's syntax, and append
 * it. They return the piece's length, or 0 if PCRE2 would give it another meaning. */
static size_t translate_escape(const char *at, bool in_class, Buffer *out)
{
    if (at[1] == 's' || (at[1] == 'S' && !in_class)) {
        buffer_add(out, in_class ? SPACES : at[1] == 's' ? "[" SPACES "]" : "[^" SPACES "]");
        return 2;
    }
    size_t length = 2;
    if (at[1] == 'p' || at[1] == 'P') {
        /* General categories only: the libraries disagree on what belongs to a script. */
        size_t letters = at[2] == '{' ? strcspn(at + 3, "}") : 0;
        if (letters < 1 || letters > 2 || !at[3 + letters])
            return 0;
        length = letters + 4;
    } else if (!at[1] || strchr("wWbBhHVNQEcCMgkoyY", at[1])) {
        return 0;
    } else if (at[1] == 'v') {
        buffer_add(out, "\\x0B");
        return 2;
    }
    buffer_append(out, at, length);
    return length;
}

static size_t translate_plain(const char *at, bool *in_class, Buffer *out)
{
    bool differs = *in_class ? *at == '[' || text_starts_with(at, "&&")
                             : text_starts_with(at, "}+") || text_starts_with(at, "{,") ||
                                   text_starts_with(at, "(*") || text_starts_with(at, "[]") ||
                                   (text_starts_with(at, "(?") && !strchr(":=!<>", at[2]) &&
                                    !text_starts_with(at, "(?i:"));
    if (differs)
        return 0;
    *in_class = *at == '[' || (*in_class && *at != ']');
    buffer_append(out, at, 1);
    return 1;
}

static bool translate(const char *regex, Buffer *out, Error *error)
{
    bool in_class = false;
    buffer_add(out, "");
    for (const char *at = regex; *at;) {
        size_t taken =
            *at == '\\' ? translate_escape(at, in_class, out) : translate_plain(at, &in_class, out);
        if (!taken)
            return error_input(error, "a pattern has syntax that is not supported, at \"%s\"",
                               text_excerpt(at).text);
        at += taken;
    }
    return !out->failed || error_memory(error);
}

static Pattern *compile(const char *text, const char *shown, uint32_t options, Error *error)
{
    if (strlen(shown) > LONGEST_PATTERN) {
        error_set(error, ERROR_INPUT, "a pattern is longer than %d bytes", LONGEST_PATTERN);
        return NULL;
    }
    int problem;
    PCRE2_SIZE place;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options | PCRE2_UTF,
                                     &problem, &place, NULL);
    PCRE2_UCHAR reason[160] = "it can match an empty text";
    uint32_t matches_empty = true;
    if (code)
        pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    else
        pcre2_get_error_message(problem, reason, sizeof reason);
    if (matches_empty) {
        error_set(error, ERROR_INPUT, "the pattern \"%s\" cannot be used: %s",
                  text_excerpt(shown).text, (const char *)reason);
        pcre2_code_free(code);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* if this fails, matching is only slower */
    return (Pattern *)code;
}

Pattern *pattern_of_regex(const char *regex, Error *error)
{
    Buffer text = {0};
    uint32_t options = PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    Pattern *pattern =
        translate(regex, &text, error) ? compile(text.data, regex, options, error) : NULL;
    buffer_free(&text);
    return pattern;
}

Pattern *pattern_of_text(const char *text, Error *error)
{
    return compile(text, text, PCRE2_LITERAL, error);
}

Pattern *pattern_of_json(const json_t *json, Error *error)
{
    return json_object_get(json, "Regex") ? pattern_of_regex(json_text_at(json, "Regex"), error)
                                          : pattern_of_text(json_text_at(json, "String"), error);
}

void pattern_free(Pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

static bool matcher_prepare(Matcher *matcher, Error *error)
{
    if (matcher->data)
        return true;
    if (!matcher->context && !(matcher->context = pcre2_match_context_create(NULL)))
        return error_memory(error);
    size_t steps = LEAST_STEPS + STEPS_PER_BYTE * matcher->text_length;
    pcre2_set_match_limit(matcher->context, (uint32_t)MIN(steps, UINT32_MAX));
    return (matcher->data = pcre2_match_data_create(1, NULL)) || error_memory(error);
}

void matcher_free(Matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
}

bool pattern_find(const Pattern *pattern, Matcher *matcher, AlignedText text, size_t from,
                  TokenSpan *match, Error *error)
{
    if (!matcher_prepare(matcher, error))
        return false;
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.bytes, text.length, from,
                             PCRE2_NO_UTF_CHECK, matcher->data, matcher->context);
    if (result == PCRE2_ERROR_NOMATCH) {
        *match = (TokenSpan){(uint32_t)text.length, (uint32_t)text.length};
        return true;
    }
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(matcher->data);
    PCRE2_UCHAR reason[160] = "it matches an empty text";
    if (result < 0)
        pcre2_get_error_message(result, reason, sizeof reason);
    if (result < 0 || ends[0] < from || ends[1] <= ends[0])
        return error_input(error, "the tokenizer's pattern fails on this text: %s",
                           (const char *)reason);
    *match = (TokenSpan){(uint32_t)ends[0], (uint32_t)ends[1]};
    return true;
}
