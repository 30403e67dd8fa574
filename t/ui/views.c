/* Every view, on a run whose files are written here: what it shows, and that no size breaks it. */
#include <locale.h>

#include "engine/base/machine.h"
#include "engine/base/random.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "t/support/picture.h"
#include "t/support/test.h"
#include "ui/app.h"
#include "ui/draw/frame.h"
#include "ui/views/panes.h"

static Canvas canvas;
static App app;

static void add_validation(Buffer *records, int64_t step, double scale)
{
    events_scalars(records, step,
                   (Scalar[]){{"valid/loss", scale * 40 / (double)step},
                              {"valid/accuracy", 0.5 + (double)step / 250}},
                   2);
    events_text(records, step, TAG_CONFUSION, "|actual|no|はい|\n|-|-|-|\n|no|40|3|\n|はい|0|57|");
    events_text(records, step, TAG_WORST,
                "|line|loss|target|prediction|\n|-|-|-|-|\n|17|4.2|no|\033[31m|");
}

static void write_run(const char *name, double scale, int layers)
{
    Path run = path_join("runs", name);
    Buffer records = {0};
    for (int64_t step = 1; step <= 100; step++) {
        double t = (double)step;
        events_scalars(&records, step,
                       (Scalar[]){{"train/loss", scale * (2 - t / 60)},
                                  {"train/lr", 1e-3 * (1 - t / 200)},
                                  {"train/grad_norm", 1 + (step == 70)}},
                       3);
        for (int layer = 1; step % 25 == 0 && layer <= layers; layer++) {
            Histogram histogram = {-1, 1, 0, layer * layer, .counts = {0}};
            for (int i = 0; i < 12; i++)
                histogram.counts[HISTOGRAM_SIDE + 74 - (int)step / 10 + i] =
                    histogram.counts[HISTOGRAM_SIDE - 70 - i] = 1 + (uint64_t)MIN(i, 11 - i);
            events_histogram(&records, step, text_label("grad/layer %d", layer).text, &histogram);
            events_scalars(&records, step,
                           &(Scalar){text_label("update_ratio/layer %d", layer).text, 1e-3}, 1);
        }
        if (step % 50 == 0)
            add_validation(&records, step, scale);
    }
    events_text(&records, 60, TAG_RATE, "lr 7.00e-04 -> 3.50e-04");
    RunStatus status = status_fresh(name);
    status.state = RUN_STOPPED;
    status.created = status.started = machine_time() - 7200 * scale - 60;
    status.step = status.best_step = 100;
    TEXT_COPY(status.monitor, "loss");
    status.steps = 200;
    status.epoch = 2;
    status.epochs = 4;
    status.epoch_steps = 50;
    status.parameters = 1200;
    status.threads = 2;
    status.best_headline = 1 / (1 + scale);
    status.higher_is_better = true;

    for (; status.spark_count < 8; status.spark_count++)
        status.spark[status.spark_count] = -(double)status.spark_count;
    TEXT_COPY(status.model, "mlp 4-8-2");
    TEXT_COPY(status.device, "cpu");
    TEXT_COPY(status.host, "node7");
    TEXT_COPY(status.headline, "accuracy");
    test_write(path_join(run.text, RUN_RECIPE).text,
               text_label("seed = 1;\noptimizer = {\n  lr = %g;\n};\n", scale / 1000).text);
    test_write(
        path_join(run.text, RUN_LOG).text,
        "2026-01-02 03:04:05  step 60: lr changed\n2026-01-02 03:04:06  step 100: stopped\n");
    SUCCEEDS(status_write(run.text, &status, FILE_ATOMIC, &error));
    SUCCEEDS(file_replace(path_join(run.text, "events.out.tfevents.1.stoker").text, records.data,
                          records.length, FILE_ATOMIC, &error));
    buffer_free(&records);
}

static const char *draw(int width, int height)
{
    while (app_poll(&app))
        continue;
    app_draw(&app, canvas_begin(&canvas, width, height));
    return picture_of(&canvas);
}

