/* libstoker's interface: events, what callbacks can do, and a program's data and model. */
#include "engine/stoker.h"

#include "engine/base/random.h"
#include "engine/run/read/history.h"
#include "t/support/test.h"

#define OK(call) test_succeeds((call) == 0 || !TEXT_ERROR(run), #call, __FILE__, __LINE__)
#define TEXT_ERROR(run) (TEXT_COPY(error.message, stoker_error(run)), true)
#define REFUSED(call, words)       \
    assert_int_not_equal(call, 0); \
    CONTAINS(stoker_error(run), words)

enum { ALL_EVENTS = 2 * STOKER_AFTER_CHECKPOINT - 1 };

static char heard[4096];

/* The class is the index of the largest of three inputs. */
static int fill(void *context, const uint64_t *examples, size_t rows, float *inputs, float *targets)
{
    for (size_t row = 0; row < rows; row++, inputs += 3) {
        for (uint64_t i = 0; i < 3; i++)
            inputs[i] = (float)random_normal(examples[row], i);
        size_t top = inputs[1] > inputs[0];
        targets[row] = context ? *(float *)context : (float)(inputs[2] > inputs[top] ? 2 : top);
    }
    return 0;
}

/* A run with two updates in each epoch. */
static StokerRun *small_run(const char *epochs)
{
    StokerRun *run = stoker_new();
    heard[0] = '\0';
    OK(stoker_use_device(run, "cpu", 1) || stoker_use_data(run, 3, 1, 3) ||
       stoker_use_split(run, STOKER_TRAIN, 64, fill, NULL) ||
       stoker_use_split(run, STOKER_VALID, 100, fill, NULL) ||
       stoker_set(run, "train.batch_size", "32") || stoker_set(run, "train.epochs", epochs));
    return run;
}

static double point_at(const char *folder, const char *tag, int64_t step)
{
    History history = {.reader.folder = path_format("%s", folder)};
    while (history_poll(&history))
        continue;
    const Series *series = history_find(&history, tag);
    const Point *point = series ? &series->line.points[line_index_at(&series->line, step)] : NULL;
    double value = point && point->step == step ? point->value : NAN;
    history_free(&history);
    return value;
}

static void note_event(void *context, StokerRun *run, StokerEvent event)
{
    static const char *const names[] = {"fit", "epoch", "batch", "loss", "update", "valid", "save"};
    int bit = __builtin_ctz(event);
    if (context)
        text_append(heard, sizeof heard, "%s%lld/%lld ", (char *)context,
                    (long long)stoker_epoch(run), (long long)stoker_step(run));
    else
        text_append(heard, sizeof heard, bit % 2 ? "%s) " : "(%s ", names[bit / 2]);
}

TEST(events_come_in_order)
{
    StokerRun *run = small_run("1");
    OK(stoker_on(run, ALL_EVENTS, 0, 0, note_event, NULL) || stoker_train(run, NULL));
#define BATCH "(batch (loss loss) (update update) batch) "
    assert_string_equal(heard, "(fit (epoch " BATCH BATCH "(valid valid) epoch) (save save) fit) ");
    assert_string_equal(stoker_folder(run), "runs/run-1");
    assert_string_equal(stoker_phase(run), "finished");
    stoker_free(run);
}

TEST(a_period_counts_updates_or_epochs_up_to_and_including_until)
{
    StokerRun *run = small_run("6");
    OK(stoker_on(run, STOKER_AFTER_UPDATE, 3, 9, note_event, "u") ||
       stoker_on(run, STOKER_BEFORE_LOSS, 5, 0, note_event, "l") ||
       stoker_on(run, STOKER_BEFORE_EPOCH, 2, 4, note_event, "e") || stoker_train(run, NULL));
    assert_string_equal(heard, "e2/2 u2/3 l3/4 u3/6 e4/6 u5/9 l5/9 ");
    stoker_free(run);
}

static void ask(void *command, StokerRun *run, StokerEvent event)
{
    (void)event;
    OK(stoker_command(run, command));
}

