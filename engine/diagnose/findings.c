#include "engine/diagnose/findings.h"

#include "engine/diagnose/rules.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"

#define POOR_LEARNING "no-signal|overfitting|cut-short"

typedef struct Cause {
    const char *id;
    Rule *rule;           /* NULL if a trainer stores this finding itself */
    const char *explains; /* the ids of later findings that are then left out, since this cause
                             gives their signs too */
    const char *warnings; /* the ids of the warnings that are its symptoms */
} Cause;

/* How a run died or halted. */
static const Cause endings[] = {
    {"failed", rule_failed, "waiting", ""},
    {"lost", rule_lost, "", ""},
    {"paused", rule_paused, "", ""},
};

/* In the order of the report. A cause explains those after it more often than the reverse. */
static const Cause causes[] = {
    {"lr-too-high", rule_lr_too_high, "bad-rows|non-finite|lr-too-low|" POOR_LEARNING,
     "loss-spike|gradient-exploded|gradient-vanished|non-finite|overfitting"},
    {"bad-rows", rule_bad_rows, "non-finite|lr-too-low|" POOR_LEARNING,
     "loss-spike|gradient-exploded|non-finite"},
    {"non-finite", rule_nonfinite, "lr-too-low|" POOR_LEARNING, ""},
    {"label-leak", NULL, "cut-short", "label-leak"},
    {"split-overlap", NULL, "cut-short", "split-overlap"},
    {"lr-zero", rule_lr_zero, "lr-too-low|" POOR_LEARNING, ""},
    {"lr-too-low", rule_lr_too_low, POOR_LEARNING, ""},
    {"no-signal", rule_no_signal, POOR_LEARNING, "overfitting"},
    {"overfitting", rule_overfitting, "cut-short", "overfitting"},
    {"cut-short", rule_cut_short, "", ""},
    {"long-tail", rule_long_tail, "", "loss-spike|gradient-exploded"},
    {"waiting", rule_waiting, "", ""},
};

/* NULL for a finding that has no row, such as any of an agent's. */
static const Cause *cause_of(const Finding *finding)
{
    for (size_t i = 0; !finding->is_from_script && i < COUNT_OF(causes); i++)
        if (text_equal(causes[i].id, finding->id))
            return &causes[i];
    return NULL;
}

static bool is_explained(const FindingList *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_among(id, list->items[i].explains))
            return true;
    return false;
}

static bool find_stored(Finding *finding, const Cause *cause, const FindingList *stored)
{
    for (size_t i = 0; i < stored->count; i++) {
        if (cause_of(&stored->items[i]) == cause) {
            *finding = stored->items[i];
            return true;
        }
    }
    return false;
}

/* Commands reach a run only from its own machine, and a live run cannot be resumed. */
static void withhold_if_refused(Remedy *remedy, const RunStatus *status)
{
    if (status && remedy->kind == REMEDY_STEER && status->elsewhere)
        *remedy = remedy_make(
            REMEDY_ADVICE, path_format("log in to %s, and %s", status->host, remedy->advice).text,
            NULL, NULL);
    else if (status && remedy->kind == REMEDY_RESUME && state_is_live(status->state))
        *remedy = remedy_make(REMEDY_ADVICE, remedy->advice, NULL, NULL);
}

/* A mistake in a script may be what bends its curves, so it is to be fixed before the settings are
 * changed. A command for a live run is still offered, since that saves the run as it is. */
static void put_script_first(Remedy *remedy, const FindingList *earlier)
{
    for (size_t i = 0; remedy->kind == REMEDY_ADVICE && i < earlier->count; i++) {
        const Finding *mistake = &earlier->items[i];
        if (mistake->is_from_script && *mistake->explains) {
            Path advice = path_format("fix the script first (%s); if this remains, %s", mistake->id,
                                      remedy->advice);
            TEXT_COPY(remedy->advice, advice.text);
            return;
        }
    }
}

