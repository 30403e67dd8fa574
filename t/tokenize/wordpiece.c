/* BERT's tokenizer against Transformers' ids, which t/oracle/wordpiece.py recorded. */
#include <zlib.h>

#include "engine/tokenize/pipeline.h"
#include "t/support/test.h"

#define MARKERS "[UNK]\n[CLS]\n[SEP]\n"

static json_t *read_reference(void)
{
    json_t *reference = json_read_file(test_source("t/oracle/wordpiece.json").text, &error);
    SUCCEEDS(reference);
    return reference;
}

static void check_ids(const Pipeline *tokenizer, const char *text, const char *wanted)
{
    Buffer ids = {0}, got = {0};
    SUCCEEDS(pipeline_encode(tokenizer, text, strlen(text), &ids, NULL, &error));
    for (size_t i = 0; i < ids.length / sizeof(int32_t); i++)
        buffer_printf(&got, "%s%d", i ? " " : "", ((const int32_t *)ids.data)[i]);
    assert_string_equal(got.length ? got.data : "", wanted);
    buffer_free(&ids);
    buffer_free(&got);
}

static size_t count_at(const json_t *array, size_t index)
{
    return (size_t)json_integer_value(json_array_get(array, index));
}

static void write_files(const char *folder, json_t *files, const json_t *vocabulary)
{
    Buffer lines = {0};
    json_t *ids = json_object(), *value;
    size_t i;
    json_array_foreach (vocabulary, i, value) {
        buffer_printf(&lines, "%s\n", json_to_text(value));
        json_object_set_new(ids, json_to_text(value), json_integer((json_int_t)i));
    }
    SUCCEEDS(folder_make(folder, &error));
    test_write(path_join(folder, "vocab.txt").text, lines.data);
    const char *name;
    json_object_foreach (files, name, value)
        test_write(path_join(folder, name).text, json_to_text(value));

    Path path = path_join(folder, "tokenizer.json");
    json_t *whole = json_load_file(path.text, 0, NULL);
    if (json_object_set(json_object_get(whole, "model"), "vocab", ids) == 0)
        SUCCEEDS(json_write_file(path.text, whole, FILE_ATOMIC, &error));
    json_decref(whole);
    json_decref(ids);
    buffer_free(&lines);
}

static void check_case(const Pipeline *tokenizer, const json_t *wanted, const json_t *texts)
{
    assert_int_equal(pipeline_size(tokenizer), json_integer_value(json_object_get(wanted, "size")));
    const char *const roles[] = {"unk_token", "cls_token", "sep_token", "mask_token", "pad_token"};
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        assert_int_equal(pipeline_role(tokenizer, roles[i]),
                         count_at(json_object_get(wanted, "roles"), i));
    const json_t *special = json_object_get(wanted, "special");
    size_t found = 0;
    for (int32_t id = 0; id < (int32_t)pipeline_size(tokenizer); id++)
        if (pipeline_is_special(tokenizer, id))
            assert_int_equal(id, count_at(special, found++));
    assert_int_equal(found, json_array_size(special));
    for (size_t i = 0; i < json_array_size(texts); i++)
        check_ids(tokenizer, json_to_text(json_array_get(texts, i)),
                  json_to_text(json_array_get(json_object_get(wanted, "ids"), i)));
}

TEST(ids_match_when_loaded_kept_and_exported)
{
    json_t *reference = read_reference(), *wanted;
    size_t i;
    json_array_foreach (json_object_get(reference, "cases"), i, wanted) {
        Pipeline *tokenizers[3];
        const char *folder = json_text_at(wanted, "name");
        write_files(folder, json_object_get(wanted, "files"),
                    json_object_get(reference, "vocabulary"));
        SUCCEEDS(tokenizers[0] = pipeline_load_bert(folder, &error));
        json_t *kept = pipeline_to_json(tokenizers[0]);
        SUCCEEDS(tokenizers[1] = pipeline_from_json(kept, &error));
        json_decref(kept);
        SUCCEEDS(pipeline_export_bert(tokenizers[1], "out", i % 2 == 0, 64, &error));
        SUCCEEDS(tokenizers[2] = pipeline_load_bert("out/tokenizer.json", &error));
        for (size_t j = 0; j < COUNT_OF(tokenizers); j++) {
            check_case(tokenizers[j], wanted, json_object_get(reference, "texts"));
            pipeline_free(tokenizers[j]);
        }
    }
    assert_true(i > 0 && json_array_size(json_object_get(reference, "texts")) > 0);
    json_decref(reference);
}