TEST(all_hear_an_event_in_which_one_asks_to_stop)
{
    StokerRun *run = small_run("9");
    OK(stoker_on(run, STOKER_AFTER_UPDATE, 3, 3, ask, "stop") ||
       stoker_on(run, STOKER_AFTER_UPDATE | STOKER_AFTER_FIT, 3, 0, note_event, "") ||
       stoker_train(run, "stopped"));
    assert_string_equal(heard, "2/3 2/3 ");
    assert_string_equal(stoker_phase(run), "stopped");
    OK(stoker_resume(run, "stopped"));
    assert_int_equal(stoker_step(run), 18);
    OK(stoker_set(run, "train.epochs", "10") || stoker_resume(run, "stopped"));
    assert_int_equal(stoker_step(run), 20);
    stoker_free(run);
}

static void steer(void *context, StokerRun *run, StokerEvent event)
{
    (void)context;
    assert_string_equal(stoker_phase(run),
                        event == STOKER_AFTER_VALIDATION ? "validating" : "training");
    assert_true(text_equal(stoker_group(run, 1), "output") && !stoker_group(run, 2));
    REFUSED(stoker_set_rate(run, "absent", 1), "the run has net, output");
    REFUSED(stoker_train(run, NULL), "while the run is training");
    REFUSED(stoker_log(run, "a,b", 1), "not a valid name");
    if (event == STOKER_BEFORE_UPDATE)
        OK(stoker_set_rate(run, "output", stoker_rate(run, NULL) * (double)(stoker_step(run) + 1)));
    else
        OK(stoker_log(
            run, event == STOKER_AFTER_UPDATE ? "seen/loss" : "seen/accuracy",
            stoker_metric(run, event == STOKER_AFTER_UPDATE ? "train/loss" : "valid/accuracy")));
}

TEST(a_callback_reads_metrics_sets_rates_and_logs)
{
    StokerRun *run = small_run("2");
    OK(stoker_set(run, "optimizer.groups.output.lr", "1") ||
       stoker_on(run, STOKER_BEFORE_UPDATE | STOKER_AFTER_UPDATE | STOKER_AFTER_VALIDATION, 0, 0,
                 steer, NULL) ||
       stoker_train(run, "steered"));
    CLOSE(point_at("steered", "train/lr/output", 3), 3e-3, 1e-9);
    CLOSE(point_at("steered", "train/lr/net", 3), 1e-3, 1e-9);
    assert_true(point_at("steered", "seen/loss", 3) == point_at("steered", "train/loss", 3));
    assert_true(point_at("steered", "seen/accuracy", 4) ==
                point_at("steered", "valid/accuracy", 4));
    REFUSED(stoker_log(run, "late", 1), "only within a callback");
    stoker_free(run);
}

/* The same network as model.hidden = [16], with the same tensor names. */
static StokerTensor *like_mlp(void *context, StokerPass *pass, StokerTensor *x)
{
    x = stoker_activate(pass, stoker_linear(pass, "hidden.0.linear", x, 16), STOKER_RELU, 0.25);
    x = stoker_linear(pass, "output", x, 3);
    for (int half = 0; context && half < 2; half++)
        stoker_loss(pass, half ? "second" : "first", STOKER_CROSS_ENTROPY, x,
                    stoker_targets(pass, 0, 1), half ? 0.75 : 0.25);
    return x;
}

TEST(a_programs_model_trains_as_the_built_in_one_does)
{
    static const char *const folders[] = {"built-in", "own", "own-parts"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        StokerRun *run = small_run("60");
        OK(i ? stoker_use_model(run, like_mlp, i > 1 ? run : NULL)
             : stoker_set(run, "model.hidden", "16") || stoker_set(run, "model.dropout", "0.25"));
        OK(stoker_set(run, "optimizer.lr", "0.02") || stoker_train(run, folders[i]));
        CLOSE(stoker_metric(run, "valid/loss"), point_at("built-in", "valid/loss", 120), 1e-4);
        float inputs[] = {0, 3, 0, 0, 0, 3}, answers[6];
        OK(stoker_predict(run, NULL, inputs, 2, answers));
        assert_true(answers[1] > 0.9 && answers[5] > 0.9);
        CLOSE(answers[0] + answers[1] + answers[2], 1, 1e-6);
        stoker_free(run);
    }
    CLOSE(point_at("own-parts", "train/second", 7), point_at("own", "train/loss", 7), 1e-5);
}

