/* The alarms, fed with a script's updates: what sets them off, and what must not. */
#include "engine/run/directory.h"
#include "engine/script/record/diagnosis.h"
#include "t/support/test.h"

static LiveRun run;
static Recorder recorder;
static Diagnosis diagnosis;

static void start(void)
{
    diagnosis_free(&diagnosis);
    recorder_free(&recorder);
    notes_free(&run.notes);
    buffer_free(&run.records);
    SUCCEEDS(file_remove("run", &error) && folder_make("run", &error));
    test_write("run/" RUN_LOG, "");
    run = (LiveRun){.path = {"run"}, .status = status_fresh("run")};
    recorder = recorder_start(&run);
    diagnosis = (Diagnosis){0};
}

static json_t *python_number(double value)
{
    return isfinite(value) ? json_real(value) : json_string("Infinity");
}

/* `layer_norm` is that of a sampled layer of 3,000 values, or NaN between samples. */
static void feed(const char *group, double loss, double norm, double layer_norm)
{
    json_t *update = json_pack("{ss sI so so}", "group", group, "step", (json_int_t)recorder.step,
                               "loss", python_number(loss), "norm", python_number(norm));
    if (!isnan(layer_norm))
        json_object_set_new(update, "layers",
                            json_pack("[{ss si ss sf}]", "name", "fc1", "stride", 1000, "sample",
                                      "AAAAAAAAAAAAAAAA", "norm", layer_norm));
    diagnosis_watch_update(&diagnosis, &recorder, update);
    json_decref(update);
}

/* That many updates, each within 5% of this loss and norm. */
static void train(int updates, double loss, double norm)
{
    for (int i = 0; i < updates; i++) {
        recorder.step++;
        double noise = 1 + 0.05 * sin((double)(recorder.step * recorder.step));
        feed("Adam", loss * noise, norm * noise, NAN);
    }
}

static void sample(double layer_norm, double norm)
{
    train(15, 1, norm);
    feed("Adam", 1, norm, layer_norm);
}

/* Checks that the log has just one warning with these words, or with "" that it has none. */
static void warns(const char *words)
{
    Buffer log = {0};
    SUCCEEDS(file_read_from("run/" RUN_LOG, 0, 1 << 16, &log, &error));
    const char *text = log.data ? log.data : "";
    if (*words) {
        CONTAINS(text, words);
        text = strchr(text, '\n') + 1;
    }
    assert_string_equal(text, "");
    buffer_free(&log);
}

TEST(a_spike_must_be_a_record_or_last)
{
    start();
    train(5, 2, 1);
    train(300, 0.3, 1);
    train(1, 11, 1); /* an epoch's last batch, of one row */
    train(50, 0.3, 1);
    warns("");
    train(3, 2.5, 1);
    warns("step 359: loss spike: 2.");
    start();
    train(50, 1, 1);
    train(1, 20, 1);
    warns("step 51: loss spike");
}

TEST(an_explosion_must_be_a_record_and_overflows_do_not_count)
{
    start();
    train(5, 1, 3);
    train(600, 1, 0.01);
    train(1, 1, 5); /* a hard example, late in the run */
    train(3, 50, INFINITY);
    train(300, 1, 0.01);
    warns("");
    train(1, 1, 500);
    warns("the gradient of the model has exploded");
}

TEST(a_loss_that_crosses_zero_or_comes_with_rewards_may_leap)
{
    start();
    train(1, -0.01, 1);
    train(100, 0.01, 1);
    train(10, 5, 1);
    warns("");
    start();
    dictionary_add(&recorder.tags, "script/Average_Reward");
    train(100, 0.01, 0.01);
    train(10, 5, 50);
    warns("");
}

TEST(a_gans_losses_may_leap_but_its_gradients_are_watched_apart)
{
    start();
    for (int i = 0; i < 100; i++) {
        train(1, i < 90 ? 0.1 : 4, 0.1);
        feed("generator", i < 90 ? 3 : 0.2, 40, NAN);
    }
    warns("");
    feed("generator", 1, 1e5, NAN);
    warns("the gradient of generator has exploded");
}

TEST(a_new_model_starts_afresh)
{
    start();
    train(100, 0.01, 0.01);
    diagnosis_restart_alarms(&diagnosis);
    train(100, 2, 20);
    warns("");
}

TEST(a_gradient_has_vanished_only_if_it_stays_tiny_while_others_are_not)
{
    start();
    for (int i = 0; i < 5; i++)
        sample(0, 1); /* unused, or behind LoRA's zeros */
    for (int i = 0; i < 5; i++)
        sample(1e-16 * pow(30, i), 1); /* waking up */
    sample(0.1, 1);
    for (int i = 0; i < 5; i++)
        sample(1e-12, 1e-9); /* converged */
    sample(1e-12, 1);
    warns("");
    for (int i = 0; i < 50; i++)
        sample(1e-12, 1);
    warns("the gradient of fc1 has vanished");
}

RUN_TESTS(CASE(a_spike_must_be_a_record_or_last),
          CASE(an_explosion_must_be_a_record_and_overflows_do_not_count),
          CASE(a_loss_that_crosses_zero_or_comes_with_rewards_may_leap),
          CASE(a_gans_losses_may_leap_but_its_gradients_are_watched_apart),
          CASE(a_new_model_starts_afresh),
          CASE(a_gradient_has_vanished_only_if_it_stays_tiny_while_others_are_not))
