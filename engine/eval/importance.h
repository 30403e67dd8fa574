/* Permutation importance: how much worse a model scores when one column's cells are shuffled among
 * the rows. */
#ifndef STOKER_EVAL_IMPORTANCE_H
#define STOKER_EVAL_IMPORTANCE_H

#include "engine/eval/evaluator.h"

/* Limits on the total number of rows that pass through the model. */
enum { IMPORTANCE_QUICK = 50000, IMPORTANCE_THOROUGH = 2000000 };
enum { IMPORTANCE_COLUMNS = 4 };

typedef struct ColumnImportance {
    const char *name;    /* borrowed from the source */
    double loss, spread; /* the loss's rise: its mean and deviation over the shuffles */
    double score;        /* how much worse the first other metric gets */
} ColumnImportance;

/* Start from {0}. */
typedef struct Importance {
    ColumnImportance *items; /* the most important first */
    size_t count, rows, shuffles;
    Label metric;
} Importance;

/* Measures on a sample of the split, without the other ranks. Free the result even on failure. */
bool importance_measure(Importance *importance, const Evaluator *evaluator, Learner *learner,
                        const Split *split, size_t limit, Error *error);
void importance_free(Importance *importance);

/* A cell of the result as a table, whose line 0 has the headings. */
Label importance_cell(const Importance *importance, size_t line, size_t column);
json_t *importance_to_json(const Importance *importance);
/* Appends that table's event record. */
void importance_log(const Importance *importance, int64_t step, Buffer *records);

#endif
