#include "engine/script/watch/profile.h"

#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/base/secrets.h"
#include "engine/script/script.h"

#define USUAL_SECONDS 5.0
#define SEARCH_SECONDS 0.3
#define LEAST_SHARE 0.01

enum { MOST_ROWS = 20000, MOST_LINES = 12 };

void profile_start(Script *script, double seconds)
{
    profile_abandon(script);
    script->profile = (Profile){machine_clock(), seconds, .rows = json_object(), .asker.reply = -1};
}

bool profile_command(void *worker, const Command *command, Error *outcome)
{
    Script *script = worker;
    if (script->profile.seconds > 0 && script->profile.asker.reply >= 0)
        return error_input(outcome, "a profile is being taken already");
    profile_start(script, command->count ? (double)command->count : USUAL_SECONDS);
    script->profile.asker = *command;
    script->run->answers_later = true;
    return obey_done(outcome, "profiling");
}

static void add_row(Profile *profile, ProcessRole role, const json_t *given)
{
    double seconds = json_number_at(given, "seconds");
    Path key = path_format("%d %d %g %g %s %s %s", role.rank, role.is_worker,
                           json_number_at(given, "phase"), json_number_at(given, "line"),
                           json_text_at(given, "waits_for"), json_text_at(given, "callee"),
                           json_text_at(given, "file"));
    json_t *row = json_object_get(profile->rows, key.text);
    if (!(seconds > 0) || (!row && json_object_size(profile->rows) == MOST_ROWS))
        return;
    if (row) {
        json_object_set_new(row, "seconds",
                            json_from_number(json_number_at(row, "seconds") + seconds));
        return;
    }
    row = json_pack("{si sb}", "rank", role.rank, "is_worker", role.is_worker);
    json_object_update_missing(row, (json_t *)given);
    json_object_set_new(profile->rows, key.text, row);
}

/* A helper, such as multiprocessing's resource tracker, only ever waits, and is left out. */
void profile_hear(Script *script, Agent *agent, const json_t *message)
{
    Profile *profile = &script->profile;
    const json_t *rows = json_object_get(message, "profile");
    if (profile->seconds == 0) {
        agent_send(agent, json_pack("{ss}", "do", "off"));
        return;
    }
    ProcessRole role = role_of(script, &profile->processes, agent->pid);
    agent->is_profiled |= role.rank != NO_RANK && !role.is_worker;
    for (size_t i = 0; i < json_array_size(rows); i++)
        agent->is_profiled |= *json_text_at(json_array_get(rows, i), "file") ||
                              json_number_at(json_array_get(rows, i), "phase") == TIME_DATA;
    for (size_t i = 0; agent->is_profiled && role.rank != NO_RANK && i < json_array_size(rows); i++)
        add_row(profile, role, json_array_get(rows, i));
}

static bool passes(const json_t *row, RowFilter filter)
{
    return json_number_at(row, "rank") == filter.rank &&
           json_is_true(json_object_get(row, "is_worker")) == filter.of_workers &&
           (filter.phase == ANY_PHASE || json_number_at(row, "phase") == filter.phase) &&
           (filter.with_waiting || !*json_text_at(row, "waits_for"));
}

double profile_seconds(const Profile *profile, RowFilter filter)
{
    double seconds = 0;
    const char *key;
    const json_t *row;
    json_object_foreach (profile->rows, key, row)
        seconds += passes(row, filter) ? json_number_at(row, "seconds") : 0;
    return seconds;
}

/* Inserts a row into a list that is kept with the longest first. Takes the row over. */
static void insert_by_length(json_t *list, json_t *row)
{
    size_t place = 0;
    while (json_number_at(json_array_get(list, place), "seconds") >= json_number_at(row, "seconds"))
        place++;
    json_array_insert_new(list, place, row);
}

json_t *profile_lines(const Profile *profile, RowFilter filter)
{
    json_t *rows = json_array(), *by_line = json_object(), *lines = json_array(), *row;
    const char *key;
    size_t i;
    json_object_foreach (profile->rows, key, row)
        if (passes(row, filter))
            insert_by_length(rows, json_copy(row));
    json_array_foreach (rows, i, row) {
        Path name =
            *json_text_at(row, "file")
                ? path_format("%g %s", json_number_at(row, "line"), json_text_at(row, "file"))
                : path_format("%s %s", json_text_at(row, "waits_for"), json_text_at(row, "callee"));
        json_t *first = json_object_get(by_line, name.text);
        if (first)
            json_object_set_new(first, "seconds",
                                json_from_number(json_number_at(first, "seconds") +
                                                 json_number_at(row, "seconds")));
        else
            json_object_set(by_line, name.text, row);
    }
    json_object_foreach (by_line, key, row)
        insert_by_length(lines, json_incref(row));
    json_decref(rows);
    json_decref(by_line);
    return lines;
}

