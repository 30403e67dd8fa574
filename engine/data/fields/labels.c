/* Finds a click log's two labels, and gives each its class. */
#include <strings.h>

#include "engine/data/fields/fields.h"
#include "engine/data/table/target.h"

static bool is_label(const Source *source, const Reading *reading, const LogWord *word)
{
    return reading->columns[word->slot] == ((const Fields *)source->state)->target;
}

static const char *relabelled(const Source *source, const char *word)
{
    const TextList *relabel = &source->recipe->data.relabel;
    for (size_t i = 0; i < relabel->count; i += 2)
        if (text_equal(relabel->items[i], word))
            return relabel->items[i + 1];
    return text_equal(word, "+1") ? "1" : word;
}

static bool labels_match(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0 || (text_among(a, "0|-1") && text_among(b, "0|-1"));
}

/* Reports a bad label at its first line. Labels are in each row's first slot. */
static bool refuse(const Reading *reading, const LogWord *word, const char *path, const char *why,
                   Error *error)
{
    size_t row = 0;
    while (log_row(&reading->log, row)[0] != word->number)
        row++;
    return error_input(error, "%s:%u: the label \"%s\" %s; data.relabel can rename it", path,
                       log_row(&reading->log, row)[-1], text_excerpt(word->text).text, why);
}

bool vocabulary_find_labels(Source *source, const Reading *reading, const char *path, Error *error)
{
    const Fields *fields = source->state;
    Task *task = &source->task;
    const char *found[2] = {0};
    size_t count = 0;
    for (LogWord word = {0}; log_next_word(&reading->log, &word);) {
        const char *label = is_label(source, reading, &word) ? relabelled(source, word.text) : "";
        if (!*label || (count > 0 && labels_match(label, found[0])) ||
            (count > 1 && labels_match(label, found[1])))
            continue;
        if (count == 2)
            return refuse(reading, &word, path, "is a third label, but a click log has only two",
                          error);
        found[count++] = label;
    }
    task->kind = TASK_CLASSIFICATION;
    task->target_count = 1;
    task->targets[0] = (Target){.deviation = 1};
    text_printable(task->targets[0].name, sizeof task->targets[0].name,
                   fields->items[fields->target].name);
    if (!count)
        return error_input(error, "%s: the target \"%s\" is empty, so there is nothing to learn",
                           path, task->targets[0].name);
    if (count == 1) {
        source_warn(source, "constant-target", CONSTANT_TARGET, path_name(path).text,
                    task->targets[0].name, text_excerpt(found[0]).text);
        found[1] = target_other_label(found[0]);
    }
    bool swapped = target_compare_labels(&found[0], &found[1]) > 0;
    source_note(source, "target \"%s\": the chance of %s against %s", task->targets[0].name,
                text_excerpt(found[!swapped]).text, text_excerpt(found[swapped]).text);
    return (dictionary_add(&task->labels, found[swapped]) == 0 &&
            dictionary_add(&task->labels, found[!swapped]) == 1) ||
           error_memory(error);
}

bool vocabulary_read_labels(Source *source, Reading *reading, const char *path, Error *error)
{
    const char *const *labels = source->task.labels.words;
    for (LogWord word = {0}; log_next_word(&reading->log, &word);) {
        if (!is_label(source, reading, &word))
            continue;
        const char *label = relabelled(source, word.text);
        reading->ids[word.number] = labels_match(label, labels[0])   ? 0
                                    : labels_match(label, labels[1]) ? 1
                                                                     : -1;
        if (*label && reading->ids[word.number] < 0)
            return refuse(reading, &word, path, "was never seen in training", error);
    }
    return true;
}