TEST(pairs_are_shortened_as_transformers_does)
{
    json_t *reference = read_reference(), *row;
    size_t i;
    json_array_foreach (json_object_get(reference, "truncations"), i, row) {
        size_t first = count_at(row, 0), second = count_at(row, 1);
        pipeline_truncate_pair(&first, &second, count_at(row, 2));
        assert_int_equal(first, count_at(row, 3));
        assert_int_equal(second, count_at(row, 4));
    }
    assert_true(i > 0);
    json_decref(reference);
}

TEST(ids_are_line_numbers_however_the_file_was_saved)
{
    test_write("vocab.txt",
               "\xEF\xBB\xBF[UNK]\r\n[CLS]\r\n[SEP]\r\na\r\n\r\nb \r\na\r\n##b\r\n \r\n");
    const char *const paths[] = {"vocab.txt", "copy/vocab.txt"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Pipeline *tokenizer;
        SUCCEEDS(tokenizer = pipeline_load_bert(paths[i], &error));
        assert_int_equal(pipeline_size(tokenizer), 8);
        assert_int_equal(pipeline_role(tokenizer, "mask_token"), -1);
        assert_int_equal(pipeline_role(tokenizer, "pad_token"), -1);
        check_ids(tokenizer, "A b a\x01\x62 abc", "6 5 6 7 0");
        assert_string_equal(pipeline_token(tokenizer, 7), "##b");
        assert_string_equal(pipeline_token(tokenizer, 8), "");
        SUCCEEDS(pipeline_export_bert(tokenizer, "copy", false, 64, &error));
        pipeline_free(tokenizer);
    }
}

TEST(a_bare_vocabulary_with_capitals_is_cased)
{
    Pipeline *tokenizer;
    test_write("vocab.txt", MARKERS "a\nA\n");
    SUCCEEDS(tokenizer = pipeline_load_bert("vocab.txt", &error));
    check_ids(tokenizer, "a A á", "3 4 0");
    pipeline_free(tokenizer);
}