static void try_causes(FindingList *list, const Cause *table, size_t count,
                       const Symptoms *symptoms, const FindingList *stored)
{
    for (const Cause *cause = table; cause < table + count; cause++) {
        Finding finding = {0};
        if (is_explained(list, cause->id) ||
            !(cause->rule ? cause->rule(&finding, symptoms) : find_stored(&finding, cause, stored)))
            continue;
        TEXT_COPY(finding.id, cause->id);
        TEXT_COPY(finding.explains, cause->explains);
        withhold_if_refused(&finding.remedy, symptoms->status);
        put_script_first(&finding.remedy, list);
        finding_list_add(list, &finding);
    }
}

/* A run that a non-finite value has ended would fail again if it were resumed. So the failure takes
 * the fix of the finding that explains that value, which is the one at `index`. */
static void share_remedy(FindingList *list, size_t index, const Symptoms *symptoms)
{
    const RunStatus *status = symptoms->status;
    if (index >= list->count || !status || status->state != RUN_FAILED || !symptoms->nonfinite_step)
        return;
    finding_quote_trouble(&list->items[0], status->trouble);
    list->items[0].remedy = list->items[index].remedy;
}

/* Where a script's finding stands in the report. */
typedef enum Place { PLACE_FIRST, PLACE_MISTAKE, PLACE_LAST, PLACE_IN_RULE } Place;

static void add_scripts(FindingList *list, const FindingList *stored, Place place)
{
    for (const Finding *each = stored->items; each < stored->items + stored->count; each++) {
        Place own = text_among(each->id, "stuck|out-of-memory") ? PLACE_FIRST
                    : text_equal(each->id, "waiting")           ? PLACE_LAST
                    : text_equal(each->id, "non-finite")        ? PLACE_IN_RULE
                                                                : PLACE_MISTAKE;
        if (own == place && !cause_of(each))
            finding_list_add(list, each);
    }
}

/* The curves tell whether the rate is to blame for a non-finite value. If it is not, the finding
 * gets the origin that the script's agent has found. */
static void add_origin(FindingList *list, const FindingList *stored)
{
    for (Finding *found = list->items; found < list->items + list->count; found++) {
        for (const Finding *origin = stored->items; origin < stored->items + stored->count;
             origin++) {
            if (!text_equal(found->id, "non-finite") || !text_equal(origin->id, found->id) ||
                (found->line && origin->step != found->step))
                continue;
            FINDING_WRITE(found->evidence, "%s %s", origin->summary, origin->evidence);
            TEXT_COPY(found->file, origin->file);
            TEXT_COPY(found->source, origin->source);
            found->line = origin->line;
            if (found->remedy.kind == REMEDY_ADVICE)
                TEXT_COPY(found->remedy.advice, "mend that, and resume or train again");
        }
    }
}

void findings_make(Findings *findings, const char *run, const History *history,
                   const RunStatus *status)
{
    const Symptoms symptoms = symptoms_measure(run, history, status);
    FindingList stored = stored_findings(history), *list = &findings->list;
    list->count = 0;
    try_causes(list, endings, COUNT_OF(endings), &symptoms, &stored);
    findings->ending_count = list->count;
    add_scripts(list, &stored, PLACE_FIRST);
    add_scripts(list, &stored, PLACE_MISTAKE);
    size_t first_of_table = list->count;
    try_causes(list, causes, COUNT_OF(causes), &symptoms, &stored);
    add_origin(list, &stored);
    share_remedy(list, first_of_table, &symptoms);
    add_scripts(list, &stored, PLACE_LAST);
    verdict_write(findings->verdict, sizeof findings->verdict, &symptoms);
    finding_list_free(&stored);
}

bool findings_read(Findings *findings, const char *folder, Error *error)
{
    *findings = (Findings){0};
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

void findings_free(Findings *findings)
{
    finding_list_free(&findings->list);
    *findings = (Findings){0};
}

const Finding *findings_first_cause(const Findings *findings)
{
    const FindingList *list = &findings->list;
    return findings->ending_count < list->count ? &list->items[findings->ending_count] : NULL;
}

bool findings_explain(const Findings *findings, const Note *note)
{
    if (note->abandoned || !text_equal(note->tag, TAG_WARNING) || !*note_id(note))
        return false;
    for (size_t i = 0; i < findings->list.count; i++) {
        const Cause *cause = cause_of(&findings->list.items[i]);
        if (cause && text_among(note_id(note), cause->warnings))
            return true;
    }
    return false;
}
