#include "ui/draw/heading.h"

#include <ctype.h>
#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "ui/actions/advice.h"
#include "ui/draw/plot.h"
#include "ui/widgets/sparkline.h"

enum {
    LONGEST_NAME = 32,
    LEAST_BAR = 6,
    ROOM_BESIDE_MODEL = 28,
    ROWS_FOR_PROGRESS = 4,
    ROWS_FOR_BANNER = 8
};

Style state_style(RunState state)
{
    static const Style styles[] = {
        [RUN_STARTING] = STYLE_WARNING, [RUN_QUEUED] = STYLE_WARNING, [RUN_RUNNING] = STYLE_GOOD,
        [RUN_PAUSED] = STYLE_WARNING,   [RUN_FINISHED] = STYLE_BOLD,  [RUN_STOPPED] = STYLE_BOLD,
        [RUN_FAILED] = STYLE_BAD,       [RUN_LOST] = STYLE_BAD,
    };
    return styles[state];
}

static void draw_name(const App *app, Area *line, const Watched *run)
{
    if (line->width >= 60)
        area_write(line, STYLE_FAINT, " stoker ");
    int width = MIN(canvas_text_width(line->canvas, run->name.text),
                    MIN(LONGEST_NAME, MAX(line->width - 12, 4)));
    Area name = area_take_left(line, width + 1);
    area_write(&name, STYLE_BOLD, " %s", run->name.text);
    if (app_shows_trial(app))
        area_offer(line, STYLE_FAINT, " (esc: its sweep)");
    else if (app->watchlist.count > 1 && !status_traits(&run->status)->has_trials)
        area_offer(line, STYLE_FAINT, " (%zu of %zu; n: next)", app->current + 1,
                   app->watchlist.count);
}

static void draw_summary(Area line, const Watched *run)
{
    const RunStatus *status = &run->status;
    const char *trouble = !state_is_live(status->state)             ? NULL
                          : status->trouble_kind == TROUBLE_STUCK   ? "stuck"
                          : status->trouble_kind == TROUBLE_CRASHED ? "crashed"
                                                                    : NULL;
    Label state = text_label("%s", trouble ? trouble : state_name(status->state));
    for (char *letter = state.text; *letter; letter++)
        *letter = (char)toupper(*letter);
    area_write(&line, trouble ? STYLE_BAD : state_style(status->state), "  %-8s", state.text);
    if (status->elsewhere)
        area_write(&line, STYLE_PLAIN, "on %s", status->host);
    if (status->state <= RUN_QUEUED) {
        area_write(&line, STYLE_PLAIN, "  %s", status->phase);
        return;
    }
    bool live = state_is_live(status->state);
    bool will_end = live && status->steps && !trouble;
    const RunTraits *traits = status_traits(status);
    area_offer_right(&line, STYLE_PLAIN, "  %s%s%s ", number_duration(status->elapsed_seconds).text,
                     will_end ? "  ETA " : "",
                     will_end ? number_duration(status->eta_seconds).text : "");
    if (traits->has_trials) {
        area_write(&line, STYLE_FAINT, " %s", status->model);
        return;
    }
    double pace = status->script.steps_per_second;
    if (pace > 0 && !trouble)
        area_offer_right(&line, STYLE_PLAIN, " %5s steps/s",
                         pace < 10 ? text_label("%.2f", pace).text
                                   : number_count(round(pace)).text);
    if (*status->script.command && !*status->model) {
        area_write(&line, STYLE_FAINT, " %s", status->script.command);
        return;
    }
    if (status->examples_per_second > 0)
        area_offer_right(&line, STYLE_PLAIN, " %5s ex/s",
                         number_count(status->examples_per_second).text);
    if (status->tokens_per_second > 0)
        area_offer_right(&line, STYLE_PLAIN, " %5s tok/s",
                         number_count(status->tokens_per_second).text);
    if (line.width < (int)strlen(status->model) + ROOM_BESIDE_MODEL ||
        !area_offer(&line, STYLE_FAINT, " %s, %s", status->model,
                    number_count((double)status->parameters).text))
        area_offer(&line, STYLE_FAINT, " %s weights",
                   number_count((double)status->parameters).text);
    const Series *gpu = live ? history_find(&run->history, "system/gpu_percent") : NULL;
    if (status->ranks > 1)
        area_offer(&line, STYLE_FAINT, "  %" PRId64 " ranks%s", status->ranks,
                   live && status->waiting_share >= 0
                       ? text_label(", %2.0f%% waiting", 100 * status->waiting_share).text
                       : "");
    else if (text_starts_with(status->device, "cuda"))
        area_offer(&line, STYLE_FAINT, "  %s%s", status->device,
                   gpu ? text_label(" %3.0f%%", series_latest(gpu)).text : "");
    else
        area_offer(&line, STYLE_FAINT, "  %s x%" PRId64, status->device, status->threads);
    if (live && status->memory_bytes > 0 &&
        area_offer(&line, STYLE_FAINT, "  mem %s ", number_bytes(status->memory_bytes).text) &&
        status->cpu_percent >= 0)
        area_offer(&line, STYLE_FAINT, " load %3.0f%% ", status->cpu_percent);
}

