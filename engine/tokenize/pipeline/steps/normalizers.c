/* Normalizers: the steps that rewrite a text before it is split into words. */
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

/* These limit a text's growth, since every step could otherwise multiply its length. */
enum { MOST_GROWTH = 32, GROWTH_ALLOWANCE = 1024 };

static bool prepend_read(Step *step, Error *error)
{
    return step_read_text(step, "prepend", error);
}

static bool prepend(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    (void)encoding;
    draft_insert(out, step->text, strlen(step->text), text, 0);
    draft_keep(out, text);
    return true;
}

static bool replace_read(Step *step, Error *error)
{
    step->pattern = pattern_of_json(json_object_get(step->json, "pattern"), error);
    return step->pattern && step_read_text(step, "content", error);
}

static bool replace(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    TokenSpan match;
    for (size_t at = 0; at < text.length; at = match.end) {
        if (!pattern_find(step->pattern, &encoding->matcher, text, at, &match, encoding->error))
            return false;
        draft_keep(out, aligned_part(text, at, match.start));
        if (match.start < match.end)
            draft_insert(out, step->text, strlen(step->text), text, match.end - 1);
    }
    return true;
}

static bool strip(const Step *step, Encoding *encoding, AlignedText text, Draft *out)
{
    (void)encoding;
    size_t start = 0, end = text.length;
    if (json_flag_at(step->json, "strip_left", true))
        start = aligned_after_spaces(text, start);
    if (json_flag_at(step->json, "strip_right", true))
        end = aligned_before_spaces(text, end);
    draft_keep(out, aligned_part(text, start, MAX(start, end)));
    return true;
}

static const StepKind kinds[] = {
    {"Prepend", prepend_read, .normalize = prepend},
    {"Replace", replace_read, .normalize = replace},
    {"Strip", .normalize = strip},
    {"BertNormalizer", bert_normalizer_read, .normalize = bert_normalize},
    {"Precompiled", precompiled_read, .normalize = precompiled_normalize},
    {"NFC", .normalize = unicode_forms_normalize, .mode = UTF8PROC_COMPOSE},
    {"NFD", .normalize = unicode_forms_normalize, .mode = UTF8PROC_DECOMPOSE},
    {"NFKC", .normalize = unicode_forms_normalize, .mode = UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
    {"NFKD", .normalize = unicode_forms_normalize, .mode = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT},
};

bool normalizers_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    static const Stage stage = {"normalizer", "normalizers", kinds, COUNT_OF(kinds)};
    return steps_read(&pipeline->normalizers, &stage, root, error);
}

bool normalize(Encoding *encoding, AlignedText *text)
{
    const Steps *steps = &encoding->pipeline->normalizers;
    size_t longest = MOST_GROWTH * text->length + GROWTH_ALLOWANCE;
    for (size_t i = 0; i < steps->count && text->length; i++) {
        Draft *draft = &encoding->normalized[i % 2];
        draft_begin(draft, *text, encoding->keeps_origins);
        if (!steps->at[i].kind->normalize(&steps->at[i], encoding, *text, draft) ||
            !draft_finish(draft, text, encoding->error))
            return false;
        if (text->length > longest)
            return error_input(encoding->error,
                               "the tokenizer's normalizer makes a text over %d times as long",
                               MOST_GROWTH);
    }
    return true;
}