static StokerTensor *mistaken(void *context, StokerPass *pass, StokerTensor *x)
{
    int *mistake = context;
    StokerTensor *y = stoker_linear(pass, "a", x, *mistake == 0 ? 4 : 3);
    if (*mistake == 1)
        y = stoker_add(pass, y, stoker_linear(pass, "b", y, 5));
    if (*mistake == 2)
        y = stoker_linear(pass, "a", y, 7);
    if (*mistake == 3)
        stoker_loss(pass, "part", STOKER_CROSS_ENTROPY, y, x, 1);
    if (*mistake >= 4 && ++*mistake > 6)
        y = stoker_linear(pass, "latecomer", y, 3);
    return y;
}

TEST(a_programs_mistakes_are_named)
{
    static const char *const complaints[] = {"must return 3 columns, not 4", "the same width",
                                             "the same shape wherever", "cross-entropy",
                                             "did not make the calls"};
    for (int i = 0; i < (int)COUNT_OF(complaints); i++) {
        StokerRun *run = small_run("2");
        OK(stoker_use_model(run, mistaken, (int[]){i}));
        REFUSED(stoker_train(run, "mistaken"), complaints[i]);
        assert_true(path_exists("mistaken") == (i == 4));
        stoker_free(run);
    }
    StokerRun *run = small_run("2");
    REFUSED(stoker_set(run, "optimizer.lrr", "1"), "did you mean optimizer.lr?");
    REFUSED(stoker_read_recipe(run, "absent.cfg"), "absent.cfg");
    REFUSED(stoker_use_split(run, STOKER_TEST, 0, fill, NULL), "examples");
    OK(stoker_use_split(run, STOKER_TRAIN, 64, fill, &(float){3}));
    REFUSED(stoker_train(run, NULL), "not one of the 3 classes");
    assert_string_equal(stoker_phase(run), "failed");
    stoker_free(run);
}

/* The inputs are two ids from 0 to 9. The class is the first id, modulo three. */
static int fill_ids(void *context, const uint64_t *examples, size_t rows, float *inputs,
                    float *targets)
{
    for (size_t row = 0; row < rows; row++, inputs += 2) {
        inputs[0] = (float)(examples[row] % 10);
        inputs[1] = context && examples[row] == 7 ? 10 : (float)(examples[row] / 10 % 10);
        targets[row] = (float)(examples[row] % 10 % 3);
    }
    return 0;
}

static StokerTensor *embedded(void *context, StokerPass *pass, StokerTensor *inputs)
{
    return stoker_linear(pass, "out",
                         stoker_embedding(pass, "ids", inputs, *(size_t *)context, 10, 8), 3);
}

TEST(an_embedding_learns_what_no_line_through_the_ids_could)
{
    StokerRun *run = small_run("100");
    size_t columns = 2;
    OK(stoker_use_data(run, 2, 1, 3) || stoker_use_split(run, STOKER_TRAIN, 100, fill_ids, NULL) ||
       stoker_use_split(run, STOKER_VALID, 100, fill_ids, NULL) ||
       stoker_set(run, "optimizer.lr", "0.02") || stoker_use_model(run, embedded, &columns) ||
       stoker_train(run, "embedded"));
    float inputs[] = {0, 5, 4, 5, 8, 5}, outputs[3 * 3];
    OK(stoker_predict(run, "embedded", inputs, 3, outputs));
    for (size_t row = 0; row < 3; row++)
        assert_true(outputs[row * 3 + row] > 0.9);
    OK(stoker_use_split(run, STOKER_TRAIN, 100, fill_ids, &columns));
    REFUSED(stoker_train(run, NULL), "example 7 has 10 in column 1, not one of 10 ids");
    columns = 3;
    REFUSED(stoker_train(run, NULL), "some of their columns");
    stoker_free(run);
}

RUN_TESTS(CASE(events_come_in_order),
          CASE(a_period_counts_updates_or_epochs_up_to_and_including_until),
          CASE(all_hear_an_event_in_which_one_asks_to_stop),
          CASE(a_callback_reads_metrics_sets_rates_and_logs),
          CASE(a_programs_model_trains_as_the_built_in_one_does),
          CASE(a_programs_mistakes_are_named),
          CASE(an_embedding_learns_what_no_line_through_the_ids_could))
