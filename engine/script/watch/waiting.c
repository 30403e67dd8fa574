#include "engine/script/watch/waiting.h"

#include <inttypes.h>

#include "engine/base/machine.h"
#include "engine/base/number.h"
#include "engine/script/process/traceback.h"
#include "engine/script/script.h"
#include "engine/script/watch/stacks.h"

#define FIRST_SECONDS 4.0
#define PROFILE_SECONDS 2.5
#define LONGEST_PROFILE_SECONDS 60.0
#define LEAST_UPDATE_SECONDS 0.002 /* less than this is the cost of Python itself */
#define UNEVEN_SHARE 0.2
#define LINE_SHARE 0.25
#define READS_FILES "open\\(|\\.read[a-z_]*\\(|load[a-z_]*\\(|fromfile|imread|memmap|h5py|disk"
/* For a small model on the CPU, just making tensors often takes up to this share. */
#define USUAL_DATA_SHARE 0.6
#define PLAIN_TRANSFORMS "^(ToTensor|ToImage|ToDtype|Normalize)$"
#define SIMULATES "env|\\.step\\(|rollout|episode|simulat"

enum {
    FEWEST_REPORTS = 3,
    FEWEST_TIMES = 5,
    PROFILED_UPDATES = 3,
    REST_FACTOR = 4,
    MOST_WORKERS = 8
};

/* The share of the time above which a phase takes too much of it. */
static const double limits[TIME_PHASES] = {
    [TIME_DATA] = 0.35, [TIME_VALIDATION] = 0.35, [TIME_SAVING] = 0.3, [TIME_OTHER] = 0.35};

static double share_of(const RankTiming *rank, TimePhase phase)
{
    return time_shares_recent(&rank->shares).of[phase];
}

static double seconds_per_update(const RankTiming *rank, TimePhase phase)
{
    return rank->total.of[phase] / (double)MAX(rank->step - rank->first_step, 1);
}

static Label duration(double seconds)
{
    return seconds < 1 ? text_label("%.0f ms", 1000 * seconds) : text_label("%.1f s", seconds);
}

/* One long wait, such as a first batch, is not enough. */
static bool is_heavy(const RankTiming *rank, TimePhase phase)
{
    return rank->shares.seconds >= FIRST_SECONDS && share_of(rank, phase) > limits[phase] &&
           rank->heavy_reports[phase] >= FEWEST_REPORTS &&
           seconds_per_update(rank, phase) >= LEAST_UPDATE_SECONDS;
}

static bool are_uneven(const Timing *timing)
{
    static const TimePhase phases[] = {TIME_DATA, TIME_FORWARD, TIME_BACKWARD, TIME_OTHER,
                                       TIME_WAITING};
    const RankTiming *first = timing->ranks;
    for (const RankTiming *rank = first + 1; rank < first + timing->count; rank++)
        for (size_t i = 0; rank->shares.seconds >= FIRST_SECONDS && i < COUNT_OF(phases); i++)
            if (fabs(share_of(rank, phases[i]) - share_of(first, phases[i])) > UNEVEN_SHARE)
                return true;
    return false;
}

/* The filter's longest line, with its `share` of the filter's time; or NULL. The caller frees it.
 */
static json_t *longest_line(const Script *script, RowFilter filter)
{
    json_t *lines = profile_lines(&script->profile, filter),
           *line = json_incref(json_array_get(lines, 0));
    json_object_set_new(line, "share",
                        json_from_number(json_number_at(line, "seconds") /
                                         profile_seconds(&script->profile, filter)));
    json_decref(lines);
    return line;
}

/* The line that takes a rank's time for data: in its workers, if it has any that are busy. */
static json_t *longest_data_line(const Script *script, int rank)
{
    const RowFilter of_workers = {rank, true, .phase = ANY_PHASE},
                    own = {rank, false, .phase = TIME_DATA},
                    own_and_waits = {rank, false, TIME_DATA, .with_waiting = true};
    const Profile *profile = &script->profile;
    bool waits = 2 * profile_seconds(profile, own) < profile_seconds(profile, own_and_waits);
    return longest_line(script, !waits                                     ? own
                                : profile_seconds(profile, of_workers) > 0 ? of_workers
                                                                           : own_and_waits);
}

