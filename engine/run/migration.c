#include "engine/run/migration.h"

#include <stdlib.h>

#include "engine/run/data_findings.h"
#include "engine/run/directory.h"
#include "engine/run/events.h"
#include "engine/run/marks.h"

/* Only the warnings that a finding can explain need their ids. */
static const struct {
    const char *part, *id;
} warnings[] = {
    {"the target away", "label-leak"},     {"are also in training", "split-overlap"},
    {"loss spike", "loss-spike"},          {"has exploded", "gradient-exploded"},
    {"has vanished", "gradient-vanished"}, {"non-finite", "non-finite"},
    {"overfitting:", "overfitting"},
};

static const struct {
    const char *start, *mark;
} events[] = {
    {"lr ", MARK_RATE_CHANGED},
    {"set optimizer.lr", MARK_RATE_CHANGED},
    {"dropped ", MARK_ROWS_CHANGED},
    {"going on with the data", MARK_ROWS_CHANGED},
    {"the script trains again", MARK_NEW_TRAINING},
    {"checkpoint (kept)", MARK_KEPT},
};

/* Returns what follows `part` in `text`, or NULL. */
static const char *after(const char *text, const char *part)
{
    const char *found = strstr(text, part);
    return found ? found + strlen(part) : NULL;
}

static void set_rate(json_t *marks, const char *key, const char *number)
{
    json_object_set_new(marks, key, json_from_number(strtod(number, NULL)));
}

/* From "lr 1.00e-03 -> 1.00e-01 for head", or from "set optimizer.lr=0.1". */
static void add_rates(json_t *marks, const char *text)
{
    const char *changed = after(text, " -> "), *group = after(text, " for "),
               *set = after(text, " optimizer.lr=");
    if (text_starts_with(text, "lr ") && changed && !strstr(text, "(plateau)")) {
        set_rate(marks, MARK_RATE_FROM, text + strlen("lr "));
        set_rate(marks, MARK_RATE_TO, changed);
        if (group)
            json_object_set_new(marks, MARK_RATE_GROUP, json_stringn(group, strcspn(group, " ")));
    } else if (text_starts_with(text, "set ") && set) {
        set_rate(marks, MARK_RATE_TO, set);
    }
}

json_t *migration_marks(const char *tag, const char *text)
{
    if (text_equal(tag, TAG_WARNING)) {
        for (size_t i = 0; i < COUNT_OF(warnings); i++)
            if (strstr(text, warnings[i].part))
                return json_pack("{ss}", MARK_ID, warnings[i].id);
        return NULL;
    }
    if (!text_starts_with(tag, TAG_EVENT))
        return NULL;
    json_t *marks = json_object();
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (text_starts_with(text, events[i].start))
            json_object_set_new(marks, events[i].mark, json_true());
    add_rates(marks, text);
    return marks;
}

json_t *migration_finding(const char *run, const char *warning_id)
{
    if (!text_among(warning_id, "label-leak|split-overlap"))
        return NULL;
    json_t *status = json_read_file(path_join(run, RUN_STATUS).text, &(Error){0});
    const json_t *facts = json_object_get(status, "facts");
    Finding finding = {0};
    if (text_equal(warning_id, "label-leak") && *json_text_at(facts, "leak"))
        finding = finding_of_label_leak(json_text_at(facts, "leak"), json_text_at(facts, "ignored"),
                                        json_number_at(facts, "leak_error"));
    if (text_equal(warning_id, "split-overlap") && json_number_at(facts, "overlap") > 0)
        finding = finding_of_split_overlap(json_number_at(facts, "overlap"),
                                           json_is_true(json_object_get(facts, "can_split_by")));
    json_decref(status);
    return *finding.id ? finding_to_json(&finding) : NULL;
}

TroubleKind migration_trouble_kind(const RunStatus *status)
{
    if (text_starts_with(status->trouble, "non-finite"))
        return strstr(status->trouble, "reached the weights") ? TROUBLE_NONFINITE_WEIGHTS
                                                              : TROUBLE_NONFINITE;
    if (strstr(status->trouble, "out-of-memory") || strstr(status->trouble, "out of memory"))
        return TROUBLE_OUT_OF_MEMORY;
    if (strstr(status->trouble, ": usage error:"))
        return TROUBLE_USAGE;
    return *status->trouble && status->state == RUN_PAUSED ? TROUBLE_NO_ROOM : TROUBLE_OTHER;
}
