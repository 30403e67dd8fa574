/* Tokenizers from a tokenizer.json. t/oracle/pipeline.py made the small ones here, and recorded
 * what Transformers makes of each. */
#include "engine/tokenize/pipeline.h"
#include "t/support/test.h"

static json_t *read_oracle(void)
{
    json_t *oracle = json_load_file(test_source("t/oracle/pipeline.json").text, 0, NULL);
    assert_non_null(oracle);
    return oracle;
}

static const json_t *case_named(const json_t *oracle, const char *name)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(oracle, "cases"), index, item)
        if (text_equal(json_text_at(item, "name"), name))
            return item;
    fail_msg("there is no case %s", name);
    return NULL;
}

/* Returns a case's tokenizer.json, with `changes` merged into it. The caller frees it. */
static char *text_of(const json_t *oracle, const json_t *item, const char *changes)
{
    const json_t *model =
        json_object_get(json_object_get(oracle, "models"), json_text_at(item, "model"));
    json_t *whole = json_pack("{so}", "model", json_deep_copy(model));
    json_t *parts[] = {json_deep_copy(json_object_get(item, "rest")), json_loads(changes, 0, NULL)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_int_equal(json_object_update_recursive(whole, parts[i]), 0);
        json_decref(parts[i]);
    }
    char *text = json_dumps(whole, 0);
    json_decref(whole);
    return text;
}

static Pipeline *open_case(const char *name, const char *changes)
{
    json_t *oracle = read_oracle();
    const json_t *item = case_named(oracle, name);
    char *text = text_of(oracle, item, changes);
    Pipeline *pipeline = pipeline_parse(text, json_object_get(item, "config"), &error);
    free(text);
    json_decref(oracle);
    return pipeline;
}

static void check_numbers(const void *got, size_t count, const json_t *object, const char *key)
{
    const json_t *wanted = json_object_get(object, key);
    assert_int_equal(count, json_array_size(wanted));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(((const int32_t *)got)[i], json_integer_value(json_array_get(wanted, i)));
}

static void check_case(const Pipeline *pipeline, const json_t *item, const json_t *lines)
{
    PostProcessor processor = pipeline_post_processor(pipeline);
    assert_int_equal(pipeline_size(pipeline), json_number_at(item, "size"));
    check_numbers(processor.before, processor.before_count, item, "before");
    check_numbers(processor.between, processor.between_count, item, "between");
    check_numbers(processor.after, processor.after_count, item, "after");
    int32_t roles[] = {pipeline_role(pipeline, "bos_token"), pipeline_role(pipeline, "eos_token"),
                       pipeline_role(pipeline, "pad_token")};
    check_numbers(roles, COUNT_OF(roles), item, "roles");
    Buffer special = {0};
    for (int32_t id = 0; (size_t)id < pipeline_size(pipeline); id++)
        if (pipeline_is_special(pipeline, id))
            buffer_append(&special, &id, sizeof id);
    check_numbers(special.data, special.length / sizeof(int32_t), item, "special");
    buffer_free(&special);
    assert_true(json_array_size(lines) > 0);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *wanted = json_array_get(json_object_get(item, "answers"), i);
        const char *line = json_to_text(json_array_get(lines, i));
        Buffer ids = {0}, spans = {0}, text = {0};
        SUCCEEDS(pipeline_encode(pipeline, line, strlen(line), &ids, NULL, &error));
        size_t count = ids.length / sizeof(int32_t);
        check_numbers(ids.data, count, wanted, "ids");
        SUCCEEDS(pipeline_encode(pipeline, line, strlen(line), &ids, &spans, &error));
        if (json_object_get(wanted, "spans"))
            check_numbers(spans.data, spans.length / sizeof(uint32_t), wanted, "spans");
        pipeline_decode(pipeline, (const int32_t *)ids.data, count, &text);
        assert_string_equal(text.data, json_text_at(wanted, "text"));
        buffer_free(&ids);
        buffer_free(&spans);
        buffer_free(&text);
    }
}

