/* Decoding against the whole forward pass, batches by tokens, and BLEU against sacreBLEU. */
#include "engine/base/random.h"
#include "engine/models/seq2seq/seq2seq.h"
#include "t/support/rig.h"
#include "t/support/test.h"

enum { ROWS = 40, MOST_WORDS = 16, LONGEST = 32 };

static void write_pairs(void)
{
    Buffer table = {0};
    for (uint64_t i = 0; i < (uint64_t)2 * ROWS; i++) {
        for (uint64_t word = 0; word <= random_bits(1, i) % 7; word++)
            buffer_printf(&table, " w%d", (int)(random_bits(i, word) % 9));
        buffer_add(&table, i % 2 ? "\n" : "\t");
    }
    test_write("pairs.tsv", table.data);
    buffer_free(&table);
}

/* Trained a little, so that its sentences end. */
static Trainer *open_translator(const char *device, bool norm_first)
{
    write_pairs();
    Trainer *trainer = rig_build(
        path_format("data = { kind = \"parallel\"; train = \"pairs.tsv\"; header = false; "
                    "valid_share = 0; };"
                    "model = { layers = 2; width = 12; heads = 2; norm_first = %s; };"
                    "optimizer = { lr = 0.01; }; train = { batch_tokens = 20; accumulate = 2; };",
                    norm_first ? "true" : "false")
            .text,
        device, 1);
    SUCCEEDS(trainer_restore(trainer, &(Checkpoint){0}, &error));
    for (int i = 0; text_equal(device, "cpu") && i < 40; i++)
        rig_update(trainer);
    SUCCEEDS(learner_take(&trainer->learner, &trainer->learner.source.train, 0, &error));
    return trainer;
}

/* The next-token log probabilities after `said`, computed with no cache. */
static void uncached(Learner *learner, size_t row, const int32_t *said, size_t count, float *logits)
{
    const Seq2seq *s = learner->model.structure;
    Tape tape = {.backend = learner->backend};
    Batch one = batch_slice(&learner->batch, row, 1);
    memcpy(one.tokens + one.lengths->first + 1, said, count * sizeof *said);
    one.lengths->second = count + 1;
    Tensor *all =
        project_forward(&tape, &s->words.table->tensor, NULL, seq2seq_decode(&tape, s, &one));
    tape.backend->ops->download(tape.backend, logits, (float *)all->data + count * all->columns,
                                all->columns * sizeof *logits);
    tape_free(&tape);
}

/* Two sentences, whose hypotheses branch, swap places and die. */
static void check_cache(const char *device, bool norm_first)
{
    static const struct {
        size_t count;
        Extension extensions[4];
    } steps[] = {{2, {{0, 0, 1}, {1, 0, 1}}},
                 {4, {{0, 0, 3}, {0, 0, 4}, {1, 1, 5}, {1, 1, 6}}},
                 {3, {{0, 1, 7}, {1, 3, 3}, {1, 2, 8}}},
                 {2, {{1, 2, 4}, {1, 2, 9}}}};
    Trainer *trainer = open_translator(device, norm_first);
    Learner *learner = &trainer->learner;
    Batch two = batch_slice(&learner->batch, 0, 2);
    Decoder decoder;
    tape_begin(&learner->tape, (Pass){0});
    assert_true(
        decoder_open(&decoder, &learner->tape, learner->model.structure, &two, 4, COUNT_OF(steps)));
    int32_t said[COUNT_OF(steps)][4][COUNT_OF(steps)] = {0};
    for (size_t t = 0; t < COUNT_OF(steps); t++) {
        float cached[4 * MOST_WORDS], plain[MOST_WORDS];
        Tensor *logits = decoder_step(&decoder, steps[t].extensions, steps[t].count);
        learner->backend->ops->download(learner->backend, cached, logits->data,
                                        tensor_count(logits) * sizeof(float));
        for (size_t h = 0; h < steps[t].count; h++) {
            Extension e = steps[t].extensions[h];
            if (t)
                memcpy(said[t][h], said[t - 1][e.parent], sizeof said[t][h]);
            said[t][h][t] = e.token;
            uncached(learner, (size_t)e.sentence, said[t][h] + 1, t, plain);
            for (size_t i = 0; i < logits->columns; i++)
                CLOSE(cached[h * logits->columns + i], plain[i], 1e-5);
        }
    }
    tape_free(&decoder.steps);
    rig_close(trainer);
}