static void describe_line(Buffer *text, const json_t *row, double share, int width)
{
    int64_t phase = recorder_count_at(row, "phase");
    const char *callee = json_text_at(row, "callee"), *waits_for = json_text_at(row, "waits_for");
    Path source = path_format("%.200s", json_text_at(row, "source"));
    if (strpbrk(source.text, "\"'#"))
        secrets_mask_line(source.text, sizeof source.text);
    const char *remark = !*json_text_at(row, "file") && *waits_for ? "(waiting for work)"
                         : text_equal(waits_for, "ranks") ? "  (waiting for the other ranks)"
                         : *waits_for                     ? "  (waiting)"
                                                          : "";
    Path line = path_format("%4.0f%%  %-10s  %-*s  %s%s", 100 * share,
                            phase <= TIME_WAITING ? time_phase_name((TimePhase)phase) : "paused",
                            width, watch_place(row).text, text_trim(source.text), remark),
         printable;
    if (*callee && !*remark &&
        (!*source.text || json_is_true(json_object_get(row, "is_transform"))))
        text_append(line.text, sizeof line.text, "%s(in %s)", *source.text ? "  " : "", callee);
    text_printable(printable.text, sizeof printable.text, line.text);
    buffer_printf(text, "%s\n", printable.text);
}

static void describe_role(Buffer *text, const Script *script, int rank, bool of_workers)
{
    const RowFilter filter = {rank, of_workers, ANY_PHASE, .with_waiting = true};
    double total = profile_seconds(&script->profile, filter);
    json_t *lines = profile_lines(&script->profile, filter);
    size_t count = 0;
    int width = 0;
    for (; count < MOST_LINES &&
           json_number_at(json_array_get(lines, count), "seconds") > LEAST_SHARE * total;
         count++)
        width = MAX(width, (int)strlen(watch_place(json_array_get(lines, count)).text));
    if (count)
        buffer_printf(text, "%s%s, %.1f s%s:\n", of_workers ? "the workers of " : "",
                      role_name(script, (ProcessRole){.rank = rank}).text, total,
                      of_workers ? " in all" : "");
    for (size_t i = 0; i < count; i++)
        describe_line(text, json_array_get(lines, i),
                      json_number_at(json_array_get(lines, i), "seconds") / total, width);
    json_decref(lines);
}

void profile_end(Script *script)
{
    Profile *profile = &script->profile;
    Buffer text = {0};
    if (profile->seconds == 0)
        return;
    profile->seconds = 0;
    for (int rank = 0;
         profile->asker.reply >= 0 && rank < CLAMP(script->training.ranks, 1, MOST_AGENTS);
         rank++) {
        describe_role(&text, script, rank, false);
        describe_role(&text, script, rank, true);
    }
    command_answer(
        &profile->asker, text.length,
        text.length ? text.data
                    : "no Python of the script has run meanwhile; `stack` shows where it stands");
    buffer_free(&text);
    free(profile->processes.items);
    profile->processes = (Processes){0};
}

void profile_abandon(Script *script)
{
    profile_end(script);
    json_decref(script->profile.rows);
    script->profile.rows = NULL;
}

/* Workers are started anew for each epoch. */
static void signal_newcomers(Script *script)
{
    Profile *profile = &script->profile;
    free(profile->processes.items);
    profile->processes = process_tree_list(script->child.group);
    profile->searched_at = machine_clock();
    for (size_t i = 0; i < profile->processes.count && profile->signalled_count < MOST_PROFILED;
         i++) {
        pid_t id = profile->processes.items[i].id;
        size_t known = 0;
        while (known < profile->signalled_count && profile->signalled[known] != id)
            known++;
        if (known == profile->signalled_count &&
            role_of(script, &profile->processes, id).rank != NO_RANK &&
            signals_send(id, SIGNAL_PROFILE))
            profile->signalled[profile->signalled_count++] = id;
    }
}

void profile_watch(Script *script)
{
    const Profile *profile = &script->profile;
    double now = machine_clock();
    if (profile->seconds > 0 &&
        (now - profile->began_at > profile->seconds || command_is_abandoned(&profile->asker)))
        profile_end(script);
    else if (profile->seconds > 0 && now - profile->searched_at > SEARCH_SECONDS)
        signal_newcomers(script);
}