static Label saved_text(const RunStatus *status, bool brief)
{
    if (*status->phase)
        return text_label("%s", status->phase);
    if (isnan(status->saved_time))
        return text_label("%s", *status_refusal(status, COMMAND_CHECKPOINT) ? "" : "not saved yet");
    if (brief)
        return text_label("saved at %" PRId64, status->saved_step);
    return text_label("saved at %" PRId64 ", %s ago", status->saved_step,
                      number_age(machine_time() - status->saved_time).text);
}

static Label fraction(const char *name, int64_t done, int64_t all)
{
    Label total = text_label("%" PRId64, all);
    return text_label(" %s %*" PRId64 "/%s ", name, (int)strlen(total.text), done, total.text);
}

static void draw_progress(Area line, const RunStatus *status)
{
    bool has_trials = status_traits(status)->has_trials;
    Label steps = fraction(has_trials ? "trials" : "step", status->step, status->steps),
          epochs = fraction("epoch", status->epoch, status->epochs);
    Style style = status->state == RUN_RUNNING || status->state == RUN_FINISHED
                      ? STYLE_SERIES
                      : state_style(status->state);
    if (line.width >= 72 && !has_trials) {
        bool brief = line.width < 100;
        Area end = area_take_right(&line, (int)strlen(steps.text) / 2 + (brief ? 9 : 21));
        if (!area_offer_right(&end, STYLE_FAINT, "%s ", saved_text(status, brief).text))
            area_write(&end, STYLE_FAINT, " %s", saved_text(status, true).text);
    }
    if (!status->steps) {
        area_write(&line, STYLE_PLAIN, " step %" PRId64, status->step);
        if (state_is_live(status->state))
            area_offer(&line, STYLE_FAINT, "  length not known");
        return;
    }
    int bars = line.width - (int)(strlen(steps.text) + strlen(epochs.text) + strlen(" 100% "));
    if (status->epoch_steps && bars >= 2 * LEAST_BAR) {
        int64_t within =
            status->step ? (status->step + status->epoch_offset - 1) % status->epoch_steps + 1 : 0;
        area_write(&line, STYLE_PLAIN, "%s", epochs.text);
        progress_bar_draw(area_take_left(&line, MAX(LEAST_BAR, bars / 3)),
                          (double)within / (double)status->epoch_steps, style);
        area_take_left(&line, 1);
    }
    double share = fmin(1, (double)status->step / (double)MAX(status->steps, 1));
    area_write(&line, STYLE_PLAIN, "%s", steps.text);
    area_offer_right(&line, STYLE_PLAIN, " %3.0f%%", floor(100 * share));
    progress_bar_draw(line, share, style);
}