TEST(cached_logits_equal_uncached_ones)
{
    check_cache("cpu", false);
    check_cache("cpu", true);
    if (test_choose_gpu())
        check_cache("cuda", false);
}

/* Returns the log probability of a row's translation and its end token. *greedy says whether each
 * token was the likeliest. */
static double rescore(Learner *learner, size_t row, bool *greedy)
{
    const int32_t *said = learner->translations.rows + row * learner->translations.stride + 1;
    size_t words = learner->source.shape.ids;
    double total = 0;
    *greedy = true;
    assert_in_range(said[-1], 0, LONGEST);
    for (size_t i = 0; i <= (size_t)said[-1]; i++) {
        float logits[MOST_WORDS];
        size_t token = i < (size_t)said[-1] ? (size_t)said[i] : 2;
        uncached(learner, row, said, i, logits);
        total += logits[token] - logits_log_total(logits, words);
        *greedy &= logits[token] > logits[logits_class(logits, words)] - 1e-4 ||
                   i == search_limit(learner->batch.lengths[row].first - 2);
    }
    return total;
}

TEST(a_beam_of_one_is_greedy_and_a_wider_one_finds_likelier_sentences)
{
    Trainer *trainer = open_translator("cpu", false);
    Learner *learner = &trainer->learner;
    const Search searches[] = {{1, 1}, {6, 0}, {6, 2}};
    double scores[COUNT_OF(searches)] = {0}, lengths[COUNT_OF(searches)] = {0};
    for (size_t i = 0; i < COUNT_OF(searches); i++) {
        trainer->recipe.eval.beam = (int64_t)searches[i].beam;
        trainer->recipe.eval.length_penalty = searches[i].length_penalty;
        SUCCEEDS(learner_translate(learner, &error));
        for (size_t row = 0; row < ROWS; row++) {
            bool greedy;
            scores[i] += rescore(learner, row, &greedy);
            lengths[i] += learner->translations.rows[row * learner->translations.stride];
            assert_true(greedy || i > 0);
        }
    }
    assert_true(scores[1] > scores[0] && lengths[2] > lengths[1]);
    rig_close(trainer);
}

TEST(batches_by_tokens_are_even_and_take_each_pair_once)
{
    Trainer *trainer = open_translator("cpu", false);
    const Split *train = &trainer->learner.source.train;
    Batch *batch = &trainer->learner.batch;
    int seen[ROWS] = {0};
    for (int64_t step = 0; step < 3 * trainer->updater.plan.epoch_steps; step++) {
        double tokens = 0;
        plan_draw(&trainer->updater.plan, train, 1, step, batch);
        assert_in_range(batch->rows, 1, trainer->updater.plan.batch_rows);
        for (size_t row = 0; row < batch->rows; row++) {
            assert_int_equal(seen[batch->examples[row]]++,
                             step / trainer->updater.plan.epoch_steps);
            tokens += train->token_counts[batch->examples[row]];
        }
        assert_in_range(tokens, 26, 48);
    }
    for (size_t row = 0; row < ROWS; row++)
        assert_int_equal(seen[row], 3);
    rig_close(trainer);
}

TEST(bleu_equals_sacrebleus)
{
    json_t *reference = json_read_file(test_source("t/oracle/bleu.json").text, &error), *each,
           *said;
    size_t i, row;
    json_array_foreach (json_object_get(reference, "cases"), i, each) {
        for (BleuTokens tokens = 0; tokens < BLEU_KINDS; tokens++) {
            Bleu bleu = {0};
            json_array_foreach (json_object_get(each, "said"), row, said)
                SUCCEEDS(
                    bleu_add(&bleu, tokens, json_to_text(said),
                             json_to_text(json_array_get(json_object_get(each, "references"), row)),
                             &error));
            CLOSE(bleu_score(&bleu),
                  json_to_number(json_array_get(json_object_get(each, "scores"), tokens)), 1e-9);
        }
    }
    assert_true(i >= 7);
    json_decref(reference);
}

RUN_TESTS(CASE(cached_logits_equal_uncached_ones),
          CASE(a_beam_of_one_is_greedy_and_a_wider_one_finds_likelier_sentences),
          CASE(batches_by_tokens_are_even_and_take_each_pair_once), CASE(bleu_equals_sacrebleus))
