/* Takes a text through the stages. */
#include "engine/tokenize/pipeline/stages.h"

void encoding_begin(Encoding *encoding, const Pipeline *pipeline, size_t length, Error *error)
{
    *encoding = (Encoding){.pipeline = pipeline, .matcher.text_length = length, .error = error};
}

void encoding_end(Encoding *encoding)
{
    matcher_free(&encoding->matcher);
    for (size_t i = 0; i < COUNT_OF(encoding->normalized); i++)
        draft_free(&encoding->normalized[i]);
    for (size_t i = 0; i < encoding->pipeline->pre_tokenizers.count; i++)
        draft_free(&encoding->words[i]);
    buffer_free(&encoding->symbols);
    buffer_free(&encoding->queue);
    buffer_free(&encoding->scratch);
}

static bool encode_between(Encoding *encoding, AlignedText text)
{
    return normalize(encoding, &text) &&
           added_extract(encoding, &encoding->pipeline->normalized_trie, text, pre_tokenize);
}

bool pipeline_encode(const Pipeline *pipeline, const char *text, size_t length, Buffer *ids,
                     Buffer *spans, Error *error)
{
    if (length > INT32_MAX)
        return error_input(error, "a text of 2 GiB or more cannot be tokenized in one piece");
    size_t valid = aligned_valid_length(text, length);
    if (valid < length)
        return error_input(error, "the text is not UTF-8, at byte %zu", valid + 1);
    Encoding encoding;
    encoding_begin(&encoding, pipeline, length, error);
    encoding.ids = ids;
    encoding.spans = spans;
    /* If another step runs before Metaspace, only its origin shows which word is the text's
     * first. */
    encoding.keeps_origins =
        spans ||
        (pipeline->marks_first && pipeline->normalizers.count + pipeline->pre_tokenizers.count > 1);
    bool ok = added_extract(&encoding, &pipeline->raw_trie,
                            (AlignedText){.bytes = text, .length = length}, encode_between);
    encoding_end(&encoding);
    return ok && (!(ids->failed || (spans && spans->failed)) || error_memory(error));
}
