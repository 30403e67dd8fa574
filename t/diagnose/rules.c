/* The rules that judge a script's curves, on curves of known shapes. */
#include "engine/diagnose/findings.h"
#include "engine/run/directory.h"
#include "engine/run/host/telling.h"
#include "t/support/test.h"

enum { STEPS = 300 };
#define CHANCE 2.3

typedef double (*Shape)(double step);

static Buffer records;
static RunStatus status;
static Findings findings;

static void start(RunState state)
{
    buffer_truncate(&records, 0);
    events_version(&records);
    SUCCEEDS(file_remove("run", &error) && folder_make("run/" RUN_CHECKPOINTS, &error));
    status = status_fresh("run");
    status.state = state;
    TEXT_COPY(status.script.command, "python train.py");
}

/* The shape's own steps count from 1, after `offset`. */
static void add(const char *tag, Shape shape, int64_t offset, int64_t steps, int64_t every)
{
    for (int64_t step = every; step <= steps; step += every)
        events_scalars(&records, offset + step, &(Scalar){tag, shape((double)step)}, 1);
    status.step = MAX(status.step, offset + steps);
}

static void mark(int64_t step, const char *tag, json_t *marks)
{
    events_text_after(&records, step, tag, "any words", 0, marks);
    json_decref(marks);
}

static void change_rate(int64_t step, double from, double to)
{
    const Rates before = {{{.scheduled = 1, .manual = from}}, .count = 1},
                after = {{{.scheduled = 1, .manual = to}}, .count = 1};
    mark(step, TAG_RATE, marks_of_rate_change(&before, &after));
}

static void save(int64_t step)
{
    test_write(run_checkpoint_path("run", step).text, "");
    events_text(&records, step, TAG_CHECKPOINT, "checkpoint");
}

/* The first finding's cause, or "". */
static const char *judge(void)
{
    SUCCEEDS(file_replace("run/events.out.tfevents.1", records.data, records.length, FILE_ATOMIC,
                          &error));
    History history = {.reader.folder = {"run"}};
    while (history_poll(&history))
        continue;
    findings_make(&findings, "run", &history, &status);
    history_free(&history);
    return findings.list.count ? findings.list.items->id : "";
}

#define SAYS(cause) assert_string_equal(judge(), cause)
#define FIX_IS(fix) assert_string_equal(finding_fix(findings.list.items, "run", "run").text, fix)

static double noise(double step)
{
    return sin(step * step);
}

static double learning(double step)
{
    return (0.1 + (CHANCE - 0.1) * exp(-step / 15)) * (1 + 0.05 * noise(step));
}

static double at_chance(double step)
{
    return CHANCE + 0.03 * noise(step);
}

static double collapsing(double step)
{
    return step == 2 ? 224 : step == 3 ? 316 : at_chance(step);
}

static double recovering(double step)
{
    return step == 2 ? 224 : learning(step);
}

/* As with batches of one row: the first loss happens to be far below the usual. */
static double heavy_tailed(double step)
{
    return step == 1 ? 0.01 : pow(noise(step), 4) * (0.5 + 9 * exp(-step / 30));
}

static double climbing(double step)
{
    return 10 + fmax(0, step - 100);
}

static double not_finite(double step)
{
    (void)step;
    return NAN;
}

static double stepped_each_batch(double step)
{
    return 1e-3 * pow(0.7, step - 1);
}

static double cosine(double step)
{
    return 1e-3 * (1 + cos(M_PI * step / STEPS)) / 2;
}

static double cut_by_ten(double step)
{
    return 0.1 * pow(0.1, floor(4 * (step - 1) / STEPS));
}

TEST(a_spike_that_leaves_the_loss_at_chance_is_from_the_rate)
{
    start(RUN_FINISHED);
    add("train/loss", collapsing, 0, STEPS, 1);
    SAYS("lr-too-high");
    CONTAINS(findings.list.items->evidence, "to 316");
    start(RUN_FINISHED);
    add("script/average_loss", collapsing, 0, 10, 1);
    SAYS("lr-too-high");
    const Shape healthy[] = {learning, recovering, heavy_tailed};
    for (size_t i = 0; i < COUNT_OF(healthy); i++) {
        start(RUN_FINISHED);
        add("train/loss", healthy[i], 0, STEPS, 1);
        SAYS("");
    }
}

TEST(a_rate_may_reach_zero_only_at_the_end)
{
    const Shape rates[] = {cosine, cut_by_ten, stepped_each_batch};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        start(RUN_FINISHED);
        add("train/loss", at_chance, 0, STEPS, 1);
        add("train/lr", rates[i], 0, STEPS, 1);
        SAYS(rates[i] == stepped_each_batch ? "lr-zero" : "");
    }
    assert_int_equal(findings.list.items->step, 29); /* 0.7^28 is the first power under 5e-5 */
}