static double waiting_share(const Profile *profile, int rank)
{
    double waiting =
        profile_seconds(profile, (RowFilter){rank, false, TIME_BACKWARD, .with_waiting = true});
    const char *key;
    const json_t *row;
    json_object_foreach (profile->rows, key, row) {
        double phase = json_number_at(row, "phase");
        /* Others often wait while one rank validates or saves. That has a finding of its own. */
        if (json_number_at(row, "rank") == rank &&
            !json_is_true(json_object_get(row, "is_worker")) && phase != TIME_BACKWARD &&
            (text_equal(json_text_at(row, "waits_for"), "ranks") || phase == TIME_VALIDATION ||
             phase == TIME_SAVING))
            waiting += json_number_at(row, "seconds");
    }
    return waiting /
           profile_seconds(profile, (RowFilter){rank, false, ANY_PHASE, .with_waiting = true});
}

/* The line on which the slow rank spends most time beyond what the quick one does. */
static json_t *extra_line(const Script *script, int slow, int quick)
{
    json_t *own =
        profile_lines(&script->profile, (RowFilter){slow, false, ANY_PHASE, .with_waiting = true});
    json_t *others =
        profile_lines(&script->profile, (RowFilter){quick, false, ANY_PHASE, .with_waiting = true});
    json_t *found = NULL, *line, *other;
    double most = 0;
    size_t i, j;
    json_array_foreach (own, i, line) {
        double extra = json_number_at(line, "seconds");
        json_array_foreach (others, j, other)
            extra -= text_equal(watch_place(line).text, watch_place(other).text)
                         ? json_number_at(other, "seconds")
                         : 0;
        found = extra > most ? line : found;
        most = fmax(most, extra);
    }
    found = json_number_at(found, "phase") == TIME_DATA && *json_text_at(found, "waits_for")
                ? longest_data_line(script, slow)
                : json_incref(found);
    json_decref(own);
    json_decref(others);
    return found;
}

static bool find_straggler(Finding *finding, json_t **place, const Script *script)
{
    int slow = 0, quick = 0;
    const Profile *profile = &script->profile;
    for (int rank = 1; rank < (int)script->timing.count; rank++) {
        slow = waiting_share(profile, rank) < waiting_share(profile, slow) ? rank : slow;
        quick = waiting_share(profile, rank) > waiting_share(profile, quick) ? rank : quick;
    }
    if (!are_uneven(&script->timing) ||
        !(waiting_share(profile, quick) - waiting_share(profile, slow) > LINE_SHARE))
        return false;
    *place = extra_line(script, slow, quick);
    FINDING_WRITE(finding->summary, "Rank %d is slow, and the other ranks wait for it.", slow);
    FINDING_WRITE(finding->evidence,
                  "Rank %d loses %.0f%% of its time to that, while rank %d is at this line.", quick,
                  100 * (waiting_share(profile, quick) - waiting_share(profile, slow)), slow);
    TEXT_COPY(
        finding->remedy.advice,
        "Give the ranks equal work, or see what else uses that rank's processors, disk or GPU.");
    return true;
}

static bool find_too_often(Finding *finding, json_t **place, const Script *script, TimePhase phase)
{
    const RankTiming *rank = script->timing.ranks;
    const json_t *known = json_object_get(rank->places, time_phase_name(phase));
    double count = json_number_at(known, "count");
    double gap =
        (json_number_at(known, "step") - json_number_at(known, "first_step")) / (count - 1);
    double share = share_of(rank, phase);
    int64_t every = script->invocation.recipe.checkpoint.every;
    const char *verb = phase == TIME_SAVING ? "save" : "validate";
    if (!is_heavy(rank, phase))
        return false;
    FINDING_WRITE(finding->summary, "%.0f%% of the time goes to %s.", 100 * share,
                  phase == TIME_SAVING ? "saving checkpoints" : "validation");
    if (count >= FEWEST_TIMES) {
        *place = json_deep_copy(known);
        FINDING_WRITE(finding->evidence, "The script %ss %s, and each time takes %s.", verb,
                      gap < 1.5 ? "at every update" : text_label("every %.0f updates", gap).text,
                      duration(rank->total.of[phase] / count).text);
        /* At this gap, it would take a twentieth as long as the rest. */
        double wanted = 20 * gap * share / (1.01 - share), unit = pow(10, floor(log10(wanted)));
        FINDING_WRITE(finding->remedy.advice, "Have it %s every %.0f updates or so%s.", verb,
                      ceil(wanted / unit) * unit, phase == TIME_SAVING ? "" : ", or on fewer rows");
        return true;
    }
    if (phase == TIME_SAVING && every) {
        FINDING_WRITE(finding->evidence,
                      "checkpoint.every has Stoker save every %" PRId64 " updates.", every);
        TEXT_COPY(finding->remedy.advice,
                  "Leave that setting out, and saving takes under 1% of the time.");
        return true;
    }
    *place = phase == TIME_SAVING ? longest_line(script, (RowFilter){0, false, .phase = (int)phase})
                                  : NULL;
    TEXT_COPY(finding->remedy.advice, "Have it save less often.");
    return *place;
}

