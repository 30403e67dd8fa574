/* A tokenizer is built from a description, which is also what a run keeps:
 *
 *   {"do_lower_case": true, "strip_accents": true, "tokenize_chinese_chars": true,
 *    "split_special_tokens": false, "prefix": "##", "longest_word": 100,
 *    "truncation_side": "left" (absent for the right),
 *    "roles": {"unk_token": "[UNK]", ...},
 *    "added": {"[UNK]": {"id": 100, "special": true, "normalized": false, "single_word": false}},
 *    "vocab": {"[PAD]": 0, ...}}
 */
#include "engine/tokenize/wordpiece.h"

#include <stdlib.h>

#include "engine/base/text.h"

static bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* -1 for what cannot be an id. */
static int32_t to_id(const json_t *value)
{
    double id = json_to_number(value);
    return id >= 0 && id < WORDPIECE_MOST_TOKENS && id == (int32_t)id ? (int32_t)id : -1;
}

/* Checks a table of ids, or of objects that hold one under `key`, and makes the size cover them. */
static bool measure(WordPiece *tokenizer, json_t *table, const char *key, Error *error)
{
    const char *text;
    json_t *value;
    json_object_foreach (table, text, value) {
        int32_t id = to_id(key ? json_object_get(value, key) : value);
        if (id < 0)
            return error_input(error, "the token \"%s\" needs an id from 0 to %d",
                               text_excerpt(text).text, WORDPIECE_MOST_TOKENS - 1);
        tokenizer->size = MAX(tokenizer->size, (size_t)id + 1);
    }
    return true;
}

static bool index_pieces(WordPiece *tokenizer, json_t *vocabulary)
{
    const char *text;
    json_t *value;
    json_object_foreach (vocabulary, text, value) {
        int32_t id = to_id(value);
        tokenizer->tokens[id].text = text;
        if (!trie_add(&tokenizer->pieces, text, id))
            return false;
    }
    tokenizer->continuation =
        trie_node(&tokenizer->pieces, json_text_at(tokenizer->description, "prefix"));
    return true;
}

static bool add_tidied(WordPiece *tokenizer, const char *text, int32_t id)
{
    Buffer tidy = {0};
    characters_tidy(&tokenizer->tidying, text, text + strlen(text), &tidy);
    bool ok = !tidy.failed && (!tidy.length || trie_add(&tokenizer->tidy_added, tidy.data, id));
    buffer_free(&tidy);
    return ok;
}

static bool index_added(WordPiece *tokenizer, json_t *added)
{
    const char *text;
    json_t *entry;
    json_object_foreach (added, text, entry) {
        int32_t id = to_id(json_object_get(entry, "id"));
        bool special = flag_at(entry, "special");
        tokenizer->tokens[id] = (WordPieceToken){text, special, flag_at(entry, "single_word")};
        if (special && flag_at(tokenizer->description, "split_special_tokens"))
            continue;
        if (!(flag_at(entry, "normalized") ? add_tidied(tokenizer, text, id)
                                           : trie_add(&tokenizer->raw_added, text, id)))
            return false;
    }
    return true;
}

/* Without `error`, the token may be absent. */
static bool find_role(const WordPiece *tokenizer, const char *role, int32_t *id, Error *error)
{
    const char *text = json_text_at(json_object_get(tokenizer->description, "roles"), role);
    const json_t *added = json_object_get(tokenizer->description, "added");
    *id = to_id(json_object_get(json_object_get(added, text), "id"));
    if (*id >= 0 || !error)
        return true;
    return error_input(error, "the vocabulary lacks \"%s\", the %s that a BERT tokenizer needs",
                       text_excerpt(text).text, role);
}

bool wordpiece_from_json(WordPiece *tokenizer, const json_t *json, Error *error)
{
    *tokenizer = (WordPiece){0};
    double longest_word = json_number_at(json, "longest_word");
    if (!json_object_size(json_object_get(json, "vocab")) || !(longest_word >= 0))
        return error_input(error, "the tokenizer lacks its vocabulary or its longest word");
    if (!(tokenizer->description = json_deep_copy(json)))
        return error_memory(error);
    tokenizer->longest_word = (size_t)MIN(longest_word, INT32_MAX);
    tokenizer->lower_case = flag_at(json, "do_lower_case");
    tokenizer->truncates_left = text_equal(json_text_at(json, "truncation_side"), "left");
    tokenizer->tidying = (Tidying){tokenizer->lower_case, flag_at(json, "strip_accents"),
                                   flag_at(json, "tokenize_chinese_chars")};

    json_t *vocabulary = json_object_get(tokenizer->description, "vocab");
    json_t *added = json_object_get(tokenizer->description, "added");
    if (!measure(tokenizer, vocabulary, NULL, error) || !measure(tokenizer, added, "id", error) ||
        !(tokenizer->tokens = memory_array(tokenizer->size, sizeof *tokenizer->tokens, error)))
        return false;
    if (!index_pieces(tokenizer, vocabulary) || !index_added(tokenizer, added))
        return error_memory(error);
    return find_role(tokenizer, "unk_token", &tokenizer->unknown, error) &&
           find_role(tokenizer, "cls_token", &tokenizer->first, error) &&
           find_role(tokenizer, "sep_token", &tokenizer->separator, error) &&
           find_role(tokenizer, "mask_token", &tokenizer->mask, NULL) &&
           find_role(tokenizer, "pad_token", &tokenizer->pad, NULL);
}

json_t *wordpiece_to_json(const WordPiece *tokenizer)
{
    return json_deep_copy(tokenizer->description);
}

void wordpiece_free(WordPiece *tokenizer)
{
    json_decref(tokenizer->description);
    free(tokenizer->tokens);
    trie_free(&tokenizer->pieces);
    trie_free(&tokenizer->raw_added);
    trie_free(&tokenizer->tidy_added);
    *tokenizer = (WordPiece){0};
}

const char *wordpiece_token(const WordPiece *tokenizer, int32_t id)
{
    bool known = id >= 0 && (size_t)id < tokenizer->size && tokenizer->tokens[id].text;
    return known ? tokenizer->tokens[id].text : "";
}

bool wordpiece_is_special(const WordPiece *tokenizer, int32_t id)
{
    return id >= 0 && (size_t)id < tokenizer->size && tokenizer->tokens[id].special;
}

void wordpiece_truncate(size_t *first, size_t *second, size_t room)
{
    size_t none = 0;
    second = second ? second : &none;
    if (*first + *second <= room)
        return;
    /* An odd token goes to the longer text, and between equals to the second. */
    size_t *shorter = *first > *second ? second : first;
    size_t *longer = shorter == first ? second : first;
    *shorter = MIN(*shorter, room / 2);
    *longer = room - *shorter;
}