static void open_runs(const char *glyphs, size_t count)
{
    static const char *const paths[] = {"runs/a", "runs/b", "runs/deep"};
    static UiOptions options;
    if (app.options) {
        app_free(&app);
    } else {
        assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
        write_run("a", 1, 2);
        write_run("b", 2, 2);
        write_run("deep", 3, 50);
    }
    canvas.glyphs = glyphs_named(glyphs);
    canvas.unicode = true;
    options = (UiOptions){.paths = paths, .path_count = count, .program = "/nonexistent"};
    app_init(&app, &options);
    draw(80, 24);
}

static const char *press(int32_t code)
{
    app_key(&app, &(Key){.code = code});
    return draw(80, 24);
}

static const char *type(const char *keys)
{
    while (*keys)
        press(*keys++);
    return draw(80, 24);
}

/* Clicks on the first cell of some ASCII words. */
static const char *click(const char *words)
{
    for (int at = 0; at + (int)strlen(words) <= 80 * 24; at++) {
        size_t length = 0;
        while (words[length] &&
               canvas.cells[(size_t)at + length].character == (char32_t)words[length])
            length++;
        if (!words[length]) {
            app_key(&app, &(Key){PRESS_CLICK, at % 80, at / 80});
            return draw(80, 24);
        }
    }
    fail();
    return "";
}

TEST(another_tools_histograms_are_titled_by_their_tags)
{
    Watched foreign = {.ours = false};
    Series gradient = {.tag = "gradients/fc1"}, weight = {.tag = "fc1.weight"};
    LayerList list = {.series = {&gradient, &weight}, .count = 1};
    assert_string_equal(layers_title(&foreign, &list), "gradients");
    list.count = 2;
    assert_string_equal(layers_title(&foreign, &list), "histograms");
}

TEST(the_overview)
{
    open_runs("ascii", 1);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        " stoker  a  STOPPED  mlp 4-8-2, 1.2k  cpu x2                               0:00\n"
        " epoch 2/4 ###########  step 100/200 ###########...........  50%\n"
        "+ loss  train 0.3333  valid 0.4000 ------------++ validation ------------------+\n"
        "|     2 --.                                    || step    loss  accuracy       |\n"
        "|          '-:.                                ||   50  0.8000    0.7000       |\n"
        "|             ''-:.                            ||  100  0.4000    0.9000  best |\n"
        "|   1.5           '*-:.                        |+------------------------------+\n"
        "|                     '*-.                     |+ events ----------------------+\n"
        "|                         '*-.                 ||  60 lr 7.00e-04 -> 3.50e-04  |\n"
        "|     1                       '-:.             ||                              |\n"
        "|                          o     ''-:.         ||                              |\n"
        "|                                    '*-:.     ||                              |\n"
        "|   0.5                                  '*-. o||                              |\n"
        "|                                            '*||                              |\n"
        "|       0                 50                100||                              |\n"
        "+------------------------------^---------------+|                              |\n"
        " lr        ##***+++==---,,,..__ 5.00e-04        |                              |\n"
        " grad norm _____________#______ 1.000           +------------------------------+\n"
        "+ gradients  -1e-1 ------------ 0 ------------ +1e-1 ----- norm  update/weight +\n"
        "| layer 1   .=##+,_                        _,+##=.        1.000       1.00e-03 |\n"
        "| layer 2   .=##+,_                        _,+##=.        2.000       1.00e-03 |\n"
        "+------------------------------------------------------------------------------+\n"
        " 1 overview  2 curves  3 gradients  4 metrics  5 log\n"
        " R resume  f fork  m menu  l log  s/S smooth  z/Z zoom           ? help  q quit\n");
    /* clang-format on */
}

