/* What a validation shows besides its metrics: the confusion matrix and the worst examples, or a
 * few translations. */
#ifndef STOKER_EVAL_REPORT_H
#define STOKER_EVAL_REPORT_H

#include "engine/eval/metric_sums.h"

enum { REPORT_CLASSES = 40, REPORT_WORST = 10, REPORT_SAMPLES = 6, SAMPLE_BYTES = 400 };

typedef struct Mistake {
    uint64_t place; /* the example's line in its file, or its index */
    float loss;
    Label target, prediction;
    const char *text; /* borrowed from the source, or NULL */
} Mistake;

/* Start from {0}. */
typedef struct EvalReport {
    uint64_t confusion[REPORT_CLASSES]
                      [REPORT_CLASSES]; /* [actual][predicted]; unused with more classes */
    Mistake worst[REPORT_WORST];
    size_t worst_count;
    char samples[REPORT_SAMPLES][3][SAMPLE_BYTES]; /* source, reference and translation */
    size_t sample_count;
} EvalReport;

/* Makes a text safe as a cell of a Markdown table. */
void report_make_cell(char *cell, size_t size, const char *text);

/* One row of the learner's batch, after a pass. Its task must have classes or numbers as targets.
 */
Mistake report_describe(const Learner *learner, const Split *split, size_t row);
/* Adds the learner's batch, after a forward pass. */
void report_add(EvalReport *report, const Learner *learner, const Split *split);
/* For two classes: recounts the confusion matrix at the threshold of `totals`. */
void report_recount(EvalReport *report, const MetricSums *totals);
/* Keeps the translations of a few examples, the same each time. */
void report_add_sample(EvalReport *report, const Source *source, const Split *split,
                       uint64_t example, const char *hypothesis);
/* Appends the event records of its tables. */
void report_log(const EvalReport *report, const Source *source, int64_t step, Buffer *records);
/* Appends a table of the training batch's worst rows: their lines, their losses, and their shares
 * of the batch's loss. */
void report_log_spike(const Learner *learner, int64_t step, Buffer *records);

#endif
