/* What is made of a script's output: its metrics, and the lines that a terminal would show. */
#include "engine/script/printed/printed.h"
#include "engine/run/read/transcript.h"
#include "engine/script/record/recorder.h"
#include "t/support/test.h"

/* The metrics of all the lines of `text`, in order. */
static void expect_metrics(const char *text, const char *expected)
{
    PrintedReader reader = {0};
    Printed printed;
    char found[512] = "", *lines = strdup(text);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        printed_read(&reader, &printed, line);
        for (size_t i = 0; i < printed.count; i++)
            text_append(found, sizeof found, "%s%s=%g", *found ? " " : "",
                        printed.metrics[i].tag.text, printed.metrics[i].value);
    }
    free(lines);
    assert_string_equal(found, expected);
}

static Counters counters_of(const char *line)
{
    Printed printed;
    printed_read(&(PrintedReader){0}, &printed, line);
    return printed.counters;
}

TEST(the_usual_ways_to_print_a_metric_are_read)
{
    expect_metrics("step 250: train loss 1.96, val loss 2.05",
                   "script/train_loss=1.96 valid/loss=2.05");
    expect_metrics("Epoch 3/10 - 2s - loss: 0.41 - val_accuracy: 0.87",
                   "script/loss=0.41 valid/accuracy=0.87");
    expect_metrics("{'eval_loss': '0.52', 'learning_rate': 3e-05}",
                   "valid/loss=0.52 script/learning_rate=3e-05");
    expect_metrics("Test set: Average loss: 0.05, Accuracy: 98/100",
                   "test/loss=0.05 test/accuracy=0.98");
    expect_metrics("[12]\ttrain-rmse:0.5\teval-rmse:0.75", "script/train_rmse=0.5 valid/rmse=0.75");
    expect_metrics("\033[32mloss\033[0m: tensor(0.25, grad_fn=<Mean>) acc=91.2%",
                   "script/loss=0.25 script/acc=91.2");
    expect_metrics("loss nan", "script/loss=nan");
}

TEST(other_numbers_are_no_metrics)
{
    expect_metrics("Using 4 GPUs on cuda:0, seed=42", "");
    expect_metrics("started: 2026-01-05 12:30:01, torch=2.16.0", "");
    expect_metrics("  File \"train.py\", line 12, in loss", "");
    expect_metrics("(trainer:486) starting, v_num: 0.000", "");
    expect_metrics("saved to out/loss.png: 3/10", "");
}

TEST(a_bar_gives_its_counts_and_its_postfix)
{
    const char *line = "Epoch 2:  45%|####      | 45/100 [00:01<00:01, 40.1it/s, loss=0.7]";
    Counters counters = counters_of(line);
    assert_true(counters.bar.done == 45 && counters.bar.total == 100 && counters.epoch.done == 2);
    expect_metrics(line, "script/loss=0.7");
}

TEST(a_name_is_the_whole_phrase_before_its_number)
{
    expect_metrics("[D loss: 0.5] [G loss: 2]", "script/d_loss=0.5 script/g_loss=2");
    expect_metrics("recon loss 3.5 kl loss 0.5 total loss 4.0",
                   "script/recon_loss=3.5 script/kl_loss=0.5 script/total_loss=4");
    expect_metrics("Last reward: 9.00\tAverage reward: 7.50",
                   "script/last_reward=9 script/average_reward=7.5");
    expect_metrics("top 5 acc: 90.5 D(G(z)): 0.25 / 0.5",
                   "script/top_5_acc=90.5 script/d_g_z=0.25");
    expect_metrics("Accuracy of the model on the 500 test images: 53 %", "test/accuracy=53");
    expect_metrics("Mean loss after step 100: 3.5", "script/loss=3.5");
    expect_metrics("step 4 | elbo -20.5 | grad norm 1.5", "script/elbo=-20.5 script/grad_norm=1.5");
    expect_metrics("12:30:01 fit INFO loss=0.5 arch=vit acc=0.25",
                   "script/loss=0.5 script/acc=0.25");
    expect_metrics("epoch 1，loss：0.5，损失：0.25", "script/loss=0.5 script/损失=0.25");
}

