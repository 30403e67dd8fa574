/* The rules of one update. Linked with --wrap, so that our calls of the allocator can be counted.
 */
#include "engine/train/job/loop.h"
#include "t/support/rig.h"
#include "t/support/test.h"

#define TABLE "data = { train = \"t.csv\"; target = \"y\"; valid_share = 0; };"

static size_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define COUNTED(name, parameters, arguments) \
    void *__real_##name parameters;          \
    void *__wrap_##name parameters;          \
    void *__wrap_##name parameters           \
    {                                        \
        allocations++;                       \
        return __real_##name arguments;      \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static float *weights_of(const Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    float *weights = calloc(parameters_size(parameters), sizeof(float));
    parameters->backend->ops->download(parameters->backend, weights, parameters->weights,
                                       parameters_size(parameters) * sizeof(float));
    return weights;
}

TEST(a_steady_update_calls_no_allocator)
{
    rig_write_table("t.csv", 300);
    Trainer *trainer = rig_open(TABLE "model = { norm = \"batch\"; dropout = 0.1; }; train = { "
                                      "batch_size = 16; accumulate = 2; };"
                                      "log = { histograms_every = 2; };",
                                1);
    assert_true(allocations > 0 && trainer->learner.source.shape.fields == 1);
    for (int i = 0; i < 10; i++)
        rig_update(trainer);
    allocations = 0;
    for (int i = 0; i < 40; i++)
        rig_update(trainer);
    assert_int_equal(allocations, 0);
    rig_close(trainer);
}

/* 141 rows leave a last batch of 13, which 8 x 4 cuts into 8 and 5. */
TEST(accumulation_changes_neither_the_update_nor_the_loss)
{
#define COMMON \
    TABLE "model = { hidden = [16]; dropout = 0.2; }; optimizer = { kind = \"sgd\"; lr = 0.1; };"
    rig_write_table("t.csv", 141);
    Trainer *whole = rig_open(COMMON "train = { batch_size = 32; };", 1);
    Trainer *parts = rig_open(COMMON "train = { batch_size = 8; accumulate = 4; };", 1);
    for (int update = 1; update <= 10; update++) {
        CLOSE(rig_update(parts), rig_update(whole), 1e-6);
        assert_int_equal(parts->learner.batch.rows, update % 5 ? 32 : 13);
    }
    float *a = weights_of(whole), *b = weights_of(parts);
    for (size_t i = 0; i < whole->learner.model.parameters.trained; i++)
        CLOSE(b[i], a[i], 1e-6);
    free(a);
    free(b);
    rig_close(parts);
    rig_close(whole);
}

/* With a radius of 0, the second pass equals the first only if it has the same dropout masks. */
TEST(sam_repeats_the_masks_and_moves_the_statistics_once)
{
#define NOISY                                                                                    \
    TABLE "model = { hidden = [16]; dropout = 0.5; norm = \"batch\"; }; train = { batch_size = " \
          "16; accumulate = 2; };"
    rig_write_table("t.csv", 100);
    Trainer *plain = rig_open(NOISY, 1),
            *sam = rig_open(NOISY "optimizer = { kind = \"sam\"; rho = 0; };", 1);
    for (int update = 0; update < 5; update++)
        CLOSE(rig_update(sam), rig_update(plain), 0);
    float *a = weights_of(plain), *b = weights_of(sam);
    assert_memory_equal(a, b, parameters_size(&sam->learner.model.parameters) * sizeof(float));
    free(a);
    free(b);
    rig_close(sam);
    rig_close(plain);
}

/* Adam's first step moves each weight by the rate, but only if its step count is 1. */
TEST(a_layer_that_is_unfrozen_counts_its_own_updates)
{
    rig_write_table("t.csv", 100);
    Trainer *trainer = rig_open(
        TABLE "optimizer = { kind = \"adam\"; groups = { output = { frozen = true; }; }; };", 1);
    for (int update = 0; update < 30; update++)
        rig_update(trainer);
    SUCCEEDS(recipe_override(&trainer->recipe, "optimizer.groups.output.frozen=false", &error) &&
             trainer_configure(trainer, &error));
    size_t bias = trainer->learner.model.parameters.trained - 1;
    float *before = weights_of(trainer);
    rig_update(trainer);
    float *after = weights_of(trainer);
    CLOSE(fabsf(after[bias] - before[bias]) / 1e-3, 1, 1e-3);
    free(before);
    free(after);
    rig_close(trainer);
}