TEST(each_form_follows_transformers_also_when_stored_or_exported)
{
    json_t *oracle = read_oracle(), *item;
    size_t index;
    assert_true(json_array_size(json_object_get(oracle, "cases")) > 20);
    json_array_foreach (json_object_get(oracle, "cases"), index, item) {
        print_message("# %s\n", json_text_at(item, "name"));
        Pipeline *copies[3] = {open_case(json_text_at(item, "name"), "{}")};
        SUCCEEDS(copies[0]);
        json_t *stored = pipeline_to_json(copies[0]);
        SUCCEEDS(copies[1] = pipeline_from_json(stored, &error));
        SUCCEEDS(pipeline_export(copies[1], "export", NULL, &error));
        SUCCEEDS(copies[2] = pipeline_load("export", &error));
        for (size_t i = 0; i < COUNT_OF(copies); i++) {
            check_case(copies[i], item, json_object_get(oracle, "lines"));
            pipeline_free(copies[i]);
        }
        json_decref(stored);
    }
    json_decref(oracle);
}

TEST(the_files_beside_it_count)
{
    FAILS_WITH(pipeline_load(".", &error), "has no tokenizer.json");
    test_write("tokenizer.json", "{\"model\": {\"vocab\": {\"a\": 0},\n\"merges\": [}}");
    FAILS_WITH(pipeline_load(".", &error), "tokenizer.json: line 2");
    test_write("tokenizer.json",
               "\xEF\xBB\xBF{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []}}");
    test_write("config.json", "{\"model_type\": \"gpt2\"}");
    test_write("tokenizer_config.json", "{\"model_max_length\": 1000000000000000019884624838656}");
    test_write("special_tokens_map.json", "{\"pad_token\": {\"content\": \"<pad>\"}}");
    test_write("chat_template.jinja", "{{ messages }}");
    Pipeline *pipeline = pipeline_load("tokenizer.json", &error);
    SUCCEEDS(pipeline);
    assert_string_equal(json_text_at(pipeline_config(pipeline), "chat_template"), "{{ messages }}");
    assert_string_equal(pipeline_token(pipeline, 1), "<|endoftext|>");
    assert_int_equal(pipeline_role(pipeline, "pad_token"), 2);
    json_t *changes = json_pack("{ss}", "eos_token", "<pad>");
    SUCCEEDS(pipeline_export(pipeline, "changed", changes, &error));
    json_decref(changes);
    pipeline_free(pipeline);
    SUCCEEDS(pipeline = pipeline_load("changed", &error));
    assert_int_equal(pipeline_role(pipeline, "eos_token"), 2);
    pipeline_free(pipeline);
    test_write("added_tokens.json", "{\"<pad>\": 2, \"<more>\": 3}");
    FAILS_WITH(pipeline_load(".", &error), "added_tokens.json has \"<more>\"");
    test_write("tokenizer_config.json", "{\"tokenizer_class\": \"GemmaTokenizer\"}");
    FAILS_WITH(pipeline_load(".", &error), "GemmaTokenizer");
}

#define SPLIT(regex) \
    "{\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"" regex "\"}}}"

