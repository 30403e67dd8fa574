/* A vector for each id, and other selections of rows. */
#include "engine/nn/layers.h"

Embedding embedding_declare(Parameters *parameters, const char *name, size_t ids, size_t width,
                            double deviation)
{
    return (Embedding){parameters_declare(parameters, text_label("%s.weight", name).text,
                                          ROLE_MATRIX, ids, width,
                                          (Initializer){INIT_NORMAL, deviation})};
}

typedef struct EmbeddingStep {
    TapeStep step;
    Tensor *table;
    Lookup lookup;
} EmbeddingStep;

static void embedding_backward(Tape *tape, const TapeStep *step)
{
    const EmbeddingStep *s = (const EmbeddingStep *)step;
    float *gradient = tape_accumulator(tape, s->table);
    if (gradient)
        tape->backend->ops->lookup_backward(tape->backend, gradient, step->output->gradient,
                                            &s->lookup);
}

Tensor *embedding_forward(Tape *tape, const Embedding *embedding, Tensor *dense, const int32_t *ids,
                          size_t fields)
{
    if (!dense)
        return NULL;
    Tensor *table = &embedding->table->tensor;
    Lookup lookup = {dense->rows,
                     dense->columns,
                     fields,
                     table->columns,
                     tape_upload(tape, ids, dense->rows * fields * sizeof *ids),
                     table->form};
    Tensor *y = tape_tensor(tape, dense->rows, dense->columns + fields * table->columns);
    if (!y)
        return NULL;
    tape->backend->ops->lookup_forward(tape->backend, y->data, dense->data, table->data, &lookup);
    EmbeddingStep step = {{embedding_backward, y, .owner = embedding->table}, table, lookup};
    return tape_record(tape, &step.step, sizeof step, false);
}

Selection selection_upload(Tape *tape, const int32_t *rows, size_t count, size_t first_row)
{
    return (Selection){rows ? tape_upload(tape, rows, count * sizeof *rows) : NULL, count,
                       first_row};
}

static Tensor *select_rows(Tape *tape, Tensor *x, const Parameter *owner, Selection selection)
{
    Tensor *y = x ? tape_tensor(tape, selection.count, x->columns) : NULL;
    if (!y)
        return NULL;
    y->first_row = selection.first_row;
    Lookup lookup = {selection.count, 0, 1, x->columns, selection.rows, x->form};
    tape->backend->ops->lookup_forward(tape->backend, y->data, NULL, x->data, &lookup);
    EmbeddingStep step = {{embedding_backward, y, .owner = owner}, x, lookup};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

Tensor *select_forward(Tape *tape, Tensor *x, Selection selection)
{
    return select_rows(tape, x, NULL, selection);
}

Tensor *embedding_select(Tape *tape, const Embedding *embedding, Selection ids)
{
    return select_rows(tape, &embedding->table->tensor, embedding->table, ids);
}
