/* What is made of a script's output: its metrics, and the lines that a terminal would show. */
#include "engine/script/printed.h"
#include "engine/run/read/transcript.h"
#include "t/support/test.h"

static void expect_metrics(const char *line, const char *expected)
{
    Printed printed;
    char found[512] = "";
    printed_parse(&printed, line);
    for (size_t i = 0; i < printed.count; i++)
        text_append(found, sizeof found, "%s%s=%g", i ? " " : "", printed.metrics[i].tag.text,
                    printed.metrics[i].value);
    assert_string_equal(found, expected);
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
    expect_metrics("saved to out/loss.png: 3/10", "");
}

TEST(a_bar_gives_its_counts_and_its_postfix)
{
    const char *line = "Epoch 2:  45%|####      | 45/100 [00:01<00:01, 40.1it/s, loss=0.7]";
    Printed printed;
    printed_parse(&printed, line);
    assert_true(printed.bar.done == 45 && printed.bar.total == 100 && printed.epoch.done == 2);
    expect_metrics(line, "script/loss=0.7");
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
          CASE(output_is_shown_as_a_terminal_would_leave_it))
