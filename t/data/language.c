/* What the chat and prose sources give a decoder, against Transformers (t/oracle/chat.py). */
#include "engine/models/decoder/language.h"
#include "engine/recipe/kind.h"
#include "engine/registry.h"
#include "t/support/test.h"

enum { START = 1, TEXT_END = 2, TURN_END = 4 };

static json_t *oracle;
static Recipe recipe;
static Source source;
static Batch batch;

static void write_json(const char *path, const json_t *value)
{
    SUCCEEDS(json_write_file(path, value, FILE_ATOMIC, &error));
}

/* Writes the case's model to model/, and its conversations to rows.json. */
static const json_t *lay_out(const char *name)
{
    SUCCEEDS(oracle = json_read_file(test_source("t/oracle/chat.json").text, &error));
    const json_t *one = json_object_get(oracle, name);
    json_t *config =
        json_pack("{ss si si si si si sO}", "model_type", "llama", "vocab_size", 96,
                  "num_hidden_layers", 1, "hidden_size", 8, "intermediate_size", 8,
                  "num_attention_heads", 1, "eos_token_id", json_object_get(one, "end"));
    SUCCEEDS(file_remove("model", &error) && folder_make("model", &error));
    write_json("model/config.json", config);
    write_json("model/tokenizer_config.json", json_object_get(one, "settings"));
    write_json("model/tokenizer.json", json_object_get(json_object_get(oracle, "tokenizers"),
                                                       json_text_at(one, "tokenizer")));
    write_json("rows.json", json_object_get(one, "rows"));
    json_decref(config);
    return one;
}

static void open_source(const char *data, const char *model)
{
    Path text = path_format("data = {%s}; model = {pretrained = \"%s\";};", data, model);
    SUCCEEDS(recipe_init(&recipe, &registry, &error) &&
             recipe_parse(&recipe, text.text, "recipe", &error) && recipe_finish(&recipe, &error) &&
             source_open(&source, &recipe, NULL, NULL, (PhaseListener){0}, &error) &&
             batch_init(&batch, source.shape, 1, &error));
}

static void open_chat(const char *model, size_t most)
{
    open_source(
        text_label("kind=\"chat\"; train=\"rows.json\"; valid_share=0; max_tokens=%zu;", most).text,
        model);
}

static void close_source(void)
{
    batch_free(&batch);
    source_close(&source);
    recipe_free(&recipe);
}

static void finish(void)
{
    close_source();
    json_decref(oracle);
    oracle = NULL;
}

static void fill(const Split *split, uint64_t example)
{
    *batch.examples = example;
    SUCCEEDS(source_fill(&source, split, &batch, &error));
}

static json_int_t id_at(const json_t *ids, size_t index)
{
    return json_integer_value(json_array_get(ids, index));
}

/* Checks that the batch's row has the first `count` tokens of the example. */
static void check_row(const json_t *example, size_t count)
{
    const json_t *ids = json_object_get(example, "ids");
    size_t learnt = 0;
    assert_int_equal(batch.lengths->first, count - 1);
    for (size_t i = 1; i < count; i++) {
        assert_int_equal(batch.tokens[i - 1], id_at(ids, i - 1));
        if (json_text_at(example, "learnt")[i] == '1') {
            assert_int_equal(batch.places[learnt], i - 1);
            assert_int_equal(batch.answers[learnt++], id_at(ids, i));
        }
    }
    assert_int_equal(batch.lengths->predicted, learnt);
}

/* Checks every example, and the prompt for its last reply, both when that is asked for and when it
 * is read from a file. */
