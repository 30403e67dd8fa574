#include "engine/script/rerun/proof.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/run/directory.h"
#include "engine/script/script.h"

/* The user is told after this many equal losses. The comparison goes on, in case of a later one. */
enum { CONVINCING_UPDATES = 100 };

static void expect(Proof *proof, int64_t step, double loss)
{
    Line *line = &proof->expected;
    if (RESERVE(line->points, line->capacity, line->count + 1))
        line->points[line->count++] = (Point){step, .value = loss};
}

void proof_drop(Script *script)
{
    free(script->proof.expected.points);
    script->proof = (Proof){0};
}

void proof_start(Script *script, const char *run)
{
    Proof *proof = &script->proof;
    int64_t from = script->rerun.from;
    History history = {.reader.folder = path_format("%s", run)};
    proof_drop(script);
    host_flush(&script->run->host, FILE_ATOMIC, &(Error){0});
    while (history_poll(&history))
        continue;
    const Series *losses = history_find(&history, "train/loss");
    for (size_t i = 0; losses && i < losses->line.count; i++)
        if (losses->line.points[i].step > from)
            expect(proof, losses->line.points[i].step, losses->line.points[i].value);
    script->rerun.last_event = history.last_step;
    history_free(&history);
    double next = json_number_at(manifest_find(script->manifest.ours, from), "next_loss");
    if (!proof->expected.count && !isnan(next))
        expect(proof, from + 1, next);
    proof->is_open = true;
    proof->last_step = INT64_MAX;
    script->run->status.resume = (ResumeStatus){true, .from = from};
}

static Label listed(const json_t *account, const char *key)
{
    Label list = {""};
    const json_t *names = json_object_get(account, key);
    for (size_t i = 0; i < json_array_size(names); i++)
        text_append(list.text, sizeof list.text, "%s%s", i ? ", " : "",
                    json_to_text(json_array_get(names, i)));
    return list;
}

void proof_hear_restored(Script *script, const json_t *account)
{
    Proof *proof = &script->proof;
    Label edited = listed(account, "edited"), changed = listed(account, "changed"),
          unrestored = listed(account, "unrestored"), unsaved = listed(account, "unsaved");
    if (*proof->cause || script->rerun.purpose == PURPOSE_TRIAL)
        return; /* another rank has said it */
    text_printable(proof->simulator, sizeof proof->simulator, listed(account, "simulators").text);
    if (*edited.text)
        script_warn(script, "script-edited", "%s changed since the checkpoint%s%s", edited.text,
                    *changed.text ? "; these keep their new values: " : "", changed.text);
    if (*unrestored.text)
        script_warn(script, "not-restored", "Stoker could not put back %s", unrestored.text);
    if (*proof->simulator)
        text_format(proof->cause, sizeof proof->cause,
                    "the state of the simulator %s is outside Python", proof->simulator);
    else if (*edited.text)
        text_format(proof->cause, sizeof proof->cause, "%s changed", edited.text);
    else if (*unrestored.text || *unsaved.text)
        text_format(proof->cause, sizeof proof->cause, "Stoker could not put back %s",
                    *unrestored.text ? unrestored.text : unsaved.text);
}

static Label opening(const Script *script)
{
    Purpose purpose = (Purpose)script->rerun.purpose;
    return text_label("%s from step %" PRId64,
                      purpose == PURPOSE_FORK     ? "forked"
                      : purpose == PURPOSE_REPLAY ? "replayed"
                                                  : "resumed",
                      script->run->status.resume.from);
}

static void tell(Script *script)
{
    Proof *proof = &script->proof;
    ResumeStatus *resume = &script->run->status.resume;
    int64_t count = resume->compared;
    if (*proof->simulator)
        text_format(resume->detail, sizeof resume->detail, "not known to be exact: %s",
                    proof->cause);
    else if (!count)
        TEXT_COPY(resume->detail, "not known to be exact: there is no repeated update to compare");
    else if (count == 1)
        TEXT_COPY(resume->detail, "exact: the repeated update has the same loss");
    else
        text_format(resume->detail, sizeof resume->detail,
                    "exact: %" PRId64 " repeated updates have the same losses", count);
    live_run_announce(script->run, script->recorder.step,
                      path_format("%s, %s", opening(script).text, resume->detail).text);
    proof->is_told = true;
}

void proof_close(Script *script)
{
    if (script->proof.is_open && !script->proof.is_told && !script->rerun.is_under_way)
        tell(script);
    proof_drop(script);
}

void proof_arrive(Script *script)
{
    if (!script->proof.expected.count)
        proof_close(script);
}

static void tell_difference(Script *script, const Point *earlier, double loss)
{
    const Proof *proof = &script->proof;
    RunStatus *status = &script->run->status;
    ResumeStatus *resume = &status->resume;
    const char *cause = *proof->cause ? proof->cause
                        : text_starts_with(status->device, "cuda")
                            ? "a GPU's sums may come in any order"
                            : "the script may use the clock, a thread, other data or another "
                              "number of threads";
    resume->exactness = EXACTNESS_DIFFERS;
    text_format(resume->detail, sizeof resume->detail,
                "not exact: update %" PRId64 " has the loss %.9g, and had %.9g; %s", earlier->step,
                loss, earlier->value, cause);
    script_warn(script, "resume-not-exact", "%s, %s", opening(script).text, resume->detail);
    proof_drop(script);
}

/* The events hold single precision. */
void proof_check(Script *script, int64_t step, double loss)
{
    Proof *proof = &script->proof;
    ResumeStatus *resume = &script->run->status.resume;
    const Line *expected = &proof->expected;
    while (proof->next < expected->count && expected->points[proof->next].step < step)
        proof->next++;
    if (proof->next == expected->count || step > proof->last_step) {
        proof_close(script);
        return;
    }
    const Point *earlier = &expected->points[proof->next];
    if (earlier->step != step)
        return;
    if ((float)earlier->value != (float)loss && !(isnan(earlier->value) && isnan(loss))) {
        tell_difference(script, earlier, (float)loss);
        return;
    }
    resume->exactness = *proof->simulator ? EXACTNESS_UNKNOWN : EXACTNESS_EXACT;
    if (++resume->compared == CONVINCING_UPDATES)
        tell(script);
    if (++proof->next == expected->count)
        proof_close(script);
}

void proof_end_after_next(Script *script)
{
    script->proof.last_step = MIN(script->proof.last_step, script->recorder.step + 1);
}
