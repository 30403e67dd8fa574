#include "engine/script/watch/growth.h"

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/script/script.h"

#define SHORTEST_SECONDS 10.0
#define LEAST_BYTES 1e8
#define LARGE_BYTES \
    5e8 /* growth by this much is worth telling, even if the run would end in time */
#define FARTHEST_SPANS \
    200.0 /* a pace is not trusted for longer than this many times its own span */
#define ANSWER_SECONDS 4.0

enum { PARTS = 4, FIRST_UPDATES = 3 };

typedef struct Trend {
    double seconds, from_bytes, to_bytes, bytes_per_second, seconds_left;
    bool is_steady, has_stopped;
} Trend;

void growth_add(Script *script, GrowthKind kind, double bytes, double room_bytes)
{
    MemoryCurve *curve = &script->growth.curves[kind];
    double now = script->run->status.elapsed_seconds;
    if (script->run->paused || script->recorder.is_muted ||
        script->recorder.step <
            MAX(script->training.first_step, script->rerun.from) + FIRST_UPDATES)
        return;
    curve->room_bytes = room_bytes;
    script->growth.has_news = true;
    if (curve->count && now - curve->seconds[curve->count - 1] < curve->stretch_seconds) {
        curve->bytes[curve->count - 1] = fmin(curve->bytes[curve->count - 1], bytes);
        return;
    }
    if (curve->count == GROWTH_POINTS) {
        curve->count /= 2;
        for (size_t i = 0; i < curve->count; i++) {
            curve->seconds[i] = curve->seconds[2 * i];
            curve->bytes[i] = fmin(curve->bytes[2 * i], curve->bytes[2 * i + 1]);
        }
        curve->stretch_seconds = (now - curve->seconds[0]) / (double)curve->count;
    }
    curve->seconds[curve->count] = now;
    curve->bytes[curve->count++] = bytes;
}

/* Of the second half of the run, or of the last few seconds if that is longer. The floor of each
 * quarter is compared, so that a validation's peak does not count. */
static Trend trend_of(const MemoryCurve *curve)
{
    size_t end = curve->count, first = end / 2;
    while (first && (end - first < PARTS ||
                     curve->seconds[end - 1] - curve->seconds[first] < SHORTEST_SECONDS))
        first--;
    if (end < PARTS || curve->seconds[end - 1] - curve->seconds[first] < SHORTEST_SECONDS)
        return (Trend){0};
    size_t lowest[PARTS];
    for (size_t part = 0; part < PARTS; part++) {
        lowest[part] = first + part * (end - first) / PARTS;
        for (size_t i = lowest[part]; i < first + (part + 1) * (end - first) / PARTS; i++)
            lowest[part] = curve->bytes[i] < curve->bytes[lowest[part]] ? i : lowest[part];
    }
    Trend trend = {curve->seconds[lowest[PARTS - 1]] - curve->seconds[lowest[0]],
                   curve->bytes[lowest[0]], .to_bytes = curve->bytes[lowest[PARTS - 1]]};
    double grown = trend.to_bytes - trend.from_bytes;
    trend.bytes_per_second = grown / trend.seconds;
    trend.seconds_left = curve->room_bytes / trend.bytes_per_second;
    trend.is_steady = grown > 0;
    for (size_t part = 1; part < PARTS; part++)
        trend.is_steady &=
            curve->bytes[lowest[part]] - curve->bytes[lowest[part - 1]] > grown / (2 * PARTS);
    trend.has_stopped =
        curve->bytes[lowest[PARTS - 1]] - curve->bytes[lowest[1]] < LEAST_BYTES / 20;
    return trend;
}

/* A cache fills during the first epoch, and a replay buffer for much longer. They count only if the
 * memory is about to run out. */
static bool is_alarming(const Script *script, const MemoryCurve *curve, const Trend *trend)
{
    const RunStatus *status = &script->run->status;
    double grown = trend->to_bytes - curve->bytes[0];
    double left = status->epoch == 1 && status->epochs > 1
                      ? status->eta_seconds / (double)status->epochs
                      : status->eta_seconds;
    double farthest = trend->seconds * (script->diagnosis.has_rewards ? 10 : FARTHEST_SPANS);
    bool may_be_filling =
        script->diagnosis.has_rewards || (status->epoch == 1 && status->epochs > 1);
    return trend->is_steady && grown > LEAST_BYTES &&
           (trend->seconds_left < fmin(farthest, left) || (grown > LARGE_BYTES && !may_be_filling));
}

static void report(Script *script, GrowthKind kind, const Trend *trend)
{
    Growth *growth = &script->growth;
    bool is_known =
        json_number_at(growth->variable, "bytes_per_second") > trend->bytes_per_second / PARTS;
    Finding finding = {.id = "memory-growing"};
    FINDING_WRITE(
        finding.summary, "The %smemory grows by %s a minute, and at this pace runs out in %s.",
        kind == GROWTH_OF_GPU ? "GPU's " : "", number_bytes(60 * trend->bytes_per_second).text,
        number_age(trend->seconds_left).text);
    FINDING_WRITE(
        finding.evidence, "It has gone from %s to %s in %s, and %s is left%s.",
        number_bytes(trend->from_bytes).text, number_bytes(trend->to_bytes).text,
        number_age(trend->seconds).text, number_bytes(growth->curves[kind].room_bytes).text,
        script->run->status.eta_seconds < trend->seconds_left ? ", so the run should end in time"
                                                              : "");
    if (is_known)
        text_append(finding.evidence, sizeof finding.evidence, " `%s` grows with it.",
                    json_text_at(growth->variable, "growth"));
    TEXT_COPY(finding.remedy.advice,
              is_known
                  ? "Keep less in it, such as numbers in place of tensors, or limit its length."
                  : "Look for a list, a cache or figures that are kept at each update or batch.");
    if (!is_known)
        json_object_clear(growth->variable);
    watch_add_finding(script, &finding, growth->variable);
    growth->is_raised = true;
    growth->asked_at = 0;
}

void growth_hear(Script *script, const json_t *message)
{
    json_decref(script->growth.variable);
    script->growth.variable = json_deep_copy(message);
    script->growth.has_news = true;
}

void growth_watch(Script *script)
{
    Growth *growth = &script->growth;
    if (!growth->has_news)
        return;
    growth->has_news = false;
    bool has_stopped = true;
    for (GrowthKind kind = 0; kind < GROWTH_KINDS; kind++) {
        const Trend trend = trend_of(&growth->curves[kind]);
        const Agent *first = agents_find(&script->agents, 0);
        has_stopped &= trend.has_stopped || trend.seconds == 0;
        if (growth->is_raised || !is_alarming(script, &growth->curves[kind], &trend))
            continue;
        if (first && growth->asked_at == 0) {
            agent_send(first, json_pack("{ss}", "do", "find_growth"));
            growth->asked_at = machine_clock();
        } else if (!first || growth->variable ||
                   machine_clock() - growth->asked_at > ANSWER_SECONDS) {
            report(script, kind, &trend);
            return;
        }
    }
    if (growth->is_raised && has_stopped) {
        script_mark(script, TAG_NOTE, json_pack("{ss}", MARK_LAPSED, "memory-growing"),
                    "the memory has stopped growing");
        json_decref(growth->variable);
        growth->variable = NULL;
        growth->is_raised = false;
    }
}