static Label way_out(const RunStatus *status)
{
    if (state_is_live(status->state) && !status->elsewhere && status->trouble_kind == TROUBLE_STUCK)
        return (Label){" Type :stack for each process, or q to stop."};
    if (status->state != RUN_PAUSED || status->elsewhere || status->trouble_kind == TROUBLE_CRASHED)
        return (Label){""};
    if (status->trouble_kind == TROUBLE_NO_ROOM)
        return (Label){" It goes on once there is room."};
    bool rolls_back = !*status_refusal(status, COMMAND_ROLLBACK);
    bool skips = status->trouble_kind == TROUBLE_NONFINITE;
    return text_label("%s%s%s", rolls_back ? " r: rollback" : "", rolls_back && skips ? ";" : "",
                      skips ? " space: skip the update" : "");
}

/* Shows trouble that needs the user, and what they can do about it. */
static void draw_banner(Area *area, const Watched *run)
{
    const RunStatus *status = &run->status;
    char text[1024] = "";
    const char *overlap = run->history.overlap;
    if (run->ours && status->state == RUN_LOST)
        text_format(text, sizeof text, "The run's process is gone.%s%s",
                    status_traits(status)->has_output ? " 6 shows the script's output." : "",
                    *status_refusal(status, ABILITY_RESUME)
                        ? ""
                        : " R resumes it from its newest checkpoint.");
    else if (watched_is_live(run) && status->script.wants_input)
        text_format(text, sizeof text, "The script seems to wait for input.%s",
                    *status_refusal(status, COMMAND_INPUT) ? "" : " i: type a line");
    else if (run->ours && *status->trouble)
        text_format(text, sizeof text, "%s.%s", status->trouble, way_out(status).text);
    else if (run->history.reader.troubles)
        text_format(text, sizeof text, "warning: %s", run->history.reader.trouble);
    else if (*overlap)
        text_format(text, sizeof text, "%s, as after a resume; the older points are dimmed.",
                    overlap);
    if (!*text || area->height < ROWS_FOR_BANNER)
        return;
    Area banner =
        area_take_top(area, MIN(2, canvas_wrapped_lines(area->canvas, text, area->width - 1)));
    area_take_left(&banner, 1);
    bool grave = run->ours && (status->state == RUN_LOST || *status->trouble);
    area_paragraph(&banner, grave ? STYLE_BAD : STYLE_WARNING, text, 0);
}

static void draw_foreign(Area line, const Watched *run)
{
    const History *history = &run->history;
    area_offer(&line, STYLE_PLAIN, "  step %" PRId64, history->last_step);
    if (history->last_time > 0)
        area_offer_right(&line, STYLE_FAINT, " written %s ago ",
                         number_age(machine_time() - history->last_time).text);
    area_offer(&line, STYLE_FAINT, "  %s log, read-only",
               history->texts_read.writer ? history->texts_read.writer : "TensorBoard");
}

void heading_draw(App *app, Area *area)
{
    bool roomy = area->height >= ROWS_FOR_PROGRESS;
    Area line = area_take_top(area, 1);
    const Watched *run = app_run(app);
    if (app->view == VIEW_MENU || !run) {
        area_write(&line, STYLE_BOLD, " stoker");
        area_write(
            &line, STYLE_FAINT, "  %s",
            path_absolute(app->view == VIEW_MENU ? run_root() : app->watchlist.roots.words[0])
                .text);
        return;
    }
    draw_name(app, &line, run);
    if (run->loading)
        area_offer_right(&line, STYLE_WARNING, " loading ");
    if (run->ours)
        draw_summary(line, run);
    else
        draw_foreign(line, run);
    Area second = area_take_top(area, roomy && run->ours);
    if (run->ours && (run->status.steps || status_traits(&run->status)->has_open_length))
        draw_progress(second, &run->status);
    draw_banner(area, run);
    advice_draw(app, area);
}
