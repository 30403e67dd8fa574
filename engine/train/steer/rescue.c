#include "engine/train/steer/rescue.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/order.h"
#include "engine/train/steer/changes.h"
#include "engine/train/steer/overrides.h"

enum { MOST_ASSIGNMENTS = 32 };

/* Splits the text at each word that starts as KEY=. Any other word belongs to the value before
 * it. */
static size_t split_assignments(char *text, const char **assignments)
{
    size_t count = 0;
    assignments[count++] = text;
    for (char *space = text; count < MOST_ASSIGNMENTS && (space = strchr(space, ' ')); space++) {
        size_t length = strspn(space + 1, "abcdefghijklmnopqrstuvwxyz0123456789_.");
        if (length && space[1 + length] == '=') {
            *space = '\0';
            assignments[count++] = space + 1;
        }
    }
    return count;
}

bool rescue_set(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    const char *run = trainer->run->path.text, *assignments[MOST_ASSIGNMENTS];
    char text[COMMAND_BYTES];
    TEXT_COPY(text, command->text);
    TextList list = {assignments, split_assignments(text, assignments)};
    for (size_t i = 0; i < list.count; i++)
        if (!overrides_check_live(run, assignments[i], outcome))
            return false;
    json_t *set = overrides_sort(&trainer->journal, run, list, false, outcome);
    if (set && json_object_size(set))
        return changes_make(trainer, changes_of_settings(set), command->by == BY_PROGRAM, outcome);
    if (set)
        error_set(outcome, ERROR_NONE, "the run already has those settings");
    json_decref(set);
    return set != NULL;
}

static bool has_line(const Split *split, int64_t line)
{
    return split->lines && bsearch(&(uint64_t){(uint64_t)line}, split->lines, split->rows,
                                   sizeof *split->lines, order_uint64);
}

bool rescue_check_lines(const Source *source, IntegerList lines, Error *error)
{
    for (size_t i = 0; i < lines.count; i++)
        if (!has_line(&source->train, lines.items[i]))
            return error_input(error, "line %" PRId64 " %s", lines.items[i],
                               !*source->recipe->data.valid &&
                                       has_line(&source->valid, lines.items[i])
                                   ? "is held out for validation"
                                   : "does not start a training row");
    return true;
}

static bool is_among(IntegerList lines, int64_t line)
{
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i] == line)
            return true;
    return false;
}

bool rescue_drop(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    const IntegerList before = trainer->recipe.data.drop;
    int64_t lines[COMMAND_BYTES / 2];
    IntegerList added = {lines, 0};
    for (char *rest = (char *)command->text; *rest;) {
        lines[added.count] = strtoll(rest, &rest, 10);
        added.count +=
            !is_among(before, lines[added.count]) && !is_among(added, lines[added.count]);
    }
    if (!rescue_check_lines(&trainer->learner.source, added, outcome))
        return false;
    Buffer all = {0};
    for (size_t i = 0; i < before.count + added.count; i++)
        buffer_printf(&all, "%s%" PRId64, i ? "," : "",
                      i < before.count ? before.items[i] : lines[i - before.count]);
    json_t *entry = all.failed
                        ? NULL
                        : json_pack("{s{ss} ss}", "set", "data.drop", all.data, "text",
                                    text_label("dropped %zu row%s, %zu in all", added.count,
                                               text_plural(added.count), before.count + added.count)
                                        .text);
    buffer_free(&all);
    if (!entry)
        return error_memory(outcome);
    if (!changes_make(trainer, entry, command->by == BY_PROGRAM, outcome))
        return false;
    trainer->progress.diverged = false; /* the next batch has changed, so it may be finite */
    return true;
}

bool rescue_finish(void *worker, const Command *command, Error *outcome)
{
    Trainer *trainer = steering_trainer(worker);
    int64_t step = trainer->progress.step, left = trainer->updater.plan.steps - step;
    int64_t length = command_decay_steps(command, step, left);
    Label text =
        text_label("decaying the rate to 0 over %" PRId64 " update%s, to finish at step %" PRId64,
                   length, text_plural((size_t)length), step + length);
    /* The new cooldown starts from the rate that an earlier one has reached. */
    Groups groups = trainer->updater.groups;
    ScheduleSettings settings = trainer->recipe.schedule;
    Schedule without_cooldown = trainer->updater.schedule;
    settings.cooldown.count = 0;
    without_cooldown.settings = &settings;
    for (Group *group = groups.items; group < groups.items + groups.count; group++) {
        double full = schedule_factor(&without_cooldown, step, group->base_lr);
        group->manual *=
            full > 0 ? schedule_factor(&trainer->updater.schedule, step, group->base_lr) / full : 1;
    }
    json_t *entry = changes_of_rates(&groups, text.text);
    json_object_set_new(entry, "set",
                        json_pack("{ss}", "schedule.cooldown",
                                  text_label("%" PRId64 ",%" PRId64, step, length).text));
    if (!changes_make(trainer, entry, command->by == BY_PROGRAM, outcome))
        return false;
    trainer->run->paused &= *trainer->run->status.trouble != '\0';
    return true;
}
