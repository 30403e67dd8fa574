#include "engine/diagnose/news.h"

#include "engine/base/secrets.h"

static const char *situation_of(const RunStatus *status)
{
    return !state_is_live(status->state)                     ? state_name(status->state)
           : status->trouble_kind == TROUBLE_STUCK           ? "stuck"
           : status->trouble_kind == TROUBLE_CRASHED         ? "failed"
           : status->state == RUN_PAUSED && *status->trouble ? "paused"
                                                             : "";
}

/* Returns the first finding that is new. The status reports a stuck or halted run. */
static const Finding *notice_findings(NewsWatch *watch, const Findings *findings)
{
    const Finding *first = NULL;
    for (size_t i = findings->ending_count; i < findings->list.count; i++) {
        const Finding *finding = &findings->list.items[i];
        if (!text_equal(finding->id, "stuck") && finding_is_new(finding, &watch->findings) &&
            !first)
            first = finding;
    }
    return first;
}

bool news_notice(NewsWatch *watch, const char *name, const RunStatus *status,
                 const Findings *findings, News *news)
{
    const char *situation = situation_of(status);
    bool has_changed = *situation && !text_equal(situation, watch->situation.text);
    const Finding *finding = notice_findings(watch, findings);
    watch->situation = text_label("%s", situation);
    if (!has_changed && (!finding || *situation))
        return false;
    news->event = text_label("%s", has_changed ? situation : "finding");
    finding = has_changed ? findings_first_cause(findings) : finding;
    Label score = status_headline(status);
    Path detail = has_changed && *status->trouble ? path_format("%s", status->trouble)
                  : finding                       ? finding_headline(finding)
                                                  : (Path){""};
    Path text =
        path_format("%s %s at %s %s%s%s%s%s", name,
                    !has_changed                          ? "is running"
                    : text_among(situation, "stuck|lost") ? text_label("is %s", situation).text
                    : text_equal(situation, "paused")     ? "paused itself"
                                                          : situation,
                    status_traits(status)->step_noun, status_steps(status).text,
                    *score.text ? ", " : "", score.text, *detail.text ? ": " : "", detail.text);
    text_printable(news->text, sizeof news->text, text.text);
    secrets_mask_line(news->text, sizeof news->text);
    return true;
}

void news_free(NewsWatch *watch)
{
    dictionary_free(&watch->findings);
}
