#include "engine/script/watch/out_of_memory.h"

#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/script/script.h"

#define SAFE_SHARE 0.9

enum { SETTLED_UPDATES = 3 };

void out_of_memory_hear(Script *script, const json_t *message)
{
    MemoryReport *report = &script->memory;
    const json_t *facts = json_object_get(message, "memory");
    bool is_largest = json_is_true(json_object_get(message, "is_largest"));
    if (report->has_run_out)
        return;
    if (!is_largest && json_is_true(json_object_get(facts, "is_on_gpu")))
        growth_add(script, GROWTH_OF_GPU, json_number_at(facts, "held"),
                   json_number_at(facts, "total") - json_number_at(facts, "held"));
    json_decref(report->facts);
    *report = (MemoryReport){json_deep_copy(facts), is_largest,
                             json_is_true(json_object_get(message, "has_run_out"))};
}

static double values_in(const json_t *shape)
{
    double count = json_array_size(shape) > 0;
    for (size_t i = 0; i < json_array_size(shape); i++)
        count *= json_to_number(json_array_get(shape, i));
    return count;
}

static Label shape_text(const json_t *shape)
{
    Label text = {""};
    for (size_t i = 0; i < json_array_size(shape); i++)
        text_append(text.text, sizeof text.text, "%s%.0f", i ? " x " : "",
                    json_to_number(json_array_get(shape, i)));
    return text;
}

/* What was in use before the first batch, beyond the weights, is Python, its libraries and the
 * data. All that has come since, beyond the gradients and the optimizer's state, is activations or
 * is kept. */
static double describe_holders(Finding *finding, const Script *script, bool is_batch_to_blame)
{
    const json_t *facts = script->memory.facts;
    const Gauges *gauges = &script->gauges;
    bool is_on_gpu = json_is_true(json_object_get(facts, "is_on_gpu"));
    double weights = json_number_at(facts, "weights"),
           gradients = json_number_at(facts, "gradients"),
           optimizer = json_number_at(facts, "optimizer"), first = json_number_at(facts, "first");
    double held = is_on_gpu || script->memory.has_run_out ? json_number_at(facts, "held")
                                                          : gauges->own_bytes + gauges->room_bytes;
    double rest = fmax(0, held - first - gradients - optimizer);
    FINDING_WRITE(
        finding->evidence,
        "Of %s, the weights take %s, their gradients %s, the optimizer %s, %s %s, and %s %s.",
        number_bytes(held).text, number_bytes(weights).text, number_bytes(gradients).text,
        number_bytes(optimizer).text, is_on_gpu ? "other tensors" : "Python and the data",
        number_bytes(fmax(0, first - weights)).text,
        is_batch_to_blame ? "the activations" : "what has been added since the first batch",
        number_bytes(rest).text);
    double wanted = json_number_at(facts, "wanted");
    if (wanted > 0)
        text_append(finding->evidence, sizeof finding->evidence, " It asked for %s more.",
                    number_bytes(wanted).text);
    /* The batch needs at least what it has and what it asked for, so at most this share of it fits.
     */
    double room = is_on_gpu ? json_number_at(facts, "total") - held : gauges->room_bytes;
    return wanted > 0 ? fmin(1, (rest + fmin(room, wanted)) / (rest + wanted)) : 1;
}

static void describe_batch(Finding *finding, const Script *script)
{
    const json_t *facts = script->memory.facts, *shape = json_object_get(facts, "shape"),
                 *usual = json_object_get(facts, "usual_shape"),
                 *fitted = json_object_get(facts, "fitted_shape");
    bool is_larger = (script->memory.is_largest || script->memory.has_run_out) &&
                     values_in(shape) > values_in(fitted);
    bool is_early = script->recorder.step - script->training.first_step < SETTLED_UPDATES;
    bool has_needless_graph = json_is_true(json_object_get(facts, "validates_with_gradient"));
    double share = describe_holders(finding, script, is_larger || is_early);
    double rows = json_to_number(json_array_get(shape, 0));
    char *evidence = finding->evidence;
    if (is_larger && values_in(usual) > 0) {
        text_append(evidence, sizeof finding->evidence,
                    " The batch was %s, where the usual one is %s.", shape_text(shape).text,
                    shape_text(usual).text);
        FINDING_WRITE(finding->remedy.advice,
                      "Batches of up to %s have fitted, so split or cut larger ones.",
                      shape_text(fitted).text);
    } else if (is_early) {
        text_append(evidence, sizeof finding->evidence, " The batch was %s.",
                    shape_text(shape).text);
        FINDING_WRITE(finding->remedy.advice,
                      "Try %.0f rows or fewer at a time, and accumulate the gradient to keep the "
                      "batch's size.",
                      exp2(floor(log2(fmax(1, SAFE_SHARE * share * rows)))));
    } else {
        text_append(evidence, sizeof finding->evidence,
                    " The batch was no larger than those of %s, which fitted in %" PRId64
                    " updates.",
                    shape_text(fitted).text, script->recorder.step);
        TEXT_COPY(finding->remedy.advice,
                  "A smaller batch would not help for long: look for what the "
                  "script keeps, or makes anew, as it goes on.");
    }
    if (has_needless_graph && !is_early)
        TEXT_COPY(finding->remedy.advice,
                  "The model was in eval mode with gradients on, which keeps "
                  "its activations: validate under torch.no_grad().");
}

void out_of_memory_explain(Script *script, Error *failure)
{
    const MemoryReport *report = &script->memory;
    /* A DataLoader raises an exception when one of its workers is killed. */
    bool was_killed =
        gauges_show_kill(&script->gauges) &&
        (strstr(failure->message, "SIGKILL") || strstr(failure->message, "signal: Killed") ||
         strstr(failure->message, "exited unexpectedly"));
    if (!was_killed && !report->has_run_out)
        return;
    Finding finding = {.id = "out-of-memory"};
    TEXT_COPY(finding.summary, was_killed ? "The memory ran out, and the kernel killed the script."
                               : json_is_true(json_object_get(report->facts, "is_on_gpu"))
                                   ? "The GPU's memory ran out."
                                   : "The memory ran out.");
    bool is_gpus = json_is_true(json_object_get(report->facts, "is_on_gpu"));
    if (values_in(json_object_get(report->facts, "shape")) > 0 && !(was_killed && is_gpus)) {
        describe_batch(&finding, script);
    } else {
        FINDING_WRITE(
            finding.evidence, "Its processes could have %s of the machine's memory%s.",
            number_bytes(script->gauges.own_bytes + script->gauges.room_bytes).text,
            report->facts && script->recorder.step ? "" : ", and no model had had a batch yet");
        TEXT_COPY(finding.remedy.advice,
                  "Load less data at once, use fewer workers, or ask for more memory.");
    }
    bool has_grown = script->growth.is_raised && json_object_get(script->growth.variable, "file");
    watch_add_finding(script, &finding, has_grown ? script->growth.variable : report->facts);
    script->run->failure_kind = TROUBLE_OUT_OF_MEMORY;
    if (was_killed)
        error_set(failure, ERROR_FAILED,
                  "the kernel's out-of-memory killer has ended %s with SIGKILL",
                  strstr(failure->message, "SIGKILL") ? "the script" : "a worker of the script");
}