TEST(only_the_latest_training_and_what_follows_a_rollback_are_judged)
{
    start(RUN_FINISHED);
    add("train/loss", learning, 0, STEPS, 1);
    add("train/loss", learning, STEPS, STEPS, 1);
    add("train/loss", at_chance, 2L * STEPS, 70, 1);
    SAYS("lr-too-high");
    mark(2L * STEPS, TAG_NOTE, marks_of(MARK_NEW_TRAINING));
    SAYS("");
    CONTAINS(findings.verdict, "Nothing looks wrong since step 600.");
    start(RUN_RUNNING);
    add("train/loss", climbing, 0, STEPS, 1);
    SAYS("lr-too-high");
    mark(STEPS, TAG_ROLLBACK, json_object());
    SAYS("");
}

TEST(a_loss_may_climb_beside_a_rising_reward_or_in_a_contest)
{
    const char *const excuses[] = {"script/last_reward", "rollout/ep_rew_mean", "script/d_loss"};
    for (size_t i = 0; i < COUNT_OF(excuses); i++) {
        start(RUN_FINISHED);
        add("train/loss", climbing, 0, STEPS, 1);
        add("script/average_reward", at_chance, 0, STEPS, 10);
        SAYS("lr-too-high");
        add(excuses[i], climbing, 0, STEPS, 10);
        SAYS("");
    }
    start(RUN_FINISHED);
    add("script/kl_loss", climbing, 0, STEPS, 1);
    add("script/total_loss", learning, 0, STEPS, 2);
    SAYS("");
}

static void raise_at_100(RunState state, Shape afterwards)
{
    start(state);
    add("train/loss", learning, 0, 100, 1);
    save(80);
    change_rate(100, 0.001, 0.01);
    change_rate(100, 0.01, 0.1);
    add("train/loss", afterwards, 100, 60, 1);
    save(150);
}

TEST(the_fix_for_a_rise_by_hand_takes_back_the_weights_and_the_rate)
{
    raise_at_100(RUN_RUNNING, collapsing);
    SAYS("lr-too-high");
    FIX_IS("stoker ctl run rollback 80");
    change_rate(160, 0.1, 0.001);
    SAYS("lr-too-high");
    FIX_IS("stoker ctl run rollback 80");
    raise_at_100(RUN_PAUSED, not_finite);
    save(100);
    SAYS("lr-too-high");
    FIX_IS("stoker ctl run rollback 100 && stoker ctl run lr 0.001");
}

static double learnt(double step)
{
    return learning(100 + step);
}

TEST(a_rise_that_does_no_harm_is_not_blamed)
{
    raise_at_100(RUN_RUNNING, learnt);
    SAYS("");
    raise_at_100(RUN_RUNNING, recovering);
    SAYS("");
}

TEST(no_command_is_advised_that_the_run_would_refuse)
{
    raise_at_100(RUN_RUNNING, collapsing);
    status.elsewhere = true;
    TEXT_COPY(status.host, "node7");
    SAYS("lr-too-high");
    FIX_IS("log in to node7, and roll back, and restore the rate");
    status.elsewhere = false;
    TEXT_COPY(status.refusals[COMMAND_ROLLBACK], "no");
    SAYS("lr-too-high");
    FIX_IS("stoker ctl run lr 0.001");
    TEXT_COPY(status.refusals[COMMAND_LR], "no");
    SAYS("lr-too-high");
    FIX_IS("start again, and keep the rate at 0.001");
    raise_at_100(RUN_FINISHED, collapsing);
    SAYS("lr-too-high");
    FIX_IS("start again, and keep the rate at 0.001");
    start(RUN_LOST);
    status.saved_time = 1;
    SAYS("lost");
    FIX_IS("stoker resume run");
    TEXT_COPY(status.refusals[ABILITY_RESUME], "no");
    SAYS("lost");
    FIX_IS("start it again");
}

TEST(a_nan_out_of_a_calm_loss_is_not_blamed_on_the_rate)
{
    start(RUN_FINISHED);
    add("train/loss", learning, 0, 100, 1);
    add("train/loss", not_finite, 100, 10, 1);
    SAYS("non-finite");
    assert_int_equal(findings.list.items->step, 101);
    start(RUN_FINISHED);
    add("train/loss", collapsing, 0, 3, 1);
    add("train/loss", not_finite, 3, 10, 1);
    SAYS("lr-too-high");
}

RUN_TESTS(CASE(a_spike_that_leaves_the_loss_at_chance_is_from_the_rate),
          CASE(a_rate_may_reach_zero_only_at_the_end),
          CASE(only_the_latest_training_and_what_follows_a_rollback_are_judged),
          CASE(a_loss_may_climb_beside_a_rising_reward_or_in_a_contest),
          CASE(the_fix_for_a_rise_by_hand_takes_back_the_weights_and_the_rate),
          CASE(a_rise_that_does_no_harm_is_not_blamed),
          CASE(no_command_is_advised_that_the_run_would_refuse),
          CASE(a_nan_out_of_a_calm_loss_is_not_blamed_on_the_rate))
