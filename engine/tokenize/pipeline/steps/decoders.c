/* Decoders: the steps from tokens back to text. Each step rewrites every token, and some steps then
 * join all the tokens into one. Here an AlignedText is plain bytes, which need not be whole
 * characters. */
#include <stdlib.h>

#include "engine/tokenize/pipeline/stages.h"

enum { KEEPS_APART, JOINS };

/* Tokens end to end, and a size_t for the end of each. */
typedef struct Tokens {
    Buffer bytes, ends;
} Tokens;

static void keep(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    (void)step, (void)index;
    buffer_append(out, token.bytes, token.length);
}

/* A token with a character that stands for no byte, such as an added one, stays as it is. */
static void byte_level(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    size_t before = out->length, at = 0;
    bool spelt = aligned_valid_length(token.bytes, token.length) == token.length;
    while (spelt && at < token.length) {
        int byte = byte_from_character(aligned_next(token, &at));
        buffer_append(out, &(uint8_t){(uint8_t)byte}, 1);
        spelt = byte >= 0;
    }
    if (!spelt) {
        buffer_truncate(out, before);
        keep(step, token, index, out);
    }
}

static void byte_fallback(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    if (token.length == 6 && text_starts_with(token.bytes, "<0x") && token.bytes[5] == '>' &&
        strspn(token.bytes + 3, "0123456789ABCDEFabcdef") == 2)
        buffer_append(out, &(uint8_t){(uint8_t)strtol(token.bytes + 3, NULL, 16)}, 1);
    else
        keep(step, token, index, out);
}

static void put_replaced(AlignedText token, const char *old, const char *new, Buffer *out)
{
    const char *at = token.bytes, *end = at + token.length;
    for (const char *found; (found = memmem(at, (size_t)(end - at), old, strlen(old)));) {
        buffer_append(out, at, (size_t)(found - at));
        buffer_add(out, new);
        at = found + strlen(old);
    }
    buffer_append(out, at, (size_t)(end - at));
}

static const char *replaced_text(const Step *step)
{
    return json_text_at(json_object_get(step->json, "pattern"), "String");
}

static bool replace_read(Step *step, Error *error)
{
    if (!step_read_text(step, "content", error))
        return false;
    return (*replaced_text(step) && strlen(step->text) <= 3 * strlen(replaced_text(step))) ||
           error_input(error, "only a String pattern, at least a third as long as its content, "
                              "is supported");
}

static void replace(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    (void)index;
    put_replaced(token, replaced_text(step), step->text, out);
}

static void metaspace(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    put_replaced(token, step->text, index == 0 && step->mode != PREPEND_NEVER ? "" : " ", out);
}

static bool strip_read(Step *step, Error *error)
{
    return step_read_text(step, "content", error) &&
           (*step->text || error_input(error, "content must be a character"));
}

static void strip(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    size_t size = strlen(step->text), start = 0, end = token.length;
    json_int_t left = json_integer_value(json_object_get(step->json, "start"));
    json_int_t right = json_integer_value(json_object_get(step->json, "stop"));
    for (; left > 0 && end - start >= size && !memcmp(token.bytes + start, step->text, size);
         left--)
        start += size;
    for (; right > 0 && end - start >= size && !memcmp(token.bytes + end - size, step->text, size);
         right--)
        end -= size;
    keep(step, aligned_part(token, start, end), index, out);
}

/* The prefix is never inserted, so its length has no limit. */
static bool wordpiece_read(Step *step, Error *error)
{
    step->text = json_string_value(json_object_get(step->json, "prefix"));
    return step->text || error_input(error, "prefix must be text");
}

/* Takes the space out of English punctuation and contractions, in the text from `start` on. No
 * replacement is longer than the text that it replaces. */