TEST(what_it_lacks_is_refused_by_name)
{
    static const char *const refusals[][2] = {
        {"{\"normalizer\": {\"type\": \"Nmt\"}}", "normalizer: the type \"Nmt\""},
        {"{\"normalizer\": {\"type\": \"Precompiled\", \"precompiled_charsmap\": \"/////w==\"}}",
         "precompiled_charsmap is damaged"},
        {"{\"normalizer\": {\"type\": \"BertNormalizer\", \"clean_text\": false}}", "clean_text"},
        {"{\"pre_tokenizer\": {\"type\": \"Whitespace\"}}", "\"Whitespace\" is not supported"},
        {"{\"post_processor\": {\"type\": \"Other\"}}", "post_processor: the type \"Other\""},
        {"{\"decoder\": {\"type\": \"CTC\"}}", "decoder: the type \"CTC\""},
        {"{\"model\": {\"type\": \"WordLevel\"}}", "WordLevel"},
        {"{\"model\": {\"dropout\": 0.1}}", "dropout"},
        {"{\"model\": {\"end_of_word_suffix\": \"</w>\"}}", "end_of_word_suffix"},
        {"{\"model\": {\"merges\": [\"a b\"]}}", "merge 1 is not"},
        {"{\"model\": {\"vocab\": {\"new\": 0}}}", "two tokens have the id 0"},
        {"{\"model\": {\"vocab\": {\"new\": 99999999}}}", "the id of the token \"new\""},
        {SPLIT("a|\\\\w+"), "not supported, at \"\\w+\""},
        {SPLIT("a*"), "can match an empty text"},
        {SPLIT("(a"), "missing closing parenthesis"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        FAILS_WITH(open_case("characters", refusals[i][0]), refusals[i][1]);
    Pipeline *pipeline = open_case("characters", SPLIT("(a|aa)+[bc]"));
    Buffer ids = {0};
    const char *hard = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa b";
    FAILS_WITH(pipeline_encode(pipeline, hard, strlen(hard), &ids, NULL, &error), "pattern fails");
    FAILS_WITH(pipeline_encode(pipeline, "ab\xFF", 3, &ids, NULL, &error), "not UTF-8, at byte 3");
    buffer_free(&ids);
    pipeline_free(pipeline);
}

/* In quadratic time, these would take minutes. */
TEST(long_runs_are_covered_to_their_end)
{
    static const char *const names[] = {"qwen2", "llama2", "unigram", "wordpiece"};
    static const char *const units[] = {"the", " ", "\xCC\x81\xCC\xA3"};
    for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(units); i++) {
        Pipeline *pipeline = open_case(names[i / COUNT_OF(units)], "{}");
        Buffer text = {0}, ids = {0}, spans = {0};
        while (text.length < 200000)
            buffer_add(&text, units[i % COUNT_OF(units)]);
        buffer_add(&text, "e");
        SUCCEEDS(pipeline_encode(pipeline, text.data, text.length, &ids, &spans, &error));
        assert_int_equal(((const TokenSpan *)(spans.data + spans.length))[-1].end, text.length);
        buffer_free(&text);
        buffer_free(&ids);
        buffer_free(&spans);
        pipeline_free(pipeline);
    }
}

static json_t *gguf_of(const char *name, const char *changes)
{
    Pipeline *pipeline = open_case(name, changes);
    SUCCEEDS(pipeline);
    json_t *keys = pipeline_to_gguf(pipeline, 500, &error);
    pipeline_free(pipeline);
    return keys;
}

TEST(gguf_keys_name_the_rules_or_are_refused)
{
    static const char *const rules[][2] = {{"gpt2", "gpt-2"},
                                           {"digits", "smollm"},
                                           {"llama3", "llama-bpe"},
                                           {"qwen2", "qwen2"},
                                           {"llama2", "default"}};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        json_t *keys = gguf_of(rules[i][0], "{}");
        SUCCEEDS(keys);
        assert_string_equal(json_text_at(keys, "tokenizer.ggml.pre"), rules[i][1]);
        assert_int_equal(json_array_size(json_object_get(keys, "tokenizer.ggml.tokens")), 500);
        assert_int_equal(json_is_true(json_object_get(keys, "tokenizer.ggml.add_bos_token")),
                         text_starts_with(rules[i][0], "llama"));
        json_decref(keys);
    }
    FAILS_WITH(gguf_of("unigram", "{}"), "Unigram");
    FAILS_WITH(gguf_of("wordpiece", "{}"), "WordPiece");
    FAILS_WITH(gguf_of("flags", "{}"), "lstrip on the token \"<left>\"");
    FAILS_WITH(gguf_of("contiguous", "{}"), "normalizer NFKC");
    FAILS_WITH(gguf_of("contiguous", "{\"normalizer\": null}"), "pre_tokenizer");
    FAILS_WITH(gguf_of("characters", "{}"), "spaces within tokens");
    FAILS_WITH(gguf_of("llama2", "{\"model\": {\"merges\": []}}"), "lack a way to make");
}

RUN_TESTS(CASE(each_form_follows_transformers_also_when_stored_or_exported),
          CASE(the_files_beside_it_count), CASE(what_it_lacks_is_refused_by_name),
          CASE(long_runs_are_covered_to_their_end), CASE(gguf_keys_name_the_rules_or_are_refused))
