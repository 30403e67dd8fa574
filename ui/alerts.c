#include "ui/alerts.h"

static Label title_of(const Watched *run)
{
    if (!run || !run->ours)
        return text_label("stoker");
    const RunStatus *status = &run->status;
    bool has_progress = watched_is_live(run) && status->steps;
    Label title;
    text_printable(
        title.text, sizeof title.text,
        text_label("%s%s %.60s",
                   has_progress ? text_label("%d%% ", (int)MIN(100, 100.0 * (double)status->step /
                                                                        (double)status->steps))
                                      .text
                                : "",
                   status->trouble_kind == TROUBLE_STUCK ? "stuck" : state_name(status->state),
                   run->name.text)
            .text);
    return title;
}

void alerts_update(Alerts *alerts, const App *app, Screen *screen)
{
    Watched *run = app->view == VIEW_MENU ? NULL : app_run(app);
    Label title = title_of(run);
    if (!text_equal(title.text, alerts->title.text))
        screen_set_title(screen, title.text);
    alerts->title = title;
    if (!run || !run->ours || run->loading)
        return;
    /* What had happened before the user opened a run is not news. */
    bool was_open = text_equal(run->path, alerts->run.text);
    if (!was_open) {
        alerts_free(alerts);
        alerts->run = path_format("%s", run->path);
    }
    News news;
    if (news_notice(&alerts->watch, run->name.text, &run->status, watched_findings(run), &news) &&
        was_open)
        screen_alert(screen, news.text);
}

void alerts_free(Alerts *alerts)
{
    news_free(&alerts->watch);
    alerts->watch = (NewsWatch){0};
}
