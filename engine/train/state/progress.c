#include "engine/train/state/progress.h"

#include <math.h>

#define FIELD(member) JSON_FIELD(Progress, member)

static const JsonField fields[] = {
    FIELD(step),
    FIELD(skipped),
    FIELD(skipped_in_a_row),
    FIELD(examples),
    FIELD(scripted),
    FIELD(skip_step),
    FIELD(kept_step),
    FIELD(rise_began),
    FIELD(rise_ended),
    FIELD(train_seconds),
    FIELD(elapsed_seconds),
    FIELD(loss),
    FIELD(recent_loss),
    FIELD(recent_examples),
    {"spark_width", FIELD_COUNT, offsetof(Progress, spark.width), sizeof(int64_t)},
    FIELD(validated_step),
    FIELD(best_step),
    FIELD(waited),
    FIELD(best_value),
    FIELD(plateau_waited),
    FIELD(tokens),
    FIELD(gained_value),
};

Progress progress_start(void)
{
    return (Progress){.loss = NAN, .spark.width = 1, .best_value = NAN, .gained_value = NAN};
}

void progress_advance(Progress *progress, double loss, size_t examples)
{
    spark_add(&progress->spark, progress->step++, loss);
    progress->examples += (int64_t)examples;
    progress->loss = loss;
    if (isfinite(loss)) {
        progress->recent_loss += loss * (double)examples;
        progress->recent_examples += (double)examples;
    }
}

json_t *progress_to_json(const Progress *progress)
{
    json_t *json = json_from_fields(progress, fields, COUNT_OF(fields));
    json_t *latest = json_object(), *best = json_object();
    metrics_to_json(&progress->latest, latest);
    metrics_to_json(&progress->best, best);
    json_object_update_new(json,
                           json_pack("{so so so}", "latest", latest, "best", best, "spark_sums",
                                     json_from_numbers(progress->spark.sums, SPARK_POINTS)));
    if (progress->owes_validation)
        json_object_set_new(json, "owes_validation", json_true());
    json_object_set_new(json, "spikes", spikes_to_json(&progress->spikes));
    return json;
}

Progress progress_from_json(const json_t *json)
{
    Progress progress = {0};
    json_to_fields(json, &progress, fields, COUNT_OF(fields));
    metrics_from_json(&progress.latest, json_object_get(json, "latest"));
    metrics_from_json(&progress.best, json_object_get(json, "best"));
    json_to_numbers(json_object_get(json, "spark_sums"), progress.spark.sums, SPARK_POINTS);
    progress.spikes = spikes_from_json(json_object_get(json, "spikes"));
    progress.owes_validation = json_is_true(json_object_get(json, "owes_validation"));
    progress.spark.width = MAX(progress.spark.width, 1);
    return progress;
}