TEST(each_epoch_takes_every_row_once_in_a_new_order)
{
    rig_write_table("t.csv", 100);
    Trainer *trainer = rig_open(TABLE "train = { batch_size = 32; };", 1);
    uint64_t firsts[2] = {0};
    for (int epoch = 0; epoch < 2; epoch++) {
        int uses[100] = {0};
        for (int update = 0; update < 4; update++) {
            rig_update(trainer);
            for (size_t row = 0; row < trainer->learner.batch.rows; row++)
                uses[trainer->learner.batch.examples[row]]++;
            firsts[epoch] = firsts[epoch] * 100 + trainer->learner.batch.examples[0];
        }
        for (int row = 0; row < 100; row++)
            assert_int_equal(uses[row], 1);
    }
    assert_true(firsts[0] != firsts[1]);
    rig_close(trainer);
}

TEST(a_non_finite_update_touches_nothing_and_names_its_layer)
{
    rig_write_table("t.csv", 100);
    Trainer *trainer = rig_open(TABLE "model = { hidden = [8, 8, 8]; norm = \"batch\"; };", 1);
    Parameters *parameters = &trainer->learner.model.parameters;
    rig_update(trainer);
    for (size_t i = 0; i < parameters->count; i++)
        if (text_equal(parameters->items[i]->name.text, "hidden.1.linear.weight"))
            parameters->backend->ops->upload(parameters->backend, parameters->items[i]->tensor.data,
                                             &(float){NAN}, sizeof(float));
    float *before = weights_of(trainer);
    Steering steering = {.trainer = trainer};
    trainer->run->controls = &steering_controls;
    trainer->run->worker = &steering;
    assert_false(loop_update(&steering));
    float *after = weights_of(trainer);
    assert_memory_equal(before, after, parameters_size(parameters) * sizeof(float));
    assert_int_equal(trainer->progress.step, 1);
    CONTAINS(trainer->run->failure.message, "non-finite loss in update 2, first in layer 2");
    free(before);
    free(after);
    rig_close(trainer);
}

TEST(a_monitor_is_a_weighted_sum_with_a_direction)
{
    Monitor monitor;
    Metrics metrics = {{{"auc", "", 0.9}, {"logloss", "", 0.4}}, 2};
    SUCCEEDS(monitor_parse(&monitor, "auc - 0.5 * logloss", "auto", &error));
    CLOSE(monitor_value(&monitor, &metrics), 0.7, 1e-12);
    assert_true(monitor_improves(&monitor, 0.7, NAN) && monitor_improves(&monitor, 0.70001, 0.7));
    assert_false(monitor_improves(&monitor, 0.7000005, 0.7) ||
                 monitor_improves(&monitor, NAN, NAN));
    SUCCEEDS(monitor_parse(&monitor, "logloss+auc", "auto", &error));
    assert_false(monitor.maximise);
    SUCCEEDS(monitor_parse(&monitor, "-logloss", "auto", &error));
    assert_true(monitor.maximise);
    FAILS_WITH(monitor_parse(&monitor, "auc logloss", "auto", &error), "cannot read");
}

RUN_TESTS(CASE(a_steady_update_calls_no_allocator),
          CASE(accumulation_changes_neither_the_update_nor_the_loss),
          CASE(sam_repeats_the_masks_and_moves_the_statistics_once),
          CASE(a_layer_that_is_unfrozen_counts_its_own_updates),
          CASE(each_epoch_takes_every_row_once_in_a_new_order),
          CASE(a_non_finite_update_touches_nothing_and_names_its_layer),
          CASE(a_monitor_is_a_weighted_sum_with_a_direction))
