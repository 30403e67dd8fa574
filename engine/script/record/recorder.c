#include "engine/script/record/recorder.h"

#include <nettle/base64.h>
#include <stdlib.h>

#include "engine/script/record/curves.h"

int64_t recorder_count_at(const json_t *object, const char *key)
{
    double number = json_number_at(object, key);
    return number >= 0 && number < 1e15 ? (int64_t)number : 0;
}

Recorder recorder_start(LiveRun *run)
{
    const RunStatus *status = &run->status;
    Recorder recorder = {
        run,
        status->step,
        status->step,
        .first_group_loss = NAN,
        .spark.width = 1,
        .printed_steps.joins_late = status->step > 0,
        .forecast = {.sampled_at = status->elapsed_seconds, .sampled_step = status->step}};
    for (; status->spark_count && recorder.losses < status->step; recorder.losses++)
        spark_add(
            &recorder.spark, recorder.losses,
            status->spark[(size_t)recorder.losses * status->spark_count / (size_t)status->step]);
    return recorder;
}

void recorder_free(Recorder *recorder)
{
    dictionary_free(&recorder->tags);
    free(recorder->metrics);
}

void recorder_follow_updates(Recorder *recorder)
{
    if (!recorder->has_updates)
        recorder->step = recorder->first_step;
    recorder->has_updates = true;
}

bool recorder_follows_printing(const Recorder *recorder)
{
    return !recorder->has_updates && recorder->has_curve &&
           (!recorder->has_torch || recorder->losses > 1);
}

static void log_scalar(Recorder *recorder, int64_t step, const char *tag, double value)
{
    events_scalars(&recorder->run->records, step, &(Scalar){tag, value}, 1);
}

GroupRate *recorder_group(Recorder *recorder, const char *name)
{
    RunStatus *status = &recorder->run->status;
    GroupRate wanted = {
        .lr = NAN, .scheduled = NAN, .manual = status->group_count ? status->groups[0].manual : 1};
    text_printable(wanted.name, sizeof wanted.name, name);
    for (size_t i = 0; i < status->group_count; i++)
        if (text_equal(status->groups[i].name, wanted.name))
            return &status->groups[i];
    if (status->group_count == MOST_GROUPS)
        return NULL;
    status->groups[status->group_count] = wanted;
    return &status->groups[status->group_count++];
}

/* The counts are scaled up from the sample to the whole layer. The norm is already the whole
 * layer's. */
