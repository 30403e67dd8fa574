/* Which parts of a command are masked, and the files that only their owner can read. */
#include "engine/base/secrets.h"

#include <sys/stat.h>

#include "engine/base/json.h"
#include "engine/run/trust.h"
#include "t/support/test.h"

/* Made-up values. They are joined to their prefixes by the compiler, so that no scanner for leaked
 * tokens takes this file for a leak. */
#define LETTERS "QwErTyUiOpAsDfGhJkLzXcVbNmQwErTyUi"
#define HEX "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"

TEST(a_word_is_masked_whole)
{
    static const char *const cases[][3] = {
        {"--hf_token", "a b;c", "***"},
        {"--token", "abc", "***"},
        {"--db-password", "1234", "***"},
        {"--vendor_token", "abc", "***"},
        {"--vendor_key", HEX, "***"},
        {"WANDB.API_KEY", "abc", "***"},
        {"login", HEX, "***"},
        {"env", "WANDB_API_KEY=a b", "WANDB_API_KEY=***"},
        {"", "--api-key=a&b", "--api-key=***"},
        {"", "++logger.wandb.key=abc", "++logger.wandb.key=***"},
        {"", "--apiKey=abc", "--apiKey=***"},
        {"", "PGPASSWORD=abc", "PGPASSWORD=***"},
        {"-lc", "HF_TOKEN=abc python t.py --secret 'a b' -n 1",
         "HF_TOKEN=*** python t.py --secret '***' -n 1"},
        {"--config", "{\"api_key\": \"a b\", \"lr\": 1}", "{\"api_key\": \"***\", \"lr\": 1}"},
        {"-c", "api_key = 'a b'; n = 'c'", "api_key = '***'; n = 'c'"},
        {"-c", "environ[\"HF_TOKEN\"] = \"abc\"", "environ[\"HF_TOKEN\"] = \"***\""},
        {"-H", "Authorization: Bearer abc", "Authorization: Bearer ***"},
        {"--store", "postgresql://me:p@ss@db/runs", "postgresql://me:***@db/runs"},
        {"", "https://abc@example.org/x", "https://***@example.org/x"},
        {"", "https://example.org/x?token=abc&n=1", "https://example.org/x?token=***&n=1"},
        {"-t", "hf_" LETTERS, "***"},
        {"", "--llm=sk-proj-" HEX, "--llm=***"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(secrets_mask_word(cases[i][0], cases[i][1]).text, cases[i][2]);
        assert_string_equal(secrets_mask_word(cases[i][0], cases[i][2]).text, cases[i][2]);
    }
}

TEST(innocent_arguments_stay)
{
    static const char *const cases[][2] = {
        {"--tokenizer", "gpt2"},
        {"--max_tokens", "5"},
        {"--max_token", "512"},
        {"--pad_token", "PAD"},
        {"--forced_bos_token", "ro_RO"},
        {"--concept_token", "<toy>"},
        {"--eos_token_id", "2"},
        {"--token_file", "token.txt"},
        {"--use_auth_token", "--do_train"},
        {"--use_auth_token", "True"},
        {"--text_key", "sentence1"},
        {"--monkey", "abc"},
        {"--revision", HEX},
        {"token", "classification"},
        {"", "model.pad_token=[PAD]"},
        {"", "hf_models_for_the_second_experiment_of_2024"},
        {"", "sk-learn-baseline-with-defaults"},
        {"", "ssh://git@example.org/x"},
        {"", "https://example.org:8080/a@b"},
        {"-c", "python t.py --token $HF_TOKEN"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(secrets_mask_word(cases[i][0], cases[i][1]).text, cases[i][1]);
        Path line = path_format("%s %s", cases[i][0], path_quoted(cases[i][1]).text), kept = line;
        secrets_mask_line(line.text, sizeof line.text);
        assert_string_equal(line.text, kept.text);
    }
}

TEST(a_line_is_masked_within_its_quotes)
{
    static const char *const cases[][2] = {
        {"env A_TOKEN=x python t.py --hf_token y --lr 1",
         "env A_TOKEN=*** python t.py --hf_token *** --lr 1"},
        {"t.py '--password=a b' --secret 'it'\\''s' -n", "t.py '--password=***' --secret '***' -n"},
        {"sh -c 'API_KEY=x t.py --token '\\''a b'\\''; ls'",
         "sh -c 'API_KEY=*** t.py --token '\\''***'\\''; ls'"},
        {"Namespace(hub_token='abc', lr=1)", "Namespace(hub_token='***', lr=1)"},
        {"--token 'cut sho", "--token '***"},
        {"curl -H 'X-Api-Key: abc' -d api_key:" HEX, "curl -H 'X-Api-Key: ***' -d api_key:***"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Path line = path_format("%s", cases[i][0]);
        secrets_mask_line(line.text, sizeof line.text);
        assert_string_equal(line.text, cases[i][1]);
    }
    char full[] = "--token a b";
    secrets_mask_line(full, sizeof full);
    assert_string_equal(full, "--token ***");
}

TEST(a_message_keeps_its_words_and_loses_its_secrets)
{
    static const char *const sentences[] = {
        "unexpected token: x, can't find key 'a'",    "set HF_TOKEN to a token, or write KEY=VALUE",
        "cannot read hf_token: No such file",         "\"key\": a tag is one word",
        "argument --hf_token: expected one argument", "--token is required"};
    for (size_t i = 0; i < COUNT_OF(sentences); i++) {
        error_set(&error, ERROR_INPUT, "%s", sentences[i]);
        assert_string_equal(error.message, sentences[i]);
    }
    error_set(&error, ERROR_INPUT, "unrecognized arguments: %s", "--hf_token abc");
    assert_string_equal(error.message, "unrecognized arguments: --hf_token ***");

    Buffer log = {0};
    buffer_add(&log, "running t.py --token 'a\n\ncommand = \"t.py key=b\";");
    secrets_mask_text(&log);
    assert_string_equal(log.data, "running t.py --token '***\n\ncommand = \"t.py key=***\";");
    buffer_free(&log);
}

TEST(a_private_file_is_its_owners_alone)
{
    struct stat about;
    json_t *value = json_pack("{ss}", "token", "abc");
    mode_t before = umask(0);
    test_write("command.json", "{}");
    test_write("command.json.tmp", "{}");
    SUCCEEDS(json_write_private_file("command.json", value, &error));
    umask(before);
    assert_int_equal(stat("command.json", &about), 0);
    assert_int_equal(about.st_mode & 0777, 0600);
    json_t *stored = json_read_file("command.json", &error);
    assert_true(json_equal(stored, value));
    json_decref(stored);
    json_decref(value);
}

TEST(the_trust_store_keeps_digests_alone)
{
    Path whole = path_of_state("trusted/364b3fb7");
    test_write(whole.text, "abc");
    assert_true(trust_allows("abc", false));
    assert_false(trust_allows("abd", false) || path_exists(whole.text));
    /* The SHA-256 of "abc" is the first example in FIPS 180. */
    assert_true(path_exists(
        path_of_state("trusted/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
            .text));
}

RUN_TESTS(CASE(a_word_is_masked_whole), CASE(innocent_arguments_stay),
          CASE(a_line_is_masked_within_its_quotes),
          CASE(a_message_keeps_its_words_and_loses_its_secrets),
          CASE(a_private_file_is_its_owners_alone), CASE(the_trust_store_keeps_digests_alone))