static void check_all(const json_t *one)
{
    size_t row;
    const json_t *example, *examples = json_object_get(one, "examples");
    Split prompts = {0};
    assert_int_equal(source.train.rows, json_array_size(examples));
    assert_int_equal(source.stops[0], json_number_at(one, "end"));
    SUCCEEDS(source_read(&source, "rows.json", false, &prompts, &error));
    json_array_foreach (examples, row, example) {
        fill(&source.train, row);
        check_row(example, strlen(json_text_at(example, "learnt")));
        assert_int_equal(batch.answers[batch.lengths->predicted - 1], source.stops[0]);
        assert_int_equal(source.train.token_counts[row], batch.lengths->predicted);

        const json_t *wanted = json_object_get(example, "prompt");
        json_t *messages = json_copy(
            json_object_get(json_array_get(json_object_get(one, "rows"), row), "messages"));
        size_t turns = json_array_size(messages);
        while (!text_equal(json_text_at(json_array_get(messages, turns - 1), "role"), "user"))
            json_array_remove(messages, --turns);
        Buffer ids = {0};
        SUCCEEDS(source.kind->prompt(&source, messages, &ids, NULL, &error));
        assert_int_equal(ids.length / sizeof(int32_t), json_array_size(wanted));
        for (size_t i = 0; i < json_array_size(wanted); i++)
            assert_int_equal(((int32_t *)ids.data)[i], id_at(wanted, i));
        fill(&prompts, row);
        assert_int_equal(batch.lengths->predicted, 0);
        assert_memory_equal(batch.tokens, ids.data, ids.length);
        buffer_free(&ids);
        json_decref(messages);
    }
    split_free(&prompts);
}

static const json_t *check_case(const char *name)
{
    const json_t *one = lay_out(name);
    open_chat("./model", 512);
    check_all(one);
    return one;
}

TEST(learns_an_end_token_that_is_also_the_padding)
{
    check_case("padding is the end");
    assert_int_equal(source.stops[0], TURN_END);
    finish();
}

TEST(has_one_start_token_in_training_and_in_prompts)
{
    static const char *const names[] = {"two start tokens", "no template"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        check_case(names[i]);
        assert_true(batch.tokens[0] == START && batch.tokens[1] != START);
        finish();
    }
}

TEST(follows_generation_tags_and_names_rows_with_no_reply)
{
    check_case("generation tags");
    close_source();
    test_write("rows.json", "{\"prompt\": \"a\", \"completion\": \"yes\"}\n"
                            "{\"prompt\": \"a\", \"completion\": \"\"}\n{\"prompt\": \"no\"}\n");
    open_chat("./model", 512);
    assert_int_equal(source.train.rows, 1);
    CONTAINS(source.warnings.lines.data, "leaving out 2 rows (no reply to learn): lines 2, 3");
    finish();
}

/* This tries every limit, up to one that all of the examples fit. */
TEST(drops_long_prompts_and_adds_no_end_to_a_cut_reply)
{
    const json_t *examples = json_object_get(lay_out("padding is the end"), "examples"), *example;
    size_t row, cuts = 0, drops = 0;
    for (size_t most = strcspn(json_text_at(json_array_get(examples, 0), "learnt"), "1") + 1;
         most < 90; most += 3) {
        open_chat("./model", most);
        size_t kept = 0, cut = 0;
        json_array_foreach (examples, row, example) {
            const char *learnt = json_text_at(example, "learnt");
            const char *last = memrchr(learnt, '1', strnlen(learnt, most));
            if (last) {
                fill(&source.train, kept++);
                check_row(example, (size_t)(last - learnt) + 1);
                cut += last[1] != '\0';
            }
        }
        assert_int_equal(source.train.rows, kept);
        if (kept < row)
            CONTAINS(source.warnings.lines.data,
                     text_label("out %zu row%s (a prompt that fills data.max_tokens)", row - kept,
                                text_plural(row - kept))
                         .text);
        if (cut)
            CONTAINS(source.warnings.lines.data,
                     text_label(": %zu row%s cut", cut, text_plural(cut)).text);
        cuts += cut;
        drops += row - kept;
        close_source();
    }
    assert_true(cuts && drops);
    json_decref(oracle);
}

TEST(encodes_once_after_a_space_and_with_rewritten_turns)
{
    check_case("a space before the reply");
    fill(&source.train, 0);
    Buffer text = {0};
    source.kind->decode(&source, &(int32_t){(int32_t)batch.answers[0]}, 1, &text);
    assert_string_equal(text.data, " yes"); /* the prompt's space is within the reply's token */
    buffer_free(&text);
    finish();
    check_case("rewritten turns");
    finish();
}