static Histogram histogram_of(const json_t *layer)
{
    const json_t *sample = json_object_get(layer, "sample");
    size_t length = json_string_length(sample), bytes = 0;
    float *values = malloc(BASE64_DECODE_LENGTH(length) + 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (!values ||
        !base64_decode_update(&decoder, &bytes, (uint8_t *)values, length, json_to_text(sample)))
        bytes = 0;
    uint64_t stride = (uint64_t)recorder_count_at(layer, "stride");
    Histogram histogram = {INFINITY, -INFINITY,
                           .sum_squares = pow(json_number_at(layer, "norm"), 2)};
    for (size_t i = 0; i < bytes / sizeof *values; i++) {
        if (!isfinite(values[i]))
            continue;
        histogram.counts[histogram_bucket(values[i])] += stride;
        histogram.min = fmin(histogram.min, values[i]);
        histogram.max = fmax(histogram.max, values[i]);
        histogram.sum += (double)stride * values[i];
    }
    free(values);
    return histogram;
}

/* The first group's layers have plain names, unless another group appeared before they were first
 * sampled. */
static void add_layers(Recorder *recorder, const json_t *layers, const GroupRate *group,
                       int64_t step)
{
    size_t i;
    const json_t *layer;
    Buffer types = {0};
    json_array_foreach (layers, i, layer) {
        const char *own = json_text_at(layer, "name");
        bool prefixed =
            recorder->run->status.group_count > 1 && !text_starts_with(own, group->name);
        Label name = text_label("%s%s%s", prefixed ? group->name : "", prefixed ? "." : "", own);
        if (*json_text_at(layer, "type"))
            buffer_printf(&types, "|%s|%s|\n", name.text, json_text_at(layer, "type"));
        if (!json_object_get(layer, "sample"))
            log_scalar(recorder, step, text_label(TAG_NO_GRADIENT "%s", name.text).text, 1);
        Histogram histogram = histogram_of(layer);
        double ratio = json_number_at(layer, "ratio");
        if (histogram.min <= histogram.max && isfinite(histogram.sum_squares))
            events_histogram(&recorder->run->records, step, text_label("grad/%s", name.text).text,
                             &histogram);
        if (isfinite(ratio))
            log_scalar(recorder, step, text_label("update_ratio/%s", name.text).text, ratio);
    }
    size_t number = (size_t)(group - recorder->run->status.groups);
    if (types.length && !recorder->has_layer_types[number]) {
        recorder->has_layer_types[number] = true;
        events_text(&recorder->run->records, step, TAG_LAYER_TYPES,
                    path_format("|layer|type|\n|-|-|\n%s", types.data).text);
    }
    buffer_free(&types);
}

void recorder_add_update(Recorder *recorder, const json_t *update)
{
    static const char *const keys[][2] = {
        {"loss", "train/loss"}, {"lr", "train/lr"}, {"norm", "train/grad_norm"}};
    RunStatus *status = &recorder->run->status;
    size_t known = status->group_count, count = 0;
    GroupRate *group = recorder_group(recorder, json_text_at(update, "group"));
    if (!group)
        return;
    int64_t step = recorder_count_at(update, "step");
    bool first = group == status->groups;
    if (known == 1 && !first && !isnan(recorder->first_group_loss))
        log_scalar(recorder, step, text_label("train/loss/%s", status->groups->name).text,
                   recorder->first_group_loss);
    group->scheduled = json_number_at(update, "lr");
    group->lr = group->scheduled * group->manual;
    if (recorder->finish_at && step > recorder->cooldown_start)
        group->lr *= fmax(0, (double)(recorder->finish_at - step + 1)) /
                     (double)(recorder->finish_at - recorder->cooldown_start);
    Label tags[COUNT_OF(keys)];
    Scalar scalars[2 * COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        double value;
        if (!json_to_python_number(json_object_get(update, keys[i][0]), &value))
            continue;
        value = text_equal(keys[i][0], "lr") ? group->lr : value;
        tags[i] = text_label("%s/%s", keys[i][1], group->name);
        if (first)
            scalars[count++] = (Scalar){keys[i][1], value};
        if (status->group_count > 1)
            scalars[count++] = (Scalar){tags[i].text, value};
    }
    events_scalars(&recorder->run->records, step, scalars, count);
    if (first &&
        json_to_python_number(json_object_get(update, "loss"), &recorder->first_group_loss))
        curves_add_loss(recorder, recorder->first_group_loss);
    recorder->step = MAX(recorder->step, step);
    add_layers(recorder, json_object_get(update, "layers"), group, step);
}

static bool is_at_step(const Recorded *curve, int64_t step)
{
    return curve->points && curve->latest.step == step;
}

void recorder_add_metrics(Recorder *recorder, const json_t *message)
{
    bool has_own_step = json_object_get(message, "own_step");
    int64_t step = recorder_count_at(message, "step");
    const char *name;
    json_t *given;
    json_object_foreach (json_object_get(message, "metrics"), name, given) {
        Recorded *curve = curves_get(recorder, printed_tag(name).text);
        double value;
        if (!curve || !json_to_python_number(given, &value))
            continue;
        /* With no updates to count, a metric that is given again advances the step by one. */
        if (!recorder->has_updates)
            step = has_own_step
                       ? recorder_count_at(message, "own_step")
                       : recorder->step + (curve->is_logged && is_at_step(curve, recorder->step));
        recorder->step = MAX(recorder->step, step);
        /* The same value may have been printed first, or given to two loggers. */
        bool again = is_at_step(curve, step) && (!curve->is_logged || curve->latest.value == value);
        curve->is_logged = true;
        if (!again)
            curves_add_point(recorder, curve, step, value);
    }
}

void recorder_show(Recorder *recorder)
{
    RunStatus *status = &recorder->run->status;
    spark_show(&recorder->spark, recorder->losses, status);
    status->step = recorder->step;
    forecast_show(&recorder->forecast, status);
    /* A bar with no metrics may be the loading of data, so it is shown but counts no steps. */
    const Count *bar = &recorder->printed_steps.bar;
    if (!recorder->has_updates && !recorder->has_points && bar->found && !recorder->step) {
        status->step = bar->done;
        status->steps = bar->total;
    }
}
