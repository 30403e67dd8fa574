/* Shows what is wrong with the current run, and handles the keys that fix it. */
#include "ui/actions/advice.h"

#include "engine/base/crc32c.h"
#include "ui/actions/spawn.h"
#include "ui/actions/steer.h"

enum { ROWS_FOR_ADVICE = 8 };

static void apply(App *app, Watched *run, const Remedy *remedy)
{
    if (remedy->kind == REMEDY_ADVICE)
        app_say(app, STYLE_PLAIN, "%s", remedy->advice);
    else if (remedy->kind != REMEDY_STEER)
        spawn_remedy(app, run->path, remedy);
    for (size_t i = 0; remedy->kind == REMEDY_STEER && i < REMEDY_WORDS && *remedy->words[i]; i++)
        steer_send(app, remedy->words[i]);
}

/* The findings may be made again while the dialog is open, so a choice names one by its id. */
static int64_t choice_value(const Finding *finding)
{
    return crc32c(0, finding->id, strlen(finding->id));
}

static void fix_chosen(App *app, const Dialog *dialog)
{
    Watched *run = app_run(app);
    for (size_t i = 0; run && dialog->choice_count && i < run->findings.list.count; i++) {
        const Finding *finding = &run->findings.list.items[i];
        if (!finding->is_from_script &&
            choice_value(finding) == dialog->choices[dialog->chosen].value)
            apply(app, run, &finding->remedy);
    }
}

/* Returns false, and adds nothing, if the dialog has no room for the finding. */
static bool describe(Dialog *dialog, const Finding *finding, const Watched *run)
{
    Path fix = finding_fix(finding, run->name.text, run->path);
    Path text = path_format("%s%s %s%s%s", *dialog->text ? "\n\n" : "",
                            finding_headline(finding).text, finding->evidence,
                            !*fix.text                ? ""
                            : finding->is_from_script ? "\n"
                                                      : "\nTry: ",
                            fix.text);
    if (*dialog->text &&
        strlen(dialog->text) + strlen(text.text) + sizeof(Label) > sizeof dialog->text)
        return false;
    text_append(dialog->text, sizeof dialog->text, "%s", text.text);
    return true;
}

static void explain(App *app, const Watched *run)
{
    const FindingList *list = &run->findings.list;
    Dialog *dialog = app_ask(app, "why", list->count ? "" : run->findings.verdict, fix_chosen);
    size_t shown = 0;
    while (shown < list->count && describe(dialog, &list->items[shown], run))
        shown++;
    if (shown < list->count)
        text_append(dialog->text, sizeof dialog->text, "\n\n`stoker why` lists %zu more.",
                    list->count - shown);
    for (size_t i = 0; i < list->count; i++) {
        const Finding *finding = &list->items[i];
        const Remedy *remedy = &finding->remedy;
        bool is_shared =
            i + 1 < list->count && text_equal(remedy->advice, finding[1].remedy.advice);
        if (remedy->kind != REMEDY_ADVICE && !is_shared)
            dialog_add_choice(dialog, 0, choice_value(finding), remedy->advice);
    }
}

bool advice_handle(App *app, Request request)
{
    Watched *run = app_run(app);
    if (!run || request < DO_WHY || request > DO_ROWS)
        return false;
    const Finding *first = findings_first_cause(watched_findings(run));
    if (request == DO_ROWS)
        spawn_rows(app, run->path, 0);
    else if (request == DO_WHY || !first)
        explain(app, run);
    else
        apply(app, run, &first->remedy);
    return true;
}

/* An agent's findings come first, but offer no commands. */
const Remedy *advice_rollback(Watched *run)
{
    const Findings *findings = watched_findings(run);
    for (size_t i = findings->ending_count; i < findings->list.count; i++) {
        const Finding *finding = &findings->list.items[i];
        if (finding->is_from_script)
            continue;
        bool rolls_back = finding->remedy.kind == REMEDY_STEER &&
                          command_find(finding->remedy.words[0]) == COMMAND_ROLLBACK;
        return rolls_back ? &finding->remedy : NULL;
    }
    return NULL;
}

void advice_draw(App *app, Area *area)
{
    /* The heading's banner says how a run died. */
    const Finding *first = findings_first_cause(watched_findings(app_run(app)));
    if (!first || area->height < ROWS_FOR_ADVICE)
        return;
    Area line = area_take_top(area, 1);
    Path headline = finding_headline(first);
    int spare =
        line.width - canvas_text_width(line.canvas, headline.text) - (int)strlen("  w why ");
    bool has_fix = first->remedy.kind != REMEDY_ADVICE;
    app_hotspot(app, line, DO_WHY, 0);
    area_offer_right(&line, STYLE_FAINT, " why ");
    area_offer_right(&line, STYLE_BOLD, " w");
    if (has_fix) {
        Area before = line;
        area_offer_right(&line, STYLE_FAINT, " %s ",
                         spare >= (int)strlen(first->remedy.advice) + 4 ? first->remedy.advice
                                                                        : "fix");
        area_offer_right(&line, STYLE_BOLD, " a");
        app_hotspot(app, area_take_right(&before, before.width - line.width), DO_APPLY, 0);
    }
    area_write(&line, STYLE_WARNING, " %s", headline.text);
}
