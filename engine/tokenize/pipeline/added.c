/* Added tokens: those that are picked out of a text whole, before the model sees it. */
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/tokenize/pipeline/stages.h"

static int compare_tokens(const void *a, const void *b)
{
    int32_t first = ((const AddedToken *)a)->id, second = ((const AddedToken *)b)->id;
    return (first > second) - (first < second);
}

const AddedToken *added_by_id(const Pipeline *pipeline, int32_t id)
{
    return bsearch(&(AddedToken){.id = id}, pipeline->added, pipeline->added_count,
                   sizeof(AddedToken), compare_tokens);
}

/* As in the tokenizers library, the ids in the file do not count: a token has the model's id for
 * it, or else the next one. The config is left with the whole table. */
static bool number_tokens(Pipeline *pipeline, json_t *tokens, Error *error)
{
    json_t *table = json_object(), *token;
    if (json_object_set_new(pipeline->config, "added_tokens_decoder", table) != 0)
        return error_memory(error);
    const char *text;
    json_object_foreach (tokens, text, token) {
        int32_t id = lexicon_find(&pipeline->lexicon, text, strlen(text));
        if (id < 0) {
            id = (int32_t)MAX(pipeline->lexicon.count, pipeline->added_texts.size);
            if (*lexicon_token(&pipeline->lexicon, id))
                return error_input(error, "\"%s\" would take the id %d, which is in use",
                                   text_excerpt(text).text, id);
        }
        if (!lexicon_add(&pipeline->added_texts, text, id, error))
            return false;
        if (json_object_set(table, text_label("%d", id).text, token) != 0)
            return error_memory(error);
        pipeline->added[pipeline->added_count++] = (AddedToken){
            .id = id,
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

/* A token that is sought in normalized text is normalized itself. */
static bool index_token(Pipeline *pipeline, Encoding *encoding, int32_t place)
{
    const AddedToken *token = &pipeline->added[place];
    const char *text = lexicon_token(&pipeline->added_texts, token->id);
    Passage passage = {.bytes = text, .length = strlen(text)};
    if (token->normalized && !normalize(encoding, &passage))
        return false;
    if (passage.length && !text_equal(passage.bytes, text) &&
        !lexicon_add(&pipeline->normal_texts, passage.bytes, token->id, encoding->error))
        return false;
    Trie *trie = token->normalized ? &pipeline->normal_added : &pipeline->raw_added;
    return trie_add(trie, passage.bytes, place) || error_memory(encoding->error);
}

bool added_read(Pipeline *pipeline, const json_t *root, Error *error)
{
    json_t *tokens = json_object_get(root, "added_tokens");
    pipeline->splits_special = json_flag_at(pipeline->config, "split_special_tokens", false);
    pipeline->added = memory_array(json_object_size(tokens), sizeof(AddedToken), error);
    Encoding encoding = {0};
    bool ok = pipeline->added && number_tokens(pipeline, tokens, error) &&
              encoding_begin(&encoding, pipeline, 0, error);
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

static bool stands_alone(Passage text, size_t start, size_t end)
{
    return !(start > 0 && is_in_word(passage_previous(text, &start))) &&
           !(end < text.length && is_in_word(passage_next(text, &end)));
}

bool added_pick_out(Encoding *encoding, const Trie *trie, Passage text,
                    bool (*rest)(Encoding *encoding, Passage text))
{
    const Pipeline *pipeline = encoding->pipeline;
    size_t done = 0;
    for (size_t at = 0; trie->count && at < text.length;) {
        TrieMatch match = {0};
        if (trie->starts[(uint8_t)text.bytes[at]])
            match = trie_longest(trie, TRIE_ROOT, text.bytes + at, text.bytes + text.length);
        size_t start = at, end = at + match.length;
        at += MAX(match.length, 1);
        const AddedToken *token = &pipeline->added[match.value];
        if (!match.length || (token->special && pipeline->splits_special) ||
            (token->single_word && !stands_alone(text, start, end)))
            continue;
        if (token->lstrip) {
            Passage before = passage_part(text, done, MAX(start, done));
            start = done + passage_before_spaces(before, before.length);
        }
        if (token->rstrip)
            end = passage_after_spaces(text, MAX(end, done));
        if (start > done && !rest(encoding, passage_part(text, done, start)))
            return false;
        if (start < end)
            encoding_add(encoding, token->id, text, start, end);
        done = end;
    }
    return done == text.length || rest(encoding, passage_part(text, done, text.length));
}
