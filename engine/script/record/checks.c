#include "engine/script/record/checks.h"

#include "engine/base/machine.h"
#include "engine/run/finding.h"
#include "engine/script/script.h"

#define LEAST_HURRIED_SECONDS 60.0
enum { MOST_CHECKS = 256, MOST_HURRIED_UPDATES = 40 };

static void hear_obstacles(Script *script, const json_t *obstacles)
{
    json_t *known = script->manifest.checks;
    const char *id;
    const json_t *obstacle;
    json_object_foreach ((json_t *)obstacles, id, obstacle) {
        Label text;
        text_printable(text.text, sizeof text.text, json_to_text(obstacle));
        if (finding_is_valid_id(id) && json_object_size(known) < MOST_CHECKS)
            json_object_set_new(known, id, json_from_text(text.text));
    }
    manifest_write(script);
}

static void end_check(Script *script)
{
    if (!script->request->checks || script->run->ending != RUN_RUNNING)
        return;
    script->run->ending = RUN_FINISHED;
    rerun_kill(script);
}

void checks_hear(Script *script, const json_t *message)
{
    Checking *checking = &script->checking;
    Metrics *baselines = &script->run->status.baselines;
    double baseline = json_number_at(message, "baseline");
    if (json_object_get(message, "checks")) {
        hear_obstacles(script, json_object_get(message, "checks"));
    } else if (json_object_get(message, "hurried")) {
        checking->is_hurried = json_is_true(json_object_get(message, "hurried"));
        checking->hurried_at = checking->hurried_at > 0 ? checking->hurried_at : machine_clock();
    } else if (json_object_get(message, "checked")) {
        end_check(script);
    } else if (isfinite(baseline)) {
        baselines->count = 0;
        metrics_add(baselines, "loss", "", baseline);
    }
}

void checks_watch(Script *script)
{
    double began = script->checking.hurried_at;
    double allowed = LEAST_HURRIED_SECONDS + MOST_HURRIED_UPDATES * script->training.longest_gap;
    if (began > 0 && machine_clock() > began + allowed)
        end_check(script);
}
