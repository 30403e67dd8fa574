#include "engine/eval/report.h"

#include <inttypes.h>
#include <math.h>

#include "engine/base/number.h"
#include "engine/run/events.h"

void report_make_cell(char *cell, size_t size, const char *text)
{
    text_printable(cell, size, text);
    for (char *bar = cell; (bar = strchr(bar, '|'));)
        *bar = '/';
}

static Label label_cell(const Task *task, size_t class)
{
    Label cell;
    report_make_cell(cell.text, sizeof cell.text, text_excerpt(task->labels.words[class]).text);
    return cell;
}

static Label values_cell(const Task *task, const float *values)
{
    Label cell = {""};
    for (size_t i = 0; i < MIN(task->target_count, TASK_MOST_TARGETS); i++)
        text_append(cell.text, sizeof cell.text, "%s%s", i ? ", " : "",
                    number_brief(task_value(task, i, values[i])).text);
    return cell;
}

Mistake report_describe(const Learner *learner, const Split *split, size_t row)
{
    const Task *task = &learner->source.task;
    size_t width = learner->model.outputs;
    const float *outputs = learner->outputs + row * width;
    const float *targets = learner->batch.targets + row * learner->batch.shape.targets;
    uint64_t example = learner->batch.examples[row];
    bool classes = task_classes(task) > 0;
    return (Mistake){
        split->lines ? split->lines[example] : example + 1,
        learner->losses[row],
        classes ? label_cell(task, (size_t)*targets) : values_cell(task, targets),
        classes ? label_cell(task, logits_class(outputs, width)) : values_cell(task, outputs),
        learner->source.kind->show ? learner->source.kind->show(&learner->source, split, example)
                                   : NULL,
    };
}

void report_add(EvalReport *report, const Learner *learner, const Split *split)
{
    size_t classes = task_classes(&learner->source.task), width = learner->model.outputs;
    for (size_t row = 0; row < learner->batch.rows; row++) {
        if (classes > 0 && classes <= REPORT_CLASSES)
            report->confusion[(size_t)learner->batch.targets[row]]
                             [logits_class(learner->outputs + row * width, width)]++;
        size_t rank = report->worst_count;
        while (rank > 0 && learner->losses[row] > report->worst[rank - 1].loss)
            rank--;
        if (rank == REPORT_WORST)
            continue;
        report->worst_count = MIN(report->worst_count + 1, REPORT_WORST);
        memmove(report->worst + rank + 1, report->worst + rank,
                (report->worst_count - rank - 1) * sizeof(Mistake));
        report->worst[rank] = report_describe(learner, split, row);
    }
}

void report_recount(EvalReport *report, const MetricSums *totals)
{
    for (size_t actual = 0; actual < 2; actual++) {
        const double *sums = metric_sums_of(totals, actual);
        report->confusion[actual][actual] = (uint64_t)sums[SUM_HITS];
        report->confusion[actual][!actual] = (uint64_t)(sums[SUM_ACTUAL] - sums[SUM_HITS]);
    }
}

void report_add_sample(EvalReport *report, const Source *source, const Split *split,
                       uint64_t example, const char *hypothesis)
{
    if (example != report->sample_count * split->rows / MIN(split->rows, REPORT_SAMPLES))
        return;
    const char *texts[] = {source->kind->show(source, split, example),
                           source->kind->reference(source, split, example), hypothesis};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        report_make_cell(report->samples[report->sample_count][i], SAMPLE_BYTES, texts[i]);
    report->sample_count++;
}

static void log_samples(const EvalReport *report, int64_t step, Buffer *records)
{
    Buffer text = {0};
    buffer_add(&text, "|source|reference|translation|\n|-|-|-|");
    for (size_t i = 0; i < report->sample_count; i++)
        buffer_printf(&text, "\n|%s|%s|%s|", report->samples[i][0], report->samples[i][1],
                      report->samples[i][2]);
    if (!text.failed)
        events_text(records, step, TAG_SAMPLES, text.data);
    buffer_free(&text);
}

static void write_confusion(const EvalReport *report, const Task *task, Buffer *text)
{
    size_t classes = task_classes(task);
    buffer_add(text, "|actual|");
    for (size_t i = 0; i < classes; i++)
        buffer_printf(text, "%s|", label_cell(task, i).text);
    buffer_add(text, "\n|-|");
    for (size_t i = 0; i < classes; i++)
        buffer_add(text, "-|");
    for (size_t actual = 0; actual < classes; actual++) {
        buffer_printf(text, "\n|%s|", label_cell(task, actual).text);
        for (size_t i = 0; i < classes; i++)
            buffer_printf(text, "%" PRIu64 "|", report->confusion[actual][i]);
    }
}

void report_log(const EvalReport *report, const Source *source, int64_t step, Buffer *records)
{
    if (report->sample_count)
        log_samples(report, step, records);
    if (!report->worst_count)
        return;
    Buffer confusion = {0}, worst = {0};
    size_t classes = task_classes(&source->task);
    if (classes > 0 && classes <= REPORT_CLASSES)
        write_confusion(report, &source->task, &confusion);
    if (confusion.data)
        events_text(records, step, TAG_CONFUSION, confusion.data);
    bool shown = source->kind->show;
    buffer_printf(&worst, "|%s|loss|target|prediction|%s\n|-|-|-|-|%s",
                  source->kind->reports_lines ? "line" : "example", shown ? "text|" : "",
                  shown ? "-|" : "");
    for (const Mistake *m = report->worst; m < report->worst + report->worst_count; m++) {
        char text[256];
        report_make_cell(text, sizeof text, shown ? m->text : "");
        buffer_printf(&worst, "\n|%" PRIu64 "|%s|%s|%s|%s%s", m->place, number_brief(m->loss).text,
                      m->target.text, m->prediction.text, text, shown ? "|" : "");
    }
    if (worst.data)
        events_text(records, step, TAG_WORST, worst.data);
    buffer_free(&confusion);
    buffer_free(&worst);
}

void report_log_spike(const Learner *learner, int64_t step, Buffer *records)
{
    const Split *train = &learner->source.train;
    Mistake worst[REPORT_WORST + 1];
    size_t count = 0, token = 0;
    double total = 0;
    for (size_t row = 0; train->lines && row < learner->batch.rows; row++) {
        double loss = learner_row_loss(learner, row, &token);
        loss = isnan(loss) ? INFINITY : loss;
        total += loss;
        size_t rank = count;
        for (; rank > 0 && loss > worst[rank - 1].loss; rank--)
            worst[rank] = worst[rank - 1];
        worst[rank] = (Mistake){learner->batch.examples[row], .loss = (float)loss};
        count = MIN(count + 1, REPORT_WORST);
    }
    const bool *in_tail = learner->source.in_long_tail;
    char text[1024] = "";
    text_format(text, sizeof text, "|line|loss|share|%s\n|-|-|-|%s", in_tail ? "long tail|" : "",
                in_tail ? "-|" : "");
    for (const Mistake *m = worst; m < worst + count; m++) {
        text_append(text, sizeof text, "\n|%" PRIu64 "|%.6g|%.3f|", train->lines[m->place], m->loss,
                    isinf(m->loss) ? 1 : m->loss / total);
        if (in_tail)
            text_append(text, sizeof text, "%s|", in_tail[m->place] ? "yes" : "no");
    }
    if (count)
        events_text(records, step, TAG_SPIKE_ROWS, text);
}