static bool find_validation(Finding *finding, json_t **place, const Script *script)
{
    return find_too_often(finding, place, script, TIME_VALIDATION);
}

static bool find_saving(Finding *finding, json_t **place, const Script *script)
{
    return find_too_often(finding, place, script, TIME_SAVING);
}

static void advise_on_data(Finding *finding, const Script *script, const json_t *loader,
                           const json_t *line)
{
    char *advice = finding->remedy.advice;
    size_t size = sizeof finding->remedy.advice;
    double workers = json_number_at(loader, "workers"), cores = machine_processors();
    double idle = round(cores - script->run->status.cpu_percent / 100);
    double more =
        fmin(MOST_WORKERS, fmax(1, floor(idle / (double)MAX(script->training.local_ranks, 1))));
    if (line)
        text_format(advice, size, "%s",
                    output_matches(json_text_at(line, "source"), READS_FILES, NULL) && idle >= 1
                        ? "Copy the data to a local disk, or keep it in memory. "
                        : "Make that cheaper, or do it once beforehand. ");
    if (!loader)
        text_append(advice, size,
                    "A DataLoader with workers would make batches while the model trains.");
    else if (idle >= 1)
        text_append(advice, size,
                    "The DataLoader at %s has num_workers=%.0f, while %.0f of %.0f cores %s idle: "
                    "give it %.0f.",
                    watch_place(loader).text, workers, idle, cores, idle > 1 ? "are" : "is",
                    fmax(2, workers + more));
    else
        text_append(advice, size, "No core is idle, so more workers would not help.");
}

static bool find_data(Finding *finding, json_t **place, const Script *script)
{
    const RankTiming *rank = script->timing.ranks;
    const json_t *loader = json_object_get(rank->places, "loader");
    if (!is_heavy(rank, TIME_DATA))
        return false;
    FINDING_WRITE(finding->summary, "%.0f%% of the time goes to waiting for data.",
                  100 * share_of(rank, TIME_DATA));
    FINDING_WRITE(finding->evidence, "Each update waits %s.",
                  duration(seconds_per_update(rank, TIME_DATA)).text);
    if (json_number_at(loader, "workers") > 0 &&
        2 * json_number_at(loader, "start_seconds") > rank->total.of[TIME_DATA]) {
        *place = json_deep_copy(loader);
        text_append(finding->evidence, sizeof finding->evidence,
                    " Most of that is at the start of each epoch.");
        TEXT_COPY(finding->remedy.advice,
                  "Give the DataLoader persistent_workers=True, or make the epochs longer.");
        return true;
    }
    json_t *line = longest_data_line(script, 0);
    const char *callee = json_text_at(line, "callee");
    bool is_transform = json_is_true(json_object_get(line, "is_transform"));
    /* The loop's own line stands for all of a library's work, unless it names a transform. */
    bool is_loop =
        loader && json_is_true(json_object_get(line, "is_in_loop")) && !is_transform &&
        output_matches(json_text_at(line, "source"), "^[ \t]*for |next\\(|\\.(fit|train)\\(", NULL);
    bool is_plain_work =
        is_loop || (is_transform && output_matches(callee, PLAIN_TRANSFORMS, NULL));
    bool is_usual = is_plain_work && text_starts_with(script->run->status.device, "cpu") &&
                    share_of(rank, TIME_DATA) < USUAL_DATA_SHARE;
    bool stands_out = json_object_get(line, "file") && !is_loop &&
                      (!loader || json_number_at(line, "share") > LINE_SHARE);
    if (stands_out || (is_transform && json_number_at(line, "share") > LINE_SHARE))
        text_append(finding->evidence, sizeof finding->evidence, " %s takes %.0f%% of %s.",
                    is_transform ? callee : "This line", 100 * json_number_at(line, "share"),
                    json_is_true(json_object_get(line, "is_worker")) ? "the workers' time"
                                                                     : "that");
    advise_on_data(finding, script, loader, stands_out ? line : NULL);
    *place = stands_out ? json_incref(line) : json_deep_copy(loader);
    json_decref(line);
    return *place && !is_usual && (loader || !script->diagnosis.has_rewards);
}

