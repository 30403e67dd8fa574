#include "src/review/page.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "engine/run/list/run_list.h"
#include "engine/run/list/tags.h"
#include "engine/run/list/user_notes.h"
#include "engine/run/provenance.h"
#include "src/output.h"

Path page_text(const json_t *value)
{
    return path_format("%s", json_is_boolean(value) ? json_is_true(value) ? "true" : "false"
                             : json_is_integer(value)
                                 ? text_label("%lld", json_integer_value(value)).text
                             : json_is_real(value) ? number_exact(json_real_value(value)).text
                                                   : json_to_text(value));
}

static void add_settings(json_t *page, const char *run)
{
    Buffer lines = {0};
    json_t *settings = json_object();
    run_settings_read(run, &lines);
    for (char *rest = lines.data, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        if (value && text_among(key, "command|folder"))
            json_object_set_new(page, key, json_from_text(value));
        else if (value)
            json_object_set_new(settings, key, json_from_setting(value));
    }
    json_object_set_new(page, "settings", settings);
    buffer_free(&lines);
}

static json_t *read_record(const char *run, const char *kind, PageStart start)
{
    int count = provenance_count(run, kind);
    return provenance_read(run, kind, start == FIRST_START ? 1 : count);
}

static void add_provenance(json_t *page, const char *run, PageStart start)
{
    Path sweep = path_join(run, "..");
    json_t *machine = read_record(
        run_is_sweep(sweep.text) && !provenance_count(run, PROVENANCE_MACHINE) ? sweep.text : run,
        PROVENANCE_MACHINE, start);
    json_t *script = read_record(run, PROVENANCE_SCRIPT, start);
    json_t *assets = json_read_foreign_file(path_join(run, RUN_ASSETS).text, &(Error){0});
    json_t *code =
        json_pack("{so so so sO*}", "commit", json_from_text(json_text_at(machine, "commit")),
                  "branch", json_from_text(json_text_at(machine, "branch")), "diff",
                  json_from_text(json_text_at(machine, "diff")), "sources",
                  json_object_get(script, "sources"));
    json_t *packages = json_object();
    if (script)
        json_object_set(packages, "python", json_object_get(script, "python"));
    json_object_update(packages, json_object_get(script, "packages"));
    if (machine)
        json_object_set(packages, "stoker", json_object_get(machine, "stoker"));
    json_object_update_new(page, json_pack("{so so sO* sO* si}", "code", code, "packages", packages,
                                           "gpus", json_object_get(machine, "gpus"), "data",
                                           json_object_get(assets, "fingerprints"), "code_versions",
                                           provenance_count(run, PROVENANCE_SCRIPT)));
    json_decref(machine);
    json_decref(script);
    json_decref(assets);
}

static json_t *steering_of(const History *history)
{
    json_t *list = json_array();
    for (const Note *note = history->notes; note < history->notes + history->note_count; note++)
        if (text_among(note->tag, TAG_COMMAND "|" TAG_RATE "|" TAG_ROLLBACK) ||
            note_has(note, MARK_KEPT) || note_has(note, MARK_RESTARTED))
            json_array_append_new(list, json_pack("{sI so}", "step", (json_int_t)note->step, "text",
                                                  provenance_masked(note->text)));
    return list;
}

static void add_checkpoints(json_t *page, const char *run, const RunStatus *status)
{
    CheckpointList saved = run_checkpoints(run);
    json_t *list = json_array();
    for (size_t i = 0; i < saved.count; i++)
        json_array_append_new(
            list, json_pack("{sI so sb}", "step", (json_int_t)saved.steps[i], "path",
                            json_from_text(run_checkpoint_path(run, saved.steps[i]).text), "best",
                            saved.steps[i] == status->best_step));
    Path name = path_quoted(run);
    json_t *uses = json_array();
    if (status_is_script(status) && saved.count) {
        json_array_append_new(
            uses,
            json_from_text(path_format("stoker export %s weights.safetensors", name.text).text));
        json_array_append_new(
            uses,
            json_string(
                "model.load_state_dict(safetensors.torch.load_file(\"weights.safetensors\"))"));
    } else if (!status_is_script(status) &&
               (saved.count || path_exists(path_join(run, RUN_MODEL).text))) {
        json_array_append_new(
            uses, json_from_text(path_format("stoker predict %s FILE, or stoker export %s PATH",
                                             name.text, name.text)
                                     .text));
    }
    if (saved.count && !*status_refusal(status, ABILITY_FORK))
        json_array_append_new(uses,
                              json_from_text(path_format("stoker fork %s --from %" PRId64,
                                                         name.text, saved.steps[saved.count - 1])
                                                 .text));
    json_object_update_new(page, json_pack("{so so}", "checkpoints", list, "load", uses));
    free(saved.steps);
}

static json_t *scores_of(const RunStatus *status)
{
    json_t *scores = json_object();
    if (isfinite(status_kept_score(status)))
        json_object_set_new(scores, text_label("score (%s)", status->headline).text,
                            json_from_number(status_kept_score(status)));
    for (size_t i = 0; i < status->metrics.count; i++)
        json_object_set_new(scores, text_label("valid %s", status->metrics.items[i].name).text,
                            json_from_number(status->metrics.items[i].value));
    for (size_t i = 0; i < status->test_metrics.count; i++)
        json_object_set_new(scores, text_label("test %s", status->test_metrics.items[i].name).text,
                            json_from_number(status->test_metrics.items[i].value));
    if (isfinite(status->loss) && status->step)
        json_object_set_new(scores, "train loss", json_from_number(status->loss));
    return scores;
}

json_t *page_read(const char *name, PageStart start, History *history, Error *error)
{
    Path run;
    RunStatus status;
    *history = (History){0};
    if (!catalog_find(name, &run, error) || !status_read(run.text, &status, error))
        return NULL;
    history->reader.folder = run;
    while (history_poll(history))
        continue;
    Findings findings = {0};
    Buffer tags = {0};
    findings_make(&findings, run.text, history, &status);
    tags_read(run.text, &tags);
    json_t *page = status_report(run.text, &status), *words = json_array();
    for (char *rest = tags.data, *tag; (tag = strsep(&rest, " "));)
        json_array_append_new(words, json_from_text(tag));
    json_object_update_new(page, json_pack("{so so so so so}", "scores", scores_of(&status),
                                           "findings", output_findings_json(&findings, run.text),
                                           "steering", steering_of(history), "notes",
                                           user_notes_read(run.text), "tags", words));
    add_settings(page, run.text);
    add_provenance(page, run.text, start);
    add_checkpoints(page, run.text, &status);
    findings_free(&findings);
    buffer_free(&tags);
    return page;
}