TEST(the_curves_view)
{
    open_runs("ascii", 1);
    press('2');
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        " stoker  a  STOPPED  mlp 4-8-2, 1.2k  cpu x2                               0:00\n"
        " epoch 2/4 ###########  step 100/200 ###########...........  50%\n"
        "+ train/loss  0.3333 ------------------++ valid/loss  0.4000 ------------------+\n"
        "|     2 ..                             ||   0.8                o               |\n"
        "|        ''*-:..                       ||                       ':.            |\n"
        "|              ''*-:..                 ||                         '-.          |\n"
        "|     1              ''*-:..           ||   0.6                      ':.       |\n"
        "|                          ''*-:..     ||                              '-.     |\n"
        "|                                ''*-:.||                                 ':.  |\n"
        "|     0                                ||   0.4                             '-o|\n"
        "|       0             50            100||       0             50            100|\n"
        "+-------------------------^------------++-------------------------^------------+\n"
        "+ valid/accuracy  0.9000 --------------++ train/lr  5.00e-04 ------------------+\n"
        "|   0.9                               o||                                      |\n"
        "|                                  .:' || 0.001 ..                             |\n"
        "|                                .-'   ||        ''*-:..                       |\n"
        "|   0.8                       .:'      ||0.0008        ''*-:..                 |\n"
        "|                           .-'        ||                    ''*-:..           |\n"
        "|                        .:'           ||0.0006                    ''*-:..     |\n"
        "|   0.7                o-'             ||                                ''*-:.|\n"
        "|       0             50            100||       0             50            100|\n"
        "+-------------------------^------------++-------------------------^--- 1 of 7 -+\n"
        " 1 overview  2 curves  3 gradients  4 metrics  5 log\n"
        " tab next  enter full  l log  s/S smooth  z/Z zoom  / filter     ? help  q quit\n");
    /* clang-format on */
}

TEST(the_gradients_view)
{
    open_runs("ascii", 1);
    press('3');
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        " stoker  a  STOPPED  mlp 4-8-2, 1.2k  cpu x2                               0:00\n"
        " epoch 2/4 ###########  step 100/200 ###########...........  50%\n"
        "+ gradients  -1e-1 ------------ 0 ------------ +1e-1 ----- norm  update/weight +\n"
        "| layer 1   .=##+,_                        _,+##=.        1.000       1.00e-03 |\n"
        "| layer 2   .=##+,_                        _,+##=.        2.000       1.00e-03 |\n"
        "+------------------------------------------------------------------------------+\n"
        "+ layer 1 over time -----------------------------------------------------------+\n"
        "|  +1e0 ..................                                                     |\n"
        "|       ####################################******************.................|\n"
        "|       ..................::::::::::::::::::******************#################|\n"
        "|                                                             .................|\n"
        "|                                                                              |\n"
        "|     0                                                                        |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|       .......................................................................|\n"
        "|       #######################################################################|\n"
        "|  -1e0 .......................................................................|\n"
        "|       step 25                                                             100|\n"
        "|  norm -----------------------------------------------------------------------|\n"
        "|update -----------------------------------------------------------------------|\n"
        "+------------------------------------------------------------------------------+\n"
        " 1 overview  2 curves  3 gradients  4 metrics  5 log\n"
        " arrows layer  enter full  / filter  R resume  f fork  m menu    ? help  q quit\n");
    /* clang-format on */
}

TEST(the_metrics_view)
{
    open_runs("ascii", 1);
    press('4');
    draw(80, 18);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        " stoker  a  STOPPED  mlp 4-8-2, 1.2k  cpu x2                               0:00\n"
        " epoch 2/4 ###########  step 100/200 ###########...........  50%\n"
        "+ validation ------------------------------------------------------------------+\n"
        "| step    loss  accuracy                                                       |\n"
        "|   50  0.8000    0.7000                                                       |\n"
        "|  100  0.4000    0.9000  best                                                 |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "+------------------------------------------------------------------------------+\n"
        "+ confusion -----------++ worst examples at step 100 --------------------------+\n"
        "| actual  no  はい     || line  loss  target  prediction                       |\n"
        "| no      40     3     ||   17   4.2  no      \\x1b[31m                         |\n"
        "| はい     0    57     ||                                                      |\n"
        "+----------------------++------------------------------------------------------+\n"
        " 1 overview  2 curves  3 gradients  4 metrics  5 log\n"
        " arrows choose  tab pane  enter full  R resume  f fork  m menu   ? help  q quit\n");
    /* clang-format on */
    CONTAINS(press(PRESS_UP), "worst examples at step 50");
}