TEST(ends_with_the_token_that_a_base_model_knows)
{
    check_case("an untrained end");
    CONTAINS(source.warnings.lines.data,
             "ends a reply with <|end|>, which the model's configs do not");
    CONTAINS(source.warnings.lines.data, "</s> takes its place");
    close_source();
    test_write("model/generation_config.json", "{\"eos_token_id\": [2, 4]}");
    open_chat("./model", 512);
    assert_true(source.stop_count == 2 && source.stops[0] == TURN_END);
    assert_null(
        strstr(source.warnings.lines.data ? source.warnings.lines.data : "", "takes its place"));
    finish();
    check_case("no end");
    CONTAINS(source.notes.data, "writes no end token, so </s> is added");
    finish();
}

/* The model's own folder is deleted before the run and the export are read. */
TEST(keeps_the_template_and_stops_with_a_run_and_an_export)
{
    static const char *const names[] = {"an untrained end", "no template"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const json_t *one = check_case(names[i]);
        json_t *saved = source_save(&source);
        SUCCEEDS(file_remove("out", &error) && folder_make("out", &error) &&
                 file_rename("model/config.json", "out/config.json", &error) &&
                 file_remove("model", &error));
        source_close(&source);
        SUCCEEDS(source_open(&source, &recipe, NULL, saved, (PhaseListener){0}, &error));
        check_all(one);
        source_close(&source);
        SUCCEEDS(source_restore(&source, &recipe, saved, &error) &&
                 source.kind->export(&source, "out", &error));
        close_source();
        json_decref(saved);

        json_t *generation = json_read_file("out/generation_config.json", &error);
        assert_int_equal(id_at(json_object_get(generation, "eos_token_id"), 0), TEXT_END);
        json_decref(generation);
        open_chat("./out", 512);
        check_all(one);
        assert_null(strstr(source.notes.data, "plain chat template"));
        assert_null(strstr(source.warnings.lines.data ? source.warnings.lines.data : "",
                           "takes its place"));
        finish();
    }
}

/* The text of the prompt for those messages, in a model of 120 positions. */
static void check_prompt(const char *system, size_t turns, const char *last, const char *dropped,
                         Buffer *text)
{
    json_t *messages = json_pack("[{ss ss}]", "role", "system", "content", system);
    for (size_t i = 0; i < 2 * turns; i++)
        json_array_append_new(messages, json_pack("{ss ss}", "role", i % 2 ? "assistant" : "user",
                                                  "content", text_label("turn %zu", i).text));
    json_array_append_new(messages, json_pack("{ss ss}", "role", "user", "content", last));
    Buffer ids = {0};
    Label said = {""};
    SUCCEEDS(source.kind->prompt(&source, messages, &ids, &said, &error));
    assert_in_range(ids.length / sizeof(int32_t), 1, 105); /* an eighth is left for the reply */
    CONTAINS(said.text, dropped);
    buffer_truncate(text, 0);
    source.kind->decode(&source, (int32_t *)ids.data, ids.length / sizeof(int32_t), text);
    assert_true(text_ends_with(text->data, "z\n\nAssistant:\n"));
    buffer_free(&ids);
    json_decref(messages);
}

TEST(keeps_the_system_prompt_when_a_conversation_is_too_long)
{
    char lengthy[300] = "";
    Buffer text = {0};
    memset(lengthy, 'z', sizeof lengthy - 1);
    test_write("rows.json", "{\"prompt\": \"be kind z\", \"completion\": \"turn 0123456789\"}\n");
    open_chat("", 120);
    check_prompt("be kind", 5, "z", "the earliest 6 messages", &text);
    assert_string_equal(text.data,
                        "System:\nbe kind\n\nUser:\nturn 6\n\nAssistant:\nturn 7</s>\n\n"
                        "User:\nturn 8\n\nAssistant:\nturn 9</s>\n\nUser:\nz\n\nAssistant:\n");
    check_prompt("be kind", 2, lengthy, "all earlier turns and the first 230 tokens", &text);
    assert_true(text_starts_with(text.data, "System:\nbe kind\n\nUser:\nzzz"));
    check_prompt(lengthy, 0, "z", "the end of the system prompt", &text);
    assert_true(text_starts_with(text.data, "System:\nzzz"));
    buffer_free(&text);
    close_source();
}