static void clean_up(Buffer *text, size_t start)
{
    static const char *const rules[][2] = {{" .", "."},     {" ?", "?"},           {" !", "!"},
                                           {" ,", ","},     {" ' ", "'"},          {" n't", "n't"},
                                           {" 'm", "'m"},   {" do not", " don't"}, {" 's", "'s"},
                                           {" 've", "'ve"}, {" 're", "'re"}};
    for (size_t i = 0; i < COUNT_OF(rules) && text->length > start; i++) {
        char *to = text->data + start;
        for (const char *from = to; from < text->data + text->length;) {
            if (text_starts_with(from, rules[i][0])) {
                to = mempcpy(to, rules[i][1], strlen(rules[i][1]));
                from += strlen(rules[i][0]);
            } else {
                *to++ = *from++;
            }
        }
        buffer_truncate(text, (size_t)(to - text->data));
    }
}

/* A token with the prefix goes on from the one before it. Any other token starts a word. */
static void wordpiece(const Step *step, AlignedText token, size_t index, Buffer *out)
{
    size_t start = out->length, prefix = strlen(step->text);
    bool goes_on = token.length >= prefix && memcmp(token.bytes, step->text, prefix) == 0;
    if (index && !goes_on)
        buffer_add(out, " ");
    keep(step, aligned_part(token, index && goes_on ? prefix : 0, token.length), index, out);
    if (json_flag_at(step->json, "cleanup", true))
        clean_up(out, start);
}

static const StepKind kinds[] = {
    {"WordPiece", wordpiece_read, .decode = wordpiece},
    {"ByteLevel", .decode = byte_level, .mode = JOINS},
    {"Fuse", .decode = keep, .mode = JOINS},
    {"ByteFallback", .decode = byte_fallback},
    {"Replace", replace_read, .decode = replace},
    {"Metaspace", metaspace_read, .decode = metaspace},
    {"Strip", strip_read, .decode = strip},
};

bool decoders_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    static const Stage stage = {"decoder", "decoders", kinds, COUNT_OF(kinds)};
    return steps_read(&pipeline->decoders, &stage, root, error);
}

static void end_token(Tokens *tokens)
{
    buffer_append(&tokens->ends, &tokens->bytes.length, sizeof(size_t));
}

static bool tokens_failed(const Tokens *tokens)
{
    return tokens->bytes.failed || tokens->ends.failed;
}

static void run_step(const Step *step, const Tokens *in, Tokens *out)
{
    buffer_truncate(&out->bytes, 0);
    buffer_truncate(&out->ends, 0);
    const size_t *ends = (const size_t *)in->ends.data;
    size_t count = in->ends.length / sizeof *ends;
    AlignedText all = {.bytes = in->bytes.data ? in->bytes.data : "", .length = in->bytes.length};
    for (size_t i = 0; i < count; i++) {
        step->kind->decode(step, aligned_part(all, i ? ends[i - 1] : 0, ends[i]), i, &out->bytes);
        if (step->kind->mode != JOINS || i + 1 == count)
            end_token(out);
    }
}

void pipeline_decode(const Pipeline *pipeline, const int32_t *ids, size_t count, Buffer *text)
{
    const Steps *steps = &pipeline->decoders;
    Tokens lists[2] = {0}, *tokens = lists;
    for (size_t i = 0; i < count; i++) {
        const char *token = vocabulary_token(&pipeline->normalized_texts, ids[i]);
        token = *token ? token : pipeline_token(pipeline, ids[i]);
        if (!*token)
            continue;
        if (!steps->count && tokens->bytes.length) /* with no decoder, spaces separate tokens */
            buffer_add(&tokens->bytes, " ");
        buffer_add(&tokens->bytes, token);
        end_token(tokens);
    }
    for (size_t i = 0; i < steps->count && !tokens_failed(tokens); i++) {
        run_step(&steps->at[i], tokens, &lists[(i + 1) % 2]);
        tokens = &lists[(i + 1) % 2];
    }
    buffer_append(text, tokens->bytes.data, tokens->bytes.length);
    text->failed |= tokens_failed(tokens);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_free(&lists[i].bytes);
        buffer_free(&lists[i].ends);
    }
}
