/* Takes a text through the stages. */
#include "engine/tokenize/pipeline/stages.h"

bool encoding_begin(Encoding *encoding, const Pipeline *pipeline, size_t length, Error *error)
{
    *encoding = (Encoding){.pipeline = pipeline, .matcher = matcher_new(length), .error = error};
    return encoding->matcher || error_memory(error);
}

void encoding_end(Encoding *encoding)
{
    matcher_free(encoding->matcher);
    for (size_t i = 0; i < COUNT_OF(encoding->normal); i++)
        draft_free(&encoding->normal[i]);
    for (size_t i = 0; i < COUNT_OF(encoding->words); i++)
        draft_free(&encoding->words[i]);
    buffer_free(&encoding->symbols);
    buffer_free(&encoding->queue);
    buffer_free(&encoding->scratch);
}

void encoding_add(Encoding *encoding, int32_t id, Passage word, size_t start, size_t end)
{
    buffer_append(encoding->ids, &id, sizeof id);
    if (encoding->spans) {
        TokenSpan span = passage_origin(word, start, end);
        buffer_append(encoding->spans, &span, sizeof span);
    }
}

static bool encode_between(Encoding *encoding, Passage text)
{
    return normalize(encoding, &text) &&
           added_pick_out(encoding, &encoding->pipeline->normal_added, text, words_encode);
}

bool pipeline_encode(const Pipeline *pipeline, const char *text, size_t length, Buffer *ids,
                     Buffer *spans, Error *error)
{
    if (length > INT32_MAX)
        return error_input(error, "a text of 2 GiB or more cannot be tokenized in one piece");
    size_t valid = passage_valid_length(text, length);
    if (valid < length)
        return error_input(error, "the text is not UTF-8, at byte %zu", valid + 1);
    Encoding encoding;
    bool ok = encoding_begin(&encoding, pipeline, length, error);
    encoding.ids = ids;
    encoding.spans = spans;
    /* Where a step comes before the one that marks it, the first word is known by its source. */
    encoding.traced = spans || (pipeline->marks_first &&
                                pipeline->normalizers.count + pipeline->cutters.count > 1);
    ok = ok && added_pick_out(&encoding, &pipeline->raw_added,
                              (Passage){.bytes = text, .length = length}, encode_between);
    encoding_end(&encoding);
    return ok && (!(ids->failed || (spans && spans->failed)) || error_memory(error));
}
