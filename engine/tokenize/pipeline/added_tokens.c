/* Added tokens, such as [CLS], which are extracted from a text whole before the model sees it. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

static int compare_ids(const void *a, const void *b)
{
    int32_t first = ((const AddedToken *)a)->id, second = ((const AddedToken *)b)->id;
    return (first > second) - (first < second);
}

static int compare_tokens(const void *a, const void *b)
{
    size_t first = ((const AddedToken *)a)->order, second = ((const AddedToken *)b)->order;
    return compare_ids(a, b) ? compare_ids(a, b) : (first > second) - (first < second);
}

const AddedToken *added_by_id(const Pipeline *pipeline, int32_t id)
{
    const AddedToken *token = bsearch(&(AddedToken){.id = id}, pipeline->added,
                                      pipeline->added_count, sizeof(AddedToken), compare_ids);
    while (token && token + 1 < pipeline->added + pipeline->added_count && token[1].id == id)
        token++;
    return token;
}

/* Gives the added tokens their ids. As in the tokenizers library, the ids that the file states are
 * ignored: a token takes the model's id for it, or else the next id, counting from the number of
 * the model's tokens. A lenient vocabulary may be using that id. */
static bool number_tokens(Pipeline *pipeline, json_t *tokens, Error *error)
{
    const Vocabulary *vocabulary = &pipeline->vocabulary;
    pipeline->added_texts.is_lenient = pipeline->normalized_texts.is_lenient =
        vocabulary->is_lenient;
    size_t next = vocabulary->count, order = 0;
    const char *text;
    json_t *token;
    json_object_foreach (tokens, text, token) {
        int32_t id = vocabulary_find(vocabulary, text, strlen(text));
        if (id < 0) {
            id = (int32_t)(vocabulary->is_lenient ? next++ : MAX(next, pipeline->added_texts.size));
            if (*vocabulary_token(vocabulary, id) && !vocabulary->is_lenient)
                return error_input(error, "\"%s\" would take the id %d, which is in use",
                                   text_excerpt(text).text, id);
        }
        if (!vocabulary_add(&pipeline->added_texts, text, id, error))
            return false;
        pipeline->added[pipeline->added_count++] = (AddedToken){
            .id = id,
            .order = order++,
            .settings = token,
            .special = json_flag_at(token, "special", false),
            .single_word = json_flag_at(token, "single_word", false),
            .lstrip = json_flag_at(token, "lstrip", false),
            .rstrip = json_flag_at(token, "rstrip", false),
            .normalized = json_flag_at(token, "normalized", false),
        };
    }
    qsort(pipeline->added, pipeline->added_count, sizeof(AddedToken), compare_tokens);
    return true;
}

/* Sets the config's added_tokens_decoder. Its keys are the ids, except that a key which is taken
 * moves up. Reading the table gives the same ids again, because only the keys' order counts. */
static bool record_tokens(Pipeline *pipeline, Error *error)
{
    json_t *table = json_object();
    bool ok = json_object_set_new(pipeline->config, "added_tokens_decoder", table) == 0;
    int32_t key = -1;
    for (size_t i = 0; ok && i < pipeline->added_count; i++) {
        key = MAX(key + 1, pipeline->added[i].id);
        ok = json_object_set(table, text_label("%d", key).text, pipeline->added[i].settings) == 0;
    }
    return ok || error_memory(error);
}

/* Adds a token to its trie. A token that is matched in normalized text is itself normalized
 * first. */
static bool index_token(Pipeline *pipeline, Encoding *encoding, int32_t place)
{
    AddedToken *token = &pipeline->added[place];
    const AddedToken *owner = added_by_id(pipeline, token->id);
    if (token != owner && !json_flag_at(pipeline->config, KEEPS_DISPLACED, false))
        return true;
    token->single_word = owner->single_word; /* this setting goes with the id */
    const char *content = json_text_at(token->settings, "content");
    AlignedText text = {.bytes = content, .length = strlen(content)};
    if (token->normalized && !normalize(encoding, &text))
        return false;
    if (token == owner && text.length && !text_equal(text.bytes, content) &&
        !vocabulary_add(&pipeline->normalized_texts, text.bytes, token->id, encoding->error))
        return false;
    Trie *trie = token->normalized ? &pipeline->normalized_trie : &pipeline->raw_trie;
    return trie_add(trie, text.bytes, place) || error_memory(encoding->error);
}

bool added_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    json_t *tokens = json_object_get(root, "added_tokens");
    pipeline->splits_special = json_flag_at(pipeline->config, "split_special_tokens", false);
    pipeline->added = memory_array(json_object_size(tokens), sizeof(AddedToken), error);
    Encoding encoding;
    encoding_begin(&encoding, pipeline, 0, error);
    bool ok =
        pipeline->added && number_tokens(pipeline, tokens, error) && record_tokens(pipeline, error);
    for (size_t i = 0; ok && i < pipeline->added_count; i++)
        ok = index_token(pipeline, &encoding, (int32_t)i);
    encoding_end(&encoding);
    return ok || error_within(error, "added_tokens");
}

/* What \w means in Unicode: letters, marks, digits, connectors, joiners and enclosed letters. */
static bool is_in_word(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || character == 0x200C || character == 0x200D ||
           (character >= 0x24B6 && character <= 0x24E9) ||
           (character >= 0x1F130 && character <= 0x1F189 && (character - 0x1F130) % 32 < 26);
}

static bool stands_alone(AlignedText text, size_t start, size_t end)
{
    return !(start > 0 && is_in_word(aligned_previous(text, &start))) &&
           !(end < text.length && is_in_word(aligned_next(text, &end)));
}

bool added_extract(Encoding *encoding, const Trie *trie, AlignedText text,
                   bool (*rest)(Encoding *encoding, AlignedText text))
{
    const Pipeline *pipeline = encoding->pipeline;
    size_t done = 0;
    for (size_t at = 0; trie->count && at < text.length;) {
        while (at + 1 < text.length && !trie->starts[(uint8_t)text.bytes[at]])
            at++;
        TrieMatch match = trie_longest(trie, TRIE_ROOT, text.bytes + at, text.bytes + text.length);
        size_t start = at, end = at + match.length;
        at += MAX(match.length, 1);
        const AddedToken *token = &pipeline->added[match.value];
        if (!match.length || (token->special && pipeline->splits_special) ||
            (token->single_word && !stands_alone(text, start, end)))
            continue;
        if (token->lstrip) {
            AlignedText before = aligned_part(text, done, MAX(start, done));
            start = done + aligned_before_spaces(before, before.length);
        }
        if (token->rstrip)
            end = aligned_after_spaces(text, MAX(end, done));
        if (start > done && !rest(encoding, aligned_part(text, done, start)))
            return false;
        if (start < end)
            encoding_add(encoding, token->id, text, start, end);
        done = end;
    }
    return done == text.length || rest(encoding, aligned_part(text, done, text.length));
}
