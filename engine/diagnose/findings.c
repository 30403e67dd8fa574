#include "engine/diagnose/findings.h"

#include <inttypes.h>

#include "engine/run/directory.h"

#define BIT(cause) (1U << (cause))
#define OF_LEARNING (BIT(CAUSE_NO_SIGNAL) | BIT(CAUSE_OVERFITTING) | BIT(CAUSE_CUT_SHORT))

static const struct {
    const char *name;
    Rule rule;
    unsigned excuses;        /* the causes whose signs this one gives too */
    const char *warnings[4]; /* parts of those that it explains */
} causes[CAUSES] = {
    [CAUSE_LR_TOO_HIGH] = {"lr-too-high",
                           rule_lr_too_high,
                           BIT(CAUSE_BAD_ROWS) | BIT(CAUSE_LR_TOO_LOW) | OF_LEARNING,
                           {"loss spike", "the gradient of", "non-finite", "overfitting:"}},
    [CAUSE_BAD_ROWS] = {"bad-rows",
                        rule_bad_rows,
                        BIT(CAUSE_LR_TOO_LOW) | OF_LEARNING,
                        {"loss spike", "has exploded", "non-finite"}},
    [CAUSE_LABEL_LEAK] = {"label-leak", rule_label_leak, BIT(CAUSE_CUT_SHORT), {"the target away"}},
    [CAUSE_SPLIT_OVERLAP] = {"split-overlap",
                             rule_split_overlap,
                             BIT(CAUSE_CUT_SHORT),
                             {"are also in training"}},
    [CAUSE_LR_TOO_LOW] = {"lr-too-low", rule_lr_too_low, OF_LEARNING, {0}},
    [CAUSE_NO_SIGNAL] = {"no-signal", rule_no_signal, OF_LEARNING, {"overfitting:"}},
    [CAUSE_OVERFITTING] = {"overfitting", rule_overfitting, BIT(CAUSE_CUT_SHORT), {"overfitting:"}},
    [CAUSE_CUT_SHORT] = {"cut-short", rule_cut_short, 0, {0}},
    [CAUSE_WAITING] = {"waiting", rule_waiting, 0, {0}},
};

const char *cause_name(Cause cause)
{
    return causes[cause].name;
}

void findings_make(Findings *findings, const char *run, const History *history,
                   const RunStatus *status)
{
    const Symptoms symptoms = symptoms_measure(history, status);
    unsigned excused = 0;
    findings->count = 0;
    for (Cause cause = 0; cause < CAUSES; cause++) {
        Finding *finding = &findings->items[findings->count];
        *finding = (Finding){.cause = cause};
        if (!(excused & BIT(cause)) && causes[cause].rule(finding, &symptoms, run)) {
            excused |= causes[cause].excuses;
            findings->count++;
        }
    }
}

bool findings_read(Findings *findings, const char *folder, Error *error)
{
    RunStatus status;
    bool ours = run_exists(folder);
    if (ours && !status_read(folder, &status, error))
        return false;
    History history = {.reader.folder = path_format("%s", folder), .sets_overlaps_aside = !ours};
    while (history_poll(&history))
        continue;
    findings_make(findings, folder, &history, ours ? &status : NULL);
    history_free(&history);
    return true;
}

bool finding_explains(const Finding *finding, const char *warning)
{
    const char *const *parts = causes[finding->cause].warnings;
    for (size_t i = 0; i < COUNT_OF(causes->warnings) && parts[i]; i++)
        if (strstr(warning, parts[i]))
            return true;
    return false;
}

Remedy remedy_make(RemedyKind kind, const char *advice, const char *first, const char *second)
{
    Remedy remedy = {.kind = kind};
    TEXT_COPY(remedy.advice, advice);
    TEXT_COPY(remedy.words[0], first ? first : "");
    TEXT_COPY(remedy.words[1], second ? second : "");
    return remedy;
}

Path finding_fix(const Finding *finding, const char *name, const char *run)
{
    const Remedy *remedy = &finding->remedy;
    Path word = path_quoted(name);
    Path fix =
        remedy->kind == REMEDY_ADVICE   ? path_format("%s", remedy->advice)
        : remedy->kind == REMEDY_RESUME ? path_format("stoker resume %s", word.text)
        : remedy->kind == REMEDY_FORK
            ? path_format("stoker fork %s --from %" PRId64, word.text, remedy->from)
        : remedy->kind == REMEDY_RETRAIN
            ? path_format("stoker train %s", path_quoted(path_join(run, RUN_RECIPE).text).text)
            : (Path){""};
    for (size_t i = 0; i < REMEDY_WORDS && *remedy->words[i]; i++) {
        if (remedy->kind == REMEDY_STEER)
            text_append(fix.text, sizeof fix.text, "%sstoker ctl %s %s", i ? " && " : "", word.text,
                        remedy->words[i]);
        else
            text_append(fix.text, sizeof fix.text, " --set %s", path_quoted(remedy->words[i]).text);
    }
    return fix;
}
