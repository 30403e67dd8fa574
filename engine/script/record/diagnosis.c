#include "engine/script/record/diagnosis.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <stdlib.h>

#include "engine/run/host/telling.h"
#include "engine/run/read/stored_findings.h"

/* With a total norm below this, the model has converged, and any layer's may be tiny. */
#define CONVERGED_NORM 1e-4

static void hear_finding(Diagnosis *diagnosis, Recorder *recorder, const json_t *record)
{
    Finding finding;
    if (!finding_from_agent(&finding, record))
        live_run_warn(recorder->run, recorder->step, "bad-finding",
                      "a check has sent a finding, \"%s\", without a valid id or a summary",
                      text_excerpt(json_text_at(record, "id")).text);
    else if (finding_is_new(&finding, &diagnosis->found))
        live_run_add_finding(recorder->run, recorder->step, &finding);
}

bool diagnosis_hear(Diagnosis *diagnosis, Recorder *recorder, const json_t *message)
{
    const json_t *finding = json_object_get(message, "finding"),
                 *warning = json_object_get(message, "warning");
    const char *id = json_text_at(message, "id");
    if (finding)
        hear_finding(diagnosis, recorder, finding);
    else if (warning)
        live_run_warn(recorder->run, recorder->step, finding_is_valid_id(id) ? id : "agent", "%s",
                      json_to_text(warning));
    return finding || warning;
}

/* In reinforcement learning, the loss and the gradient leap whenever the agent finds a new reward.
 */
static bool has_rewards(Diagnosis *diagnosis, const Dictionary *tags)
{
    for (; diagnosis->tags_seen < tags->count; diagnosis->tags_seen++) {
        const char *tag = tags->words[diagnosis->tags_seen];
        diagnosis->has_rewards |= strcasestr(tag, "reward") || strcasestr(tag, "return");
    }
    return diagnosis->has_rewards;
}

/* Optimizers with losses of their own, such as a GAN's, push each other's losses up and down. */
static bool has_rival_losses(const Diagnosis *diagnosis)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_GROUPS; i++)
        count += diagnosis->optimizers[i].has_loss;
    return count > 1;
}

static GradientWatch *layer_watch(OptimizerWatch *watch, const char *name)
{
    size_t known = watch->layer_names.count;
    if (!RESERVE(watch->layers, watch->capacity, known + 1))
        return NULL;
    watch->layers[known] = (GradientWatch){0};
    size_t index = dictionary_add(&watch->layer_names, name);
    return index == DICTIONARY_ABSENT ? NULL : &watch->layers[index];
}

/* The sample holds every stride-th value of the layer, as floats in base64. */
static size_t layer_size(const json_t *layer)
{
    size_t bytes = BASE64_DECODE_LENGTH(json_string_length(json_object_get(layer, "sample")));
    return bytes / sizeof(float) * (size_t)recorder_count_at(layer, "stride");
}

static void watch_layers(OptimizerWatch *watch, LiveRun *run, int64_t step, const json_t *layers)
{
    size_t i;
    const json_t *layer;
    json_array_foreach (layers, i, layer) {
        /* The layers of an nn.Sequential are named only by their numbers. */
        const char *given = json_text_at(layer, "name");
        Label name;
        text_printable(
            name.text, sizeof name.text,
            text_label("%s%s", isdigit((unsigned char)*given) ? "layer " : "", given).text);
        GradientWatch *own = layer_watch(watch, name.text);
        GradientReading reading = {step, name.text, json_number_at(layer, "norm"),
                                   layer_size(layer)};
        if (own && isfinite(reading.norm))
            alarms_watch_vanishing(&watch->alarms, run, own, &reading);
    }
}

void diagnosis_watch_update(Diagnosis *diagnosis, Recorder *recorder, const json_t *update)
{
    LiveRun *run = recorder->run;
    const GroupRate *group = recorder_group(recorder, json_text_at(update, "group"));
    double loss = NAN, norm = NAN;
    bool has_loss = json_to_python_number(json_object_get(update, "loss"), &loss),
         has_norm = json_to_python_number(json_object_get(update, "norm"), &norm);
    /* A GradScaler skips such an update as a matter of course, and the host reports any other. */
    if (!group || (has_loss && !isfinite(loss)) || (has_norm && !isfinite(norm)))
        return;
    OptimizerWatch *watch = &diagnosis->optimizers[group - run->status.groups];
    watch->alarms.is_cautious = true;
    watch->has_loss |= has_loss;
    watch->has_signed_loss |= has_loss && loss <= 0;
    int64_t step = recorder_count_at(update, "step");
    bool is_steady = !has_rewards(diagnosis, &recorder->tags);
    if (has_loss && is_steady && !watch->has_signed_loss && !has_rival_losses(diagnosis))
        alarms_watch_loss(&watch->alarms, run, step, loss);
    const char *name = run->status.group_count > 1 ? group->name : "the model";
    if (has_norm && is_steady)
        alarms_watch_explosion(&watch->alarms, run, &watch->gradient,
                               &(GradientReading){step, name, norm, 0});
    if (has_norm && norm > CONVERGED_NORM)
        watch_layers(watch, run, step, json_object_get(update, "layers"));
}

void diagnosis_restart_alarms(Diagnosis *diagnosis)
{
    for (size_t i = 0; i < MOST_GROUPS; i++) {
        OptimizerWatch *watch = &diagnosis->optimizers[i];
        dictionary_free(&watch->layer_names);
        free(watch->layers);
        *watch = (OptimizerWatch){0};
    }
}

void diagnosis_take_over(Diagnosis *diagnosis, const char *run)
{
    History history = {.reader.folder = path_format("%s", run)};
    while (history_poll(&history))
        continue;
    FindingList stored = stored_findings(&history);
    for (size_t i = 0; i < stored.count; i++)
        finding_is_new(&stored.items[i], &diagnosis->found);
    finding_list_free(&stored);
    history_free(&history);
}

void diagnosis_free(Diagnosis *diagnosis)
{
    diagnosis_restart_alarms(diagnosis);
    dictionary_free(&diagnosis->found);
}