/* A simulator is a part of the training, and a sleep in the loop itself is there on purpose. */
static bool find_other(Finding *finding, json_t **place, const Script *script)
{
    const RankTiming *rank = script->timing.ranks;
    if (!is_heavy(rank, TIME_OTHER) || script->diagnosis.has_rewards)
        return false;
    *place = longest_line(script, (RowFilter){0, false, .phase = TIME_OTHER});
    const char *source = json_text_at(*place, "source");
    double share = json_number_at(*place, "share") * share_of(rank, TIME_OTHER);
    FINDING_WRITE(finding->summary, "%.0f%% of the time goes to a line that does no training.",
                  100 * share);
    FINDING_WRITE(
        finding->evidence, "It takes %s of each update.",
        duration(json_number_at(*place, "share") * seconds_per_update(rank, TIME_OTHER)).text);
    TEXT_COPY(finding->remedy.advice, "Do it less often, or outside the loop.");
    return share > LINE_SHARE && *source && !output_matches(source, SIMULATES, NULL) &&
           !(json_is_true(json_object_get(*place, "is_in_loop")) && strstr(source, "sleep("));
}

/* The phases are on the GPU's timeline, so it idles during these two. */
static double idle_share(const Script *script)
{
    const RankTiming *rank = script->timing.ranks;
    bool is_on_gpu = text_starts_with(script->run->status.device, "cuda");
    return is_on_gpu && rank->shares.seconds >= FIRST_SECONDS
               ? share_of(rank, TIME_DATA) + share_of(rank, TIME_OTHER)
               : 0;
}

/* Without the wait, the script would make the next batch while the GPU works. */
static bool find_device_wait(Finding *finding, json_t **place, const Script *script)
{
    *place = longest_line(script, (RowFilter){0, false, .phase = ANY_PHASE});
    TEXT_COPY(finding->summary,
              "The script waits for the GPU in every update, and then the GPU for the script.");
    FINDING_WRITE(finding->evidence,
                  "This line takes %.0f%% of the script's time, and the GPU is idle for %.0f%%.",
                  100 * json_number_at(*place, "share"), 100 * idle_share(script));
    TEXT_COPY(finding->remedy.advice,
              "Keep the value on the GPU with detach(), and read it only when it is printed.");
    return idle_share(script) > UNEVEN_SHARE && json_number_at(*place, "share") > LINE_SHARE &&
           output_matches(json_text_at(*place, "source"), READS_DEVICE, NULL);
}

static bool (*const finders[SLOW_KINDS])(Finding *finding, json_t **place, const Script *script) = {
    find_straggler, find_validation, find_saving, find_data, find_other, find_device_wait};

static bool is_suspect(const Script *script)
{
    const RankTiming *rank = script->timing.ranks;
    const bool suspects[SLOW_KINDS] = {
        are_uneven(&script->timing),
        is_heavy(rank, TIME_VALIDATION) &&
            json_number_at(json_object_get(rank->places, "validation"), "count") >= FEWEST_TIMES,
        is_heavy(rank, TIME_SAVING),
        is_heavy(rank, TIME_DATA),
        is_heavy(rank, TIME_OTHER) && !script->diagnosis.has_rewards,
        idle_share(script) > UNEVEN_SHARE};
    for (Slowness kind = 0; kind < SLOW_KINDS; kind++)
        if (suspects[kind] && !script->waiting.is_raised[kind])
            return true;
    return false;
}

/* A slow rank explains the other ranks' shares, and its own. */
static void judge(Script *script)
{
    Waiting *waiting = &script->waiting;
    for (Slowness kind = 0; kind < SLOW_KINDS && !waiting->is_raised[SLOW_RANK]; kind++) {
        Finding finding = {.id = "waiting"};
        json_t *place = NULL;
        if (!waiting->is_raised[kind] && finders[kind](&finding, &place, script)) {
            watch_add_finding(script, &finding, place);
            waiting->is_raised[kind] = true;
        }
        json_decref(place);
    }
    waiting->is_profiling = false;
    waiting->rests_until = REST_FACTOR * script->timing.ranks->shares.seconds;
}

void waiting_watch(Script *script)
{
    Waiting *waiting = &script->waiting;
    Timing *timing = &script->timing;
    if (script->profile.seconds > 0)
        return;
    if (waiting->is_profiling)
        judge(script);
    if (!timing->has_news || script->request->checks || script->child.ended ||
        waiting->is_raised[SLOW_RANK])
        return;
    timing->has_news = false;
    const RankTiming *rank = timing->ranks;
    if (rank->shares.seconds < waiting->rests_until || !is_suspect(script))
        return;
    double update_seconds = rank->shares.seconds / (double)MAX(rank->step - rank->first_step, 1);
    profile_start(
        script, CLAMP(PROFILED_UPDATES * update_seconds, PROFILE_SECONDS, LONGEST_PROFILE_SECONDS));
    waiting->is_profiling = true;
}
