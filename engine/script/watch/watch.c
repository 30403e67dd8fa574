#include "engine/script/watch/watch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/script/script.h"

void watch_turn(Script *script)
{
    stuck_watch(script);
    gauges_watch(script);
    growth_watch(script);
    profile_watch(script);
    waiting_watch(script);
}

void watch_forget(Script *script)
{
    profile_abandon(script);
    free(script->silence.earlier.items);
    timing_free(&script->timing);
    json_decref(script->growth.variable);
    json_decref(script->memory.facts);
    script->silence = (Silence){0};
    script->gauges = (Gauges){0};
    script->growth = (Growth){0};
    script->memory = (MemoryReport){0};
    script->waiting = (Waiting){0};
    script->crash = (Crash){0};
}

void watch_end(Script *script)
{
    profile_end(script);
    waiting_watch(script);
    timing_log(script, true);
}

Label watch_place(const json_t *place)
{
    enum { LONGEST_FILE = 70 };
    const char *file = json_text_at(place, "file");
    Label shown;
    text_printable(shown.text, sizeof shown.text,
                   *file ? text_label("%s:%" PRId64,
                                      strlen(file) > LONGEST_FILE ? path_name(file).text : file,
                                      recorder_count_at(place, "line"))
                               .text
                         : "");
    return shown;
}

/* It goes the way of an agent's finding, which makes its text printable and masks its secrets. */
bool watch_add_finding(Script *script, const Finding *finding, const json_t *place)
{
    json_t *record =
        json_pack("{ss sI so so so s[]}", "id", finding->id, "step",
                  (json_int_t)(finding->step ? finding->step : script->recorder.step), "summary",
                  json_from_text(finding->summary), "evidence", json_from_text(finding->evidence),
                  "fix", json_from_text(finding->remedy.advice), "explains");
    json_object_update_missing(record, (json_t *)place);
    Finding checked;
    bool is_added = !strstr(json_text_at(place, "source"), "stoker: ignore") &&
                    finding_from_agent(&checked, record);
    if (is_added)
        live_run_add_finding(script->run, script->recorder.step, &checked);
    json_decref(record);
    return is_added;
}

double watch_io_bytes(const Processes *processes, const char *key)
{
    double bytes = 0;
    for (size_t i = 0; i < processes->count; i++)
        bytes += fmax(
            0, machine_read_number(text_label("/proc/%d/io", processes->items[i].id).text, key));
    return bytes;
}