TEST(the_log_view)
{
    open_runs("ascii", 1);
    press('5');
    draw(100, 12);
    /* clang-format off */
    LOOKS_LIKE(&canvas,
        " stoker  a  STOPPED  mlp 4-8-2, 1.2k  cpu x2                                                   0:00\n"
        " epoch 2/4 #############  step 100/200 ##############..............  50%\n"
        "+ log -----------------------------------------------------++ recipe ------------------------------+\n"
        "| 03:04:05 step 60: lr changed                             || seed = 1;                            |\n"
        "| 03:04:06 step 100: stopped                               || optimizer = {                        |\n"
        "|                                                          ||   lr = 0.001;                        |\n"
        "|                                                          || };                                   |\n"
        "|                                                          ||                                      |\n"
        "|                                                          ||                                      |\n"
        "|                                                          ||                                      |\n"
        "+----------------------------------------------------------++--------------------------------------+\n"
        " arrows scroll  tab pane  / filter  R resume  f fork  m menu                         ? help  q quit\n");
    /* clang-format on */
    assert_null(strstr(type("/stop\r"), "lr changed"));
    CONTAINS(press(PRESS_TAB), "lr = 0.001;");
}

TEST(the_menu)
{
    open_runs("ascii", 0);
    draw(80, 16);
    assert_non_null(strchr(picture_of(&canvas), '\n'));
    /* clang-format off */
    assert_string_equal(strchr(picture_of(&canvas), '\n') + 1,
        "+ 3 runs -------------------------------------------------------- newest first +\n"
        "|   run   state       step  age  score            lr     loss              note|\n"
        "|   a     stopped  100/200  2 h  accuracy 0.5000  0.001  #*+=-,._              |\n"
        "|   b     stopped  100/200  4 h  accuracy 0.3333  0.002  #*+=-,._              |\n"
        "|   deep  stopped  100/200  6 h  accuracy 0.2500  0.003  #*+=-,._              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "|                                                                              |\n"
        "+------------------------------------------------------------------------------+\n"
        "+ start a recipe --------------------------------------------------------------+\n"
        "|   demo  simulated data, about a minute                                       |\n"
        "+------------------------------------------------------------------------------+\n"
        " enter open  space select  r resume  f fork  / filter  s sort    ? help  q quit\n");
    /* clang-format on */
    assert_null(strstr(type("/de\r"), "  b  "));
    CONTAINS(type("\033sss"), "by score");
    CONTAINS(type("s/lr>0.0015\r"), "2 runs");
}

TEST(selected_runs_are_overlaid_with_their_differences)
{
    open_runs("ascii", 0);
    const char *screen = type("  \r");
    CONTAINS(screen, "o a  o b");
    CONTAINS(screen, "train/loss  0.3333  0.6667");
    CONTAINS(screen, "optimizer.lr  0.001  0.002");
    assert_null(strstr(screen, "seed"));
}

TEST(the_cursor_zoom_and_axes)
{
    open_runs("braille", 1);
    type("2/norm\r");
    CONTAINS(press(PRESS_LEFT), "step 100  1.000");
    CONTAINS(type("zzzzzz"), "zoom x32");
    for (int i = 0; i < 30; i++)
        press(PRESS_LEFT);
    CONTAINS(picture_of(&canvas), "step 70  2.000");
    CONTAINS(press('l'), " log ");
    CONTAINS(press('s'), "(smoothed 1.400");
    CONTAINS(press('t'), "0:00");
}

TEST(fifty_layers_scroll)
{
    open_runs("braille", 3);
    type("nn3");
    assert_null(strstr(picture_of(&canvas), "layer 50"));
    CONTAINS(press(PRESS_END), "layer 50 over time");
    CONTAINS(picture_of(&canvas), "50 of 50");
}

TEST(the_mouse_works_too)
{
    open_runs("braille", 1);
    CONTAINS(click("3 gradients"), "layer 1 over time");
    CONTAINS(click("layer 2"), "layer 2 over time");
    CONTAINS(click("help"), "roll back to a checkpoint");
    type(" m");
    click("deep");
    CONTAINS(click("deep"), "deep  STOPPED");
}

