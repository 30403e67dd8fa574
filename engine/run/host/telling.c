#include "engine/run/host/telling.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/secrets.h"
#include "engine/run/directory.h"

static void log_line(LiveRun *run, int64_t step, bool is_warning, const char *text)
{
    run_log(run->path.text, "%s%s%s", is_warning ? RUN_LOG_WARNING : "",
            step ? text_label("step %" PRId64 ": ", step).text : "", text);
}

static void tell(LiveRun *run, int64_t step, const char *tag, json_t *marks, const char *format,
                 va_list arguments) PRINTF_LIKE(5, 0);

static void tell(LiveRun *run, int64_t step, const char *tag, json_t *marks, const char *format,
                 va_list arguments)
{
    char text[sizeof(Error)];
    text_vformat(text, sizeof text, format, arguments);
    secrets_mask_line(text, sizeof text);
    notes_add(&run->notes, &run->records, step, tag, text, marks);
    json_decref(marks);
    log_line(run, step, text_equal(tag, TAG_WARNING), text);
}

void live_run_mark(LiveRun *run, int64_t step, const char *tag, json_t *marks, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(run, step, tag, marks, format, arguments);
    va_end(arguments);
}

void live_run_announce(LiveRun *run, int64_t step, const char *text)
{
    json_t *marks = json_object();
    notes_add(&run->notes, &run->records, step, TAG_NOTE, text, marks);
    json_decref(marks);
    run_log(run->path.text, RUN_LOG_NOTE "%s", text);
}

void live_run_warn(LiveRun *run, int64_t step, const char *id, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(run, step, TAG_WARNING, json_pack("{ss}", MARK_ID, id), format, arguments);
    va_end(arguments);
}

void live_run_warn_of_all(LiveRun *run, int64_t step, const Warnings *warnings)
{
    const char *lines = warnings->lines.data, *ids = warnings->ids.data, *line, *id;
    for (int length, id_length;
         (line = text_line(&lines, &length)) && (id = text_line(&ids, &id_length));)
        live_run_warn(run, step, text_label("%.*s", id_length, id).text, "%.*s", length, line);
}

void live_run_warn_of_lines(LiveRun *run, int64_t step, const char *id, const Buffer *lines)
{
    int length;
    for (const char *rest = lines->data, *line; (line = text_line(&rest, &length));)
        live_run_warn(run, step, id, "%.*s", length, line);
}

void live_run_add_finding(LiveRun *run, int64_t step, const Finding *finding)
{
    bool has_sentence = finding->is_from_script && *finding->remedy.advice;
    Path text = path_format("%s%s%s%s%s", finding_headline(finding).text,
                            *finding->evidence ? " " : "", finding->evidence,
                            has_sentence ? " " : "", has_sentence ? finding->remedy.advice : "");
    json_t *record = finding_to_json(finding);
    notes_add(&run->notes, &run->records, step, TAG_FINDING, text.text, record);
    json_decref(record);
    if (finding->is_from_script)
        log_line(run, finding->step, true, text.text);
}

/* The first group that changed stands for all. It is named unless every group changed. */
json_t *marks_of_rate_change(const Rates *before, const Rates *after)
{
    size_t first = 0, changed = 0;
    for (size_t i = 0; i < after->count; i++)
        if (after->groups[i].manual != before->groups[i].manual && !changed++)
            first = i;
    const GroupRate *group = &after->groups[first];
    json_t *marks = marks_of(MARK_RATE_CHANGED);
    json_object_set_new(marks, MARK_RATE_FROM,
                        json_from_number(group->scheduled * before->groups[first].manual));
    json_object_set_new(marks, MARK_RATE_TO, json_from_number(group->scheduled * group->manual));
    if (changed && changed < after->count)
        json_object_set_new(marks, MARK_RATE_GROUP, json_from_text(group->name));
    return marks;
}

json_t *marks_of_settings(const json_t *set)
{
    const char *rate = json_text_at(set, "optimizer.lr");
    json_t *marks = *rate ? marks_of(MARK_RATE_CHANGED) : json_object();
    if (*rate)
        json_object_set_new(marks, MARK_RATE_TO, json_from_number(strtod(rate, NULL)));
    if (json_object_get(set, "data.drop"))
        json_object_set_new(marks, MARK_ROWS_CHANGED, json_true());
    return marks;
}