/* Distinct characters in rising order, so that a token's id says where in the text it is. */
TEST(moves_training_windows_each_epoch_and_misses_no_token)
{
    enum { FIRST_ID = 4, LENGTH = 90, TRAINED = 72, WIDTH = 7, EPOCHS = 12 };
    char text[LENGTH + 1] = "";
    for (int i = 0; i < LENGTH; i++)
        text[i] = (char)('!' + i);
    test_write("book.txt", text);
    open_source("kind=\"prose\"; train=\"book.txt\"; valid_share=0.2; max_tokens=7;", "");
    unsigned offsets = 0;
    for (batch.epoch = 0; batch.epoch < EPOCHS; batch.epoch++) {
        int seen[2][LENGTH] = {{0}};
        for (size_t held = 0; held < 2; held++) {
            const Split *split = held ? &source.valid : &source.train;
            for (size_t row = 0; row < split->rows; row++) {
                fill(split, row);
                assert_int_equal(batch.lengths->predicted, split->token_counts[row]);
                for (size_t i = 0; i < batch.lengths->predicted; i++) {
                    assert_true(batch.places[i] == (int32_t)i &&
                                (int32_t)batch.answers[i] == batch.tokens[i] + 1);
                    seen[held][batch.tokens[i] + 1 - FIRST_ID]++;
                }
                if (held)
                    assert_int_equal(batch.tokens[0] + 1 - FIRST_ID, TRAINED + row * WIDTH);
                else if (row == 3)
                    offsets |= 1U << batch.tokens[0] % WIDTH;
            }
        }
        for (int i = 1; i < LENGTH; i++)
            assert_true((seen[0][i] > 0) == (i < TRAINED) && seen[1][i] == (i >= TRAINED));
    }
    assert_true(__builtin_popcount(offsets) > WIDTH / 2);
    close_source();
}

TEST(starts_each_window_and_row_of_prose_as_the_model_expects)
{
    lay_out("two start tokens");
    test_write("rows.json", "{\"body\": \"yes no\"}\n{\"body\": \"no no no yes\"}\n");
    open_source("kind=\"prose\"; train=\"rows.json\"; text=[\"body\"]; valid_share=0;", "./model");
    Buffer text = {0};
    fill(&source.train, 0);
    source.kind->decode(&source, batch.tokens, batch.lengths->first, &text);
    assert_string_equal(text.data, "<s> yes no</s><s> no no no yes");
    assert_int_equal(batch.answers[batch.lengths->predicted - 1], TEXT_END);
    buffer_free(&text);
    close_source();
    open_source(
        "kind=\"prose\"; train=\"rows.json\"; text=[\"body\"]; valid_share=0; max_tokens=5;",
        "./model");
    for (size_t row = 0; row < source.train.rows; row++) {
        fill(&source.train, row);
        assert_true(batch.tokens[0] == START && batch.lengths->first == 5);
    }
    finish();
}

RUN_TESTS(CASE(learns_an_end_token_that_is_also_the_padding),
          CASE(has_one_start_token_in_training_and_in_prompts),
          CASE(follows_generation_tags_and_names_rows_with_no_reply),
          CASE(drops_long_prompts_and_adds_no_end_to_a_cut_reply),
          CASE(encodes_once_after_a_space_and_with_rewritten_turns),
          CASE(ends_with_the_token_that_a_base_model_knows),
          CASE(keeps_the_template_and_stops_with_a_run_and_an_export),
          CASE(keeps_the_system_prompt_when_a_conversation_is_too_long),
          CASE(moves_training_windows_each_epoch_and_misses_no_token),
          CASE(starts_each_window_and_row_of_prose_as_the_model_expects))