TEST(a_role_counts_wherever_it_stands)
{
    static const char *const lines[] = {"dev loss 0.5",
                                        "loss_val: 0.5",
                                        "Loss/valid=0.5",
                                        "loss (val): 0.5",
                                        "loss 0.5 (val)",
                                        "loss 0.5 on the dev set",
                                        "[Eval] loss: 0.5",
                                        "Val. Loss: 0.5",
                                        "valLoss=0.5",
                                        "valid_1's loss: 0.5",
                                        "phase=val loss=0.5",
                                        "loss: val 0.5",
                                        "Validation:\nloss 0.5",
                                        "{'validation': {'loss': 0.5}}",
                                        "Loss on validation data is 0.5"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_metrics(lines[i], "valid/loss=0.5");
    expect_metrics("train loss 1.5 dev loss 2.5 f1 0.75 lr 0.5",
                   "script/train_loss=1.5 valid/loss=2.5 valid/f1=0.75 script/lr=0.5");
    expect_metrics("std dev: 0.5 q_val: 2.5 loss: 1.5",
                   "script/std_dev=0.5 script/q_val=2.5 script/loss=1.5");
    expect_metrics("best val loss 0.5", "script/best_val_loss=0.5");
}

TEST(a_logged_name_has_its_role_in_any_part)
{
    static const char *const tags[][2] = {{"loss_val", "valid/loss"},
                                          {"Loss/test", "test/Loss"},
                                          {"metrics/val_f1", "valid/metrics/f1"},
                                          {"dev/mAP", "valid/mAP"},
                                          {"train_val_gap", "script/train_val_gap"},
                                          {"best_val_acc", "script/best_val_acc"},
                                          {"interval", "script/interval"},
                                          {"val", "script/val"}};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        assert_string_equal(printed_tag(tags[i][0]).text, tags[i][1]);
    assert_int_equal(printed_direction("val_mAP50"), 1);
    assert_int_equal(printed_direction("reward_loss"), -1);
    assert_int_equal(printed_direction("spread"), 0);
}

TEST(two_metrics_of_a_line_never_share_a_tag)
{
    expect_metrics("actor: loss 1.5 | critic: loss 2.5",
                   "script/actor_loss=1.5 script/critic_loss=2.5");
    expect_metrics("train_loss 1.5 acc 0.5 val_loss 2.5 acc 0.25",
                   "script/train_loss=1.5 script/acc=0.5 valid/loss=2.5 valid/acc=0.25");
    expect_metrics("valid_0's l2: 1.5\tvalid_1's l2: 2.5", "valid/0_l2=1.5 valid/1_l2=2.5");
    expect_metrics("loss 1.5 loss 2.5 loss 3.5",
                   "script/loss=1.5 script/loss_2=2.5 script/loss_3=3.5");
}

TEST(a_heading_covers_its_own_lines_and_no_more)
{
    expect_metrics("Test results:\n Accuracy: 71.5%, Avg loss: 2.5\nloss: 0.5",
                   "test/accuracy=71.5 test/loss=2.5 script/loss=0.5");
    expect_metrics("== Validation ==\nloss: 2.5\nacc: 0.5\nloss: 1.5",
                   "valid/loss=2.5 valid/acc=0.5 script/loss=1.5");
    expect_metrics("loss 1.5\nloss 1.25\nTest:\nacc 0.5\nloss 1.0",
                   "script/loss=1.5 script/loss=1.25 test/acc=0.5 script/loss=1");
    expect_metrics("Validation\nepoch 2 loss 1.5", "script/loss=1.5");
    expect_metrics("Evaluating...\nloss 1.5", "script/loss=1.5");
    expect_metrics("Evaluating on the test set...\nloss 1.5", "test/loss=1.5");
    expect_metrics("Test: 100\nloss 1.5", "script/loss=1.5");
    expect_metrics("Loading test data\nloss 1.5", "script/loss=1.5");
    expect_metrics("Validation:\nloss 1.5, val loss 2.5", "script/loss=1.5 valid/loss=2.5");
    expect_metrics("The best round was:\n[5] valid's auc: 0.5", "script/best_val_auc=0.5");
}

TEST(a_header_names_the_columns_of_its_rows)
{
    expect_metrics(
        "epoch  train_loss  valid_loss  time\n1  1.5  2.5  00:03\nsaved 2 of 3\n2  0.5  -  00:03",
        "script/train_loss=1.5 valid/loss=2.5 script/train_loss=0.5");
    expect_metrics("| Iter | Train Loss | Val Acc |\n|---|---|---|\n| 10 | 1.5 | 50.5% |",
                   "script/train_loss=1.5 valid/acc=50.5");
    expect_metrics("step,loss\n1,0.5\n1,2,3", "script/loss=0.5");
    expect_metrics("Epoch  mem  box_loss\n 2/9  6.5G  1.5: 50%|#  | 1/2 [00:06<00:06]",
                   "script/box_loss=1.5");
    expect_metrics("| eval/ |  |\n|    reward | 2.5 |\n| time/ |  |\n|    fps | 90 |",
                   "valid/reward=2.5 script/fps=90");
    expect_metrics("     precision  recall  support\n  0  0.5  0.25  10\n accuracy    0.5  10", "");
}

TEST(durations_lists_and_remarks_are_no_metrics)
{
    expect_metrics("Step: 12ms | Tot: 1s62ms | time: 1.5 | val time 2.5 | ms/batch 3.5 | wait: 4 s",
                   "");
    expect_metrics("epoch 1 img/s: 17.5", "script/img/s=17.5");
    expect_metrics("{'loss': [0.5, 0.25]}\nloss 0,53\nloss/acc: 0.5/0.9", "");
    expect_metrics("[{'epoch': 1, 'loss': 0.5}, {'epoch': 2, 'loss': 0.25}]", "");
    expect_metrics("val_loss improved from 0.5 to 0.25\nval loss decreased by: 0.25", "");
    expect_metrics("(1): Dropout(p=0.5, inplace=False)\nprecision: 16", "");
    expect_metrics("a sample that ends in [\n| epoch 1 | loss 0.5", "script/loss=0.5");
}

TEST(only_the_result_of_a_validation_counts)
{
    expect_metrics("Test: [0/20] Acc@1 10.0 (10.0)\nTest: [10/20] Acc@1 90.0 (50.0)\n * Acc@1 60.0",
                   "test/acc@1=60");
    expect_metrics("Val: 100%|##| 2/2 [00:01<00:00, loss=3.5]\nval loss 2.5",
                   "valid/running_loss=3.5 valid/loss=2.5");
    expect_metrics("Epoch(val) [1][1/2] eta: 0:00:01\nEpoch(val) [1][2/2] acc: 0.5",
                   "valid/acc=0.5");
    expect_metrics("Epoch 1\nVal [1/9] loss 3.5\nEpoch 2\nVal [2/9] loss 2.5", "valid/loss=2.5");
    expect_metrics("Val: [1/2] loss 1.5 (1.5)\nVal: [2/2] loss 3.5 (2.5)", "valid/loss=2.5");
    expect_metrics("step 5/90 loss 1.5\nEval step 1/4 loss 9.5\nEval at step 5/90 loss 2.5",
                   "script/loss=1.5 valid/loss=2.5");
    expect_metrics("Train [3/10] loss 1.5\nValid [3/10] loss 2.5",
                   "script/train_loss=1.5 valid/loss=2.5");
    expect_metrics("Epoch 1\n9/9 loss: 1.5\n1/2 loss: 3.5\n2/2 loss: 2.5\nEpoch 2\n1/9 loss: 0.5",
                   "script/loss=1.5 script/second_pass_loss=2.5 script/loss=0.5");
}

TEST(counters_are_read_with_and_without_names)
{
    static const char *const lines[] = {
        "Epoch: [2][  85/100]\tLoss 0.5",  "| epoch 2 | 85/ 100 batches | loss 0.5",
        "[2/25][85/100] loss: 0.5",        "Train: 2 [ 85/100 ( 85%)] Loss: 0.5",
        "Epoch2 step 85 of 100, loss 0.5", "epoch 2 acc: 50.0% (1/2) loss: 0.5 [85/100]"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        Counters counters = counters_of(lines[i]);
        assert_int_equal(counters.epoch.done, 2);
        assert_int_equal(counters.step.done, 85);
        assert_int_equal(counters.step.total, 100);
    }
    Counters counters =
        counters_of("[10/28 12:00:01] max steps: 500, epochs=10, fold 1/5, loss 0.5, best epoch 3");
    assert_false(counters.epoch.found || counters.step.found);
}

/* The length that is forecast once `updates` are done, in epochs of 100. After every fifth, the
 * script prints the epoch, `total`, and a count that goes up by `each` for an update. */
static int64_t length_after(const char *total, int each, int first, int updates)
{
    LiveRun run = {.status.step = first};
    Recorder recorder = recorder_start(&run);
    recorder_follow_updates(&recorder);
    for (int step = first + 1; step <= updates; step++) {
        char line[100];
        recorder.step = step;
        snprintf(line, sizeof line, "Epoch %d%s [%d/%d] loss 0.%d", (step - 1) / 100, total,
                 ((step - 1) % 100 + 1) * each, 100 * each, step);
        if (step % 5 == 0)
            recorder_add_line(&recorder, line, step);
    }
    recorder_show(&recorder);
    recorder_free(&recorder);
    buffer_free(&run.records);
    return run.status.steps;
}

TEST(a_count_gives_the_length_of_the_run_or_else_of_the_epoch)
{
    assert_int_equal(length_after("", 1, 0, 5), 100);
    assert_int_equal(length_after("", 1, 0, 102), 200);
    assert_int_equal(length_after("", 1, 0, 185), 200);
    assert_int_equal(length_after("", 64, 0, 10), 100);
    assert_int_equal(length_after("/3", 4, 0, 10), 300);
    assert_int_equal(length_after("/3", 64, 130, 150), 300);
}

TEST(a_hostile_line_is_cut_short)
{
    static const char *const pieces[] = {"loss ", "loss=1 ",  "[", "1/",
                                         "valA ", "class 1 ", "é", "\xff"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        Buffer line = {0};
        while (line.length < 3 * LINE_BYTES)
            buffer_add(&line, pieces[i]);
        Printed printed;
        printed_read(&(PrintedReader){0}, &printed, line.data);
        assert_int_equal(printed.count, text_equal(pieces[i], "loss=1 ") ? MOST_PRINTED : 0);
        buffer_free(&line);
    }
}

/* The output arrives a byte at a time, so that every character and control sequence is split. */
static void expect_screen(const char *output, const char *expected)
{
    Transcript transcript = {0};
    Buffer text = {0};
    for (size_t taken = 0, end = 1; end <= strlen(output); end++)
        taken += transcript_add(&transcript, output + taken, end - taken);
    for (size_t i = 0; i < transcript_length(&transcript); i++) {
        const TranscriptLine *line = transcript_line(&transcript, i);
        transcript_text(line->letters, line->count, &text);
        buffer_add(&text, "|");
    }
    assert_string_equal(text.data, expected);
    buffer_free(&text);
    transcript_free(&transcript);
}

TEST(output_is_shown_as_a_terminal_would_leave_it)
{
    expect_screen("abcdef\rXY\r\nnaïve\n", "XYcdef|naïve|");
    expect_screen("long line\r\033[Kshort\n", "short|");
    expect_screen("outer 1\ninner 1\033[A\router 2\n", "outer 2|inner 1|");
    expect_screen("\033[1;31mred\033[0m \033]0;title\aplain\033[?25l", "red plain|");
}

RUN_TESTS(CASE(the_usual_ways_to_print_a_metric_are_read), CASE(other_numbers_are_no_metrics),
          CASE(a_bar_gives_its_counts_and_its_postfix),
          CASE(a_name_is_the_whole_phrase_before_its_number),
          CASE(a_role_counts_wherever_it_stands), CASE(a_logged_name_has_its_role_in_any_part),
          CASE(two_metrics_of_a_line_never_share_a_tag),
          CASE(a_heading_covers_its_own_lines_and_no_more),
          CASE(a_header_names_the_columns_of_its_rows),
          CASE(durations_lists_and_remarks_are_no_metrics),
          CASE(only_the_result_of_a_validation_counts),
          CASE(counters_are_read_with_and_without_names),
          CASE(a_count_gives_the_length_of_the_run_or_else_of_the_epoch),
          CASE(a_hostile_line_is_cut_short), CASE(output_is_shown_as_a_terminal_would_leave_it))
