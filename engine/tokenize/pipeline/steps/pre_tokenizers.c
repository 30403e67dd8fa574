/* Pre-tokenizers. Each step splits a text, and hands the pieces one by one to the next step, or to
 * the model. No token reaches across two words. */
#include "engine/tokenize/pipeline/stages.h"

/* What becomes of a pattern's matches. */
typedef enum Behavior { ISOLATED, REMOVED, WITH_PREVIOUS, WITH_NEXT, CONTIGUOUS } Behavior;

static const char *const behaviors[] = {"Isolated", "Removed", "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous"};
static const char *const schemes[] = {"always", "first", "never"};

static const char gpt2_pattern[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

static inline bool run_step(const Step *step, Encoding *encoding, AlignedText text)
{
    const Pipeline *pipeline = encoding->pipeline;
    if (!text.length)
        return true;
    if (step < pipeline->pre_tokenizers.at + pipeline->pre_tokenizers.count)
        return step->kind->split(step, encoding, text);
    return pipeline->model_kind->encode(encoding, text);
}

bool pre_tokenize(Encoding *encoding, AlignedText text)
{
    return run_step(encoding->pipeline->pre_tokenizers.at, encoding, text);
}

static bool joins(Behavior behavior, bool last_matched, bool matched)
{
    return behavior == WITH_PREVIOUS ? matched && !last_matched
           : behavior == WITH_NEXT   ? last_matched && !matched
                                     : behavior == CONTIGUOUS && matched == last_matched;
}

static bool split_as(Behavior behavior, const Step *step, Encoding *encoding, AlignedText text)
{
    TokenSpan match = {0};
    size_t start = 0; /* of the current word, which reaches to `at` */
    bool last_matched = false;
    for (size_t at = 0, end; at < text.length; at = end) {
        if (at == match.end &&
            !pattern_find(step->pattern, &encoding->matcher, text, at, &match, encoding->error))
            return false;
        end = at < match.start ? match.start : match.end;
        bool matched = (at == match.start) != step->inverted;
        if (!joins(behavior, last_matched, matched)) {
            if (!run_step(step + 1, encoding, aligned_part(text, start, at)))
                return false;
            start = behavior == REMOVED && matched ? end : at;
        }
        last_matched = matched;
    }
    return run_step(step + 1, encoding, aligned_part(text, start, text.length));
}

static bool split(const Step *step, Encoding *encoding, AlignedText text)
{
    return split_as((Behavior)step->mode, step, encoding, text);
}

/* Sets the step's mode to the index of a setting's value in `names`. The first name is the
 * default. */
static bool read_choice(Step *step, const char *key, const char *const *names, size_t count,
                        Error *error)
{
    const char *name = json_has(step->json, key) ? json_text_at(step->json, key) : names[0];
    for (step->mode = 0; (size_t)step->mode < count; step->mode++)
        if (text_equal(name, names[step->mode]))
            return true;
    return error_input(error, "the %s \"%s\" is not supported", key, text_excerpt(name).text);
}

static bool split_read(Step *step, Error *error)
{
    step->inverted = json_flag_at(step->json, "invert", false);
    step->pattern = pattern_of_json(json_object_get(step->json, "pattern"), error);
    return step->pattern && read_choice(step, "behavior", behaviors, COUNT_OF(behaviors), error);
}

static bool digits_read(Step *step, Error *error)
{
    step->mode = json_flag_at(step->json, "individual_digits", false) ? ISOLATED : CONTIGUOUS;
    return (step->pattern = pattern_of_regex("\\p{N}", error));
}

static bool spaces_read(Step *step, Error *error)
{
    return (step->pattern = pattern_of_regex("\\s+", error));
}

static Draft *begin_draft(const Step *step, Encoding *encoding, AlignedText text)
{
    Draft *draft = &encoding->words[step - encoding->pipeline->pre_tokenizers.at];
    draft_begin(draft, text, encoding->keeps_origins);
    return draft;
}

static bool byte_level_read(Step *step, Error *error)
{
    step->text = json_flag_at(step->json, "add_prefix_space", true) ? " " : NULL;
    step->splits = json_flag_at(step->json, "use_regex", true);
    return !step->splits || (step->pattern = pattern_of_regex(gpt2_pattern, error));
}

/* The bytes are not turned into printable characters here: the model looks them up as they are. */
static bool byte_level(const Step *step, Encoding *encoding, AlignedText text)
{
    if (step->text && text.bytes[0] != ' ') {
        Draft *draft = begin_draft(step, encoding, text);
        draft_insert(draft, " ", 1, text, 0);
        draft_keep(draft, text);
        if (!draft_finish(draft, &text, encoding->error))
            return false;
    }
    return step->splits ? split(step, encoding, text) : run_step(step + 1, encoding, text);
}

bool metaspace_read(Step *step, Error *error)
{
    if (!step_read_text(step, "replacement", error) ||
        !read_choice(step, "prepend_scheme", schemes, COUNT_OF(schemes), error))
        return false;
    const char *rest = step->text;
    if (!*rest || (text_next(&rest), *rest))
        return error_input(error, "replacement must be one character");
    if (!json_flag_at(step->json, "add_prefix_space", true))
        step->mode = PREPEND_NEVER;
    step->splits = json_flag_at(step->json, "split", true);
    return (step->pattern = pattern_of_text(step->text, error));
}

/* Spaces become a visible mark, and the text may gain one at its start. */
static bool metaspace(const Step *step, Encoding *encoding, AlignedText text)
{
    Draft *draft = begin_draft(step, encoding, text);
    size_t mark = strlen(step->text);
    bool marked =
        text.bytes[0] == ' ' || (text.length >= mark && memcmp(text.bytes, step->text, mark) == 0);
    if (!marked && (step->mode == PREPEND_ALWAYS ||
                    (step->mode == PREPEND_FIRST && aligned_origin(text, 0, 1).start == 0)))
        draft_insert(draft, step->text, mark, text, 0);
    for (size_t at = 0, end; at < text.length; at = end + 1) {
        const char *space = memchr(text.bytes + at, ' ', text.length - at);
        end = space ? (size_t)(space - text.bytes) : text.length;
        draft_keep(draft, aligned_part(text, at, end));
        if (space)
            draft_insert(draft, step->text, mark, text, end);
    }
    return draft_finish(draft, &text, encoding->error) &&
           (step->splits ? split_as(WITH_NEXT, step, encoding, text)
                         : run_step(step + 1, encoding, text));
}

/* Steps past a character, and gives its kind. BERT's normalizer drops a few kinds of white space as
 * control codes, but here they are spaces. */
static CharacterKind next_bert_kind(AlignedText text, size_t *at)
{
    char byte = text.bytes[*at];
    if (byte < ' ' || byte > '~') {
        int32_t character = aligned_next(text, at);
        CharacterKind kind = bert_character_kind(character);
        return kind == CHARACTER_CONTROL && character_is_white_space(character) ? CHARACTER_SPACE
                                                                                : kind;
    }
    ++*at;
    if ((unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10)
        return CHARACTER_PLAIN;
    return byte == ' ' ? CHARACTER_SPACE : CHARACTER_PUNCTUATION;
}

/* Splits at white space, and makes each punctuation mark a word. */
static bool bert_split(const Step *step, Encoding *encoding, AlignedText text)
{
    size_t start = 0; /* of the current word */
    for (size_t at = 0; at < text.length;) {
        size_t end = at;
        CharacterKind kind = next_bert_kind(text, &at);
        if (kind != CHARACTER_SPACE && kind != CHARACTER_PUNCTUATION)
            continue;
        if (!run_step(step + 1, encoding, aligned_part(text, start, end)) ||
            (kind == CHARACTER_PUNCTUATION &&
             !run_step(step + 1, encoding, aligned_part(text, end, at))))
            return false;
        start = at;
    }
    return run_step(step + 1, encoding, aligned_part(text, start, text.length));
}

static const StepKind kinds[] = {
    {"BertPreTokenizer", .split = bert_split},
    {"Split", split_read, .split = split},
    {"Digits", digits_read, .split = split},
    {"WhitespaceSplit", spaces_read, .split = split, .mode = REMOVED},
    {"ByteLevel", byte_level_read, .split = byte_level, .mode = ISOLATED},
    {"Metaspace", metaspace_read, .split = metaspace},
};

bool pre_tokenizers_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    static const Stage stage = {"pre_tokenizer", "pretokenizers", kinds, COUNT_OF(kinds)};
    Steps *steps = &pipeline->pre_tokenizers;
    if (!steps_read(steps, &stage, root, error))
        return false;
    for (const Step *step = steps->at; step < steps->at + steps->count; step++) {
        if (pipeline->byte_level)
            return error_input(error, "pre_tokenizer: %s after ByteLevel is not supported",
                               step->kind->type);
        pipeline->byte_level = step->kind->split == byte_level;
        pipeline->marks_first |= step->kind->split == metaspace && step->mode == PREPEND_FIRST;
    }
    return true;
}
