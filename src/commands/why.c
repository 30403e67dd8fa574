/* stoker why */
#include "engine/diagnose/findings.h"
#include "engine/formats/run_files.h"
#include "engine/run/list/catalog.h"
#include "engine/run/read/log_folders.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/output.h"

/* Finds a run or, failing that, the single folder of another tool's logs at or under `name`. */
static bool find_logs(const char *name, Path *folder, Error *error)
{
    if (catalog_find(name, folder, error))
        return true;
    Dictionary folders = {0};
    if (path_is_folder(name))
        log_folders_find(name, &folders);
    bool found = folders.count == 1 || dictionary_find(&folders, name) != DICTIONARY_ABSENT;
    if (found)
        *folder = path_format("%s", folders.count == 1 ? folders.words[0] : name);
    else if (folders.count)
        error_set(error, ERROR_INPUT, "%s has the logs of %zu runs; name one, such as %s", name,
                  folders.count, folders.words[0]);
    dictionary_free(&folders);
    return found;
}

/* What `why` has said so far. */
typedef struct Answer {
    json_t *list; /* for --json; NULL when printing text */
    size_t count;
} Answer;

/* `name` is what the fix calls the run. With `shares_fix`, the text leaves the fix to the next
 * finding. */
static void tell(Answer *answer, const Finding *finding, bool shares_fix, const char *name,
                 const char *run)
{
    Path fix = finding_fix(finding, name, run);
    if (answer->list) {
        json_array_append_new(answer->list, output_finding_json(finding, fix.text, run));
    } else {
        Buffer text = {0};
        finding_describe(finding, shares_fix ? NULL : fix.text, &text);
        printf("%s%s", answer->count ? "\n" : "", text.data ? text.data : "");
        buffer_free(&text);
    }
    answer->count++;
}

static void tell_all(Answer *answer, const Findings *findings, const char *name, const char *run)
{
    const FindingList *list = &findings->list;
    for (size_t i = 0; i < list->count; i++) {
        const Finding *finding = &list->items[i];
        bool shares_fix = i + 1 < list->count && !finding->is_from_script &&
                          text_equal(finding_fix(finding, name, run).text,
                                     finding_fix(finding + 1, name, run).text);
        tell(answer, finding, shares_fix, name, run);
    }
}

/* With --json, standard output has only the list of findings, so the verdict goes to standard
 * error. */
static void tell_verdict(const Answer *answer, const char *verdict)
{
    fprintf(answer->list ? stderr : stdout, "%s%s\n", answer->count && !answer->list ? "\n" : "",
            verdict);
}

static bool has_failed(const Trial *trial)
{
    return *trial->trouble && !trial_has_finished(trial) && !trial_is_live(trial);
}

/* Reports all the failed trials as one finding, with the first one's reason. */
static void tell_failed_trials(Answer *answer, const Sweep *sweep)
{
    const Trial *first = NULL;
    size_t count = 0;
    for (const Trial *trial = sweep->trials; trial < sweep->trials + sweep->count; trial++)
        if (has_failed(trial) && !count++)
            first = trial;
    if (!first)
        return;
    Path folder = trial_folder(sweep, first);
    Findings own = {0};
    if (first->exists)
        findings_read(&own, folder.text, &(Error){0});
    Finding finding = {.id = "failed", .step = first->exists ? first->status.step : 0};
    FINDING_WRITE(finding.summary, "%zu of %zu trials failed%s %s.", count, sweep->count,
                  count > 1 ? "; the first was" : ":", first->name.text);
    finding_quote_trouble(&finding, first->trouble);
    finding.remedy =
        own.list.count
            ? own.list.items->remedy
            : remedy_make(REMEDY_ADVICE, "fix that, and start the sweep again", NULL, NULL);
    tell(answer, &finding, false, folder.text, folder.text);
    findings_free(&own);
}

/* Reports how the sweep died, then which trials failed, and then the findings of the best trial. */
static bool explain_sweep(Answer *answer, const char *name, const char *run, Error *error)
{
    Sweep sweep = {0};
    Findings findings = {0};
    bool ok = sweep_open(&sweep, run, NULL, error) && findings_read(&findings, run, error);
    const Trial *best = ok ? sweep_best(&sweep) : NULL;
    if (ok) {
        tell_all(answer, &findings, name, run);
        tell_failed_trials(answer, &sweep);
    }
    findings_free(&findings);
    Path folder = best ? trial_folder(&sweep, best) : (Path){""};
    if (best && (ok = findings_read(&findings, folder.text, error))) {
        tell_verdict(answer, path_format("The best trial is %s.%s%s", best->name.text,
                                         findings.list.count ? "" : " ",
                                         findings.list.count ? "" : findings.verdict)
                                 .text);
        tell_all(answer, &findings, folder.text, folder.text);
    } else if (ok && !answer->count) {
        tell_verdict(answer, "No trial has failed, and none has a score yet.");
    }
    findings_free(&findings);
    sweep_close(&sweep);
    return ok;
}

static bool explain_run(Answer *answer, const char *name, const char *run, Error *error)
{
    Findings findings;
    if (!findings_read(&findings, run, error))
        return false;
    if (!findings.list.count)
        tell_verdict(answer, findings.verdict);
    tell_all(answer, &findings, name, run);
    findings_free(&findings);
    return true;
}

bool do_why(const Options *options, Error *error)
{
    const char *name = options->arguments.items[0];
    Path run;
    if (!find_logs(name, &run, error))
        return false;
    Answer answer = {options->json ? json_array() : NULL, 0};
    bool ok =
        (run_is_sweep(run.text) ? explain_sweep : explain_run)(&answer, name, run.text, error);
    if (ok && answer.list)
        output_json(json_incref(answer.list));
    json_decref(answer.list);
    return ok;
}