TEST(other_tokenizers_and_damaged_files_are_refused_by_name)
{
    static const char *const cases[][3] = {
        {"tokenizer.json", "{\"model\": {\"type\": \"BPE\"}}", "is a BPE tokenizer"},
        {"tokenizer.json", "{\"model\": {\"vocab\": []}}", "is a Unigram tokenizer"},
        {"tokenizer.json", "{\"model\": {\"type\": \"WordPiece\"}}", "needs a BertNormalizer"},
        {"tokenizer.json", "{\n\"model\":", "tokenizer.json: line 2"},
        {"spiece.model", "", "a SentencePiece tokenizer"},
        {"tokenizer_config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}", "Japanese"},
        {"vocab.txt", "[UNK]\n[SEP]\n", "vocab.txt: the vocabulary lacks \"[CLS]\""},
        {"vocab.txt", MARKERS "caf\xE9\n", "vocab.txt:4: this line is not text in UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SUCCEEDS(file_remove("bad", &error) && folder_make("bad", &error));
        FAILS_WITH(pipeline_load_bert("bad", &error), "bad has no tokenizer");
        test_write("bad/vocab.txt", MARKERS);
        test_write(path_join("bad", cases[i][0]).text, cases[i][1]);
        FAILS_WITH(pipeline_load_bert("bad", &error), cases[i][2]);
    }
}

/* The ids are those that Transformers gives with the files that release 0.1.0 exported for this. */
TEST(a_tokenizer_that_the_first_release_stored_keeps_its_ids)
{
    char text[] =
        "{'truncation_side': 'left', 'do_lower_case': true, 'strip_accents': false,"
        " 'tokenize_chinese_chars': false, 'split_special_tokens': false, 'prefix': '@@',"
        " 'longest_word': 3,"
        " 'vocab': {'<unk>': 0, '[CLS]': 1, '[SEP]': 2, '[MASK]': 3, '': 4, 'a': 5, '@@a': 6},"
        " 'roles': {'unk_token': '<unk>', 'sep_token': '[SEP]', 'pad_token': '[PAD]',"
        "  'cls_token': '[CLS]'},"
        " 'added': {'B c': {'id': 7, 'special': false, 'normalized': true, 'single_word': true},"
        "  '<unk>': {'id': 0, 'special': true, 'normalized': false, 'single_word': false},"
        "  '[SEP]': {'id': 2, 'special': true, 'normalized': false, 'single_word': false},"
        "  '[CLS]': {'id': 1, 'special': true, 'normalized': false, 'single_word': false},"
        "  '<X>': {'id': 8, 'special': true, 'normalized': false, 'single_word': false}}}";
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_t *stored = json_loads(text, 0, NULL);
    Pipeline *tokenizer = pipeline_from_json(stored, &error);
    SUCCEEDS(tokenizer);
    check_ids(tokenizer, "AaA aaaa á a中 b C ab c<X><x>[SEP]", "5 6 6 0 0 0 7 0 0 8 0 0 0 2");
    assert_int_equal(pipeline_size(tokenizer), 9);
    assert_int_equal(pipeline_role(tokenizer, "mask_token"), -1);
    assert_int_equal(pipeline_role(tokenizer, "pad_token"), -1);
    assert_true(pipeline_truncates_left(tokenizer));
    pipeline_free(tokenizer);
    json_object_set_new(json_object_get(stored, "vocab"), "a", json_integer(-1));
    FAILS_WITH(pipeline_from_json(stored, &error), "the id of the token \"a\"");
    json_decref(stored);
}

/* Checks a tokenizer as it is and as a run stores it, and frees it. */
static void check_and_keep(Pipeline *tokenizer, const char *text, const char *wanted)
{
    SUCCEEDS(tokenizer);
    json_t *kept = pipeline_to_json(tokenizer);
    Pipeline *again = pipeline_from_json(kept, &error);
    SUCCEEDS(again);
    check_ids(tokenizer, text, wanted);
    check_ids(again, text, wanted);
    json_decref(kept);
    pipeline_free(again);
    pipeline_free(tokenizer);
}

/* The ids are those of Transformers 5.27. The token xx gets the id 6, which is [MASK]'s. */
TEST(of_two_added_tokens_with_one_id_the_later_is_extracted)
{
    static const char *const cases[][3] = {
        {"added_tokens.json", "{\"xx\": 7, \"yy\": 8}", "5 0 7 6"},
        {"tokenizer_config.json",
         "{\"added_tokens_decoder\": {\"6\": {\"content\": \"[MASK]\", \"special\": true},"
         " \"7\": {\"content\": \"xx\"}, \"8\": {\"content\": \"yy\"}}}",
         "5 6 7 0 0 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SUCCEEDS(file_remove("shared", &error) && folder_make("shared", &error));
        test_write("shared/vocab.txt", MARKERS "a\nb\na\n[MASK]\n");
        test_write(path_join("shared", cases[i][0]).text, cases[i][1]);
        Pipeline *tokenizer = pipeline_load_bert("shared", &error);
        SUCCEEDS(tokenizer && pipeline_export_bert(tokenizer, "exported", false, 64, &error));
        assert_int_equal(pipeline_role(tokenizer, "mask_token"), 6);
        assert_int_equal(pipeline_is_special(tokenizer, 6), i == 0);
        assert_int_equal(pipeline_size(tokenizer), 8);
        check_and_keep(tokenizer, "a xx yy [MASK]", cases[i][2]);
        check_and_keep(pipeline_load_bert("exported", &error), "a xx yy [MASK]", cases[i][2]);
    }
}

/* Opens a tokenizer in the form of release 0.1.0. `vocab` holds the tokens after the first three.
 * `added` names the added tokens, and those with brackets are special. */
static Pipeline *open_first_release(json_t *vocab, const char *prefix, json_t *added)
{
    json_object_update_new(vocab, json_pack("{si si si}", "[UNK]", 0, "[CLS]", 1, "[SEP]", 2));
    json_object_update_new(added, json_pack("{si si si}", "[UNK]", 0, "[CLS]", 1, "[SEP]", 2));
    const char *text;
    json_t *id;
    json_object_foreach (added, text, id)
        json_object_set_new(added, text,
                            json_pack("{sO sb sb sb}", "id", id, "special", *text == '[',
                                      "normalized", *text != '[', "single_word", false));
    json_t *stored = json_pack("{so ss si so s{ss ss ss ss}}", "vocab", vocab, "prefix", prefix,
                               "longest_word", 9000, "added", added, "roles", "unk_token", "[UNK]",
                               "cls_token", "[CLS]", "sep_token", "[SEP]", "mask_token", "[MASK]");
    Pipeline *tokenizer = pipeline_from_json(stored, &error);
    json_decref(stored);
    SUCCEEDS(tokenizer);
    return tokenizer;
}

TEST(the_first_release_extracted_both_added_tokens_with_one_id)
{
    json_t *orders[] = {json_pack("{si si si}", "xx", 6, "yy", 7, "[MASK]", 6),
                        json_pack("{si si si}", "[MASK]", 6, "xx", 6, "yy", 7)};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        Pipeline *tokenizer = open_first_release(
            json_pack("{si si si}", "a", 5, "b", 4, "[MASK]", 6), "##", orders[i]);
        assert_int_equal(pipeline_role(tokenizer, "mask_token"), 6);
        assert_int_equal(pipeline_is_special(tokenizer, 6), i == 0);
        assert_string_equal(pipeline_token(tokenizer, 6), i == 0 ? "[MASK]" : "xx");
        check_and_keep(tokenizer, "a XX yy [MASK]", "5 6 7 6");
    }
}

TEST(the_first_release_stored_shared_ids_and_tokens_of_any_length)
{
    json_t *shared = json_pack("{si si si si si}", "[MASK]", 3, "a", 3, "b", 4, "", 4, "c", 0);
    check_and_keep(open_first_release(shared, "##", json_pack("{si si}", "xx", 8, "[MASK]", 3)),
                   "a b c d xx [MASK]", "3 4 0 0 8 3");
    char word[5001] = "", capitals[5001] = "";
    memset(word, 'z', sizeof word - 1);
    memset(capitals, 'Q', sizeof capitals - 1);
    check_and_keep(open_first_release(json_pack("{si}", word, 3), "##", json_object()), word, "3");
    check_and_keep(open_first_release(json_object(), word, json_pack("{si}", capitals, 3)),
                   capitals, "3");
    check_and_keep(open_first_release(json_pack("{si}", "a", 1 << 22), "##", json_object()), "a",
                   "4194304");
}

TEST(the_data_sets_give_the_ids_of_transformers)
{
    Pipeline *tokenizer;
    SUCCEEDS(tokenizer = pipeline_load_bert(test_data("bert/vocab.txt").text, &error));
    json_t *reference = read_reference(), *checksum;
    const char *name;
    assert_true(json_object_size(json_object_get(reference, "checksums")) > 0);
    json_object_foreach (json_object_get(reference, "checksums"), name, checksum) {
        Buffer text = {0}, ids = {0};
        SUCCEEDS(file_read(test_data(name).text, 1 << 30, &text, &error));
        SUCCEEDS(pipeline_encode(tokenizer, text.data, text.length, &ids, NULL, &error));
        assert_int_equal(crc32(0, (const Bytef *)ids.data, (uInt)ids.length),
                         json_integer_value(checksum));
        buffer_free(&text);
        buffer_free(&ids);
    }
    json_decref(reference);
    pipeline_free(tokenizer);
}

RUN_TESTS(CASE(ids_match_when_loaded_kept_and_exported),
          CASE(pairs_are_shortened_as_transformers_does),
          CASE(ids_are_line_numbers_however_the_file_was_saved),
          CASE(a_bare_vocabulary_with_capitals_is_cased),
          CASE(other_tokenizers_and_damaged_files_are_refused_by_name),
          CASE(a_tokenizer_that_the_first_release_stored_keeps_its_ids),
          CASE(of_two_added_tokens_with_one_id_the_later_is_extracted),
          CASE(the_first_release_extracted_both_added_tokens_with_one_id),
          CASE(the_first_release_stored_shared_ids_and_tokens_of_any_length),
          CASE(the_data_sets_give_the_ids_of_transformers))