TEST(runs_are_renamed_and_deleted_after_asking)
{
    open_runs("braille", 0);
    write_run("spare", 0.5, 1);
    app.menu.stale_at = 0;
    draw(80, 24);
    press(PRESS_HOME);
    CONTAINS(type("na\r"), "already exists");
    type("nextra\r");
    assert_true(run_exists("runs/extra") && !path_exists("runs/spare"));
    CONTAINS(type("/extra\rx"), "Delete extra");
    press('\r');
    assert_true(run_exists("runs/extra"));
    type("xy");
    assert_true(!path_exists("runs/extra") && run_exists("runs/a"));
}

TEST(every_view_draws_at_every_size)
{
    static const char *const glyphs[] = {"braille", "block", "ascii"};
    static const char *const scenes[] = {"1", "1?",  "2", "2\r", "3",  "3\r", "4", "4\t",
                                         "5", "5\t", "m", "1f",  "1/", "1b",  "mN"};
    static const int widths[] = {1,  2,  3,  5,  7,  8,  9,  12,  20,  21,  23, 31,
                                 40, 59, 60, 71, 72, 80, 99, 100, 120, 200, 300};
    static const int heights[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 17, 19, 24, 40, 80};
    for (size_t scene = 0; scene < COUNT_OF(scenes); scene++) {
        open_runs(glyphs[scene % 3], scene % 2 ? 3 : 1);
        type(scene % 2 ? "nn" : "");
        type(scenes[scene]);
        for (size_t i = 0; i < COUNT_OF(widths) * COUNT_OF(heights); i++) {
            app_draw(&app, canvas_begin(&canvas, widths[i % COUNT_OF(widths)],
                                        heights[i / COUNT_OF(widths)]));
            assert_null(strchr(picture_of(&canvas), '\033'));
        }
    }
}

/* Keys that start a process or change a run are left out. */
TEST(random_keys_at_random_sizes_break_nothing)
{
    static const int32_t keys[] = {'1',
                                   '2',
                                   '3',
                                   '4',
                                   '5',
                                   'l',
                                   's',
                                   'S',
                                   'z',
                                   'z',
                                   'Z',
                                   't',
                                   'n',
                                   '?',
                                   ' ',
                                   'c',
                                   PRESS_TAB,
                                   PRESS_ENTER,
                                   PRESS_ESCAPE,
                                   PRESS_UP,
                                   PRESS_DOWN,
                                   PRESS_LEFT,
                                   PRESS_RIGHT,
                                   PRESS_HOME,
                                   PRESS_END,
                                   PRESS_PAGE_UP,
                                   PRESS_PAGE_DOWN,
                                   PRESS_CLICK,
                                   PRESS_WHEEL_UP,
                                   PRESS_WHEEL_DOWN,
                                   ':',
                                   'w',
                                   'o'};
    open_runs("braille", 3);
    for (uint64_t i = 0; i < 4000; i++) {
        int width = 1 + (int)(random_bits(1, i) % (i % 8 ? 100 : 300)),
            height = 1 + (int)(random_bits(2, i) % (i % 8 ? 30 : 80));
        app_draw(&app, canvas_begin(&canvas, width, height));
        app_key(&app,
                &(Key){keys[random_bits(3, i) % COUNT_OF(keys)], (int)(random_bits(4, i) % 100),
                       MIN((int)(random_bits(5, i) % 30), height - 2)});
        assert_false(app.leaving || app.spawn.pid);
    }
}

RUN_TESTS(CASE(another_tools_histograms_are_titled_by_their_tags), CASE(the_overview),
          CASE(the_curves_view), CASE(the_gradients_view), CASE(the_metrics_view),
          CASE(the_log_view), CASE(the_menu),
          CASE(selected_runs_are_overlaid_with_their_differences), CASE(the_cursor_zoom_and_axes),
          CASE(fifty_layers_scroll), CASE(the_mouse_works_too),
          CASE(runs_are_renamed_and_deleted_after_asking), CASE(every_view_draws_at_every_size),
          CASE(random_keys_at_random_sizes_break_nothing))
